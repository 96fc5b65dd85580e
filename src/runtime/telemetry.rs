//! `/metrics`, `/healthz` and `/readyz`. Series are encoded from live state at each scrape, so they go when their
//! object goes.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};

use super::leader::Mandate;
use crate::api::status::{ForecastStatus, Status};
use crate::cluster::RequestCounts;
use crate::engine::Rescale;
use crate::world::Autoscaler;

const STALLED: Duration = Duration::from_secs(8);

#[derive(Clone, Debug)]
pub struct Counters {
    source_errors: BTreeMap<&'static str, u64>,
    rescales: BTreeMap<&'static str, u64>,
    reaction: Histogram,
}

impl Counters {
    /// Errors are counted for these kinds of source, and no others.
    pub fn new(sources: impl Iterator<Item = &'static str>) -> Self {
        Self {
            source_errors: sources.map(|source| (source, 0)).collect(),
            rescales: [("up", 0), ("down", 0)].into(),
            reaction: Histogram::new([0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 15.0, 30.0, 60.0, 120.0]),
        }
    }

    pub fn note_source_error(&mut self, source: &'static str) {
        self.source_errors.entry(source).and_modify(|count| *count += 1);
    }

    pub fn note_rescale(&mut self, rescale: Rescale, since_sample: Option<Duration>) {
        *self.rescales.entry(if rescale.to > rescale.from { "up" } else { "down" }).or_default() += 1;
        since_sample.iter().for_each(|delay| self.reaction.observe(delay.as_secs_f64()));
    }
}

#[derive(Debug)]
pub struct Snapshot {
    autoscalers: Vec<Row>,
    gauges: Gauges,
    counters: Counters,
    requests: BTreeMap<(String, u16), u64>,
}

#[derive(Debug)]
pub struct Gauges {
    pub leading: bool,
    pub synced: bool,
    pub queue_depth: usize,
    pub pods: usize,
}

/// What the routes ask the controller's loop.
pub enum Question {
    Ready(oneshot::Sender<bool>),
    Snapshot(oneshot::Sender<Snapshot>),
}

#[derive(Debug)]
pub struct Row {
    namespace: Arc<str>,
    name: Arc<str>,
    /// In the order of `COUNTS`.
    counts: [Option<i32>; 4],
    conditions: Vec<[String; 3]>,
    forecast: Option<Box<ForecastStatus>>,
}

type Figure = fn(&ForecastStatus) -> Option<f64>;

const FORECAST: [(&str, &str, Figure); 7] = [
    ("replicas", "The count that the forecast asks for, or would.", |one| Some(one.replicas.into())),
    ("load_pods", "The present load, in pods at their target.", |one| Some(one.load)),
    ("peak_pods", "The peak that is expected within the lead time.", |one| one.peak),
    ("headroom_pods", "What is added to that peak to reach the confidence.", |one| one.headroom),
    ("missed_ratio", "How often the load has lately gone above both.", |one| Some(one.missed_percent? / 100.0)),
    ("startup_seconds", "The pods' median time from creation to Ready.", |one| Some(one.startup_seconds? as f64)),
    ("learned_seconds", "How much load the forecast has learned from.", |one| Some(one.learned_seconds? as f64)),
];

const COUNTS: [(&str, &str); 4] = [
    ("trimtab_autoscaler_current_replicas", "The target's replica count."),
    ("trimtab_autoscaler_desired_replicas", "The count last decided on."),
    ("trimtab_autoscaler_min_replicas", "The minimum in force, schedules included."),
    ("trimtab_autoscaler_max_replicas", "The maximum in force, schedules included."),
];

impl Row {
    pub fn of(autoscaler: &Autoscaler, status: &Status) -> Self {
        let decision = status.decision.as_ref();
        let (min, max) = decision.map_or((None, None), |decision| (decision.min_replicas, decision.max_replicas));
        // Stored text could be anything, and a label's value is not escaped for us.
        let word = |text: &String| text.chars().filter(char::is_ascii_alphanumeric).collect();
        Self {
            namespace: autoscaler.namespace.clone(),
            name: autoscaler.name.clone(),
            forecast: decision.and_then(|decision| decision.forecast.clone()),
            counts: [status.current_replicas, status.desired_replicas, min, max],
            conditions: status.conditions.iter().map(|one| [&one.kind, &one.status, &one.reason].map(word)).collect(),
        }
    }
}

impl Snapshot {
    pub fn new(autoscalers: Vec<Row>, gauges: Gauges, counters: Counters) -> Self {
        Self { autoscalers, gauges, counters, requests: BTreeMap::new() }
    }
}

impl Collector for Snapshot {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        for (position, (name, help)) in COUNTS.into_iter().enumerate() {
            let mut family = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
            for (row, count) in self.autoscalers.iter().filter_map(|row| Some((row, row.counts[position]?))) {
                let labels = [("namespace", &*row.namespace), ("autoscaler", &*row.name)];
                ConstGauge::new(i64::from(count)).encode(family.encode_family(&labels)?)?;
            }
        }
        for (name, help, figure) in FORECAST {
            let name = format!("trimtab_autoscaler_forecast_{name}");
            let mut family = encoder.encode_descriptor(&name, help, None, MetricType::Gauge)?;
            for (row, value) in self.autoscalers.iter().filter_map(|row| Some((row, figure(row.forecast.as_ref()?)?))) {
                let labels = [("namespace", &*row.namespace), ("autoscaler", &*row.name)];
                ConstGauge::new(value).encode(family.encode_family(&labels)?)?;
            }
        }
        let help = "1 for each condition, with its present status and reason.";
        let mut family = encoder.encode_descriptor("trimtab_autoscaler_condition", help, None, MetricType::Gauge)?;
        for row in &self.autoscalers {
            for [kind, status, reason] in &row.conditions {
                let object = [("namespace", &*row.namespace), ("autoscaler", &*row.name)];
                let labels = [object[0], object[1], ("condition", kind), ("status", status), ("reason", reason)];
                ConstGauge::new(1_i64).encode(family.encode_family(&labels)?)?;
            }
        }
        for (name, help, value) in [
            ("trimtab_leader", "1 on the process that writes.", self.gauges.leading.into()),
            ("trimtab_synced", "1 while the watches are in sync.", self.gauges.synced.into()),
            ("trimtab_queue_depth", "Reconciles and urgent writes that are waiting.", self.gauges.queue_depth),
            ("trimtab_indexed_pods", "Pods in the index.", self.gauges.pods),
        ] {
            ConstGauge::new(value as i64).encode(encoder.encode_descriptor(name, help, None, MetricType::Gauge)?)?;
        }

        let Counters { source_errors, rescales, reaction } = &self.counters;
        for (name, help, label, counts) in [
            ("trimtab_source_errors", "Fetches of metrics that failed.", "source", source_errors),
            ("trimtab_rescales", "Changes of a replica count.", "direction", rescales),
        ] {
            let mut family = encoder.encode_descriptor(name, help, None, MetricType::Counter)?;
            for (value, count) in counts {
                ConstCounter::new(*count).encode(family.encode_family(&[(label, *value)])?)?;
            }
        }
        let help = "Requests to the API server. The code is 0 where no reply came.";
        let mut family = encoder.encode_descriptor("trimtab_api_requests", help, None, MetricType::Counter)?;
        for ((method, code), count) in &self.requests {
            ConstCounter::new(*count)
                .encode(family.encode_family(&[("method", method.as_str()), ("code", &code.to_string())])?)?;
        }
        let help = "From the timestamp of the sample that called for a rescale to its write.";
        reaction.encode(encoder.encode_descriptor(
            "trimtab_sample_to_write_seconds",
            help,
            None,
            MetricType::Histogram,
        )?)
    }
}

#[derive(Clone)]
struct Endpoints {
    questions: mpsc::Sender<Question>,
    mandate: Mandate,
    requests: RequestCounts,
}

impl Endpoints {
    async fn ask<T>(&self, question: fn(oneshot::Sender<T>) -> Question) -> Result<T, Response> {
        let (reply, answer) = oneshot::channel();
        let exchange = async {
            self.questions.send(question(reply)).await.ok()?;
            answer.await.ok()
        };
        tokio::time::timeout(STALLED, exchange)
            .await
            .ok()
            .flatten()
            .ok_or_else(|| unavailable("the controller has stalled\n"))
    }
}

fn unavailable(why: &'static str) -> Response {
    (StatusCode::SERVICE_UNAVAILABLE, why).into_response()
}

pub async fn serve(
    listener: TcpListener,
    questions: mpsc::Sender<Question>,
    mandate: Mandate,
    requests: RequestCounts,
) {
    let routes =
        Router::new().route("/metrics", get(metrics)).route("/healthz", get(health)).route("/readyz", get(readiness));
    if let Ok(address) = listener.local_addr() {
        tracing::info!(%address, "serving /metrics, /healthz and /readyz");
    }
    let _ = axum::serve(listener, routes.with_state(Endpoints { questions, mandate, requests })).await;
}

async fn metrics(State(endpoints): State<Endpoints>) -> Result<Response, Response> {
    let snapshot = Snapshot { requests: endpoints.requests.snapshot(), ..endpoints.ask(Question::Snapshot).await? };
    let (mut registry, mut body) = (Registry::default(), String::new());
    registry.register_collector(Box::new(snapshot));
    text::encode(&mut body, &registry).map_err(|_| unavailable("cannot encode the metrics\n"))?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], body).into_response())
}

/// An unreachable API server is no reason to restart, so only our own tasks count here.
async fn health(State(endpoints): State<Endpoints>) -> Result<&'static str, Response> {
    endpoints.ask(Question::Ready).await?;
    if endpoints.mandate.election_has_stalled() {
        Err(unavailable("the leader election has stalled\n"))
    } else {
        Ok("ok\n")
    }
}

async fn readiness(State(endpoints): State<Endpoints>) -> Result<&'static str, Response> {
    if endpoints.ask(Question::Ready).await? {
        Ok("ok\n")
    } else {
        Err(unavailable("the watches are not in sync; see the log\n"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn health_fails_when_the_controller_stops_answering() {
        let (questions, mut inbox) = mpsc::channel(4);
        let endpoints = Endpoints { questions, mandate: Mandate::unconditional(), requests: RequestCounts::default() };
        let answer_once = async {
            let Some(Question::Ready(reply)) = inbox.recv().await else { panic!("no ping") };
            reply.send(false).unwrap();
        };
        assert!(tokio::join!(health(State(endpoints.clone())), answer_once).0.is_ok());
        assert_eq!(health(State(endpoints)).await.unwrap_err().status(), StatusCode::SERVICE_UNAVAILABLE);
    }
}
