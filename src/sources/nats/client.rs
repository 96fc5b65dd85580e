//! The client port, on one connection. Whichever server it leads to, the consumer's leader answers.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use reqwest::Url;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;
use tokio_rustls::TlsConnector;

use super::connection::Connection;
use super::{Counts, Membership, NO_CONSUMER, NO_STREAM, NOT_NATS, ServerConfig};
use crate::api::NatsConsumer;
use crate::engine::Queue;
use crate::sources::access::{self, Certificates, CommonKeys, refuse};
use crate::sources::broker::Found;
use crate::sources::fault::{Fault, in_time};
use crate::sources::link::Link;

const CONSUMERS_AT_ONCE: usize = 256;
/// A server stays silent about a consumer that has no leader or is forbidden.
const SILENT: &str = "it did not answer in time; check its health, and that its user may publish to $JS.API.CONSUMER.INFO.> \
                      and subscribe to _INBOX.>";

pub struct ClientPort {
    config: ServerConfig,
    addresses: Vec<Url>,
    tls: Option<TlsConnector>,
    link: Link<Connection>,
    membership: Membership,
}

impl ClientPort {
    pub fn new(config: &ServerConfig, addresses: Vec<Url>, certificates: &Certificates) -> Result<Self, String> {
        let is_tls = addresses.iter().any(|address| address.scheme() == "tls");
        let has_login = config.basic_auth.is_some() || config.bearer_token_file.is_some();
        refuse([
            (config.account.is_some(), "account is for the monitoring port; on this one the login chooses it"),
            (certificates.are_given() && !is_tls, "certificates need a tls:// address"),
            (
                config.credentials_file.is_some() && has_login,
                "with credentialsFile, set neither bearerTokenFile nor basicAuth",
            ),
        ])?;
        Ok(Self {
            config: config.clone(),
            addresses,
            tls: certificates.client_config_if(is_tls)?.map(|tls| Arc::new(tls).into()),
            link: Link::default(),
            membership: Membership::default(),
        })
    }

    /// Asks about a stream that nobody has.
    pub async fn check(&self) -> Result<(), Fault> {
        let name = NatsConsumer { stream: "trimtab-check".into(), consumer: "trimtab-check".into() };
        self.count(&name).await.err().filter(|fault| *fault != NO_STREAM).map_or(Ok(()), Err)
    }

    pub async fn read(&self, names: &[&NatsConsumer], found: Found<'_>) {
        let deadline = Instant::now() + self.config.timeout();
        let read = async |at: usize| {
            found(
                at,
                if Instant::now() < deadline { self.count(names[at]).await } else { Err(Fault::Late(SILENT.into())) },
            );
        };
        stream::iter(0..names.len()).for_each_concurrent(CONSUMERS_AT_ONCE, read).await;
    }

    async fn count(&self, name: &NatsConsumer) -> Result<Queue, Fault> {
        let subject = &format!("$JS.API.CONSUMER.INFO.{}.{}", name.stream, name.consumer);
        let request = |connection: Connection| async move {
            let reply = tokio::time::timeout(self.config.timeout() / 2, connection.request(subject)).await;
            reply.map_err(|_| Fault::Late(SILENT.into()))?
        };
        let reply = self.link.call(|connection, _| connection.is_open(), || self.connect(), request).await?;
        let reply: Value = serde_json::from_slice(&reply).map_err(|_| NOT_NATS)?;
        match reply["error"]["err_code"].as_u64() {
            None => Ok((&Counts::deserialize(&reply).map_err(|_| NOT_NATS)?).into()),
            Some(10059) => Err(NO_STREAM),
            Some(10014) => Err(NO_CONSUMER),
            Some(10039) => Err("JetStream is not on for this account; turn it on, or check the login".into()),
            Some(10008 | 10118 | 10119) => {
                Err(Fault::Queue("the stream or its consumer is offline; check the cluster's health"))
            }
            Some(code) => Err(format!("it answered with JetStream error {code}; check its logs").into()),
        }
        // A server that holds a copy and has no leader to ask answers by itself, with counts that may be old.
        .and_then(|queue| {
            let is_leaderless = |cluster: &Value| cluster["leader"].as_str().is_none_or(str::is_empty);
            match self.membership.is_starting(reply.get("cluster").is_some())
                || reply.get("cluster").is_some_and(is_leaderless)
            {
                true => Err(Fault::Queue("the consumer has no leader at the moment; check the cluster's health")),
                false => Ok(queue),
            }
        })
    }

    /// If no address works, the fault is that of the first.
    async fn connect(&self) -> Result<Connection, Fault> {
        let mut first_fault = None;
        for address in &self.addresses {
            let (host, patience) = (access::host(address), self.config.timeout() / self.addresses.len().min(4) as u32);
            let attempt = Connection::open((&host, address.port().unwrap_or(4222)), self.tls.as_ref(), &self.config);
            match in_time(patience, attempt).await {
                Ok(client) => return Ok(client),
                Err(fault) => first_fault = first_fault.or(Some(fault)),
            }
        }
        Err(first_fault.unwrap_or_else(|| "it has no address; set one".into()))
    }
}
