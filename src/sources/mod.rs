//! Where readings come from. Each source has its own deadline and concurrency limit, so a slow one delays no other.
//! `docs/architecture.md` shows how to add one.

mod access;
mod adapters;
mod configured;
mod error;
mod metrics_server;
mod prometheus;
mod quantity;
mod redis;
mod scrape;
mod source;
mod targets;

use std::collections::BTreeMap;
use std::sync::Arc;

use self::adapters::Adapter;
pub use self::configured::{Config, Configured, InForce};
pub use self::error::FetchError;
use self::metrics_server::MetricsServer;
use self::prometheus::Prometheus;
pub use self::prometheus::{Range, Servers, series_in};
use self::redis::Redis;
use self::scrape::Scraper;
pub use self::source::{Answer, Call, Due, Reply, Request, Scrape, Source, Subject, TARGETS};
use self::targets::Targets;
pub use self::targets::target_is_absent;
use crate::api::Page;
use crate::cluster::{Api, Discovery};

/// By the kind that [`Request::server`] gives.
pub type Sources = BTreeMap<&'static str, Arc<dyn Source>>;

/// `whole_cluster` is true if the operator serves every namespace.
pub fn all(api: &Api, discovery: &Arc<Discovery>, whole_cluster: bool, servers: &InForce) -> Result<Sources, String> {
    Ok(Sources::from([
        ("resource", Arc::new(MetricsServer::new(api, discovery, whole_cluster)) as Arc<dyn Source>),
        ("custom", Arc::new(Adapter::new(api, discovery))),
        ("external", Arc::new(Adapter::new(api, discovery))),
        ("prometheus", Arc::new(Prometheus(servers.prometheus.subscribe()))),
        ("redis", Arc::new(Redis(servers.redis.subscribe()))),
        (Page::SOURCE, Arc::new(Scraper::new()?)),
        (TARGETS, Arc::new(Targets::new(api, discovery))),
    ]))
}
