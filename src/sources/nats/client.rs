//! The client port, on one connection. Whichever server it leads to, the consumer's leader answers.

use std::collections::BTreeMap;

use async_nats::client::RequestErrorKind;
use async_nats::connection::State;
use async_nats::{Client, ConnectErrorKind, ConnectOptions};
use futures_util::{FutureExt, StreamExt, stream};
use reqwest::Url;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::{Counts, NO_CONSUMER, NO_STREAM, NOT_NATS, ServerConfig};
use crate::api::NatsConsumer;
use crate::engine::Queue;
use crate::lock::lock;
use crate::sources::access::{self, Certificates, CommonKeys, read_secret, refuse};
use crate::sources::fault::{Fault, HANG_LASTS, in_time};
use crate::sources::link::{Link, Recent};
use crate::sources::outside;

const CONSUMERS_AT_ONCE: usize = 256;
/// A server stays silent about a consumer that has no leader or is forbidden.
const SILENT: &str = "it did not answer in time; check its health, and that its user may publish to $JS.API.CONSUMER.INFO.> \
                      and subscribe to _INBOX.>";

pub struct ClientPort {
    config: ServerConfig,
    addresses: Vec<Url>,
    tls: Option<rustls::ClientConfig>,
    link: Link<Client>,
    /// When each subject last went unanswered.
    silent: Recent<String, std::sync::Mutex<Option<Instant>>>,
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
            tls: certificates.client_config_if(is_tls)?,
            link: Link::default(),
            silent: Recent::new(HANG_LASTS),
        })
    }

    /// Asks about a stream that nobody has.
    pub async fn check(&self) -> Result<(), Fault> {
        let name = NatsConsumer { stream: "trimtab-check".into(), consumer: "trimtab-check".into() };
        self.read(&[&name])
            .await?
            .into_iter()
            .filter_map(Result::err)
            .find(|fault| *fault != NO_STREAM)
            .map_or(Ok(()), Err)
    }

    pub async fn read(&self, names: &[&NatsConsumer]) -> Result<Vec<Result<Queue, Fault>>, Fault> {
        // The client would reconnect by itself, but with the password that it had at first.
        let is_open = |client: &Client, _| client.connection_state() == State::Connected;
        let (since, client) = self.link.get(is_open, in_time(self.config.timeout(), self.connect())).await?;
        let deadline = Instant::now() + self.config.timeout() / 2;
        let read = |at: usize| self.count(&client, names[at], deadline).map(move |result| (at, result));
        let results: BTreeMap<_, _> =
            stream::iter(0..names.len()).map(read).buffer_unordered(CONSUMERS_AT_ONCE).collect().await;
        if Instant::now() >= deadline && results.values().all(|result| matches!(result, Err(Fault::Late(_)))) {
            self.link.discard(since);
        }
        Ok(results.into_values().collect())
    }

    async fn count(&self, client: &Client, name: &NatsConsumer, deadline: Instant) -> Result<Queue, Fault> {
        let subject = format!("$JS.API.CONSUMER.INFO.{}.{}", name.stream, name.consumer);
        let silent = self.silent.get(subject.clone());
        if lock(&silent).is_some_and(|since| since.elapsed() < HANG_LASTS) || Instant::now() >= deadline {
            return Err(Fault::Late(SILENT.into()));
        }
        let Ok(reply) = timeout_at(deadline, client.request(subject, "".into())).await else {
            *lock(&silent) = Some(Instant::now());
            return Err(Fault::Late(SILENT.into()));
        };
        let reply = reply.map_err(|error| match error.kind() {
            RequestErrorKind::NoResponders => "JetStream does not answer; check that it is on for this account".into(),
            _ => Fault::of_network(&error),
        })?;
        let reply: Value = serde_json::from_slice(&reply.payload).map_err(|_| NOT_NATS)?;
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
            match reply.get("cluster").is_some_and(|cluster| cluster["leader"].as_str().is_none_or(str::is_empty)) {
                true => Err(Fault::Queue("the consumer has no leader at the moment; check the cluster's health")),
                false => Ok(queue),
            }
        })
    }

    /// If no address works, the fault is that of the first.
    async fn connect(&self) -> Result<Client, Fault> {
        let mut first_fault = None;
        for address in &self.addresses {
            match self.connect_to(address).await {
                Ok(client) => return Ok(client),
                Err(fault) => first_fault = first_fault.or(Some(fault)),
            }
        }
        Err(first_fault.unwrap_or_else(|| "it has no address; set one".into()))
    }

    async fn connect_to(&self, address: &Url) -> Result<Client, Fault> {
        // The client takes no resolver, so it is given IP addresses, and the name to expect in a certificate.
        let host = access::host(address);
        let found =
            outside::resolve(&host, address.port().unwrap_or(4222)).await.map_err(|error| Fault::of_network(&error))?;
        let addresses: Vec<_> = found.iter().map(|one| format!("{}://{one}", address.scheme())).collect();
        let mut options = ConnectOptions::new().name("trimtab").ignore_discovered_servers().request_timeout(None);
        // Each address counts as an attempt. The limit also ends a client that we have dropped.
        options = options.max_reconnects(addresses.len()).connection_timeout(self.config.timeout() / 2);
        if let Some(auth) = &self.config.basic_auth {
            let (username, password) = auth.read().await?;
            options = options.user_and_password(username.unwrap_or_default(), password);
        }
        if let Some(path) = &self.config.bearer_token_file {
            options = options.token(read_secret(path).await?);
        }
        if let Some(path) = &self.config.credentials_file {
            options = options
                .credentials(&(read_secret(path).await? + "\n"))
                .map_err(|_| "credentialsFile is not a .creds file; check it")?;
        }
        if let Some(tls) = &self.tls {
            options = options.require_tls(true).tls_client_config(tls.clone()).tls_server_name(host);
        }
        options.connect(&addresses).await.map_err(|error| match error.kind() {
            ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation => {
                "it refuses the credentials; check basicAuth, bearerTokenFile or credentialsFile".into()
            }
            _ => Fault::of_network(&error),
        })
    }
}
