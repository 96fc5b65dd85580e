//! A real RabbitMQ with its management API.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};

use crate::server::Authority;
use crate::{Process, Scratch, conda_programs, eventually, eventually_within, free_port, holds, http};

pub struct RabbitMq {
    pub amqp: u16,
    /// It needs a client certificate.
    pub amqps: u16,
    pub management: String,
    /// The authority of its certificates, and a client's certificate and key.
    pub certificates: [PathBuf; 3],
    pub process: Process,
    port_mapper: (Process, u16),
    scratch: Scratch,
}

impl Default for RabbitMq {
    fn default() -> Self {
        let (scratch, authority) = (Scratch::default(), Authority::default());
        let ([amqp, amqps, management, mapper, distribution], own) = ([(); 5].map(|()| free_port()), authority.issue());
        let certificates = [("ca", authority.certificate()), ("cert", own.certificate), ("key", own.key)]
            .map(|(name, pem)| scratch.write(name, pem));
        let [ca, cert, key] = certificates.each_ref().map(|path| path.display());
        let settings = format!(
            "listeners.tcp.1=127.0.0.1:{amqp}\nlisteners.ssl.1=127.0.0.1:{amqps}\nssl_options.cacertfile={ca}\n\
             ssl_options.certfile={cert}\nssl_options.keyfile={key}\nssl_options.verify=verify_peer\n\
             ssl_options.fail_if_no_peer_cert=true\nmanagement.tcp.ip=127.0.0.1\nmanagement.tcp.port={management}\n\
             distribution.listener.interface=127.0.0.1\nlog.console=true\n"
        );
        let command = |name| program(name, &scratch, mapper);
        let port_mapper = Process::start(&mut command("epmd"), scratch.path("epmd.log"));
        eventually("epmd to listen", || {
            std::net::TcpStream::connect(("127.0.0.1", mapper)).map_err(|_| port_mapper.log_tail())
        });
        let mut server = command("rabbitmq-server");
        // With this, its script becomes the server, so that there is one process to signal.
        server.env("RUNNING_UNDER_SYSTEMD", "true").env("RABBITMQ_DIST_PORT", distribution.to_string());
        server
            .env("RABBITMQ_NODENAME", "e2e@localhost")
            .env("RABBITMQ_CONFIG_FILE", scratch.write("rabbitmq.conf", settings));
        server.env("RABBITMQ_MNESIA_BASE", scratch.path("data")).env("RABBITMQ_LOG_BASE", scratch.path("logs"));
        server.env("RABBITMQ_ENABLED_PLUGINS_FILE", scratch.write("plugins", "[rabbitmq_management]."));
        let process = Process::start(&mut server, scratch.path("rabbitmq.log"));
        await_start(&process);
        let management = format!("http://127.0.0.1:{management}");
        Self { amqp, amqps, management, certificates, process, port_mapper: (port_mapper, mapper), scratch }
    }
}

fn program(name: &str, scratch: &Scratch, mapper: u16) -> Command {
    let programs = conda_programs("rabbitmq-server");
    let (mut command, path) = (Command::new(programs.join(name)), std::env::var("PATH").unwrap_or_default());
    command.env("PATH", format!("{}:{path}", programs.display())).env("HOME", scratch.path(""));
    command.env("ERL_EPMD_ADDRESS", "127.0.0.1").env("ERL_EPMD_PORT", mapper.to_string());
    command
}

fn await_start(process: &Process) {
    eventually_within(Duration::from_secs(240), "RabbitMQ to start", || {
        holds!(process.log().contains("Server startup complete"), "{}", process.log_tail())
    });
}

impl RabbitMq {
    /// A classic queue stops answering, as when its disk is stuck.
    pub fn freeze(&self, vhost: &str, queue: &str) {
        let code = format!(
            "{{ok, Q}} = rabbit_amqqueue:lookup(rabbit_misc:r(<<\"{vhost}\">>, queue, <<\"{queue}\">>)), sys:suspend(amqqueue:get_pid(Q))."
        );
        let mut control = program("rabbitmqctl", &self.scratch, self.port_mapper.1);
        control.env("RABBITMQ_CTL_ERL_ARGS", "-kernel inet_dist_use_interface {127,0,0,1}");
        crate::output(control.args(["-n", "e2e@localhost", "eval", &code]));
    }

    /// To the default virtual host.
    pub fn publish(&self, queue: &str, jobs: u32) {
        let job = json!({"routing_key": queue, "properties": {"delivery_mode": 2}, "payload": "", "payload_encoding": "string"});
        (0..jobs).for_each(|_| drop(self.call(Method::POST, "exchanges/%2F/amq.default/publish", job.clone())));
    }

    pub fn restart(&mut self) {
        self.process.restart();
        await_start(&self.process);
    }
    /// As its administrator. `path` is what follows `/api/`.
    #[track_caller]
    pub fn call(&self, method: Method, path: &str, body: Value) -> Value {
        let request =
            http().request(method, format!("{}/api/{path}", self.management)).basic_auth("guest", Some("guest"));
        let reply =
            request.header("content-type", "application/json").body(body.to_string()).send().expect("it answers");
        let (status, text) = (reply.status(), reply.text().expect("it answers"));
        assert!(status.is_success(), "{path}: {status} {text}");
        serde_json::from_str(&text).unwrap_or_default()
    }

    /// With the least rights that the docs name. The virtual host must exist, and is written as in a URL.
    pub fn set_user(&self, name: &str, password: &str, vhost: &str) {
        self.call(Method::PUT, &format!("users/{name}"), json!({"password": password, "tags": "management"}));
        self.call(
            Method::PUT,
            &format!("permissions/{vhost}/{name}"),
            json!({"configure": "", "write": "", "read": ".*"}),
        );
    }
}
