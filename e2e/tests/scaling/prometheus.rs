//! Prometheus, queried directly: a real one, and a mock for the replies that a real one rarely gives.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use axum::Router;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use e2e::fixtures::*;
use e2e::prometheus::Prometheus;
use e2e::server::{Authority, Server};
use e2e::{Site, eventually, holds};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{WORLD, example, site};

/// Adds a server to the running operator's config, so that every test here also tests reloading.
fn configure(name: &str, server: Value) {
    static SERVERS: LazyLock<Mutex<Value>> = LazyLock::new(|| Mutex::new(json!({})));
    let mut servers = SERVERS.lock();
    servers[name] = merged(json!({"namespaces": server["enforceNamespaceLabel"].is_null().then_some(["*"])}), server);
    WORLD.cluster.scratch.write("config.yaml", serde_saphyr::to_string(&json!({"prometheus": *servers})).unwrap());
}

/// A Deployment at 2 that would shrink at once, and wants one pod for each unit of the result.
fn query(site: &Site, name: &str, block: Value) {
    site.create(deployment(name, 2, "100m"));
    let block = merged(json!({"source": site.namespace, "query": name, "target": average(1)}), block);
    site.autoscale(
        name,
        json!({"behavior": at_once(), "metrics": [{"type": "Prometheus", "prometheus": block, "pollSeconds": 1}]}),
    );
}

fn fails_with(site: &Site, name: &str, words: &str) {
    assert_eq!(site.await_message(name, "ScalingActive", words)["reason"], "FailedGetPrometheusMetric");
    assert_eq!(site.history(name), [2], "{name}");
}

fn vector(value: &str) -> Value {
    json!({"status": "success", "data": {"resultType": "vector", "result": [{"metric": {}, "value": [ago(0).as_second(), value]}]}})
}

fn code(code: u16, body: impl ToString) -> Response {
    (StatusCode::from_u16(code).unwrap(), body.to_string()).into_response()
}

#[test]
fn scales_on_a_real_prometheus_and_reads_each_kind_of_result() {
    let messages = Arc::new(AtomicU32::new(85));
    let exported = messages.clone();
    let exporter = Server::http(Router::new().fallback(async move || {
        format!(
            "rabbitmq_queue_messages{{queue=\"orders\"}} {}\nrabbitmq_queue_messages{{queue=\"mail\"}} 1\n",
            exported.load(Ordering::Relaxed)
        )
    }));
    let prometheus = Prometheus::scraping(&exporter.url(), &[]);
    let site = site("main");
    configure("main", json!({"address": prometheus.url}));
    site.create(deployment("web", 1, "100m"));
    example(&site, "prometheus", json!({"behavior": at_once()}));
    site.await_history("web", &[1, 3]);
    messages.store(150, Ordering::Relaxed);
    site.await_history("web", &[1, 3, 5]);

    let failing = [
        ("empty", "absent_series", "the result is empty"),
        ("many", "rabbitmq_queue_messages", "gives 2 series"),
        ("matrix", "rabbitmq_queue_messages[1m]", "gives a matrix"),
        ("string", "\"text\"", "gives a string"),
        ("nan", "vector(0) / 0", "is NaN"),
        ("infinite", "1 / 0", "is inf"),
        ("minus-infinite", "-1 / 0", "is -inf"),
        ("negative", "vector(-2)", "negative"),
        ("syntax", "sum(", "parse error"),
        ("execution", "up + on() rabbitmq_queue_messages", "could not run the query: found duplicate series"),
    ];
    failing.iter().for_each(|(name, text, _)| query(&site, name, json!({"query": text})));
    query(&site, "nan-is-not-empty", json!({"query": "0 / 0", "emptyResult": "Zero"}));
    query(&site, "zero", json!({"query": "absent_series", "emptyResult": "Zero"}));
    query(&site, "scalar", json!({"query": format!("1 + 2 # & ? % {}", "long ".repeat(3000))}));
    query(&site, "huge", json!({"query": "1e300"}));
    site.edit("huge", json!({"maxReplicas": 4}));
    query(&site, "unknown", json!({"source": "nowhere"}));

    failing.iter().for_each(|(name, _, words)| fails_with(&site, name, words));
    fails_with(&site, "nan-is-not-empty", "is NaN");
    fails_with(&site, "unknown", "\"nowhere\" is not in the operator's config");
    site.await_history("zero", &[2, 1]);
    site.await_history("scalar", &[2, 3]);
    site.await_replicas("Deployment", "huge", 4);
}

#[test]
fn an_ill_behaved_reply_is_never_zero_and_a_partial_one_never_shrinks() {
    let reply = async |uri: Uri| {
        let error = |message| json!({"status": "error", "errorType": "timeout", "error": message});
        match uri
            .query()
            .and_then(|form| form.strip_prefix("query="))
            .and_then(|rest| rest.strip_suffix("&timeout=3"))
            .expect("a query and its deadline")
        {
            "histogram" => code(
                200,
                json!({"status": "success", "data": {"resultType": "vector", "result": [{"metric": {}, "histogram": [1, {}]}]}}),
            ),
            "aborted" => code(503, error("query was aborted")),
            "unauthorized" => code(401, "Unauthorized"),
            "forbidden" => code(403, "<html>"),
            "gateway" => code(502, "<html>Bad Gateway</html>"),
            "gateway-timeout" => code(504, ""),
            "html" => code(200, "<html>Sign in</html>"),
            "cut-off" => code(200, &vector("0").to_string()[..60]),
            "endless" => code(200, " ".repeat(5 << 20)),
            "silent" => std::future::pending().await,
            "exponent" => code(
                200,
                merged(vector("0.3e+01"), json!({"infos": ["not a counter"], "stats": {"seriesFetched": "1"}})),
            ),
            "infos" => code(200, merged(vector("1"), json!({"infos": ["not a counter"]}))),
            "warned-high" => code(200, merged(vector("4"), json!({"warnings": ["a store is down"]}))),
            "warned-low" => code(200, merged(vector("1"), json!({"warnings": ["a store is down"]}))),
            "partial-empty" => code(
                200,
                json!({"status": "success", "isPartial": true, "data": {"resultType": "vector", "result": []}}),
            ),
            other => panic!("{other}"),
        }
    };
    let (mock, site) =
        (Server::http(Router::new().route("/prefix/api/v1/query", axum::routing::get(reply))), site("mock"));
    let failing = [
        ("histogram", "native histogram"),
        ("aborted", "HTTP 503: query was aborted"),
        ("unauthorized", "refuses our credentials (HTTP 401)"),
        ("forbidden", "refuses our credentials (HTTP 403)"),
        ("gateway", "HTTP 502"),
        ("gateway-timeout", "HTTP 504"),
        ("html", "not Prometheus' JSON"),
        ("cut-off", "cut off"),
        ("endless", "limit of 4 MiB"),
        ("silent", "did not answer within 3 s"),
    ];
    // A source for each, since a server that is overloaded is backed off as a whole.
    for name in failing.map(|(name, _)| name).into_iter().chain([
        "exponent",
        "infos",
        "warned-high",
        "warned-low",
        "partial-empty",
    ]) {
        configure(name, json!({"address": format!("{}/prefix/", mock.url()), "timeoutSeconds": 3}));
        query(&site, name, json!({"source": name, "emptyResult": "Zero"}));
    }
    failing.iter().for_each(|(name, words)| fails_with(&site, name, words));
    for (name, history) in [("exponent", [2, 3]), ("infos", [2, 1]), ("warned-high", [2, 4])] {
        site.await_history(name, &history);
    }
    for (name, words) in [("warned-low", "partial (a store is down)"), ("partial-empty", "partial")] {
        assert_eq!(site.await_message(name, "ScalingActive", words)["status"], "True");
        assert_eq!(site.history(name), [2]);
    }
}

#[test]
fn honours_retry_after_for_the_whole_server() {
    let asked = Arc::new(Mutex::new(Vec::new()));
    let log = asked.clone();
    let mock = Server::http(Router::new().fallback(async move || {
        log.lock().push(Instant::now());
        (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "6")])
    }));
    let site = site("throttled");
    configure("throttled", json!({"address": mock.url()}));
    query(&site, "first", json!({}));
    fails_with(&site, "first", "HTTP 429");
    query(&site, "second", json!({}));
    eventually("a retry", || holds!(asked.lock().len() > 1, "none"));
    let asked = asked.lock();
    assert!((asked[1] - asked[0]).as_secs() >= 6, "{asked:?}");
}

#[test]
fn credentials_are_sent_reread_and_never_shown() {
    let (authority, clients, token) =
        (Authority::default(), Authority::default(), Arc::new(Mutex::new("first-secret")));
    let wanted = token.clone();
    let guard = async move |uri: Uri, headers: HeaderMap| {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        // The second is me:hunter2-secret.
        let is_known = [format!("Bearer {}", wanted.lock()).as_str(), "Basic bWU6aHVudGVyMi1zZWNyZXQ="]
            .contains(&header("authorization"));
        match (is_known, header("x-scope-orgid"), uri.query().and_then(|form| form.split_once("&query="))) {
            (.., Some((_, query))) if query.contains("echo") => {
                code(422, json!({"status": "error", "error": format!("{headers:?} hunter2-secret")}))
            }
            (true, "tenant-secret", Some(("namespace=a%26b", _))) => {
                code(200, vector(if *wanted.lock() == "first-secret" { "3" } else { "4" }))
            }
            _ => code(401, ""),
        }
    };
    let mock = Server::https(Router::new().fallback(guard), &authority, Some(&clients));
    let (file, identity) = (|name: &str, text: &str| WORLD.cluster.scratch.write(name, text), clients.issue());
    let base = json!({
        "address": mock.url(),
        "caFile": file("prometheus-ca", &Authority::default().certificate()),
        "clientCertFile": file("prometheus-cert", &identity.certificate),
        "clientKeyFile": file("prometheus-key", &identity.key),
        "headers": {"X-Scope-OrgID": "tenant-secret"},
        "queryParameters": {"namespace": "a&b"},
        "namespaces": ["guarded"],
    });
    configure("guarded", merged(base.clone(), json!({"bearerTokenFile": file("prometheus-token", "first-secret\n")})));
    configure(
        "basic",
        merged(
            base,
            json!({"basicAuth": {"username": "me", "passwordFile": file("prometheus-password", "hunter2-secret\r\n")}}),
        ),
    );
    let (site, stranger) = (site("guarded"), site("stranger"));
    query(&site, "bearer", json!({}));
    fails_with(&site, "bearer", "certificate");
    file("prometheus-ca", &authority.certificate());
    query(&site, "basic", json!({"source": "basic"}));
    query(&site, "echo", json!({"source": "basic"}));
    query(&stranger, "bearer", json!({"source": "guarded"}));

    ["bearer", "basic"].iter().for_each(|name| site.await_history(name, &[2, 3]));
    fails_with(&stranger, "bearer", "not open to namespace stranger");
    *token.lock() = "second-secret";
    site.await_message("bearer", "ScalingActive", "HTTP 401");
    file("prometheus-token", "second-secret");
    site.await_history("bearer", &[2, 3, 4]);

    fails_with(&site, "echo", "<redacted>");
    let shown = site.kubectl(&["get", "autoscalers,events", "-o", "yaml"]) + &WORLD.operator.log();
    assert!(!shown.contains("-secret") && !shown.contains("bWU6"), "{shown}");
}

#[test]
fn follows_no_redirect() {
    let visits = Arc::new(AtomicU32::new(0));
    let counted = visits.clone();
    let elsewhere = Server::http(
        Router::new().fallback(async move || code(200, vector(&counted.fetch_add(1, Ordering::Relaxed).to_string()))),
    );
    let login = elsewhere.url();
    let mock =
        Server::http(Router::new().fallback(async move || (StatusCode::TEMPORARY_REDIRECT, [("location", login)])));
    let site = site("redirected");
    configure("redirected", json!({"address": mock.url(), "headers": {"X-Scope-OrgID": "a"}}));
    query(&site, "web", json!({}));
    fails_with(&site, "web", "redirects");
    assert_eq!(visits.load(Ordering::Relaxed), 0);
}

#[test]
fn many_queries_that_time_out_fail_no_neighbour() {
    let refusals = Arc::new(AtomicU32::new(0));
    let counter = refusals.clone();
    let mock = Server::http(Router::new().fallback(async move |uri: Uri, body: String| {
        if !format!("{uri}{body}").contains("heavy") {
            return code(200, vector("2"));
        }
        counter.fetch_add(1, Ordering::Relaxed);
        code(503, json!({"status": "error", "errorType": "timeout", "error": "query timed out"}))
    }));
    let site = site("heavy-queries");
    configure("heavy-queries", json!({"address": mock.url()}));
    // The first may fail until the config has been reloaded. The second then has no reason to.
    for name in ["first", "cheap"] {
        query(&site, name, json!({}));
        site.await_condition(name, "ScalingActive=True/ValidMetricFound");
    }
    let heavy = |number| json!({"type": "Prometheus", "prometheus": {"source": site.namespace, "query": format!("heavy_{number}"), "target": average(1)}});
    site.create(deployment("heavy", 1, "100m"));
    site.autoscale("heavy", json!({"metrics": (0..64).map(heavy).collect::<Vec<_>>()}));
    eventually("each to be tried twice", || holds!(refusals.load(Ordering::Relaxed) >= 128, "{refusals:?}"));
    site.delete("Autoscaler", "heavy");
    assert_eq!(site.events("cheap"), [""; 0]);
}

#[test]
fn an_enforced_label_hides_every_other_namespaces_series() {
    let page = "jobs{namespace=\"confined\"} 3\njobs{namespace=\"elsewhere\"} 6\n";
    let exporter = Server::http(Router::new().fallback(async move || page));
    let prometheus = Prometheus::scraping(&exporter.url(), &[]);
    let site = site("confined");
    configure("confined", json!({"address": prometheus.url, "enforceNamespaceLabel": "namespace"}));
    let own = [
        ("sum", "sum(jobs)"),
        ("any-name", r#"max({__name__=~"j.+"})"#),
        ("subquery", "max(max_over_time(jobs[1m:1s]))"),
        ("argument", "sum(clamp_max(vector(9), scalar(max(jobs))))"),
        ("either", r#"sum(jobs{namespace="elsewhere"} or jobs{namespace=~".+"}) # }"#),
    ];
    own.iter().for_each(|(name, text)| query(&site, name, json!({"query": text})));
    query(&site, "theirs", json!({"query": r#"jobs{namespace="elsewhere"}"#}));
    query(&site, "unparsed", json!({"query": "sum(jobs"}));
    query(&site, "panicking", json!({"query": "jobs offset 1e30"}));
    query(&site, "greedy", json!({"query": vec![r#"jobs{a=~"\\pL{150}"}"#; 70].join("+")}));
    ["panicking", "greedy"].iter().for_each(|name| fails_with(&site, name, "the PromQL parser gave up"));
    own.iter().for_each(|(name, _)| site.await_history(name, &[2, 3]));
    fails_with(&site, "theirs", "the result is empty");
    fails_with(&site, "unparsed", "not PromQL that can be confined");
}
