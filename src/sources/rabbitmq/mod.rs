//! Queues in RabbitMQ, through its management API or over AMQP, as the address says.

mod amqp;
mod listed;
mod management;

use std::collections::BTreeMap;

use futures_util::future::join_all;

use self::amqp::Amqp;
use self::management::Management;
use super::access::{self, BasicAuth, Certificates, CommonKeys, server_config};
use super::broker::{BulkBroker, Found, Pace};
use super::fault::Fault;
use super::servers;
use crate::api::{QueueName, RabbitQueues};

const QUEUES_PER_SECOND: f64 = 1000.0;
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

    async fn read(&self, names: &[&RabbitQueues], found: Found<'_>) -> Result<(), Fault> {
        self.pace.wait_for(names.len()).await;
        let mut by_vhost = BTreeMap::<&str, Vec<(usize, &RabbitQueues)>>::new();
        names.iter().enumerate().for_each(|(at, name)| by_vhost.entry(&name.vhost).or_default().push((at, name)));
        let mut reads = Vec::new();
        for (vhost, names) in &by_vhost {
            reads.push(async move {
                match &self.protocol {
                    Protocol::Management(management) => management.read(vhost, names, found).await,
                    Protocol::Amqp(amqp) => amqp.read(vhost, names, found).await,
                }
            });
        }
        join_all(reads).await;
        Ok(())
    }
}
