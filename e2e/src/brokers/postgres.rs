//! A real PostgreSQL. Its administrator needs no password; others need one, and `secure` needs TLS too.

use std::fs::Permissions;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::process::Command;

use crate::server::{Authority, Credentials};
use crate::{Process, Scratch, conda_programs, eventually, free_port, output, try_output};

pub struct Postgres {
    pub port: u16,
    pub authority: PathBuf,
    pub process: Process,
    scratch: Scratch,
}

/// PostgreSQL refuses to run as root. In a user namespace of its own it is not root, and still owns our files.
fn program(name: &str, scratch: &Scratch) -> Command {
    not_as_root(conda_programs("postgresql").join(name), scratch)
}

fn not_as_root(path: PathBuf, scratch: &Scratch) -> Command {
    if scratch.path("").metadata().expect("the folder exists").uid() != 0 {
        return Command::new(path);
    }
    let mut command = Command::new("unshare");
    command.arg("--user").arg(path);
    command
}

impl Default for Postgres {
    fn default() -> Self {
        let (scratch, port, authority) = (Scratch::default(), free_port(), Authority::default());
        output(program("initdb", &scratch).args(["-U", "admin", "--no-sync", "-D"]).arg(scratch.path("data")));
        let (own, rules) = (
            authority.issue(),
            "host all admin all trust\nhostnossl all secure all reject\nhost all all all scram-sha-256\n",
        );
        scratch.write("data/pg_hba.conf", rules);
        scratch.write("data/server.crt", own.certificate);
        std::fs::set_permissions(scratch.write("data/server.key", own.key), Permissions::from_mode(0o600))
            .expect("it is ours");
        let mut command = program("postgres", &scratch);
        command
            .args(["-h", "127.0.0.1", "-p", &port.to_string(), "-k", "", "-l", "-F", "-D"])
            .arg(scratch.path("data"));
        let process = Process::start(&mut command, scratch.path("postgres.log"));
        let postgres = Self { port, authority: scratch.write("ca.pem", authority.certificate()), process, scratch };
        postgres.await_start();
        postgres
    }
}

impl Postgres {
    pub fn url(&self) -> String {
        format!("postgres://127.0.0.1:{}/postgres", self.port)
    }

    /// PgBouncer, in transaction mode and with one session for all of `reader`'s clients. Also returns its URL.
    pub fn pooler(&self) -> (Process, String) {
        let (port, users) = (free_port(), self.scratch.write("users.txt", "\"reader\" \"hunter2\"\n"));
        let settings = format!(
            "[databases]\npostgres = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
             unix_socket_dir =\nauth_type = trust\nauth_file = {}\npool_mode = transaction\ndefault_pool_size = 1\n",
            self.port,
            users.display()
        );
        let (path, libraries) = crate::binaries::debian_program("pgbouncer");
        let mut command = not_as_root(path, &self.scratch);
        command.env("LD_LIBRARY_PATH", libraries).arg(self.scratch.write("pgbouncer.ini", settings));
        let process = Process::start(&mut command, self.scratch.path("pgbouncer.log"));
        process.await_log("process up");
        (process, format!("postgres://127.0.0.1:{port}/postgres"))
    }

    pub fn stop(&mut self) {
        self.process.signal("INT");
        self.process.await_exit();
    }

    pub fn start_again(&mut self) {
        self.process.restart();
        self.await_start();
    }

    /// It goes on answering, and waits for a primary that is not there.
    pub fn become_a_lone_standby(&mut self) {
        self.run(&format!("ALTER SYSTEM SET primary_conninfo = 'host=127.0.0.1 port={}'", free_port()));
        self.stop();
        self.scratch.write("data/standby.signal", "");
        self.start_again();
    }

    pub fn serve_certificate(&mut self, own: &Credentials) {
        self.stop();
        for (file, pem) in [("data/server.crt", &own.certificate), ("data/server.key", &own.key)] {
            std::fs::write(self.scratch.path(file), pem).expect("it is ours");
        }
        self.start_again();
    }

    fn await_start(&self) {
        eventually("PostgreSQL to start", || {
            self.try_run("SELECT 1").map_err(|error| error + &self.process.log_tail())
        });
    }

    fn try_run(&self, sql: &str) -> Result<String, String> {
        Self::run_as("admin", &self.url(), sql)
    }

    pub fn run_as(user: &str, url: &str, sql: &str) -> Result<String, String> {
        let mut psql = Command::new(conda_programs("postgresql").join("psql"));
        try_output(psql.args(["-XAtq", "-U", user, "-d", url, "-c", sql]), "")
    }

    #[track_caller]
    pub fn run(&self, sql: &str) -> String {
        self.try_run(sql).unwrap_or_else(|error| panic!("{sql}: {error}")).trim().to_owned()
    }
}
