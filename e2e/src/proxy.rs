//! Stands between one operator and the real API server, to inject the faults that cannot be ordered from the server.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::watch;

use crate::server::Server;
use crate::{Cluster, Operator};

#[derive(Clone, Debug)]
pub struct Call {
    pub method: String,
    /// With its query.
    pub path: String,
    pub at: Instant,
}

impl Call {
    pub fn is_write(&self) -> bool {
        self.method != "GET"
    }

    pub fn writes(&self, subresource: &str) -> bool {
        self.is_write() && self.path.split('?').next().is_some_and(|path| path.ends_with(subresource))
    }

    pub fn is_watch(&self) -> bool {
        self.path.contains("watch=")
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Refuse(u16),
    /// A 429 that asks for a wait of this many seconds.
    Throttle(u16),
    /// Never passed on, never answered.
    Hang,
    /// Passed on, and never answered.
    LoseReply,
    /// Passed on, and then answered with this code.
    FailAfter(u16),
    /// A watch that opens and says at once that its version is too old.
    Expire,
}

type Rule = Box<dyn FnMut(&Call) -> Option<Fault> + Send>;

struct Shared {
    upstream: String,
    client: reqwest::Client,
    rule: Mutex<Rule>,
    calls: Mutex<Vec<Call>>,
    cuts: watch::Sender<()>,
}

pub struct Proxy {
    shared: Arc<Shared>,
    server: Server,
}

impl Proxy {
    pub fn to(cluster: &Cluster) -> Self {
        let root = reqwest::Certificate::from_pem(cluster.authority.as_bytes()).expect("the CA is PEM");
        let shared = Arc::new(Shared {
            upstream: cluster.url.clone(),
            client: reqwest::Client::builder().no_proxy().tls_certs_only([root]).build().expect("an HTTPS client"),
            rule: Mutex::new(Box::new(|_| None)),
            calls: Mutex::default(),
            cuts: watch::Sender::new(()),
        });
        let state = shared.clone();
        Self {
            server: Server::http(Router::new().fallback(async move |request: Request| relay(&state, request).await)),
            shared,
        }
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    pub fn operator(&self, cluster: &Cluster, flags: &[&str]) -> Operator {
        cluster.launch(&cluster.operator_kubeconfig(&self.url()), flags).ready()
    }

    pub fn inject(&self, rule: impl FnMut(&Call) -> Option<Fault> + Send + 'static) {
        *self.shared.rule.lock() = Box::new(rule);
    }

    pub fn heal(&self) {
        self.inject(|_| None);
    }

    /// Ends every open watch.
    pub fn cut_watches(&self) {
        self.shared.cuts.send_replace(());
    }

    pub fn calls_since(&self, since: Instant) -> Vec<Call> {
        self.shared.calls.lock().iter().filter(|call| call.at >= since).cloned().collect()
    }
}

fn status(code: u16) -> serde_json::Value {
    json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "message": "injected fault", "code": code})
}

fn refuse(code: u16) -> Response {
    let mut response = (StatusCode::from_u16(code).expect("a status code"), status(code).to_string()).into_response();
    if code == 429 {
        response.headers_mut().insert("retry-after", 1.into());
    }
    response
}

async fn relay(shared: &Shared, request: Request) -> Response {
    let (mut head, body) = request.into_parts();
    let call = Call { method: head.method.to_string(), path: head.uri.to_string(), at: Instant::now() };
    shared.calls.lock().push(call.clone());
    let mut cuts = shared.cuts.subscribe();
    let fault = shared.rule.lock()(&call);
    match fault {
        Some(Fault::Refuse(code)) => return refuse(code),
        Some(Fault::Throttle(seconds)) => {
            let mut response = refuse(429);
            response.headers_mut().insert("retry-after", seconds.into());
            return response;
        }
        Some(Fault::Hang) => std::future::pending().await,
        Some(Fault::Expire) => return format!("{}\n", json!({"type": "ERROR", "object": status(410)})).into_response(),
        _ => {}
    }

    head.headers.remove("host");
    let body = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
    let forwarded = shared
        .client
        .request(head.method, format!("{}{}", shared.upstream, call.path))
        .headers(head.headers)
        .body(body);
    // As a task of its own, so that the request goes through even if the operator is killed meanwhile.
    let Ok(Ok(upstream)) = tokio::spawn(forwarded.send()).await else { return refuse(502) };
    match fault {
        Some(Fault::LoseReply) => std::future::pending().await,
        Some(Fault::FailAfter(code)) => return refuse(code),
        _ => {}
    }
    let code = upstream.status();
    let chunks = futures_util::stream::unfold(upstream, async |mut upstream| {
        Some((upstream.chunk().await.transpose()?, upstream))
    });
    let cut = async move {
        if !call.is_watch() || cuts.changed().await.is_err() {
            std::future::pending::<()>().await;
        }
    };
    (code, Body::from_stream(futures_util::StreamExt::take_until(chunks, cut))).into_response()
}
