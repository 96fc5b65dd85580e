//! Fetches samples. Each source has its own deadline and concurrency limit, so a slow one delays no other.

mod adapters;
mod prometheus;
pub mod usage;

use std::sync::Arc;
use std::time::Duration;

pub use prometheus::{Range, ServerConfig, Servers, series_in};
use tokio::sync::watch;

use crate::api::Query;
use crate::api::quantity::parse_milli;
use crate::cluster::{Api, ApiError, Discovery};
use crate::engine::Samples;
use crate::lanes::{Lanes, Missed};
use crate::text::clipped;

pub struct Sources {
    api: Api,
    discovery: Arc<Discovery>,
    resource: Lanes,
    custom: Lanes,
    external: Lanes,
    prometheus: watch::Receiver<Arc<Servers>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FetchError {
    /// The cause and the remedy.
    pub message: String,
    /// Whether the next attempt belongs in the lane for retries.
    pub timed_out: bool,
    pub retry_after: Option<Duration>,
    /// The source is well, and only this result is unusable, so it is asked again at the usual time.
    pub answered: bool,
}

impl From<String> for FetchError {
    fn from(message: String) -> Self {
        Self { message, ..Self::default() }
    }
}

impl FetchError {
    fn missed(source: &str, missed: Missed) -> Self {
        let message = format!("{source} {missed}; check its health and load");
        Self { message, timed_out: matches!(missed, Missed::Deadline(_)), ..Self::default() }
    }

    /// `install` is the remedy if nothing serves the API.
    fn of_api(group: &str, error: &ApiError, install: &str) -> Self {
        let remedy = match error.code() {
            Some(404 | 503) => install.to_owned(),
            Some(403) => format!("grant the operator's account get and list on {group}"),
            _ => "check the logs of the server behind that API".into(),
        };
        Self { message: format!("{group}: {error}; {remedy}"), retry_after: error.retry_after(), ..Self::default() }
    }
}

impl Sources {
    pub fn new(api: Api, discovery: Arc<Discovery>, prometheus: watch::Receiver<Arc<Servers>>) -> Self {
        Self { api, discovery, resource: Lanes::new(8), custom: Lanes::new(32), external: Lanes::new(32), prometheus }
    }

    /// Reads anything but [`Query::Usage`], which is read in bulk. `pods` is the selector of the target's pods.
    pub async fn fetch(&self, namespace: &str, query: &Query, pods: &str, retry: bool) -> Result<Samples, FetchError> {
        match query {
            Query::Usage => Err("resource metrics are read in bulk".to_owned().into()),
            Query::Pods { metric, selector } => self.of_pods(namespace, metric, selector, pods, retry).await,
            Query::Object { object, metric, selector } => {
                self.of_object(namespace, object, metric, selector, retry).await
            }
            Query::External { metric, selector } => self.external(namespace, metric, selector, retry).await,
            Query::Prometheus { source, query, empty_is_zero } => {
                let servers = self.prometheus.borrow().clone();
                servers.query(source, namespace, query, *empty_is_zero, retry).await
            }
        }
    }
}

/// A sample's quantity, which is a string in principle and a bare number from some adapters.
fn sample_value(json: &serde_json::value::RawValue) -> Result<i64, String> {
    let text = json.get().trim_matches('"');
    match parse_milli(text) {
        Ok(milli) if milli >= 0 => Ok(milli),
        Ok(_) => Err(format!("the value {} is negative", clipped(text, 40))),
        Err(error) => Err(format!("the value {:?} {error}", clipped(text, 40))),
    }
}
