//! Calls to the API server. kube finds the cluster and authenticates; deadlines, size limits and retries are ours,
//! because its defaults (no read timeout, up to 15 retries of a 503) would hold a worker for minutes.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{HeaderMap, Method, header};
use http_body_util::BodyExt;
use kube::client::Body;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::text::{clipped, with_causes};

const DEADLINE: Duration = Duration::from_secs(10);
/// Well above the 1.5 MiB that etcd stores for one object.
const LARGEST_REPLY: usize = 16 << 20;
const LONGEST_MESSAGE: usize = 600;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ApiError {
    #[error("{message} (HTTP {code})")]
    Refused { code: u16, message: String, retry_after: Option<Duration> },
    #[error("{0}")]
    Transport(String),
    #[error("no answer within {} s", .0.as_secs())]
    Timeout(Duration),
    #[error("the reply is malformed: {0}")]
    Malformed(String),
    #[error("the reply is larger than the limit of {} MiB", .0 >> 20)]
    TooLarge(usize),
}

impl ApiError {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            _ => None,
        }
    }

    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Refused { retry_after, .. } => *retry_after,
            _ => None,
        }
    }

    pub fn malformed(error: impl ToString) -> Self {
        Self::Malformed(clipped(&error.to_string(), LONGEST_MESSAGE))
    }
}

/// How to find the cluster, as kubectl's flags say it.
#[derive(Clone, Debug, Default)]
pub struct Connection {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

impl Connection {
    pub async fn load(&self) -> Result<kube::Config, String> {
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let is_named = self.context.is_some() || std::env::var_os("KUBECONFIG").is_some_and(|path| !path.is_empty());
        let config = match &self.kubeconfig {
            Some(path) => match Kubeconfig::read_from(path) {
                Ok(file) => kube::Config::from_custom_kubeconfig(file, &options).await.map_err(|e| with_causes(&e)),
                Err(error) => Err(with_causes(&error)),
            },
            // A kubeconfig that was asked for must not fall back to some other cluster.
            None if is_named => kube::Config::from_kubeconfig(&options).await.map_err(|error| with_causes(&error)),
            None => kube::Config::infer().await.map_err(|error| with_causes(&error)),
        };
        let remedy = "set KUBECONFIG or pass --kubeconfig, or run in a pod that mounts its service account's token";
        config.map_err(|cause| format!("cannot find a cluster: {cause}; {remedy}"))
    }
}

pub struct Call {
    method: Method,
    path: String,
    accept: &'static str,
    body: Option<(&'static str, Vec<u8>)>,
}

impl Call {
    pub fn get(path: String) -> Self {
        Self { method: Method::GET, path, accept: "application/json", body: None }
    }

    pub fn put(path: String, body: &impl Serialize) -> Self {
        Self::with_body(Method::PUT, path, "application/json", body)
    }

    pub fn post(path: String, body: &impl Serialize) -> Self {
        Self::with_body(Method::POST, path, "application/json", body)
    }

    pub fn merge_patch(path: String, body: &impl Serialize) -> Self {
        Self::with_body(Method::PATCH, path, "application/merge-patch+json", body)
    }

    fn with_body(method: Method, path: String, kind: &'static str, body: &impl Serialize) -> Self {
        // Our own types always serialise; the server would refuse an empty body.
        Self { method, body: Some((kind, serde_json::to_vec(body).unwrap_or_default())), ..Self::get(path) }
    }

    /// Asks for the metadata alone, where the server can do that.
    pub fn metadata_only(self) -> Self {
        Self { accept: "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json", ..self }
    }

    pub(super) fn metadata_list_only(self) -> Self {
        Self { accept: "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json", ..self }
    }
}

/// Requests so far, by method and status code. The code is 0 where no reply came.
#[derive(Clone, Debug, Default)]
pub struct RequestCounts(Arc<Mutex<BTreeMap<(String, u16), u64>>>);

impl RequestCounts {
    pub fn snapshot(&self) -> BTreeMap<(String, u16), u64> {
        lock(&self.0).clone()
    }
}

/// Counts a request when it ends, even by being dropped at its deadline.
struct Counted<'a>(&'a RequestCounts, String, u16);

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        *lock(&self.0.0).entry((std::mem::take(&mut self.1), self.2)).or_default() += 1;
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Clone)]
pub struct Api {
    config: Arc<kube::Config>,
    /// With the time at which it read its credentials.
    client: Arc<Mutex<(kube::Client, Instant)>>,
    counts: RequestCounts,
}

impl Api {
    pub fn new(mut config: kube::Config, counts: RequestCounts) -> Result<Self, String> {
        config.default_retry = false;
        config.connect_timeout = Some(Duration::from_secs(5));
        let client = kube::Client::try_from(config.clone())
            .map_err(|error| format!("cannot use the cluster's credentials: {}", with_causes(&error)))?;
        Ok(Self { config: Arc::new(config), client: Arc::new(Mutex::new((client, Instant::now()))), counts })
    }

    pub fn server(&self) -> String {
        self.config.cluster_url.to_string()
    }

    /// One attempt, with a deadline and a limit on the reply's size.
    pub async fn call<T: DeserializeOwned>(&self, call: Call) -> Result<T, ApiError> {
        let exchange = async { self.open(call).await?.whole(LARGEST_REPLY).await };
        let body = tokio::time::timeout(DEADLINE, exchange).await.map_err(|_| ApiError::Timeout(DEADLINE))??;
        serde_json::from_slice(&body).map_err(ApiError::malformed)
    }

    /// A successful reply, still to be read. The caller sets the deadline.
    pub async fn open(&self, call: Call) -> Result<Reply, ApiError> {
        let mut counted = Counted(&self.counts, call.method.to_string(), 0);
        let (content_type, body) = call.body.unwrap_or(("application/json", Vec::new()));
        let request = http::Request::builder()
            .method(call.method)
            .uri(call.path)
            .header(header::ACCEPT, call.accept)
            .header(header::CONTENT_TYPE, content_type)
            .header(header::USER_AGENT, concat!("trimtab/", env!("CARGO_PKG_VERSION")))
            .body(Body::from(body))
            .map_err(|error| ApiError::Transport(error.to_string()))?;
        let client = lock(&self.client).0.clone();
        let (head, body) = client.send(request).await.map_err(|error| transport(&error))?.into_parts();
        counted.2 = head.status.as_u16();
        if head.status.is_success() {
            return Ok(Reply(body));
        }
        if head.status == http::StatusCode::UNAUTHORIZED {
            self.reread_credentials();
        }
        let body = Reply(body).whole(64 << 10).await.unwrap_or_default();
        let message = serde_json::from_slice::<Refusal>(&body).map(|refusal| refusal.message);
        let message = message.unwrap_or_else(|_| String::from_utf8_lossy(&body).trim().to_owned());
        let message = clipped(&message, LONGEST_MESSAGE);
        Err(ApiError::Refused { code: counted.2, message, retry_after: retry_after(&head.headers) })
    }

    /// kube keeps a token for 50 s, even when the server has stopped taking it and the file holds a new one.
    fn reread_credentials(&self) {
        let mut client = lock(&self.client);
        if client.1.elapsed() > Duration::from_secs(2) {
            client.1 = Instant::now();
            if let Ok(fresh) = kube::Client::try_from((*self.config).clone()) {
                client.0 = fresh;
            }
        }
    }
}

/// The `Status` object in which the server explains an error.
#[derive(Deserialize)]
pub(super) struct Refusal {
    pub message: String,
    #[serde(default)]
    pub code: u16,
}

fn transport(error: &kube::Error) -> ApiError {
    let cause = std::error::Error::source(error).unwrap_or(error);
    ApiError::Transport(clipped(&with_causes(cause), LONGEST_MESSAGE))
}

/// The wait that a `Retry-After` header asks for, capped so that one reply cannot silence a source for long.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(header::RETRY_AFTER)?.to_str().ok()?.trim();
    let until_date = || Some(crate::engine::Time::from(jiff::fmt::rfc2822::parse(text).ok()?.timestamp()));
    let wait = text.parse().ok().map(Duration::from_secs).or_else(|| Some(until_date()?.since(crate::clock::now())))?;
    Some(wait.min(Duration::from_secs(120)))
}

pub struct Reply(Body);

impl Reply {
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, ApiError> {
        while let Some(frame) = self.0.frame().await {
            if let Ok(data) = frame.map_err(|error| transport(&error))?.into_data() {
                return Ok(Some(data));
            }
        }
        Ok(None)
    }

    pub async fn whole(mut self, limit: usize) -> Result<Vec<u8>, ApiError> {
        let mut body = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            if body.len() + chunk.len() > limit {
                return Err(ApiError::TooLarge(limit));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }
}
