//! Queues in Redis or Valkey. Each server has one connection, on which the commands for all queues that are due go out
//! together.

mod config;
mod fault;
mod length;

use std::collections::BTreeMap;
use std::time::Duration;

pub use config::ServerConfig;
use futures_util::{FutureExt, StreamExt, stream};
use tokio::time::{Instant, timeout_at};

use self::config::{Connection, Dialer};
use self::fault::{NOT_ALLOWED, while_connecting};
use super::access::Certificates;
use super::broker::{BulkBroker, Pace};
use super::fault::Fault;
use super::link::Link;
use super::servers;
use crate::api::{QueueName, RedisKey};
use crate::engine::Queue;
use crate::lanes::Missed;

const QUEUES_PER_SECOND: f64 = 5000.0;
const QUEUES_AT_ONCE: usize = 256;
/// A master that is cut off from its sentinels never hears that it was replaced, so they are asked again this often.
const MASTER_LASTS: Duration = Duration::from_secs(15);

pub struct Server {
    dialer: Dialer,
    link: Link<Connection>,
    pace: Pace,
}

impl servers::Server for Server {
    type Config = ServerConfig;
    const KEY: &str = "redis";
    const TITLE: &str = "Redis";

    fn new(config: &ServerConfig, certificates: &Certificates) -> Result<Self, String> {
        Ok(Self {
            dialer: Dialer::new(config, certificates)?,
            link: Link::default(),
            pace: Pace::new(QUEUES_PER_SECOND),
        })
    }

    /// Asks for a key that nobody has. Being refused that key still shows that the login works.
    async fn check(&self) -> Result<(), String> {
        match self.read(&[&RedisKey { key: "trimtab:check".into(), group: None, counts_flow: false }]).await.pop() {
            Some(Err(fault)) if fault != NOT_ALLOWED => Err(fault.into()),
            _ => Ok(()),
        }
    }
}

impl BulkBroker for Server {
    type Name = RedisKey;

    fn name(name: &QueueName) -> Option<&RedisKey> {
        if let QueueName::Redis(key) = name { Some(key) } else { None }
    }

    async fn read(&self, names: &[&RedisKey]) -> Vec<Result<Queue, Fault>> {
        self.pace.wait_for(names.len()).await;
        let (began, deadline) = (Instant::now(), Instant::now() + self.dialer.timeout());
        loop {
            let is_current = |_: &Connection, age| !self.dialer.has_sentinels() || age <= MASTER_LASTS;
            let connect = self.dialer.connect().map(|attempt| attempt.map_err(while_connecting));
            let (since, connection) = match self.in_time(deadline, self.link.get(is_current, connect)).await {
                Ok(link) => link,
                Err(fault) => return vec![Err(fault); names.len()],
            };
            // Each starts only at its turn, since thousands of waiting calls would take much memory.
            let read = |at: usize| {
                let (mut connection, name) = (connection.clone(), names[at]);
                let read = async move { length::read(&mut connection, name).await };
                self.in_time(deadline, read)
                    .map(move |result| (at, result.map_err(|fault| self.dialer.explained(fault))))
            };
            // In any order, so that keys on a node that hangs keep no other key from being asked for.
            let reads = stream::iter(0..names.len()).map(read).buffer_unordered(QUEUES_AT_ONCE);
            let results: Vec<_> = reads.collect::<BTreeMap<_, _>>().await.into_values().collect();
            // A cluster's client mends its own connections, and one node that is down says nothing of the others.
            let is_broken = |result: &Result<_, _>| matches!(result, Err(Fault::Server(_) | Fault::Late(_)));
            let is_useless = match connection {
                Connection::Single(_) => results.iter().any(is_broken),
                Connection::Cluster(_) => results.iter().all(is_broken),
            };
            if is_useless {
                self.link.discard(since);
            }
            // The server may merely have closed an old connection, so a new one gets a try before anyone is told.
            if !is_useless || since >= began || Instant::now() >= deadline {
                return results;
            }
        }
    }
}

impl Server {
    async fn in_time<T>(&self, deadline: Instant, call: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
        timeout_at(deadline, call).await.map_err(|_| Missed::Deadline(self.dialer.timeout()))?
    }
}
