//! One server's entry in the config file, and the connection that follows from it.

use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::cluster::ClusterClientBuilder;
use redis::cluster_async::ClusterConnection;
use redis::sentinel::{SentinelClientBuilder, SentinelServerType};
use redis::{
    AsyncConnectionConfig, Client, ClientTlsConfig, Cmd, ConnectionInfo, FromRedisValue, IntoConnectionInfo,
    RedisResult, TlsCertificates, TlsMode,
};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::Deserialize;

use crate::sources::access::{self, BasicAuth, Certificates, CommonKeys, refuse, server_config};
use crate::sources::fault::Fault;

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
        Ok(Self { config: config.clone(), first, nodes: nodes.into_iter().map(|(_, node)| node).collect(), tls })
    }

    pub fn timeout(&self) -> Duration {
        self.config.timeout()
    }

    pub fn has_sentinels(&self) -> bool {
        self.config.sentinel.is_some()
    }

    pub async fn connect(&self) -> Result<Connection, Fault> {
        let (username, password) = login(&self.config.basic_auth).await?;
        let with_login = |node: &ConnectionInfo| {
            let settings = node.redis_settings().clone().set_skip_set_lib_name();
            let settings = username.iter().fold(settings, |settings, name| settings.set_username(name));
            node.clone()
                .set_redis_settings(password.iter().fold(settings, |settings, word| settings.set_password(word)))
        };
        if self.config.cluster {
            let builder = ClusterClientBuilder::new(self.nodes.iter().map(with_login))
                .connection_timeout(self.timeout() / 4)
                .response_timeout(self.timeout() / 4);
            let builder = self.tls.iter().cloned().fold(builder.retries(2), ClusterClientBuilder::certs);
            return Ok(Connection::Cluster(builder.build()?.get_async_connection().await?));
        }
        let client = match (&self.config.sentinel, &self.tls) {
            (Some(sentinel), _) => self.find_master(sentinel, (&username, &password)).await?,
            (None, Some(tls)) => Client::build_with_tls(with_login(&self.first), tls.clone())?,
            (None, None) => Client::open(with_login(&self.first))?,
        };
        // The caller has one deadline for all of it.
        let patient = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        Ok(Connection::Single(client.get_multiplexed_async_connection_with_config(&patient).await?))
    }

    async fn find_master(
        &self,
        sentinel: &Sentinel,
        (username, password): (&Option<String>, &Option<String>),
    ) -> Result<Client, Fault> {
        type Builder = SentinelClientBuilder;
        let (own_username, own_password) = login(&sentinel.basic_auth).await?;
        let addresses = self.nodes.iter().map(|node| node.addr().clone());
        let mut builder = Builder::new(addresses, &sentinel.master, SentinelServerType::Master)?;
        builder = builder.set_client_to_redis_db(self.first.redis_settings().db());
        builder = username.iter().fold(builder, Builder::set_client_to_redis_username);
        builder = password.iter().fold(builder, Builder::set_client_to_redis_password);
        builder = own_username.iter().fold(builder, Builder::set_client_to_sentinel_username);
        builder = own_password.iter().fold(builder, Builder::set_client_to_sentinel_password);
        if let Some(tls) = &self.tls {
            builder =
                builder.set_client_to_redis_tls_mode(TlsMode::Secure).set_client_to_redis_certificates(tls.clone());
            builder = builder.set_client_to_sentinel_certificates(tls.clone());
        }
        Ok(builder.build()?.async_get_client().await?)
    }
}

/// The username and the password.
async fn login(auth: &Option<BasicAuth>) -> Result<(Option<String>, Option<String>), Fault> {
    let Some(auth) = auth else { return Ok((None, None)) };
    auth.read().await.map(|(username, password)| (username, Some(password))).map_err(Fault::Server)
}
