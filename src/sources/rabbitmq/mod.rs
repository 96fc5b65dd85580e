//! Queues in RabbitMQ, through its management API or over AMQP, as the address says.

mod amqp;
mod management;

use std::collections::BTreeMap;

use futures_util::StreamExt;
use futures_util::stream;

use self::amqp::Amqp;
use self::management::Management;
use super::access::{self, BasicAuth, Certificates, CommonKeys, server_config};
use super::broker::{BulkBroker, Pace};
use super::fault::Fault;
use super::servers;
use crate::api::{QueueName, RabbitQueues};
use crate::engine::Queue;

const QUEUES_PER_SECOND: f64 = 1000.0;
const VHOSTS_AT_ONCE: usize = 8;
const NO_QUEUE: Fault = Fault::Queue("there is no such queue; check its name and vhost");
const NO_VHOST: Fault =
    Fault::Queue("there is no such virtual host, or its user may not use it; check vhost and the user's permissions");

server_config! {
    pub struct ServerConfig {
        address: String,
    }
}

pub struct Server {
    protocol: Protocol,
    pace: Pace,
}

enum Protocol {
    Management(Box<Management>),
    Amqp(Box<Amqp>),
}

impl servers::Server for Server {
    type Config = ServerConfig;
    const KEY: &str = "rabbitmq";
    const TITLE: &str = "RabbitMQ";

    fn new(config: &ServerConfig, certificates: &Certificates) -> Result<Self, String> {
        let wanted = "the management API's URL, such as http://rabbitmq.shop:15672, or an amqp:// or amqps:// one";
        let address = access::url(&config.address, &["http", "https", "amqp", "amqps"], wanted)?;
        BasicAuth::needs_username(&config.basic_auth)?;
        let (login, timeout) = (config.basic_auth.clone(), config.timeout());
        let protocol = match address.scheme().starts_with("http") {
            true => Protocol::Management(Management::new(address, certificates, login, timeout)?.into()),
            false => Protocol::Amqp(Amqp::new(address, certificates, login, timeout)?.into()),
        };
        Ok(Self { protocol, pace: Pace::new(QUEUES_PER_SECOND) })
    }

    async fn check(&self) -> Result<(), String> {
        Ok(match &self.protocol {
            Protocol::Management(management) => management.check().await,
            Protocol::Amqp(amqp) => amqp.check().await,
        }?)
    }
}

impl BulkBroker for Server {
    type Name = RabbitQueues;

    fn name(name: &QueueName) -> Option<&RabbitQueues> {
        if let QueueName::Rabbit(queues) = name { Some(queues) } else { None }
    }

    async fn read(&self, names: &[&RabbitQueues]) -> Vec<Result<Queue, Fault>> {
        self.pace.wait_for(names.len()).await;
        let mut by_vhost = BTreeMap::<&str, (Vec<usize>, Vec<&RabbitQueues>)>::new();
        for (at, name) in names.iter().enumerate() {
            by_vhost.entry(&name.vhost).or_default().extend([(at, *name)]);
        }
        let mut reads = Vec::new();
        for (vhost, (places, names)) in by_vhost {
            reads.push(async move {
                let results = match &self.protocol {
                    Protocol::Management(management) => management.read(vhost, &names).await,
                    Protocol::Amqp(amqp) => amqp.read(vhost, &names).await,
                };
                stream::iter(places.into_iter().zip(results.unwrap_or_else(|fault| vec![Err(fault); names.len()])))
            });
        }
        let results: BTreeMap<_, _> = stream::iter(reads).buffer_unordered(VHOSTS_AT_ONCE).flatten().collect().await;
        results.into_values().collect()
    }
}
