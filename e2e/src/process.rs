//! Child processes and scratch folders that cannot outlive us. Each has a small shell beside it that waits on a pipe
//! from this process and cleans up when the pipe closes, so even SIGKILL leaves nothing behind.

use std::ffi::OsStr;
use std::fs::OpenOptions;
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use crate::eventually;

fn cleaner(action: &str, subject: impl AsRef<OsStr>) -> Child {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("read -r _; {action}"), "cleaner"]).arg(subject);
    // In a group of its own, so that Ctrl-C does not end it before it has done its job.
    shell.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    shell.spawn().expect("sh starts")
}

pub struct Process {
    child: Child,
    cleaner: Child,
    log: PathBuf,
    /// How to start it again.
    command: Command,
}

impl Process {
    /// Appends all of its output to `log`.
    pub fn start(command: &mut Command, log: PathBuf) -> Self {
        let file = || OpenOptions::new().create(true).append(true).open(&log).expect("the log opens");
        let child = command.stdin(Stdio::null()).stdout(file()).stderr(file()).spawn();
        let child = child.unwrap_or_else(|error| panic!("cannot start {:?}: {error}", command.get_program()));
        let mut again = Command::new(command.get_program());
        again.args(command.get_args()).envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        again.current_dir(command.get_current_dir().unwrap_or(Path::new(".")));
        Self { cleaner: cleaner("kill -KILL \"$1\"", child.id().to_string()), child, log, command: again }
    }

    /// Kills it if it still runs. The new one has a new log.
    pub fn restart(&mut self) {
        self.kill();
        let log = self.log.with_extension(format!("after-{}", self.id()));
        *self = Self::start(&mut self.command, log);
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub fn log_tail(&self) -> String {
        let log = self.log();
        log.lines().skip(log.lines().count().saturating_sub(25)).collect::<Vec<_>>().join("\n")
    }

    #[track_caller]
    pub fn await_log(&self, text: &str) {
        eventually(&format!("the log to say {text:?}"), || {
            crate::holds!(self.log().contains(text), "{}", self.log_tail())
        });
    }

    /// `name` is as `kill` takes it: TERM, STOP, CONT.
    pub fn signal(&self, name: &str) {
        output(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.id())]));
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        let status = self.child.try_wait().expect("the child is ours");
        if status.is_some() {
            // Its id is free now, and must not be killed when some other process has it.
            let _ = self.cleaner.kill();
        }
        status
    }

    #[track_caller]
    pub fn await_exit(&mut self) -> ExitStatus {
        eventually("the process to exit", || self.exit_status().ok_or_else(|| self.log_tail()))
    }

    pub fn kill(&mut self) {
        let _ = (self.cleaner.kill(), self.child.kill(), self.cleaner.wait(), self.child.wait());
    }

    /// User and system time so far.
    pub fn cpu_seconds(&self) -> f64 {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.id())).expect("the process runs");
        let after_name = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
        // In ticks, of which Linux reports 100 a second.
        after_name.skip(11).take(2).filter_map(|ticks| ticks.parse::<f64>().ok()).sum::<f64>() / 100.0
    }

    /// A figure in kiB from `/proc/PID/status`, such as `VmRSS`.
    pub fn memory_kib(&self, field: &str) -> u64 {
        memory_kib(&self.id().to_string(), field).expect("the process runs, and the kernel reports that field")
    }

    /// Their ids.
    pub fn children(&self) -> Vec<String> {
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.id())).into_iter().flatten().flatten();
        let ids: String = threads.filter_map(|one| std::fs::read_to_string(one.path().join("children")).ok()).collect();
        ids.split_whitespace().map(String::from).collect()
    }

    /// The peaks of this process and of its children, which a container's limit would count together.
    pub fn peak_mib_with_children(&self) -> u64 {
        (self.memory_kib("VmHWM") + self.children().iter().filter_map(|id| memory_kib(id, "VmHWM")).sum::<u64>()) >> 10
    }
}

fn memory_kib(id: &str, field: &str) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{id}/status")).ok()?;
    status.lines().find(|line| line.starts_with(field))?.split_whitespace().nth(1)?.parse().ok()
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A temporary folder, in memory where the system offers that.
pub struct Scratch {
    path: PathBuf,
    cleaner: Child,
}

impl Default for Scratch {
    fn default() -> Self {
        // Containers often have a /dev/shm of only 64 MiB, which one etcd log file fills.
        let free = try_output(Command::new("stat").args(["-f", "-c", "%a %S", "/dev/shm"]), "").unwrap_or_default();
        let free: u64 = free.split_whitespace().filter_map(|number| number.parse::<u64>().ok()).product();
        Self::inside(&if free > 4 << 30 { "/dev/shm".into() } else { std::env::temp_dir() })
    }
}

impl Scratch {
    pub fn inside(parent: &Path) -> Self {
        let path = tempfile::Builder::new().prefix("trimtab-e2e-").tempdir_in(parent).expect("a scratch folder").keep();
        // A process that is being killed at the same moment may add a last file.
        Self { cleaner: cleaner("rm -rf \"$1\" || { sleep 1; rm -rf \"$1\"; }", &path), path }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    /// Replaces the file in one step, as the kubelet does.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let (path, draft) = (self.path(name), self.path(&format!("{name}.draft")));
        std::fs::create_dir_all(path.parent().expect("it is inside the folder")).expect("the folder is writable");
        std::fs::write(&draft, contents).and_then(|()| std::fs::rename(draft, &path)).expect("the folder is writable");
        path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = self.cleaner.wait();
    }
}

/// A port below the kernel's ephemeral range, so that no outgoing connection takes it before its server starts.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let next = || 15_000 + ((std::process::id() % 64) * 250 + TAKEN.fetch_add(1, Ordering::Relaxed)) % 16_000;
    let mut ports = std::iter::repeat_with(|| next() as u16).take(16_000);
    ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).expect("a free port")
}

/// Its stdout, or on failure its stderr and stdout.
pub fn try_output(command: &mut Command, input: &str) -> Result<String, String> {
    let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = spawned.map_err(|error| format!("cannot start {:?}: {error}", command.get_program()))?;
    let mut stdin = child.stdin.take().expect("stdin is piped");
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input.as_bytes()));
        child.wait_with_output().map_err(|error| error.to_string())
    })?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr) + &text(&output.stdout)) }
}

#[track_caller]
pub fn output(command: &mut Command) -> String {
    match try_output(command, "") {
        Ok(output) => output,
        Err(error) => panic!("{command:?} failed: {error}"),
    }
}
