//! The main job, and its everyday faults.

use e2e::fixtures::*;
use e2e::metrics::Usage;
use e2e::{OPERATOR_USER, eventually, holds};
use serde_json::{Value, json};

use super::{WORLD, example, site};

#[test]
fn kubectl_get_shows_a_limit_a_pause_and_a_shadow_and_no_word_promises_pods_beyond_the_maximum() {
    let site = site("states");
    let await_state = |state: &str| {
        eventually(state, || {
            let table = site.kubectl(&["get", "autoscaler", "web"]);
            holds!(table.trim_end().ends_with(state), "{table}")
        });
    };
    site.load("web", 450.0);
    site.run(deployment("web", 7, "100m"));
    site.autoscale("web", json!({"maxReplicas": 7, "metrics": [cpu(50)]}));
    await_state("AtMaximum");
    assert!(text(&site.status("web"), "/decision/metrics/0/steps").starts_with("one fewer at"));
    site.load("web", 100.0);
    site.await_message("web", "AbleToScale", "window holds 7");
    await_state("Active");
    site.patch("Autoscaler", "web", json!({"metadata": {"annotations": {"trimtab.dev/paused": "true"}}}));
    await_state("Paused");
    site.edit("web", json!({"mode": "Shadow"}));
    await_state("Shadow");
}

#[test]
fn a_rollout_guard_on_a_kind_that_shows_no_rollouts_is_warned_of() {
    let site = site("blind-guard");
    site.load("web", 50.0);
    site.run(workload("ReplicaSet", "web", 1, "100m"));
    let target = reference("ReplicaSet", "web");
    site.autoscale(
        "web",
        json!({"scaleTargetRef": target, "metrics": [cpu(50)], "guards": {"holdDuringRollout": true}}),
    );
    site.await_event("web", "IneffectiveGuard: guards.holdDuringRollout");
    site.await_message("web", "Ready", "it does nothing here");
}

#[test]
fn follows_cpu_up_holds_it_and_follows_it_down() {
    let site = site("story");
    site.load("hpaweb", 0.0);
    site.run(deployment("hpaweb", 1, "200m"));
    site.kubectl(&["apply", "-f", "examples/cpu.yaml"]);
    site.await_condition("hpaweb", "ScalingActive=True/ValidMetricFound");

    site.load("hpaweb", 406.0);
    site.await_history("hpaweb", &[1, 4, 5]);
    site.await_status("hpaweb", "the new reading", |status| {
        status["targets"] == "cpu: 41%/50%" && status["currentReplicas"] == 5
    });
    let table = site.kubectl(&["get", "asc"]);
    let words: Vec<_> = table.split_whitespace().collect();
    assert_eq!(
        words[..15].join(" "),
        "NAME REFERENCE TARGETS MINPODS MAXPODS REPLICAS AGE STATE hpaweb Deployment/hpaweb cpu: 41%/50% 1 7 5"
    );

    site.load("hpaweb", 0.0);
    site.await_condition("hpaweb", "AbleToScale=True/ScaleDownStabilized");
    site.await_event("hpaweb", "New size: 4");
    let described = site.kubectl(&["describe", "autoscaler", "hpaweb"]);
    assert!(
        described.contains("New size: 4; reason: cpu resource utilization (percentage of request) above target"),
        "{described}"
    );
    assert!(described.contains("ScaleDownStabilized"));
    site.edit("hpaweb", json!({"behavior": {"scaleDown": {"stabilizationWindowSeconds": 2}}}));
    site.await_history("hpaweb", &[1, 4, 5, 1]);
    site.await_event("hpaweb", "SuccessfulRescale: New size: 1; reason: All metrics below target");
    site.kubectl(&["wait", "--for=condition=Ready", "autoscaler/hpaweb"]);

    let log = WORLD.operator.log();
    let lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let rescales: Vec<_> =
        lines.filter(|line| line["namespace"] == "story").map(|line| json!([line["from"], line["to"]])).collect();
    assert_eq!(json!(rescales), json!([[1, 4], [4, 5], [5, 1]]));
}

#[test]
fn scales_on_an_average_of_memory() {
    let site = site("memory");
    site.cluster.metrics.set_usage("memory", "web", |_, ready| Some(Usage::of(1.0, 600 / ready as u64)));
    site.run(deployment("web", 2, "100m"));
    site.autoscale(
        "web",
        json!({"metrics": [{"type": "Resource", "resource": {"name": "memory", "target": average("200Mi")}}]}),
    );
    site.await_history("web", &[2, 3]);
    site.await_event("web", "New size: 3; reason: memory resource above target");
    site.await_status("web", "the new reading", |status| status["targets"] == "memory: 200Mi/200Mi");
}

#[test]
fn a_container_without_a_request_is_named_with_what_to_add() {
    let site = site("no-request");
    site.each_pod_uses("web", Usage::of(50.0, 10).and("logger", 50.0, 10));
    let containers =
        |logger| json!({"spec": {"containers": [container("app", Some("100m")), container("logger", logger)]}});
    site.run(with_template(deployment("web", 2, "100m"), containers(None)));
    site.autoscale("web", json!({"metrics": [cpu(50)]}));

    let message = site.await_condition("web", "ScalingActive=False/FailedGetResourceMetric");
    assert!(message.contains("container logger") && message.contains("add resources.requests.cpu"), "{message}");
    assert!(site.kubectl(&["get", "autoscalers"]).contains("cpu: <unknown>/50%"));
    site.await_condition("web", "Ready=False/FailedGetResourceMetric");
    site.await_event("web", "FailedComputeMetricsReplicas");
    site.await_reads(4);
    assert_eq!(site.events("web").len(), 2, "a lasting fault is told once");

    site.patch("Deployment", "web", json!({"spec": {"strategy": {"type": "Recreate", "rollingUpdate": null}, "template": containers(Some("100m"))}}));
    site.await_condition("web", "Ready=True/Ready");
    assert_eq!(site.history("web"), [2]);
}

#[test]
fn a_missing_target_is_named_and_found_when_it_appears() {
    let site = site("no-target");
    site.load("web", 150.0);
    site.autoscale("web", json!({"metrics": [cpu(50)]}));
    assert!(site.await_condition("web", "AbleToScale=False/FailedGetScale").contains("Deployment/web not found"));
    site.await_event("web", "FailedGetScale: Deployment/web not found");
    site.create(deployment("web", 1, "100m"));
    site.await_history("web", &[1, 3]);
    site.await_condition("web", "Ready=True/Ready");
}

#[test]
fn a_target_that_someone_set_to_zero_stays_there() {
    let site = site("at-zero");
    site.load("web", 150.0);
    site.create(deployment("web", 0, "100m"));
    site.autoscale("web", json!({"minReplicas": 2, "metrics": [cpu(50)]}));
    site.await_condition("web", "ScalingActive=False/ScalingDisabled");
    site.scale("web", 2);
    site.await_history("web", &[0, 2, 3]);
}

#[test]
fn deleting_the_autoscaler_leaves_the_size_and_drops_its_series() {
    let site = site("deleted");
    site.create(deployment("web", 1, "100m"));
    site.autoscale("web", json!({"minReplicas": 3}));
    site.await_event("web", "New size: 3; reason: Current number of replicas below Spec.MinReplicas");
    assert_eq!(
        WORLD.operator.metric(r#"trimtab_autoscaler_desired_replicas{namespace="deleted",autoscaler="web"}"#),
        3.0
    );
    site.delete("Autoscaler", "web");
    eventually("its series to go", || {
        holds!(!WORLD.operator.get("/metrics")?.contains("\"deleted\""), "they are still there")
    });
    site.await_history("web", &[1, 3]);
}

#[test]
fn a_steady_workload_costs_no_writes_and_no_reads_of_its_target() {
    let site = site("steady");
    site.load("web", 100.0);
    site.run(deployment("web", 2, "100m"));
    example(&site, "behavior", json!({}));
    site.await_condition("web", "ScalingActive=True/ValidMetricFound");
    site.await_reads(12);
    let audit = site.cluster.audit(OPERATOR_USER);
    let own = audit.iter().filter(|entry| {
        entry["objectRef"]["namespace"] == "steady" && entry["objectRef"]["apiGroup"] != "metrics.k8s.io"
    });
    let mut calls: Vec<_> = own.map(|entry| [text(entry, "/verb"), text(entry, "/objectRef/resource")]).collect();
    calls.sort();
    // The namespace is listed once, when it gets its first Autoscaler.
    assert_eq!(calls, [["list", "deployments"], ["list", "pods"], ["update", "autoscalers"]]);
}

#[test]
fn kubectl_explain_teaches() {
    let explained = eventually("the schema to be published", || {
        WORLD.cluster.try_kubectl(&["explain", "autoscaler.spec.metrics.resource.target"], "")
    });
    assert!(
        explained.contains("averageUtilization") && explained.contains("percentage of their requests"),
        "{explained}"
    );
}

#[test]
fn kubectl_top_reads_the_same_samples() {
    let site = site("top");
    site.load("web", 250.0);
    site.run(deployment("web", 1, "100m"));
    eventually("kubectl top", || {
        site.cluster
            .try_kubectl(&["top", "pods", "-n", "top"], "")
            .and_then(|top| holds!(top.contains("250m"), "{top}"))
    });
}

#[test]
fn every_example_is_accepted() {
    let applied = site("examples").kubectl(&["apply", "--dry-run=server", "-f", "examples/"]);
    assert_eq!(applied.lines().count(), example_count());
}
