//! Scaling through a real metrics-server, whose samples are as stale as on a real cluster. It has to be built with Go
//! or downloaded, so these have a command of their own: `cargo test-metrics-server`.

use std::sync::LazyLock;
use std::time::Duration;

use e2e::fixtures::*;
use e2e::metrics::Usage;
use e2e::{Cluster, ClusterOptions, Operator, Site, eventually_within, holds};
use serde_json::{Value, json};

/// A change in load can take 20 s to reach a kubelet's cache, 15 s to be scraped, and as long again to fill a window.
/// New pods then need the same.
const PATIENCE: Duration = Duration::from_secs(240);

static WORLD: LazyLock<(Operator, Cluster)> = LazyLock::new(|| {
    let cluster = Cluster::start(ClusterOptions::with_metrics_server());
    (cluster.operator(&[]), cluster)
});

/// The Deployment `web`, whose pods have their true ages, so that the rules for starting pods apply.
fn run_web(site: &Site, replicas: i64, behavior: Value) {
    site.create(with_template(deployment("web", replicas, "100m"), json!({"metadata": {"annotations": {AGE: "0"}}})));
    site.autoscale("web", json!({"metrics": [cpu(50)], "behavior": behavior}));
}

/// Waits until this many pods all have samples, at this utilization.
#[track_caller]
fn await_balance(site: &Site, replicas: i64, percent: i64) {
    eventually_within(PATIENCE, &format!("{replicas} pods at {percent}%"), || {
        let status = site.status("web");
        let is_balanced = status["currentReplicas"] == replicas
            && status["targets"] == format!("cpu: {percent}%/50%")
            && status["decision"]["metrics"][0]["pods"] == format!("{replicas} counted");
        holds!(is_balanced, "{:?}: {status}", site.history("web"))
    });
}

#[test]
#[ignore = "needs metrics-server: cargo test-metrics-server"]
fn a_deployment_follows_cpu_up_and_down() {
    let site = WORLD.1.site("up-and-down");
    // Each pod's share ends in half a millicore, so that rounding in the counters cannot tip a percentage.
    site.load("web", 47.5);
    run_web(&site, 1, at_once());
    await_balance(&site, 1, 48);
    assert_eq!(site.history("web"), [1]);

    site.load("web", 190.0);
    await_balance(&site, 4, 48);
    site.await_event("web", "reason: cpu resource utilization (percentage of request) above target");

    site.load("web", 19.5);
    await_balance(&site, 1, 20);
    site.await_event("web", "New size: 1; reason: All metrics below target");
}

/// After the growth, the three old pods' samples still show 95% for a scrape or two. Multiplying that by the new count
/// would ask for 12.
#[test]
#[ignore = "needs metrics-server: cargo test-metrics-server"]
fn a_step_in_load_leads_to_no_overshoot() {
    let site = WORLD.1.site("step");
    site.load("web", 142.5);
    // With no rate limit that could hide an overshoot.
    run_web(&site, 3, json!({"scaleUp": at_once()["scaleUp"]}));
    await_balance(&site, 3, 48);

    site.load("web", 285.0);
    await_balance(&site, 6, 48);
    (0..2).for_each(|_| site.cluster.metrics.await_scrape());
    let history = site.history("web");
    assert!(history.is_sorted() && history.starts_with(&[3]) && history.ends_with(&[6]), "{history:?}");
}

#[test]
#[ignore = "needs metrics-server: cargo test-metrics-server"]
fn kubectl_top_agrees_with_the_autoscaler_and_each_pod_has_its_own_window() {
    let site = WORLD.1.site("top");
    site.each_pod_uses("web", Usage::of(48.5, 64));
    run_web(&site, 4, Value::Null);
    await_balance(&site, 4, 49);
    let reading = site.status("web")["currentMetrics"][0]["resource"]["current"]["averageValue"].take();
    assert_eq!(reading, "49m");

    let top = site.kubectl(&["top", "pods", "--no-headers"]);
    let rows: Vec<_> = top.lines().map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(rows, site.pods(4).iter().map(|pod| format!("{} 49m 64Mi", pod.name)).collect::<Vec<_>>());

    let samples = site.cluster.api.list("/apis/metrics.k8s.io/v1beta1/namespaces/top/pods");
    assert!(samples.iter().any(|sample| sample["window"] != samples[0]["window"]), "{samples:?}");
}
