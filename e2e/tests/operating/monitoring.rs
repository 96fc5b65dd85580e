//! `/metrics`, the alert rules and the dashboard, against a real Prometheus; and the real scheduler's word.

use std::process::Command;

use e2e::fixtures::*;
use e2e::prometheus::Prometheus;
use e2e::{Cluster, ClusterOptions, output, repository, tool};
use serde_json::{Value, json};

use super::{CLUSTER, balanced};

#[test]
fn the_rules_pass_promtool_and_every_dashboard_query_has_data() {
    let rules = repository().join("config/monitoring/alerts.yaml");
    output(Command::new(tool("promtool")).args(["check", "rules"]).arg(&rules));

    let site = balanced(&CLUSTER, "monitored");
    let operator = CLUSTER.operator(&["--namespaces", "monitored"]);
    let prometheus = Prometheus::scraping(&operator.url, &[&rules]);
    site.autoscale("no-target", json!({}));
    site.edit("web", json!({"maxReplicas": 3}));
    site.load("web", 400.0);
    site.await_history("web", &[2, 3]);

    for (count, expected) in [("current", 3), ("desired", 3), ("min", 1), ("max", 3)] {
        prometheus.await_series(&format!(
            "trimtab_autoscaler_{count}_replicas{{namespace='monitored',autoscaler='web'}} == {expected}"
        ));
    }
    for (alert, autoscaler) in [("AutoscalerNotReady", "no-target"), ("AutoscalerAtMaximum", "web")] {
        prometheus.await_series(&format!("ALERTS{{alertname='{alert}',autoscaler='{autoscaler}'}}"));
    }
    prometheus.await_series(
        "trimtab_sample_to_write_seconds_count == 1 and trimtab_synced == 1 and trimtab_queue_depth >= 0",
    );
    let dashboard: Value =
        serde_json::from_slice(&std::fs::read(repository().join("config/monitoring/dashboard.json")).unwrap()).unwrap();
    for target in dashboard["panels"].as_array().unwrap().iter().flat_map(|panel| panel["targets"].as_array().unwrap())
    {
        prometheus.await_series(&text(target, "/expr").replace("$autoscaler", ".*"));
    }
    drop(operator);
    prometheus.await_series("ALERTS{alertname='TrimtabHasNoLeader'}");
}

/// With a cluster of its own, since the scheduler would also judge the pods that the stand-in node runs.
#[test]
fn scaling_blocked_carries_the_schedulers_reason() {
    let cluster = Cluster::start(ClusterOptions::default());
    let _processes = (cluster.start_scheduler(), cluster.operator(&[]));
    let site = cluster.site("shop");
    site.create(with_template(deployment("web", 1, "100m"), json!({"metadata": {"annotations": {FATE: "manual"}}})));
    site.autoscale("web", json!({"minReplicas": 2}));
    let message = site.await_condition("web", "ScalingBlocked=True/Unschedulable");
    assert!(message.contains("no nodes available"), "{message}");
    site.await_event("web", "Unschedulable: pod web-");
}
