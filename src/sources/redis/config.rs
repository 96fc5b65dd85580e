//! One server's entry in the config file, and the connection that follows from it.

use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::cluster::ClusterClientBuilder;
use redis::cluster_async::ClusterConnection;
use redis::{
    AsyncConnectionConfig, Client, ClientTlsConfig, Cmd, ConnectionAddr, ConnectionInfo, FromRedisValue,
    IntoConnectionInfo, RedisResult, TlsCertificates, Value, cmd,
};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::Deserialize;

use super::fault::NO_CONNECTION;
use crate::lock::lock;
use crate::sources::access::{self, BasicAuth, Certificates, CommonKeys, refuse, server_config};
use crate::sources::fault::{Fault, in_time};
use crate::sources::outside::Resolver;

const NO_MASTER: &str =
    "the sentinels name no working master; check sentinel.master, basicAuth and the master's health";

server_config! {
    pub struct ServerConfig {
        address: String,
        #[serde(default)]
        cluster: bool,
        sentinel: Option<Sentinel>,
    }
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Sentinel {
    master: String,
    /// For the sentinels themselves.
    basic_auth: Option<BasicAuth>,
}

/// A checked entry.
pub struct Dialer {
    config: ServerConfig,
    first: ConnectionInfo,
    nodes: Vec<ConnectionInfo>,
    /// For `rediss://`.
    tls: Option<TlsCertificates>,
    cluster_resolver: Resolver,
}

#[derive(Clone)]
pub enum Connection {
    Single(MultiplexedConnection),
    Cluster(ClusterConnection),
}

impl Connection {
    pub async fn ask<T: FromRedisValue>(&mut self, command: &Cmd) -> RedisResult<T> {
        match self {
            Self::Single(connection) => command.query_async(connection).await,
            Self::Cluster(connection) => command.query_async(connection).await,
        }
    }
}

fn node(address: &str) -> Result<(bool, ConnectionInfo), String> {
    let url =
        access::url(address, &["redis", "rediss"], "a redis:// or rediss:// URL, such as redis://cache.shop:6379/0")?;
    let node =
        url.as_str().into_connection_info().map_err(|_| "address must end in a database's number, or in none")?;
    Ok((url.scheme() == "rediss", node))
}

impl Dialer {
    pub fn new(config: &ServerConfig, Certificates { authority, identity }: &Certificates) -> Result<Self, String> {
        let nodes = config.address.split(',').map(node).collect::<Result<Vec<_>, _>>()?;
        let (is_tls, first) = nodes.first().cloned().ok_or("address must be set")?;
        let differs = |(tls, node): &(bool, ConnectionInfo)| {
            (*tls, node.redis_settings().db()) != (is_tls, first.redis_settings().db())
        };
        let mut logins = config.basic_auth.iter().chain(config.sentinel.iter().flat_map(|one| &one.basic_auth));
        let is_pem = |text: &String| CertificateDer::from_pem_slice(text.as_bytes()).is_ok();
        refuse([
            (config.cluster && config.sentinel.is_some(), "set cluster or sentinel, not both"),
            (
                nodes.len() > 1 && !config.cluster && config.sentinel.is_none(),
                "several addresses need cluster or sentinel",
            ),
            (nodes.iter().any(differs), "all addresses must have the same scheme and database"),
            (logins.any(|login| login.usernames() > 1), "basicAuth takes username or usernameFile, not both"),
            (!is_tls && (authority.is_some() || identity.is_some()), "certificates need a rediss:// address"),
            (!authority.iter().chain(identity).all(is_pem), "caFile and clientCertFile must hold a PEM certificate"),
        ])?;
        let client_tls =
            identity.clone().map(|pem| ClientTlsConfig { client_cert: pem.clone().into(), client_key: pem.into() });
        let tls = is_tls.then(|| TlsCertificates { client_tls, root_cert: authority.clone().map(String::into_bytes) });
        Ok(Self {
            config: config.clone(),
            first,
            nodes: nodes.into_iter().map(|(_, node)| node).collect(),
            tls,
            cluster_resolver: Resolver::default(),
        })
    }

    pub fn timeout(&self) -> Duration {
        self.config.timeout()
    }

    /// Says so if a cluster's node has no connection because the allow list refused it.
    pub fn explained(&self, fault: Fault) -> Fault {
        let refusal = lock(&self.cluster_resolver.refusal).clone();
        refusal.filter(|_| fault == NO_CONNECTION.into()).map_or(fault, Fault::from)
    }

    pub fn has_sentinels(&self) -> bool {
        self.config.sentinel.is_some()
    }

    pub async fn connect(&self) -> Result<Connection, Fault> {
        let login = login(&self.config.basic_auth).await?;
        if self.config.cluster {
            let builder = ClusterClientBuilder::new(self.nodes.iter().map(|node| with_login(node, &login)))
                .async_dns_resolver(self.cluster_resolver.clone())
                .connection_timeout(self.timeout() / 4)
                .response_timeout(self.timeout() / 4);
            let builder = self.tls.iter().cloned().fold(builder.retries(2), ClusterClientBuilder::certs);
            return Ok(Connection::Cluster(builder.build()?.get_async_connection().await?));
        }
        let Some(sentinel) = &self.config.sentinel else {
            return Ok(Connection::Single(self.dial(with_login(&self.first, &login)).await?));
        };
        let mut first_fault = None;
        for node in &self.nodes {
            let patience = self.timeout() / u32::try_from(self.nodes.len()).unwrap_or(1);
            match in_time(patience, self.master_by(node, sentinel, &login)).await {
                Ok(master) => return Ok(Connection::Single(master)),
                Err(fault) => first_fault = first_fault.or(Some(fault)),
            }
        }
        Err(first_fault.unwrap_or(NO_MASTER.into()))
    }

    async fn dial(&self, node: ConnectionInfo) -> RedisResult<MultiplexedConnection> {
        let client = match &self.tls {
            Some(tls) => Client::build_with_tls(node, tls.clone())?,
            None => Client::open(node)?,
        };
        // The caller has one deadline for all of it.
        let patient = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        client.get_multiplexed_async_connection_with_config(&patient.set_dns_resolver(Resolver::default())).await
    }

    /// The library's own client for sentinels takes no resolver.
    async fn master_by(
        &self,
        node: &ConnectionInfo,
        sentinel: &Sentinel,
        masters_login: &Login,
    ) -> Result<MultiplexedConnection, Fault> {
        let asked = with_login(node, &login(&sentinel.basic_auth).await?);
        let asked = asked.clone().set_redis_settings(asked.redis_settings().clone().set_db(0));
        let question = cmd("SENTINEL").arg("GET-MASTER-ADDR-BY-NAME").arg(&sentinel.master).clone();
        let answer: Option<(String, u16)> = question.query_async(&mut self.dial(asked).await?).await?;
        let (host, port) = answer.ok_or(NO_MASTER)?;
        let address = match self.tls {
            Some(_) => ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None },
            None => ConnectionAddr::Tcp(host, port),
        };
        let mut master = self.dial(with_login(&self.first.clone().set_addr(address), masters_login)).await?;
        // A sentinel that is cut off may still name a master that has been replaced.
        let role: Vec<Value> = cmd("ROLE").query_async(&mut master).await?;
        let is_master = role
            .first()
            .is_some_and(|role| redis::from_redis_value_ref::<String>(role).is_ok_and(|role| role == "master"));
        if is_master { Ok(master) } else { Err(NO_MASTER.into()) }
    }
}

fn with_login(node: &ConnectionInfo, (username, password): &Login) -> ConnectionInfo {
    let settings = node.redis_settings().clone().set_skip_set_lib_name();
    let settings = username.iter().fold(settings, |settings, name| settings.set_username(name));
    node.clone().set_redis_settings(password.iter().fold(settings, |settings, word| settings.set_password(word)))
}

/// The username and the password.
type Login = (Option<String>, Option<String>);

async fn login(auth: &Option<BasicAuth>) -> Result<Login, Fault> {
    let Some(auth) = auth else { return Ok((None, None)) };
    auth.read().await.map(|(username, password)| (username, Some(password))).map_err(Fault::Server)
}
