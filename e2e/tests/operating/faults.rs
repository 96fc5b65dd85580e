//! A hostile day: no wrong scale, no exit, no retry storm, and recovery within 30 s of the cause ending.

use std::time::Instant;

use e2e::fixtures::*;
use e2e::metrics::RESOURCE_API;
use e2e::proxy::{Call, Fault, Proxy};
use e2e::{Cluster, ClusterOptions, Operator, Site, eventually, holds};
use serde_json::json;

use super::{CLUSTER, balanced, within};

fn behind_proxy(namespace: &str) -> (Site<'static>, Proxy, Operator) {
    let (site, proxy) = (balanced(&CLUSTER, namespace), Proxy::to(&CLUSTER));
    let operator = proxy.operator(&CLUSTER, &["--namespaces", namespace]);
    site.await_condition("web", "Ready=True/Ready");
    (site, proxy, operator)
}

#[test]
fn survives_a_restart_of_the_api_server_and_the_loss_of_metrics_server() {
    let cluster = Cluster::start(ClusterOptions::default());
    let site = balanced(&cluster, "shop");
    let mut operator = cluster.operator(&["--leader-elect"]);
    site.await_condition("web", "Ready=True/Ready");

    cluster.stop_api_server();
    operator.await_log("check that the API server at https://127.0.0.1");
    operator.await_log("lost the lease");
    assert!(operator.get("/healthz").is_ok() && operator.get("/readyz").is_err());
    assert!(operator.metric("trimtab_api_requests_total") < 200.0, "{}", operator.get("/metrics").unwrap());
    site.load("web", 150.0);
    cluster.restart_api_server();
    within(30, "recovery from the restart", || site.await_history("web", &[2, 3]));
    site.await_status("web", "balance", |status| status["targets"] == "cpu: 50%/50%");

    cluster.metrics.unregister_api(&cluster.api, RESOURCE_API);
    let message = site.await_condition("web", "ScalingActive=False/FailedGetResourceMetric");
    assert!(message.contains("check that metrics-server is installed"), "{message}");
    site.load("web", 90.0);
    cluster.metrics.set_down(true);
    cluster.metrics.register_api(&cluster.api, RESOURCE_API);
    site.await_message("web", "ScalingActive", "HTTP 503");
    assert_eq!(site.history("web"), [2, 3]);
    cluster.metrics.set_down(false);
    within(30, "recovery of the metrics", || site.await_history("web", &[2, 3, 2]));
    assert!(operator.exit_status().is_none());
}

#[test]
fn a_pod_index_that_is_out_of_sync_drives_no_decision() {
    let (site, proxy, operator) = behind_proxy("expired");
    proxy.inject(|call| match call.path.starts_with("/api/v1/namespaces/expired/pods") {
        true if call.is_watch() => Some(Fault::Expire),
        is_pods => is_pods.then_some(Fault::Refuse(500)),
    });
    proxy.cut_watches();
    operator.await_log("cannot watch pods");

    // Judged by the two pods that it knows, this load is worth 2. It is worth 6.
    site.scale("web", 6);
    site.each_pod_uses("web", e2e::metrics::Usage::of(40.0, 10));
    site.pods(6);
    site.await_history("web", &[2, 6]);
    (0..3).for_each(|_| CLUSTER.metrics.await_scrape());
    assert_eq!(site.history("web"), [2, 6]);
    site.load("web", 240.0);
    proxy.heal();
    within(30, "recovery", || site.await_history("web", &[2, 6, 5]));
}

#[test]
fn a_refused_scale_write_is_retried_with_backoff() {
    std::thread::scope(|scope| {
        for code in [409, 429, 500] {
            scope.spawn(move || {
                let (site, proxy, _operator) = behind_proxy(&format!("refused-{code}"));
                let began = Instant::now();
                proxy.inject(move |call| call.writes("/scale").then_some(Fault::Refuse(code)));
                site.load("web", 200.0);
                assert!(
                    site.await_condition("web", "AbleToScale=False/FailedUpdateScale")
                        .contains(&format!("HTTP {code}"))
                );
                site.await_event("web", "FailedRescale: New size: 4");
                site.await_reads(8);
                let is_early = |call: &&Call| call.writes("/scale") && (call.at - began).as_secs() < 40;
                let attempts = proxy.calls_since(began).iter().filter(is_early).count();
                // A conflict is tried five times in a row, as in the HPA.
                assert!(attempts <= if code == 409 { 35 } else { 7 }, "{attempts} attempts after {code}");
                proxy.heal();
                within(30, "recovery", || site.await_history("web", &[2, 4]));
                site.await_event("web", "SuccessfulRescale: New size: 4");
            });
        }
    });
}

#[test]
fn without_its_record_growth_goes_ahead_and_a_shrink_waits() {
    std::thread::scope(|scope| {
        for code in [409, 429, 500] {
            scope.spawn(move || {
                let (site, proxy, _operator) = behind_proxy(&format!("unrecorded-{code}"));
                proxy.inject(move |call| call.writes("/status").then_some(Fault::Refuse(code)));
                site.load("web", 200.0);
                site.await_history("web", &[2, 4]);
                site.load("web", 40.0);
                site.await_reads(5);
                assert_eq!(site.history("web"), [2, 4]);
                proxy.heal();
                within(30, "recovery", || site.await_history("web", &[2, 4, 1]));
            });
        }
    });
}

#[test]
fn a_write_that_landed_behind_an_error_still_counts_toward_the_rate() {
    let (site, proxy, _operator) = behind_proxy("ambiguous");
    site.edit(
        "web",
        json!({"behavior": {"scaleUp": {"policies": [{"type": "Pods", "value": 1, "periodSeconds": 600}]}}}),
    );
    proxy.inject(|call| call.writes("/scale").then_some(Fault::FailAfter(504)));
    site.load("web", 400.0);
    site.await_status("web", "the step", |status| {
        status["currentReplicas"] == 3 && condition(status, "AbleToScale")["status"] == "True"
    });
    site.await_event("web", "SuccessfulRescale: New size: 3");
    site.await_reads(3);
    assert_eq!(site.history("web"), [2, 3]);
}

#[test]
fn writes_that_hang_delay_no_other_autoscaler() {
    let (site, proxy, _operator) = behind_proxy("slow-writes");
    let began = Instant::now();
    proxy.inject(|call| (call.writes("/scale") && call.path.contains("stuck")).then_some(Fault::Hang));
    for name in (0..24).map(|number| format!("stuck-{number}")) {
        site.create(merged(deployment(&name, 1, "100m"), json!({"spec": {"paused": true}})));
        site.autoscale(&name, json!({"minReplicas": 2}));
    }
    let hanging = || proxy.calls_since(began).iter().filter(|call| call.writes("/scale")).count();
    eventually("the writes to hang", || holds!(hanging() >= 24, "{}", hanging()));
    site.edit("web", json!({"minReplicas": 3}));
    site.await_history("web", &[2, 3]);
    assert_eq!(site.events("stuck-23"), [""; 0], "it waited until the hanging writes had timed out");
}

#[test]
fn picks_up_a_rotated_token_when_the_old_one_is_refused() {
    let (site, proxy) = (balanced(&CLUSTER, "rotation"), Proxy::to(&CLUSTER));
    let operator =
        CLUSTER.launch(&CLUSTER.rotate_token("rotation", &proxy.url()), &["--namespaces", "rotation"]).ready();
    site.await_condition("web", "Ready=True/Ready");
    CLUSTER.rotate_token("rotation", &proxy.url());
    let refusals = || operator.metric(r#"trimtab_api_requests_total{method="GET",code="401"}"#);
    eventually("the old token to be refused", || holds!(refusals() > 0.0, "not yet"));
    proxy.cut_watches();
    site.load("web", 150.0);
    within(30, "recovery", || site.await_history("web", &[2, 3]));
    assert!(refusals() < 20.0);
}

#[test]
fn a_namespace_whose_pods_cannot_be_listed_after_a_restart_is_reported_and_its_neighbour_is_scaled() {
    let ([broken, healthy], proxy) =
        (["unlisted", "unlisted-next"].map(|name| balanced(&CLUSTER, name)), Proxy::to(&CLUSTER));
    let flags = ["--namespaces", "unlisted,unlisted-next"];
    let first = proxy.operator(&CLUSTER, &flags);
    broken.await_condition("web", "Ready=True/Ready");
    drop(first);
    proxy.inject(|call| call.path.starts_with("/api/v1/namespaces/unlisted/pods").then_some(Fault::Refuse(500)));
    let operator = CLUSTER.launch(&CLUSTER.operator_kubeconfig(&proxy.url()), &flags);
    [&broken, &healthy].iter().for_each(|site| site.load("web", 150.0));
    healthy.await_history("web", &[2, 3]);
    assert!(broken.await_condition("web", "Ready=False/FailedGetScale").contains("pods"));
    assert_eq!(operator.metric("trimtab_synced"), 0.0);
    proxy.heal();
    broken.await_history("web", &[2, 3]);
}
