//! All the servers that the config file names.

use std::collections::BTreeMap;

use futures_util::FutureExt;
use futures_util::future::join_all;
use serde::Deserialize;
use tokio::sync::watch;

use super::{prometheus, redis};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub prometheus: Option<BTreeMap<String, prometheus::ServerConfig>>,
    pub redis: Option<BTreeMap<String, redis::ServerConfig>>,
}

#[derive(Clone, Default)]
pub struct Configured {
    pub prometheus: prometheus::Servers,
    pub redis: redis::Servers,
}

/// The servers in force, as each source follows them.
#[derive(Default)]
pub struct InForce {
    pub(super) prometheus: watch::Sender<prometheus::Servers>,
    pub(super) redis: watch::Sender<redis::Servers>,
}

impl InForce {
    pub fn get(&self) -> Configured {
        Configured { prometheus: self.prometheus.borrow().clone(), redis: self.redis.borrow().clone() }
    }

    pub fn set(&self, servers: Configured) {
        self.prometheus.send_replace(servers.prometheus);
        self.redis.send_replace(servers.redis);
    }
}

impl Configured {
    pub fn updated(&self, config: Config) -> Result<Self, String> {
        Ok(Self {
            prometheus: self.prometheus.updated(config.prometheus.unwrap_or_default())?,
            redis: self.redis.updated(config.redis.unwrap_or_default())?,
        })
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.prometheus.is_same(&other.prometheus) && self.redis.is_same(&other.redis)
    }

    /// Tries every server. Each result comes with its place in the file, such as `redis.default`.
    pub async fn check(&self) -> Vec<(String, Result<(), String>)> {
        let prometheus =
            self.prometheus.all().map(|(name, server)| (format!("prometheus.{name}"), server.check().boxed()));
        let redis = self.redis.all().map(|(name, server)| (format!("redis.{name}"), server.check().boxed()));
        join_all(prometheus.chain(redis).map(|(name, check)| check.map(|result| (name, result)))).await
    }
}
