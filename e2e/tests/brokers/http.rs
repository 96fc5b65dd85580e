//! A number in some server's JSON.

use std::sync::Arc;

use axum::Router;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect};
use e2e::server::Server;
use parking_lot::Mutex;
use serde_json::json;

use super::{Watcher, assert_refused, check, converted, example, secret, site};

/// With the URLs that it was asked for.
fn server() -> (Server, Arc<Mutex<Vec<String>>>) {
    let asked = Arc::<Mutex<Vec<String>>>::default();
    let kept = asked.clone();
    let answer = async move |uri: Uri, headers: HeaderMap| {
        kept.lock().push(uri.to_string());
        match uri.path() {
            _ if headers.get("x-api-key").is_none_or(|key| key != "hunter2") => {
                (StatusCode::UNAUTHORIZED, "hunter2").into_response()
            }
            "/api/stats" => {
                json!({"queues": [{"depth": 35}], "a.b": "1.5", "note": "hunter2"}).to_string().into_response()
            }
            "/api/moved" => Redirect::temporary("/elsewhere").into_response(),
            "/api/broken" => (StatusCode::INTERNAL_SERVER_ERROR, r#"{"n": 0}"#).into_response(),
            "/api/huge" => " ".repeat(2 << 20).into_response(),
            "/api/html" => "<p>hunter2".into_response(),
            "/api/hangs" => std::future::pending().await,
            _ => StatusCode::NOT_FOUND.into_response(),
        }
    };
    (Server::http(Router::new().fallback(answer)), asked)
}

#[test]
#[ignore = "needs a cluster of its own: cargo test-brokers"]
fn only_a_number_in_a_whole_reply_counts_and_no_reply_is_repeated() {
    let (server, asked) = server();
    let entry = json!({"address": server.url() + "/api", "headerFiles": {"X-API-KEY": secret("http-key", "hunter2\n")}, "timeoutSeconds": 4});
    let (site, operator) = site("http-values", &json!({"http": {"default": entry}}));
    let (watcher, at) = (Watcher(&site, "HTTP"), |path, place| json!({"path": path, "valueAt": place}));
    example(&site, "http");
    watcher.expect(
        &[
            ("depth", at("/stats?shared", "queues.0.depth"), "35"),
            ("dot", at("/stats?shared", r"a\.b"), "1500m"),
            ("length", at("/stats?shared", "queues.#"), "1"),
        ],
        &[
            ("absent", at("/stats", "queues.1.depth"), "nothing at valueAt"),
            ("text", at("/stats", "note"), "not a number"),
            ("no-page", at("/other", "n"), "no such page"),
            ("moved", at("/moved", "n"), "redirects are not followed"),
            ("broken", at("/broken", "n"), "HTTP 500"),
            ("huge", at("/huge", "n"), "larger than the limit of 1 MiB"),
            ("html", at("/html", "n"), "not JSON"),
            ("hangs", at("/hangs", "n"), "did not answer within 4 s"),
        ],
    );
    site.await_history("web", &[0, 4]);
    watcher.watch("climbs", at("/%2e%252E/admin", "n"));
    site.await_message("climbs", "Ready", "could lead above the source's address");
    assert!(asked.lock().iter().all(|url| url.starts_with("/api/") && !url.contains("admin")));
    watcher.assert_discreet(&operator);

    // Three metrics read the first of these each second, and one the second.
    asked.lock().clear();
    let count = |wanted: &str| asked.lock().iter().filter(|url| *url == wanted).count();
    e2e::eventually("eight rounds", || e2e::holds!(count("/api/html") >= 8, "too few"));
    assert!(count("/api/stats?shared") < 2 * count("/api/html"));

    assert_eq!(check(&json!({"http": {"main": entry}})), ("http.main: ok\n".into(), true));
    assert_refused("http", &[(json!({"address": server.url()}), "it refuses the credentials")]);
}

#[test]
#[ignore = "needs a cluster of its own: cargo test-brokers"]
fn a_converted_scaled_object_works_with_the_source_that_convert_printed() {
    let (server, _) = server();
    converted("http", ("http://stats.shop", &server.url())).await_waking_to(4);
}
