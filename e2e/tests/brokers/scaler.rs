//! KEDA's external scaler protocol.

use std::sync::Arc;

use axum::Router;
use e2e::fixtures::*;
use e2e::line::{Fault, Line};
use e2e::scaler::{Scaler, framed, nested, routes};
use e2e::server::{Authority, Server};
use e2e::{eventually, free_port, holds};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Watcher, assert_refused, check, converted, example, secret, site};

fn start(metrics: Vec<(&'static str, f64, Vec<f64>)>) -> (Arc<Mutex<Scaler>>, Server, Value) {
    let scaler = Arc::new(Mutex::new(Scaler { metrics, ..Scaler::default() }));
    let server = Server::http(routes(&scaler));
    let config = json!({"scaler": {"default": {"address": format!("127.0.0.1:{}", server.port)}}});
    (scaler, server, config)
}

#[test]
#[ignore = "needs a cluster of its own: cargo test-brokers"]
fn its_own_targets_and_its_word_on_work_decide_and_a_failure_is_its_own() {
    let (scaler, _server, config) = start(vec![("small", 10.0, vec![15.0]), ("large", 0.5, vec![1.0, 0.75])]);
    let (site, operator) = site("scaler-values", &config);
    example(&site, "scaler");
    site.await_condition("web", "ScaledToZero=True/ScaledToZero");
    let metadata = nested(3, &[nested(1, b"queue"), nested(2, b"jobs")].concat());
    assert_eq!(scaler.lock().last_reference, [nested(1, b"web"), nested(2, b"scaler-values"), metadata].concat());
    scaler.lock().is_active = true;
    site.await_history("web", &[0, 4]);

    let watcher = Watcher(&site, "Scaler");
    watcher.expect(&[("own-target", json!({}), "15")], &[]);
    for method in ["GetMetrics", "IsActive"] {
        scaler.lock().broken = method;
        watcher.await_failure("own-target", "the gRPC status Internal");
        scaler.lock().broken = "";
        watcher.await_value("own-target", 15);
    }
    scaler.lock().metrics[0].2.clear();
    watcher.await_failure("own-target", "it gave no value");
    scaler.lock().metrics[0].2.push(f64::NAN);
    watcher.await_failure("own-target", "negative, NaN or too large");
    assert_eq!(site.history("web"), [0, 4]);
    watcher.assert_discreet(&operator);
}

#[test]
#[ignore = "needs a cluster of its own: cargo test-brokers"]
fn a_push_wakes_a_workload_long_before_its_next_read_and_the_stream_ends_with_the_autoscaler() {
    let ((scaler, server, _), line) = (start(vec![("requests", 10.0, vec![0.0])]), Line::default());
    // gRPC servers hang up on a client that pings them often.
    line.spoil(Fault::Filters(|request| !request.starts_with(&[0, 0, 8, 6, 0]), |_| {}));
    let relay = line.to(server.port);
    let config = json!({"scaler": {"default": {"address": format!("127.0.0.1:{}", relay.port)}}});
    let (site, _operator) = site("scaler-push", &config);
    site.create(deployment("web", 0, "100m"));
    let metric = json!({"type": "Scaler", "scaler": {"push": true}, "pollSeconds": 3600});
    site.autoscale("web", json!({"minReplicas": 0, "metrics": [metric], "zero": {"wakeAny": true}}));
    site.await_condition("web", "ScaledToZero=True/ScaledToZero");
    let stream = eventually("a stream", || scaler.lock().streams.pop().ok_or("none".into()));
    // This is how long the stream must stay open in silence.
    std::thread::sleep(std::time::Duration::from_secs(30));
    stream.send(framed(&[1 << 3, 1])).unwrap();
    site.await_history("web", &[0, 1]);
    site.delete("Autoscaler", "web");
    eventually("the stream to be closed", || holds!(stream.is_closed(), "it is open"));
}

#[test]
#[ignore = "needs a cluster of its own: cargo test-brokers"]
fn it_is_reached_over_tls_with_a_client_certificate() {
    let authority = Authority::default();
    let (server, own) = (Server::https(routes(&Arc::default()), &authority, Some(&authority)), authority.issue());
    let [ca, cert, key] = [("ca", authority.certificate()), ("cert", own.certificate), ("key", own.key)]
        .map(|(name, pem)| secret(&format!("scaler-{name}"), &pem));
    let entry = json!({"address": format!("localhost:{}", server.port), "tls": true, "caFile": ca, "clientCertFile": cert, "clientKeyFile": key});
    assert_eq!(check(&json!({"scaler": {"main": entry}})), ("scaler.main: ok\n".into(), true));
    let (stranger, web) = (secret("scaler-stranger", &Authority::default().certificate()), Server::http(Router::new()));
    assert_refused(
        "scaler",
        &[
            (merged(entry, json!({"caFile": stranger})), "the TLS handshake failed"),
            (json!({"address": format!("127.0.0.1:{}", server.port)}), "whether it expects TLS"),
            (json!({"address": format!("127.0.0.1:{}", free_port())}), "it refused the connection"),
            (json!({"address": format!("127.0.0.1:{}", web.port)}), "it does not speak the external scaler protocol"),
        ],
    );
}

#[test]
#[ignore = "needs a cluster of its own: cargo test-brokers"]
fn a_converted_scaled_object_works_with_the_source_that_convert_printed() {
    let (scaler, server, _) = start(vec![("requests", 10.0, vec![25.0])]);
    scaler.lock().is_active = true;
    converted("scaler", ("scaler.shop:9090", &format!("127.0.0.1:{}", server.port))).await_waking_to(3);
}
