//! A real NATS server with JetStream, and enough of a client to use it.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use crate::{Process, Scratch, eventually, free_port, holds, tool};

pub struct Nats {
    pub port: u16,
    pub monitoring: String,
    pub process: Process,
    scratch: Scratch,
}

impl Nats {
    /// `config` is more lines for its file. The tests' own client logs in as `admin`, with the password `admin`.
    pub fn start(config: &str) -> Self {
        let (scratch, port, monitoring) = (Scratch::default(), free_port(), free_port());
        let settings = format!(
            "server_name: n{port}\nlisten: 127.0.0.1:{port}\nhttp: 127.0.0.1:{monitoring}\n\
             jetstream {{store_dir: {:?}}}\ninclude more.conf\n",
            scratch.path("data")
        );
        scratch.write("more.conf", config);
        let mut command = Command::new(tool("nats-server"));
        let process =
            Process::start(command.arg("-c").arg(scratch.write("nats.conf", settings)), scratch.path("nats.log"));
        process.await_log("Server is ready");
        Self { port, monitoring: format!("http://127.0.0.1:{monitoring}"), process, scratch }
    }

    /// It keeps its streams.
    pub fn restart(&mut self, config: &str) {
        self.scratch.write("more.conf", config);
        self.process.restart();
    }

    pub fn url(&self) -> String {
        format!("nats://127.0.0.1:{}", self.port)
    }

    /// The first line of the first reply, and the subject on which that can be answered.
    fn try_request(&self, subject: &str, body: &str) -> std::io::Result<(String, String)> {
        let (mut socket, login) = (
            TcpStream::connect(("127.0.0.1", self.port))?,
            json!({"user": "admin", "pass": "admin", "verbose": false}),
        );
        socket.set_read_timeout(Some(Duration::from_secs(10)))?;
        let inbox = format!("reply.{}", fastrand::u64(..));
        write!(socket, "CONNECT {login}\r\nSUB {inbox} 1\r\nPUB {subject} {inbox} {}\r\n{body}\r\n", body.len())?;
        let mut lines =
            BufReader::new(socket).lines().skip_while(|line| line.as_ref().is_ok_and(|line| !line.starts_with("MSG")));
        let mut next = || lines.next().unwrap_or_else(|| Err(std::io::ErrorKind::UnexpectedEof.into()));
        let reply_to = next()?.split(' ').nth(3).unwrap_or_default().to_owned();
        Ok((next()?, reply_to))
    }

    /// As the consumer `workers`.
    pub fn finish_one(&self, stream: &str) {
        let taken = self.try_request(&format!("$JS.API.CONSUMER.MSG.NEXT.{stream}.workers"), "1");
        self.request(&taken.expect("a message waits").1, Value::Null);
    }

    /// It is tried until it works, so it must be safe to repeat.
    #[track_caller]
    pub fn request(&self, subject: &str, body: Value) -> Value {
        eventually(subject, || {
            let body = if body.is_null() { String::new() } else { body.to_string() };
            let (reply, _) =
                self.try_request(subject, &body).map_err(|error| format!("{error}\n{}", self.process.log_tail()))?;
            let reply = serde_json::from_str(&reply).unwrap_or(Value::String(reply));
            holds!(reply["error"].is_null(), "{reply}").map(|()| reply)
        })
    }

    /// A stream with these many messages, and its consumer `workers`, which has taken some and acknowledged none.
    pub fn fill(&self, stream: &str, replicas: usize, messages: usize, taken: usize) {
        self.request(&format!("$JS.API.STREAM.CREATE.{stream}"), json!({"name": stream, "num_replicas": replicas}));
        let consumer = json!({"durable_name": "workers", "ack_policy": "explicit", "ack_wait": 3_600_000_000_000_u64});
        self.request(
            &format!("$JS.API.CONSUMER.DURABLE.CREATE.{stream}.workers"),
            json!({"stream_name": stream, "config": consumer}),
        );
        (0..messages).for_each(|_| drop(self.request(stream, json!("job"))));
        (0..taken).for_each(|_| drop(self.request(&format!("$JS.API.CONSUMER.MSG.NEXT.{stream}.workers"), json!(1))));
    }
}
