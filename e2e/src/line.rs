//! The way from the operator to a server, on which the faults of networks and of broken servers can be ordered.

use std::net::TcpListener;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::watch;

use crate::server::Server;

/// Requests that follow each other sooner belong to one reading.
const BETWEEN_READINGS: Duration = Duration::from_millis(400);

/// No younger connection is closed as idle, or a pause of a busy machine within one reading could pass for that.
const SHORTEST_LIFE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// An idle connection is closed at the worst moment: as the request of its next reading arrives.
    ClosesIdle,
    Hangs,
    /// Of this many readings one fails, however often it is tried at once.
    FailsOneIn(usize),
    /// Half of each reply comes, and then the connection ends.
    CutsShort,
    /// These bytes come in place of each reply, and then the connection ends.
    Says(&'static [u8]),
    /// The same, but they are followed by filler without end.
    Floods(&'static [u8]),
    /// The first says whether a request is taken, or ends its connection. The second edits each reply.
    Filters(fn(&[u8]) -> bool, fn(&mut Vec<u8>)),
}

#[derive(Clone, Default)]
pub struct Line(Arc<Shared>);

#[derive(Default)]
struct Shared {
    fault: watch::Sender<Option<Fault>>,
    cuts: watch::Sender<()>,
    tally: Mutex<Tally>,
}

#[derive(Default)]
struct Tally {
    readings: usize,
    last_request: Option<Instant>,
    was_reused: bool,
    faults_dealt: usize,
}

impl Line {
    /// Leads to a port on loopback for as long as the result is kept.
    pub fn to(&self, port: u16) -> Server {
        self.to_each(vec![port])
    }

    /// Like a Service, it leads each connection to the next of these.
    pub fn to_each(&self, ports: Vec<u16>) -> Server {
        self.on(TcpListener::bind("127.0.0.1:0").expect("a free port"), ports)
    }

    pub fn on(&self, listener: TcpListener, ports: Vec<u16>) -> Server {
        let shared = self.0.clone();
        Server::start("http", listener, move |listener| async move {
            let mut connections = tokio::task::JoinSet::new();
            for port in ports.into_iter().cycle() {
                let Ok((client, _)) = listener.accept().await else { continue };
                let shared = shared.clone();
                connections.spawn(async move {
                    let mut cuts = shared.cuts.subscribe();
                    tokio::select! {
                        _ = shared.carry(client, port) => {}
                        _ = cuts.changed() => {}
                    }
                });
                while connections.try_join_next().is_some() {}
            }
        })
    }

    pub fn spoil(&self, fault: Fault) {
        self.0.fault.send_replace(Some(fault));
    }

    pub fn heal(&self) {
        self.0.fault.send_replace(None);
    }

    /// Ends every open connection.
    pub fn cut(&self) {
        self.0.cuts.send_replace(());
    }

    pub fn readings(&self) -> usize {
        self.0.tally.lock().readings
    }

    /// Returns true if some connection has carried a second reading.
    pub fn was_reused(&self) -> bool {
        self.0.tally.lock().was_reused
    }

    /// How often a request was refused.
    pub fn faults_dealt(&self) -> usize {
        self.0.tally.lock().faults_dealt
    }
}

impl Shared {
    async fn carry(&self, mut client: TcpStream, port: u16) -> std::io::Result<()> {
        let (mut server, own_port) = (TcpStream::connect(("127.0.0.1", port)).await?, client.local_addr()?.port());
        client.set_nodelay(true).and(server.set_nodelay(true))?;
        let (mut request, mut reply, mut replied) = (Vec::new(), Vec::new(), None);
        let opened = Instant::now();
        loop {
            request.reserve(1 << 14);
            reply.reserve(1 << 14);
            let length = tokio::select! {
                length = client.read_buf(&mut request) => length?,
                length = server.read_buf(&mut reply) => length?,
            };
            if length == 0 {
                return Ok(());
            }
            let mut faults = self.fault.subscribe();
            let fault = *faults.wait_for(|fault| !matches!(fault, Some(Fault::Hangs))).await.expect("we hold it");
            if reply.is_empty() {
                if !self.admits(&request, fault, opened, replied.take()) {
                    return Ok(());
                }
                server.write_all(&std::mem::take(&mut request)).await?;
                continue;
            }
            match fault {
                Some(Fault::CutsShort) => return client.write_all(&reply[..reply.len() / 2]).await,
                Some(Fault::Says(bytes)) => return client.write_all(bytes).await,
                Some(Fault::Floods(start)) => {
                    client.write_all(start).await?;
                    loop {
                        client.write_all(&[b'1'; 1 << 14]).await?;
                    }
                }
                Some(Fault::Filters(_, edit)) => edit(&mut reply),
                _ => {}
            }
            // A Kafka broker names its own port, and its clients would then go around the line.
            let address = |port: u16| [&b"127.0.0.1\0\0"[..], &port.to_be_bytes()].concat();
            replace(&mut reply, &address(port), &address(own_port));
            client.write_all(&std::mem::take(&mut reply)).await?;
            replied = Some(Instant::now());
        }
    }

    fn admits(&self, request: &[u8], fault: Option<Fault>, opened: Instant, replied: Option<Instant>) -> bool {
        let mut tally = self.tally.lock();
        let is_next = tally.last_request.replace(Instant::now()).is_none_or(|last| last.elapsed() > BETWEEN_READINGS);
        tally.readings += usize::from(is_next);
        tally.was_reused |= is_next && replied.is_some();
        let is_refused = match fault {
            Some(Fault::ClosesIdle) => {
                opened.elapsed() > SHORTEST_LIFE && replied.is_some_and(|at| at.elapsed() > BETWEEN_READINGS)
            }
            Some(Fault::FailsOneIn(count)) => tally.readings.is_multiple_of(count),
            Some(Fault::Filters(admits, _)) => !admits(request),
            _ => false,
        };
        tally.faults_dealt += usize::from(is_refused);
        !is_refused
    }
}

/// Both have the same length.
pub fn replace(bytes: &mut [u8], old: &[u8], new: &[u8]) {
    for at in 0..bytes.len() {
        if bytes[at..].starts_with(old) {
            bytes[at..at + old.len()].copy_from_slice(new);
        }
    }
}
