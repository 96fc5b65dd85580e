//! Instant queries, sent straight to the Prometheus servers that the operator's config names. An Autoscaler chooses
//! only the name and the query, so it can never direct our credentials anywhere else.

mod config;
mod range;
mod reply;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

pub use config::ServerConfig;
pub use range::{Range, series_in};
use tokio::sync::watch;

use super::error::FetchError;
use super::source::{Answer, Request, SingleCalls, Subject};
use crate::api::Query;
use crate::cluster::retry_after;
use crate::engine::Samples;
use crate::lanes::Lanes;
use crate::lock::lock;
use crate::text::{clipped, with_causes};

/// One series needs a few hundred bytes; the rest is room to count the series of a query that lacks its `sum`.
const LARGEST_REPLY: usize = 4 << 20;

/// The servers of the config file that is in force.
pub struct Prometheus(pub watch::Receiver<Arc<Servers>>);

impl SingleCalls for Prometheus {
    async fn ask(&self, request: &Request, is_retry: bool) -> Result<Answer, FetchError> {
        let Subject::Metric(Query::Prometheus { source, query, empty_is_zero }, _) = &request.subject else {
            return Err(request.misrouted());
        };
        let servers = self.0.borrow().clone();
        servers.query(source, &request.namespace, query, *empty_is_zero, is_retry).await.map(Answer::Samples)
    }
}

#[derive(Default)]
pub struct Servers(BTreeMap<String, Arc<Server>>);

struct Server {
    config: ServerConfig,
    /// The contents of its certificate files, to notice when they rotate.
    certificates: config::Certificates,
    client: reqwest::Client,
    lanes: Lanes,
    /// Set by `Retry-After` alone. Any other refusal may be the fault of one heavy query, and must not silence the rest.
    held_until: Mutex<Option<Instant>>,
}

#[derive(Default)]
struct Response {
    status: u16,
    asked_wait: Option<Duration>,
    body: Vec<u8>,
    secrets: Vec<String>,
}

impl Response {
    /// A server or a proxy may echo what it was sent.
    fn redact(&self, text: &str) -> String {
        let hide = |text: String, secret: &String| text.replace(secret, "<redacted>");
        clipped(&self.secrets.iter().fold(text.to_owned(), hide), 400)
    }
}

impl Servers {
    /// Builds all of the servers or none. Those that are the same as in `self` are kept, connections and all.
    pub fn updated(&self, configs: BTreeMap<String, ServerConfig>) -> Result<Self, String> {
        let server = |(name, config): (String, ServerConfig)| {
            let in_server = |fault| format!("prometheus.{name}: {fault}");
            let certificates = config.certificates().map_err(in_server)?;
            let server = match self.0.get(&name) {
                Some(old) if old.config == config && old.certificates == certificates => old.clone(),
                _ => {
                    let client = config.client(&certificates).map_err(in_server)?;
                    Arc::new(Server {
                        config,
                        certificates,
                        client,
                        lanes: Lanes::new(16),
                        held_until: Mutex::default(),
                    })
                }
            };
            Ok((name, server))
        };
        configs.into_iter().map(server).collect::<Result<_, String>>().map(Self)
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.0.keys().eq(other.0.keys()) && self.0.values().zip(other.0.values()).all(|(a, b)| Arc::ptr_eq(a, b))
    }

    async fn query(
        &self,
        source: &str,
        namespace: &str,
        query: &str,
        empty_is_zero: bool,
        retry: bool,
    ) -> Result<Samples, FetchError> {
        let name = format!("Prometheus source {source:?}");
        let Some(server) = self.0.get(source) else {
            return Err(
                format!("{name} is not in the operator's config; add it under `prometheus`, or name another").into()
            );
        };
        if !server.config.serves(namespace) {
            return Err(format!(
                "{name} is not open to namespace {namespace}; add that to its `namespaces` in the operator's config"
            )
            .into());
        }
        let result = server.lanes.run(retry, server.config.timeout(), || server.query(query, empty_is_zero)).await;
        let result = result.map_err(|missed| FetchError::missed(&name, missed))?;
        result.map_err(|error| FetchError { message: format!("{name}: {}", error.message), ..error })
    }
}

impl Server {
    async fn query(&self, query: &str, empty_is_zero: bool) -> Result<Samples, FetchError> {
        if let Some(wait) = lock(&self.held_until).and_then(|until| until.checked_duration_since(Instant::now())) {
            let message = "it has asked us to wait, so queries are held back for a moment".into();
            return Err(FetchError { message, retry_after: Some(wait), ..FetchError::default() });
        }
        // No `time` is sent, so that clock skew cannot matter.
        let answer = self.ask("query", &[("query", query)]).await?;
        let Response { status, asked_wait, .. } = answer;
        reply::read(status, &answer.body, empty_is_zero, crate::clock::now(), &|text| answer.redact(text)).map_err(
            |message| {
                // A query that does not parse will not parse a second later either.
                let retry_after = asked_wait.or((status == 400).then_some(Duration::from_secs(30)));
                FetchError {
                    message,
                    timed_out: false,
                    retry_after,
                    answered: matches!(status, 200 | 422),
                    ask_again: false,
                }
            },
        )
    }

    async fn ask(&self, endpoint: &str, form: &[(&str, &str)]) -> Result<Response, String> {
        let (request, secrets) = self.config.request(&self.client, endpoint, form).await?;
        let mut answer = Response { secrets, ..Response::default() };
        let unreachable = |answer: &Response, error: reqwest::Error| {
            format!("{}; check its address and that it is running", answer.redact(&with_causes(&error.without_url())))
        };

        let mut response = request.send().await.map_err(|error| unreachable(&answer, error))?;
        (answer.status, answer.asked_wait) = (response.status().as_u16(), retry_after(response.headers()));
        if let Some(wait) = answer.asked_wait.filter(|_| matches!(answer.status, 429 | 502..=504)) {
            *lock(&self.held_until) = Some(Instant::now() + wait);
        }
        while let Some(chunk) = response.chunk().await.map_err(|error| unreachable(&answer, error))? {
            if answer.body.len() + chunk.len() > LARGEST_REPLY {
                return Err(format!(
                    "the reply is larger than the limit of {} MiB; aggregate the query",
                    LARGEST_REPLY >> 20
                ));
            }
            answer.body.extend_from_slice(&chunk);
        }
        Ok(answer)
    }
}
