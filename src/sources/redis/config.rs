//! One server's entry in the config file, and the connections that follow from it.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use redis::{RedisConnectionInfo, Value, cmd, from_redis_value};
use serde::Deserialize;
use tokio_rustls::TlsConnector;

use super::connection::Connection;
use super::meter::LARGEST_REPLY;
use crate::sources::access::{self, BasicAuth, Certificates, CommonKeys, refuse, server_config};
use crate::sources::fault::{BAD_CERTIFICATE, Fault, in_time};
use crate::sources::limits::Quota;
use crate::sources::outside::{self, Socket};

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

/// A host and a port.
pub type Address = (String, u16);

/// A checked entry.
pub struct Dialer {
    config: ServerConfig,
    pub addresses: Vec<Address>,
    database: i64,
    /// For `rediss://`.
    tls: Option<TlsConnector>,
    replies: Arc<Quota>,
}

/// With whether it uses TLS, and its database.
fn node(address: &str) -> Result<(Address, (bool, i64)), String> {
    let url =
        access::url(address, &["redis", "rediss"], "a redis:// or rediss:// URL, such as redis://cache.shop:6379/0")?;
    let database = Some(url.path().trim_matches('/')).filter(|path| !path.is_empty()).map_or(Ok(0), str::parse);
    let database = database.map_err(|_| "address must end in a database's number, or in none")?;
    Ok(((access::host(&url), url.port().unwrap_or(6379)), (url.scheme() == "rediss", database)))
}

impl Dialer {
    pub fn new(config: &ServerConfig, certificates: &Certificates) -> Result<Self, String> {
        let (addresses, settings): (Vec<_>, Vec<_>) = config.address.split(',').map(node).collect::<Result<_, _>>()?;
        let (is_tls, database) = settings.first().copied().ok_or("address must be set")?;
        let mut logins = config.basic_auth.iter().chain(config.sentinel.iter().flat_map(|one| &one.basic_auth));
        refuse([
            (config.cluster && config.sentinel.is_some(), "set cluster or sentinel, not both"),
            (
                addresses.len() > 1 && !config.cluster && config.sentinel.is_none(),
                "several addresses need cluster or sentinel",
            ),
            (
                settings.iter().any(|one| *one != (is_tls, database)),
                "all addresses must have the same scheme and database",
            ),
            (logins.any(|login| login.usernames() > 1), "basicAuth takes username or usernameFile, not both"),
            (!is_tls && certificates.are_given(), "certificates need a rediss:// address"),
        ])?;
        let tls = certificates.client_config_if(is_tls)?.map(|tls| Arc::new(tls).into());
        Ok(Self { config: config.clone(), addresses, database, tls, replies: Quota::of_mib(2 * LARGEST_REPLY) })
    }

    pub fn timeout(&self) -> Duration {
        self.config.timeout()
    }

    pub fn is_cluster(&self) -> bool {
        self.config.cluster
    }

    pub fn has_sentinels(&self) -> bool {
        self.config.sentinel.is_some()
    }

    /// To that node, or with sentinels, to the master that they name.
    pub async fn connect(&self, address: &Address) -> Result<Connection, Fault> {
        let Some(sentinel) = &self.config.sentinel else {
            return self.log_in(address, &self.config.basic_auth, self.database).await;
        };
        let mut first_fault = None;
        for address in &self.addresses {
            let patience = self.timeout() / u32::try_from(self.addresses.len()).unwrap_or(1);
            match in_time(patience, self.master_by(address, sentinel)).await {
                Ok(master) => return Ok(master),
                Err(fault) => first_fault = first_fault.or(Some(fault)),
            }
        }
        Err(first_fault.unwrap_or(NO_MASTER.into()))
    }

    async fn master_by(&self, address: &Address, sentinel: &Sentinel) -> Result<Connection, Fault> {
        let question = cmd("SENTINEL").arg("GET-MASTER-ADDR-BY-NAME").arg(&sentinel.master).clone();
        let answer = self.log_in(address, &sentinel.basic_auth, 0).await?.ask(&question, false).await??;
        let address: Address = from_redis_value(answer.value).map_err(|_| NO_MASTER)?;
        let master = self.log_in(&address, &self.config.basic_auth, self.database).await?;
        // A sentinel that is cut off may still name a master that has been replaced.
        let role = master.clone().ask(&cmd("ROLE"), false).await??.value;
        let is_master = role.as_sequence().and_then(<[_]>::first) == Some(&Value::BulkString("master".into()));
        if is_master { Ok(master) } else { Err(NO_MASTER.into()) }
    }

    async fn log_in(&self, address: &Address, login: &Option<BasicAuth>, database: i64) -> Result<Connection, Fault> {
        let mut settings = RedisConnectionInfo::default().set_skip_set_lib_name().set_db(database);
        if let Some(login) = login {
            let (username, password) = login.read().await?;
            settings = username.iter().fold(settings.set_password(password), |all, name| all.set_username(name));
        }
        Connection::over(self.dial(address).await?, &settings, &self.replies).await
    }

    /// A hosted cluster announces its nodes by IP, while their certificates name only the host in the address.
    async fn dial(&self, (host, port): &Address) -> Result<Box<dyn Socket>, Fault> {
        let expecting = async |name: &str| {
            let socket = async { outside::secure(outside::connect(host, *port).await?, self.tls.as_ref(), name).await };
            socket.await.map_err(|error| Fault::of_network(&error))
        };
        let given = self.addresses.first().map(|(given, _)| given).filter(|given| *given != host);
        match (expecting(host).await, given.filter(|_| host.parse::<IpAddr>().is_ok())) {
            (Err(fault), Some(given)) if fault == BAD_CERTIFICATE.into() => expecting(given).await,
            (result, _) => result,
        }
    }
}
