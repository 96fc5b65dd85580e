//! A real Valkey, which speaks Redis' protocol, on loopback.

use std::process::Command;

use crate::{Process, Scratch, eventually, free_port, holds, tool, try_output};

pub struct Valkey {
    pub port: u16,
    /// What `valkey-cli` needs in order to log in.
    pub login: Vec<String>,
    pub process: Process,
    _scratch: Scratch,
}

impl Valkey {
    /// `config` is more lines for its file.
    pub fn start(config: &str) -> Self {
        Self::launch(tool("valkey-server"), config, &[])
    }

    /// Redis itself, of a version whose `lag` goes on counting the entries that were trimmed unread.
    pub fn redis_7_2() -> Self {
        Self::launch(crate::conda_programs("redis-server=7.2.8").join("redis-server"), "", &[])
    }

    pub fn sentinel(config: &str) -> Self {
        Self::launch(tool("valkey-server"), config, &["--sentinel"])
    }

    fn launch(program: std::path::PathBuf, config: &str, flags: &[&str]) -> Self {
        let (scratch, port) = (Scratch::default(), free_port());
        let password = config.lines().find_map(|line| line.strip_prefix("requirepass "));
        let login = password.into_iter().flat_map(|word| ["--no-auth-warning", "-a", word]).map(String::from).collect();
        let file = scratch.write("valkey.conf", format!("bind 127.0.0.1\nport {port}\n{config}\n"));
        let mut command = Command::new(program);
        command.arg(file).args(flags).current_dir(scratch.path(""));
        let process = Process::start(&mut command, scratch.path("valkey.log"));
        let valkey = Self { port, login, process, _scratch: scratch };
        valkey.await_reply(&["PING"], "PONG");
        valkey
    }

    /// It keeps what was saved.
    pub fn restart(&mut self) {
        self.process.restart();
        self.await_reply(&["PING"], "PONG");
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    fn try_run(&self, arguments: &[&str]) -> Result<String, String> {
        let mut command = Command::new(tool("valkey-cli"));
        command.args(["-e", "-c", "-h", "127.0.0.1", "-p", &self.port.to_string()]).args(&self.login);
        try_output(command.args(arguments), "")
    }

    /// The words of one command, with spaces between them.
    #[track_caller]
    pub fn run(&self, command: &str) -> String {
        self.run_words(&command.split(' ').collect::<Vec<_>>())
    }

    #[track_caller]
    pub fn run_words(&self, words: &[&str]) -> String {
        self.try_run(words).unwrap_or_else(|error| panic!("{words:?}: {error}"))
    }

    #[track_caller]
    pub fn await_reply(&self, command: &[&str], words: &str) {
        eventually(words, || {
            let reply = self.try_run(command).map_err(|error| format!("{error}\n{}", self.process.log_tail()))?;
            holds!(reply.contains(words), "{reply}")
        });
    }
}
