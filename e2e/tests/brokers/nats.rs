//! NATS JetStream, through its client port and its monitoring port.

use e2e::brokers::Nats;
use e2e::fixtures::*;
use e2e::server::Authority;
use e2e::{eventually, free_port};
use serde_json::{Value, json};

use super::{Watcher, assert_refused, check, converted, example, secret, site};

/// `reader` has the permissions that the docs give.
fn accounts(password: &str) -> String {
    let rights = r#"{publish: {allow: "$JS.API.CONSUMER.INFO.>", deny: "$JS.API.CONSUMER.INFO.locked.>"}, subscribe: "_INBOX.>"}"#;
    let users =
        format!("[{{user: admin, password: admin}}, {{user: reader, password: {password}, permissions: {rights}}}]");
    format!("accounts {{shop: {{jetstream: enabled, users: {users}}}}}\n")
}

fn block(source: &str, stream: &str) -> Value {
    json!({"source": source, "stream": stream, "consumer": "workers"})
}

#[test]
#[ignore = "needs NATS: cargo test-brokers"]
fn both_ports_count_a_consumer_and_recover_from_a_restart_with_a_new_password() {
    let mut nats = Nats::start(&accounts("hunter2"));
    nats.fill("jobs", 1, 10, 3);
    nats.fill("orders", 1, 35, 0);
    let login = json!({"username": "reader", "passwordFile": secret("nats-password", "hunter2")});
    let sources = json!({"default": {"address": nats.url(), "basicAuth": login}, "jsz": {"address": nats.monitoring, "account": "shop"}});
    let (site, operator) = site("nats-ports", &json!({"nats": sources}));
    let (watcher, other) = (Watcher(&site, "NATS"), json!({"consumer": "other"}));
    example(&site, "nats");
    watcher.expect(
        &[
            ("client", block("default", "jobs"), "10"),
            ("jsz", block("jsz", "jobs"), "10"),
            ("waiting", merged(block("default", "jobs"), json!({"count": "Waiting"})), "7"),
        ],
        &[
            ("no-stream", block("default", "absent"), "there is no such stream"),
            ("jsz-no-stream", block("jsz", "absent"), "there is no such stream"),
            ("no-consumer", merged(block("default", "jobs"), other.clone()), "the stream has no such consumer"),
            ("jsz-no-consumer", merged(block("jsz", "jobs"), other), "the stream has no such consumer"),
            ("locked", block("default", "locked"), "its user may publish to"),
        ],
    );
    site.await_history("web", &[0, 4]);
    site.delete("Autoscaler", "locked");
    assert_eq!(check(&json!({"nats": sources})), ("nats.default: ok\nnats.jsz: ok\n".into(), true));
    assert_refused(
        "nats",
        &[
            (json!({"address": nats.monitoring}), "it has no such account"),
            (json!({"address": nats.url()}), "it refuses the credentials"),
        ],
    );

    nats.process.signal("TERM");
    nats.process.await_exit();
    ["client", "jsz"].iter().for_each(|name| watcher.await_failure(name, "it refused the connection"));
    nats.restart(&accounts("hunter3"));
    watcher.await_value("jsz", 10);
    watcher.await_failure("client", "it refuses the credentials");
    secret("nats-password", "hunter3");
    watcher.await_value("client", 10);
    watcher.assert_discreet(&operator);
}

#[test]
#[ignore = "needs NATS: cargo test-brokers"]
fn in_a_cluster_only_the_consumers_leader_is_believed() {
    let ports = [(); 3].map(|()| free_port());
    let routes = ports.map(|port| format!("nats://127.0.0.1:{port}"));
    let mut servers =
        ports.map(|port| Nats::start(&format!("cluster {{name: e2e, listen: 127.0.0.1:{port}, routes: {routes:?}}}")));
    servers[0].fill("jobs", 3, 10, 3);
    let leader = eventually("a leader", || {
        let info = servers[0].request("$JS.API.CONSUMER.INFO.jobs.workers", Value::Null);
        servers
            .iter()
            .position(|server| text(&info, "/cluster/leader") == format!("n{}", server.port))
            .ok_or(info.to_string())
    });
    let (follower, all) =
        (&servers[(leader + 1) % 3], servers.each_ref().map(|server| server.monitoring.clone()).join(","));
    let sources = json!({"client": {"address": follower.url()}, "all": {"address": all}, "follower": {"address": follower.monitoring}});
    let (site, _operator) = site("nats-cluster", &json!({"nats": sources}));
    let watcher = Watcher(&site, "NATS");
    let values = ["client", "all"].map(|name| (name, block(name, "jobs"), "10"));
    watcher.expect(&values, &[("follower", block("follower", "jobs"), "no server in its address leads this consumer")]);

    servers[leader].process.kill();
    servers[(leader + 1) % 3].request("$JS.API.STREAM.PURGE.jobs", json!({"keep": 5}));
    ["client", "all"].iter().for_each(|name| watcher.await_value(name, 5));
}

#[test]
#[ignore = "needs NATS: cargo test-brokers"]
fn the_client_port_takes_tls_and_a_token() {
    let authority = Authority::default();
    let (own, ca) = (authority.issue(), secret("nats-ca", &authority.certificate()));
    let [cert, key] = [("nats-cert", &own.certificate), ("nats-key", &own.key)].map(|(name, pem)| secret(name, pem));
    let nats = Nats::start(&format!(
        "tls {{cert_file: {cert:?}, key_file: {key:?}, ca_file: {ca:?}, verify: true, timeout: 60}}\nauthorization {{token: hunter2, timeout: 60}}"
    ));
    let address = nats.url().replace("nats:", "tls:");
    let entry = json!({"address": address, "caFile": ca, "clientCertFile": cert, "clientKeyFile": key, "bearerTokenFile": secret("nats-token", "hunter2")});
    assert_eq!(check(&json!({"nats": {"main": entry}})), ("nats.main: ok\n".into(), true));
    let stranger = secret("nats-stranger", &Authority::default().certificate());
    assert_refused("nats", &[(merged(entry, json!({"caFile": stranger})), "the TLS handshake failed")]);
}

#[test]
#[ignore = "needs NATS: cargo test-brokers"]
fn a_converted_scaled_object_works_with_the_source_that_convert_printed() {
    let nats = Nats::start("");
    nats.fill("mail", 1, 25, 0);
    converted("nats", ("nats.shop:8222", nats.monitoring.trim_start_matches("http://"))).await_waking_to(3);
}

#[test]
#[ignore = "needs NATS: cargo test-brokers"]
fn arrivals_are_counted_for_drain() {
    let nats = Nats::start(&accounts("hunter2"));
    nats.fill("jobs", 1, 0, 0);
    let (site, _operator) =
        site("nats-flow", &json!({"nats": {"default": {"address": nats.monitoring, "account": "shop"}}}));
    Watcher(&site, "NATS").expect_arrivals("web", block("default", "jobs"), || nats.fill("jobs", 1, 10, 1));
}
