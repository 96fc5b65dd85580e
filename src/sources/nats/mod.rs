//! JetStream consumers in NATS, through the client port or the monitoring port, as the address says.

mod client;
mod connection;
mod monitoring;
mod protocol;

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use serde::Deserialize;
use tokio::time::Instant;

use self::client::ClientPort;
use self::monitoring::Monitoring;
use super::access::{self, Certificates, server_config};
use super::broker::{BulkBroker, Found, Pace};
use super::fault::Fault;
use super::servers;
use crate::api::{NatsConsumer, QueueName};
use crate::engine::{Flow, Queue};
use crate::lock::lock;

const CONSUMERS_PER_SECOND: f64 = 1000.0;
const RESTART_TAKES: Duration = Duration::from_secs(600);
const NO_STREAM: Fault = Fault::Queue("there is no such stream; check its name and the account");
const NO_CONSUMER: Fault = Fault::Queue("the stream has no such consumer; check its name, and that it is durable");
const NOT_NATS: &str = "its reply was not what NATS would send; check the address";

server_config! {
    pub struct ServerConfig {
        address: String,
        account: Option<String>,
        bearer_token_file: Option<PathBuf>,
        /// A `.creds` file, with a user's JWT and seed.
        credentials_file: Option<PathBuf>,
    }
}

pub struct Server {
    port: Port,
    pace: Pace,
}

enum Port {
    Client(Box<ClientPort>),
    Monitoring(Box<Monitoring>),
}

/// A member of a cluster that is still starting answers like a lone server, and with zeros for every count.
#[derive(Default)]
struct Membership(Mutex<Option<Instant>>);

impl Membership {
    /// Takes in whether a reply speaks of a cluster. Returns true if it does not, although earlier ones did.
    fn is_starting(&self, speaks_of_cluster: bool) -> bool {
        let mut last = lock(&self.0);
        if speaks_of_cluster {
            *last = Some(Instant::now());
        }
        !speaks_of_cluster && last.is_some_and(|at| at.elapsed() < RESTART_TAKES)
    }
}

/// What both ports tell of a consumer.
#[derive(Deserialize)]
struct Counts {
    num_pending: u64,
    num_ack_pending: u64,
    delivered: Option<Delivered>,
}

#[derive(Clone, Copy, Deserialize)]
struct Delivered {
    /// It counts this consumer's deliveries, whatever subjects it filters.
    consumer_seq: u64,
}

impl From<&Counts> for Queue {
    fn from(counts: &Counts) -> Self {
        let (waiting, in_hand) = (counts.num_pending as f64, counts.num_ack_pending);
        let delivered = counts.delivered.as_ref().map(|delivered| delivered.consumer_seq as f64);
        let flow = delivered.map(|sent| Flow::shared(sent + waiting, sent - in_hand as f64, waiting));
        let progress = counts.delivered.as_ref().map(|delivered| delivered.consumer_seq);
        Self { waiting, in_hand: Some(in_hand), progress, flow, ..Self::default() }
    }
}

impl servers::Server for Server {
    type Config = ServerConfig;
    const KEY: &str = "nats";
    const TITLE: &str = "NATS";

    fn new(config: &ServerConfig, certificates: &Certificates) -> Result<Self, String> {
        let wanted = "a nats:// or tls:// URL, such as nats://nats.shop:4222, or the monitoring port's http URL";
        let url = |address| access::url(address, &["nats", "tls", "http", "https"], wanted);
        let addresses: Vec<_> = config.address.split(',').map(url).collect::<Result<_, _>>()?;
        let scheme = addresses.first().map(|first| first.scheme().to_owned()).unwrap_or_default();
        access::refuse([(
            addresses.iter().any(|one| one.scheme() != scheme),
            "all addresses must have the same scheme",
        )])?;
        super::web::check_login(&config.basic_auth, &config.bearer_token_file)?;
        let port = match scheme.starts_with("http") {
            true => Port::Monitoring(Monitoring::new(config, addresses, certificates)?.into()),
            false => Port::Client(ClientPort::new(config, addresses, certificates)?.into()),
        };
        Ok(Self { port, pace: Pace::new(CONSUMERS_PER_SECOND) })
    }

    async fn check(&self) -> Result<(), String> {
        Ok(match &self.port {
            Port::Client(port) => port.check().await,
            Port::Monitoring(port) => port.check().await,
        }?)
    }
}

impl BulkBroker for Server {
    type Name = NatsConsumer;

    fn name(name: &QueueName) -> Option<&NatsConsumer> {
        if let QueueName::Nats(consumer) = name { Some(consumer) } else { None }
    }

    async fn read(&self, names: &[&NatsConsumer], found: Found<'_>) -> Result<(), Fault> {
        self.pace.wait_for(names.len()).await;
        match &self.port {
            Port::Client(port) => port.read(names, found).await,
            Port::Monitoring(port) => port.read(names, found).await,
        }
        Ok(())
    }
}
