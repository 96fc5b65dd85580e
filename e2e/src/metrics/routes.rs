//! The three metrics APIs on the wire.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Weak;

use axum::Router;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::selector::Selector;
use super::{Answer, Asked, Key, Quirk, State, in_namespace};

type Query = HashMap<String, String>;

pub(super) fn routes(state: Weak<Mutex<State>>) -> Router {
    Router::new().fallback(async move |uri: Uri| match state.upgrade() {
        Some(state) => serve(&state, &uri).await,
        None => refusal(503),
    })
}

fn reply(code: u16, body: impl IntoResponse) -> Response {
    (StatusCode::from_u16(code).expect("a status code"), [("content-type", "application/json")], body).into_response()
}

fn refusal(code: u16) -> Response {
    let message = match code {
        404 => "the server could not find the requested resource",
        503 => "the server is currently unable to handle the request",
        _ => "the stand-in was told to fail",
    };
    reply(
        code,
        json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "message": message, "code": code})
            .to_string(),
    )
}

async fn serve(state: &Mutex<State>, uri: &Uri) -> Response {
    let path = percent_encoding::percent_decode_str(uri.path()).decode_utf8_lossy();
    let url = reqwest::Url::parse(&format!("https://localhost{uri}")).expect("a request's URL");
    let query: Query = url.query_pairs().into_owned().collect();
    state.lock().requests += 1;
    match path.split('/').skip(1).collect::<Vec<_>>().as_slice() {
        ["apis", group, version] => discovery(group, version),
        _ if query.contains_key("watch") => refusal(405),
        _ if state.lock().down => refusal(503),
        ["apis", "metrics.k8s.io", _, "pods"] => list_usage(&mut state.lock(), "", &query),
        ["apis", "metrics.k8s.io", _, "namespaces", namespace, "pods"] => {
            list_usage(&mut state.lock(), namespace, &query)
        }
        ["apis", "metrics.k8s.io", _, "namespaces", namespace, "pods", name] => {
            let (state, key) = (state.lock(), ((*namespace).to_owned(), (*name).to_owned()));
            let item = state.samples_for(namespace).get(&key).filter(|_| state.pods.contains_key(&key));
            let typed = |item: &String| {
                format!(
                    r#"{{"kind":"PodMetrics","apiVersion":"metrics.k8s.io/v1beta1",{}"#,
                    &as_served(&state, &key, item)[1..]
                )
            };
            item.map_or_else(|| refusal(404), |item| reply(200, typed(item)))
        }
        ["apis", group, version, "namespaces", namespace, described @ .., metric] => {
            let answer = ask(&mut state.lock(), (namespace, metric), described == ["pods", "*"], &path, query);
            adapter_reply(answer, group, version, namespace, metric).await
        }
        _ => refusal(404),
    }
}

fn discovery(group: &str, version: &str) -> Response {
    let (name, kind) = match group {
        "metrics.k8s.io" => ("pods", "PodMetrics"),
        "custom.metrics.k8s.io" => ("pods/requests", "MetricValueList"),
        _ => ("queue", "ExternalMetricValueList"),
    };
    let resources =
        [json!({"name": name, "singularName": "", "namespaced": true, "kind": kind, "verbs": ["get", "list"]})];
    let list = json!({"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": format!("{group}/{version}"), "resources": resources});
    reply(200, list.to_string())
}

fn pod_selector(query: &Query) -> Selector {
    Selector::parse(query.get("labelSelector").map_or("", String::as_str))
}

fn as_served<'a>(state: &State, (namespace, _): &Key, item: &'a str) -> Cow<'a, str> {
    if state.quirks.get(namespace) != Some(&Quirk::Restamped) {
        return item.into();
    }
    let mut item: Value = serde_json::from_str(item).expect("an item is JSON");
    item["timestamp"] = json!(crate::node::ago(0));
    item.to_string().into()
}

fn list_usage(state: &mut State, namespace: &str, query: &Query) -> Response {
    let (scrape, selector) = (state.scrapes.len(), pod_selector(query));
    let listed = state.listed.entry(namespace.into()).or_default();
    if listed.last() != Some(&scrape) {
        listed.push(scrape);
    }
    let pods = in_namespace(&state.pods, namespace).filter(|(_, pod)| pod.running && selector.matches(&pod.labels));
    let samples = state.samples_for(namespace);
    let pods = pods.filter(|(key, _)| !namespace.is_empty() || state.quirks.get(&key.0) != Some(&Quirk::LeftOut));
    let items: Vec<_> = pods.filter_map(|(key, _)| Some(as_served(state, key, samples.get(key)?))).collect();
    let head = r#"{"kind":"PodMetricsList","apiVersion":"metrics.k8s.io/v1beta1","metadata":{},"items":["#;
    let (body, count) = (format!("{head}{}]}}\n", items.join(",")), items.len());
    state.samples_served += count;
    reply(200, body)
}

fn ask(state: &mut State, (namespace, metric): (&str, &str), per_pod: bool, path: &str, query: Query) -> Answer {
    let selector = pod_selector(&query);
    let pods =
        in_namespace(&state.pods, namespace).map(|(_, pod)| pod).filter(|pod| per_pod && selector.matches(&pod.labels));
    let (key, asked) =
        ((namespace.to_owned(), metric.to_owned()), Asked { path: path.into(), pods: pods.cloned().collect(), query });
    let answer = state.adapters.get(&key).map_or(Answer::Refusal(404), |adapter| adapter(&asked));
    state.asked.entry(key).or_default().push(Asked { pods: Vec::new(), ..asked });
    answer
}

async fn adapter_reply(answer: Answer, group: &str, version: &str, namespace: &str, metric: &str) -> Response {
    let (values, timestamp) = match answer {
        Answer::Values(values) => (values, crate::node::ago(0)),
        Answer::Stamped(value, timestamp) => (vec![(String::new(), value)], timestamp),
        Answer::Refusal(code) => return refusal(code),
        Answer::Raw(body) => return reply(200, body),
        Answer::Hang(duration) => {
            tokio::time::sleep(duration).await;
            return refusal(500);
        }
    };
    let is_external = group.starts_with("external");
    let item = |(name, value): (String, String)| {
        let mut item = json!({"timestamp": timestamp, "value": value});
        match (is_external, version) {
            (false, "v1beta2") => item["metric"] = json!({"name": metric, "selector": null}),
            _ => item["metricName"] = metric.into(),
        }
        if is_external {
            item["metricLabels"] = Value::Null;
        } else {
            item["describedObject"] = json!({"kind": "Pod", "namespace": namespace, "name": name, "apiVersion": "/v1"});
        }
        item
    };
    let kind = if is_external { "ExternalMetricValueList" } else { "MetricValueList" };
    let items: Vec<_> = values.into_iter().map(item).collect();
    reply(
        200,
        json!({"kind": kind, "apiVersion": format!("{group}/{version}"), "metadata": {}, "items": items}).to_string(),
    )
}
