//! What one namespace can ask for, all of it within the stated limits.

use std::any::Any;
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::response::IntoResponse;
use reqwest::Method;
use serde_json::{Value, json};

use super::Street;
use crate::Site;
use crate::fixtures::{average, deployment, merged, scrape};
use crate::server::Server;

pub struct Nuisance {
    pub name: &'static str,
    /// Returns what must be kept for as long as it lasts.
    pub(super) start: fn(&Street, &Site) -> Box<dyn Any>,
    /// Is given the status of each of its Autoscalers.
    pub(super) is_told: fn(&[String]) -> bool,
}

fn all_say(statuses: &[String], words: &str) -> bool {
    statuses.iter().all(|status| status.contains(words))
}

pub const NUISANCES: &[Nuisance] = &[
    Nuisance {
        name: "lying-broker",
        start: |_, site| autoscale(site, "web", [metric("Kafka", json!({"group": "any"}))]),
        is_told: |statuses| all_say(statuses, "not what Kafka would send"),
    },
    Nuisance { name: "large-entries", start: large_entries, is_told: |statuses| all_say(statuses, "999 waiting") },
    Nuisance {
        name: "many-counters",
        start: |_, site| pages(site, (64, 32), counters()),
        is_told: |statuses| all_say(statuses, "budget"),
    },
    Nuisance {
        name: "large-pages",
        start: |_, site| {
            pages(site, (64, 32), counters() + &"other{of=\"no interest to any metric\"} 1\n".repeat(370_000))
        },
        is_told: |statuses| all_say(statuses, "budget"),
    },
    Nuisance {
        name: "many-pages",
        start: |_, site| pages(site, (16, 20), "n_total 1\n".into()),
        is_told: |statuses| all_say(statuses, "20 of 20 pods answered"),
    },
    Nuisance { name: "slow-queries", start: slow_queries, is_told: |statuses| all_say(statuses, "budget") },
    Nuisance { name: "many-metrics", start: |_, site| own_sources(site, 1, 96), is_told: all_work },
    Nuisance { name: "many-sources", start: |_, site| own_sources(site, 32, 6), is_told: all_work },
    Nuisance { name: "stuck-queue", start: stuck_queue, is_told: |statuses| all_say(statuses, "did not answer") },
];

fn all_work(statuses: &[String]) -> bool {
    all_say(statuses, "ValidMetricFound") && !statuses.iter().any(|status| status.contains("<unknown>"))
}

fn metric(kind: &str, block: Value) -> Value {
    json!({"type": kind, kind.to_lowercase(): merged(block, json!({"target": average(1000)}))})
}

fn autoscale(site: &Site, name: &str, metrics: impl IntoIterator<Item = Value>) -> Box<dyn Any> {
    site.create(deployment(name, 1, "100m"));
    site.autoscale(name, json!({"metrics": Vec::from_iter(metrics)}));
    Box::new(())
}

/// 1,000 unread entries of 600 kB. With one deleted, the server no longer knows the lag.
fn large_entries(street: &Street, site: &Site) -> Box<dyn Any> {
    let script = "redis.call('DEL', KEYS[1]) redis.call('XGROUP', 'CREATE', KEYS[1], 'workers', 0, 'MKSTREAM') \
                  local body = string.rep('x', 600000) \
                  for id = 1, 1000 do redis.call('XADD', KEYS[1], id .. '-0', 'job', body) end \
                  redis.call('XDEL', KEYS[1], '500-0')";
    street.valkey.run_words(&["EVAL", script, "1", "large"]);
    autoscale(site, "web", [metric("Redis", json!({"key": "large", "group": "workers"}))])
}

fn counters() -> String {
    (0..10_000).map(|number| format!("n_total{{id=\"{number}\"}} 1\n")).collect()
}

/// One Autoscaler, whose metrics each read a page of their own from every pod.
fn pages(site: &Site, (metrics, pods): (usize, usize), page: String) -> Box<dyn Any> {
    let (apps, page) = (site.apps(), Bytes::from(page));
    apps.answer("web", move |_| Some(page.clone().into_response()));
    site.create(apps.with_port(deployment("web", pods as i64, "100m")));
    apps.pods("web", pods);
    let metric = |number| merged(scrape("n_total", 100), json!({"scrape": {"path": format!("/{number}")}}));
    site.autoscale("web", json!({"minReplicas": pods, "metrics": Vec::from_iter((0..metrics).map(metric))}));
    Box::new(apps)
}

fn slow_queries(_: &Street, site: &Site) -> Box<dyn Any> {
    let query = |number| metric("Postgres", json!({"query": format!("SELECT {number} FROM pg_sleep(5)")}));
    autoscale(site, "web", (0..60).map(query))
}

/// A team's own HTTP sources, with a bearer token, whose server takes a moment over each reply.
fn own_sources(site: &Site, sources: usize, metrics_each: usize) -> Box<dyn Any> {
    let server = Server::http(Router::new().fallback(async || {
        tokio::time::sleep(Duration::from_millis(50)).await;
        r#"{"n": 1}"#
    }));
    site.create(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "stringData": {"key": "a"}}));
    site.kubectl(&["create", "role", "key", "--verb=get", "--resource=secrets"]);
    site.kubectl(&["create", "rolebinding", "key", "--role=key", "--user", crate::OPERATOR_USER]);
    let spec =
        json!({"http": {"address": server.url(), "bearerToken": {"secretKeyRef": {"name": "key", "key": "key"}}}});
    let mut metrics = Vec::new();
    for name in (0..sources).map(|number| format!("own-{number}")) {
        site.create(
            json!({"apiVersion": "trimtab.dev/v1", "kind": "MetricSource", "metadata": {"name": name}, "spec": spec}),
        );
        metrics.extend(
            (0..metrics_each)
                .map(|at| metric("HTTP", json!({"source": name, "path": format!("/{at}"), "valueAt": "n"}))),
        );
    }
    for (number, some) in metrics.chunks(48).enumerate() {
        autoscale(site, &format!("web-{number}"), some.to_vec());
    }
    Box::new(server)
}

/// It stays stuck, so this comes last.
fn stuck_queue(street: &Street, site: &Site) -> Box<dyn Any> {
    street.rabbit.call(Method::PUT, &format!("queues/%2F/{}", site.namespace), json!({"durable": true}));
    street.rabbit.freeze("/", &site.namespace);
    autoscale(site, "web", [metric("RabbitMQ", json!({"queue": site.namespace}))])
}
