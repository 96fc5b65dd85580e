//! `/metrics`, the rules and the dashboard, against a real Prometheus; and the real scheduler's word.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use e2e::fixtures::*;
use e2e::metrics::Answer;
use e2e::prometheus::Prometheus;
use e2e::server::Server;
use e2e::{Cluster, ClusterOptions, Scratch, Site, eventually, holds, output, repository, tool};
use serde_json::{Value, json};

use super::{CLUSTER, balanced, electing};

fn shipped(file: &str) -> PathBuf {
    repository().join("config/monitoring").join(file)
}

/// Waits until the series of the query have exactly these values of the label.
#[track_caller]
fn await_only(prometheus: &Prometheus, query: &str, label: &str, expected: &[&str]) {
    eventually(query, || {
        let series = prometheus.query(query)?;
        let mut found: Vec<_> = series.iter().map(|one| one["metric"][label].as_str().unwrap_or_default()).collect();
        found.sort_unstable();
        holds!(found == expected, "{found:?}")
    });
}

/// A Deployment at 2, and an Autoscaler of the same name that reads a queue worth 4 pods.
fn wanting_four(site: &Site, name: &str, annotations: Value, spec: Value) {
    site.answer("jobs", Answer::value(40));
    site.create(deployment(name, 2, "100m"));
    let spec = merged(json!({"metrics": [external("jobs", average(10))]}), spec);
    site.create(merged(autoscaler(name, spec), json!({"metadata": {"annotations": annotations}})));
}

#[test]
fn the_rules_pass_promtool_and_every_dashboard_query_has_data() {
    let rules = shipped("alerts.yaml");
    output(Command::new(tool("promtool")).args(["check", "rules"]).arg(&rules).arg(shipped("hpa-rules.yaml")));

    let site = balanced(&CLUSTER, "monitored");
    let operator = CLUSTER.operator(&["--namespaces", "monitored"]);
    let prometheus = Prometheus::scraping(&operator.url, &[&rules]);
    site.autoscale("no-target", json!({}));
    wanting_four(&site, "shadow", json!({}), json!({"mode": "Shadow", "forecast": {"mode": "Shadow"}}));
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
    let dashboard: Value = serde_json::from_slice(&std::fs::read(shipped("dashboard.json")).unwrap()).unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter().filter(|panel| panel["type"] != "row");
    let page = operator.get("/metrics").unwrap();
    for target in panels.flat_map(|panel| panel["targets"].as_array().unwrap()) {
        let query = text(target, "/expr").replace("$autoscaler", ".*").replace("$namespace", "monitored");
        // A forecast has these only after it has learned for longer than a test runs.
        let learned =
            ["peak_pods", "headroom_pods", "missed_ratio"].map(|end| format!("trimtab_autoscaler_forecast_{end}"));
        if let Some(name) = learned.iter().find(|name| query.contains(&format!("{name}{{"))) {
            assert!(page.contains(&format!("# TYPE {name} gauge")), "{name} is not exported");
            prometheus.query(&query).unwrap();
        } else {
            prometheus.await_series(&query);
        }
    }
    drop(operator);
    prometheus.await_series("ALERTS{alertname='TrimtabHasNoLeader'}");
}

#[test]
fn metrics_of_one_name_stay_apart_and_any_text_survives_in_a_label() {
    let site = CLUSTER.site("labelled");
    let (odd, long) = ("sum(up{job=~\"a\\\\.b\"})\n# é", format!("a{}", "é".repeat(300)));
    let query = |query: &str| json!({"type": "Prometheus", "prometheus": {"query": query, "target": value("1500m")}});
    let in_app = json!({"name": "memory", "container": "app", "target": average("1Gi")});
    let metrics = json!([
        external("jobs", average(10)),
        external("jobs", average(20)),
        query(odd),
        query(&long),
        {"type": "ContainerResource", "containerResource": in_app},
    ]);
    wanting_four(&site, "web", json!({}), json!({"metrics": metrics, "maxReplicas": 2}));
    site.autoscale("odd-target", json!({"scaleTargetRef": reference("Deployment", "a\"b\\")}));
    let operator = CLUSTER.operator(&["--namespaces", "labelled"]);
    let prometheus = Prometheus::scraping(&operator.url, &[&shipped("hpa-rules.yaml")]);

    await_only(&prometheus, "trimtab_autoscaler_info", "target_name", &["a\"b\\", "web"]);
    let clipped = format!("a{}", "é".repeat(99));
    await_only(&prometheus, "trimtab_autoscaler_metric_target == 1.5", "metric_name", &[&clipped, odd]);
    for (reading, target) in [
        ("trimtab_autoscaler_metric_reading", "trimtab_autoscaler_metric_target"),
        ("kube_horizontalpodautoscaler_status_target_metric", "kube_horizontalpodautoscaler_spec_target_metric"),
    ] {
        await_only(&prometheus, &format!("{reading}{{metric_name='jobs'}} / {target} == 2"), "metric_position", &["0"]);
        await_only(&prometheus, &format!("{reading}{{metric_name='jobs'}} / {target} == 1"), "metric_position", &["1"]);
    }
    await_only(&prometheus, "kube_horizontalpodautoscaler_spec_target_metric == 2^30", "container", &["app"]);

    // A metric that fails has no reading, where a zero or its last one would mislead.
    site.answer("jobs", Answer::Refusal(500));
    await_only(&prometheus, "trimtab_autoscaler_metric_reading{metric_name='jobs'}", "metric_position", &[]);
}

#[test]
fn an_old_pause_with_no_end_fires_an_alert_until_it_is_removed() {
    let site = CLUSTER.site("forgotten");
    let (paused, day_ago) = (|value: &str| json!({"trimtab.dev/paused": value}), ago(86_400));
    for (name, pause) in [("forgotten", "true"), ("planned", "true until 2100-01-01T00:00:00Z"), ("recent", "3")] {
        wanting_four(&site, name, paused(pause), json!({}));
    }
    wanting_four(&site, "expired", paused("true until 2020-01-01T00:00:00Z"), json!({}));
    // This is what a leader that saw the pauses begin yesterday has left behind.
    let able = json!({"type": "AbleToScale", "status": "False", "reason": "Paused", "message": "", "lastTransitionTime": day_ago});
    for name in ["forgotten", "planned", "expired"] {
        CLUSTER
            .api
            .patch(&format!("{}/status", site.path("Autoscaler", name)), &json!({"status": {"conditions": [able]}}));
    }
    let operator = CLUSTER.operator(&["--namespaces", "forgotten"]);
    site.await_condition("forgotten", "Ready=True/Ready");
    let prometheus = Prometheus::scraping(&operator.url, &[&shipped("alerts.yaml")]);

    let since = "trimtab_autoscaler_paused_since_timestamp_seconds";
    await_only(&prometheus, since, "autoscaler", &["forgotten", "planned", "recent"]);
    await_only(&prometheus, &format!("{since} == {}", day_ago.as_second()), "has_end", &["false", "true"]);
    await_only(
        &prometheus,
        "trimtab_autoscaler_paused_until_timestamp_seconds == 4102444800",
        "autoscaler",
        &["planned"],
    );
    let firing = "ALERTS{alertname='AutoscalerPauseForgotten',alertstate='firing'}";
    await_only(&prometheus, firing, "autoscaler", &["forgotten"]);
    site.kubectl(&["annotate", "autoscaler", "forgotten", "trimtab.dev/paused-"]);
    await_only(&prometheus, firing, "autoscaler", &[]);
}

/// The tests of kube-prometheus-stack's KubeHpaMaxedOut and KubeHpaReplicasMismatch, without their wait of 15 minutes.
fn hpa_alerts() -> Value {
    let [current, desired, min, max] = ["status_current", "status_desired", "spec_min", "spec_max"]
        .map(|count| format!("kube_horizontalpodautoscaler_{count}_replicas{{job='kube-state-metrics'}}"));
    let stuck =
        format!("{desired} != {current} and {current} > {min} and {current} < {max} and changes({current}[15m]) == 0");
    let rules =
        json!([{"alert": "MaxedOut", "expr": format!("{current} == {max}")}, {"alert": "Mismatch", "expr": stuck}]);
    json!({"groups": [{"name": "hpa", "rules": rules}]})
}

/// Has the API server refuse every write to this Deployment's scale, and waits until it does.
fn refuse_scaling(site: &Site, name: &str) {
    let create = |kind: &str, spec: Value| {
        let metadata = json!({"name": site.namespace});
        let object =
            json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": metadata, "spec": spec});
        site.cluster.try_kubectl(&["create", "-f", "-"], &object.to_string()).unwrap();
    };
    let rule = json!({
        "apiGroups": ["apps"], "apiVersions": ["v1"], "operations": ["UPDATE"],
        "resources": ["deployments/scale"], "resourceNames": [name],
    });
    let here = json!({"matchLabels": {"kubernetes.io/metadata.name": site.namespace}});
    let policy = json!({"matchConstraints": {"namespaceSelector": here, "resourceRules": [rule]}, "validations": [{"expression": "false"}]});
    create("ValidatingAdmissionPolicy", policy);
    let binding = json!({"policyName": site.namespace, "validationActions": ["Deny"]});
    create("ValidatingAdmissionPolicyBinding", binding);
    eventually("the policy to apply", || {
        let scale = ["scale", "deployment", name, "--replicas=2", "-n", &site.namespace];
        let reply = site.cluster.try_kubectl(&scale, "");
        holds!(reply.as_ref().is_err_and(|why| why.contains("ValidatingAdmissionPolicy")), "{reply:?}")
    });
}

#[test]
fn alerts_made_for_hpas_see_each_active_autoscaler_once() {
    const HPA: &str = "horizontalpodautoscaler";
    let site = balanced(&CLUSTER, "stand-in");
    wanting_four(&site, "full", json!({}), json!({"maxReplicas": 2}));
    wanting_four(&site, "shadow", json!({}), json!({"mode": "Shadow"}));
    wanting_four(&site, "namesake", json!({}), json!({}));
    site.create(as_hpa(autoscaler("keda-hpa-waiting", json!({"scaleTargetRef": reference("Deployment", "waiting")}))));
    wanting_four(&site, "waiting", json!({}), json!({}));
    wanting_four(&site, "stuck", json!({}), json!({"mode": "Shadow"}));
    refuse_scaling(&site, "stuck");
    let flags = electing(&site);
    let operators = [(); 2].map(|()| CLUSTER.operator(&flags));
    site.await_condition("waiting", "AbleToScale=False/ConflictingAutoscaler");
    // A write that fails leaves the last desired count in status, so the count is first decided as a shadow.
    site.await_status("stuck", "its count", |status| status["desiredReplicas"] == 4);
    site.edit("stuck", json!({"mode": "Active"}));
    site.await_condition("stuck", "AbleToScale=False/FailedUpdateScale");

    let has_hpa = Arc::new(AtomicBool::new(true));
    let is_listed = has_hpa.clone();
    let kube_state_metrics = Server::http(Router::new().fallback(async move || {
        let series = "kube_horizontalpodautoscaler_spec_max_replicas{namespace=\"stand-in\",horizontalpodautoscaler=\"namesake\"} 7\n";
        if is_listed.load(Ordering::Relaxed) { series } else { "" }
    }));
    let (scratch, exporter) = (Scratch::default(), kube_state_metrics.url());
    let pod = |name: &str| json!({"namespace": "trimtab-system", "container": "trimtab", "pod": name});
    // Each replica is scraped under two names, as if an old leader's last series had not yet gone stale.
    let [a, b] = [&*operators[0].url, &*operators[1].url];
    let targets = [
        (a, pod("a")),
        (a, pod("old-a")),
        (b, pod("b")),
        (b, pod("old-b")),
        (&*exporter, json!({"job": "kube-state-metrics"})),
    ];
    let alerts = scratch.write("alerts.yaml", hpa_alerts().to_string());
    let prometheus = Prometheus::scraping_all(&targets, &[&shipped("hpa-rules.yaml"), &alerts]);

    let series = |name: &str| format!("kube_horizontalpodautoscaler_{name}");
    prometheus.await_series("count(trimtab_autoscaler_info{autoscaler='web'}) == 2");
    await_only(&prometheus, &series("spec_max_replicas"), HPA, &["full", "namesake", "stuck", "web"]);
    for name in [
        "info",
        "labels",
        "metadata_generation",
        "spec_min_replicas",
        "status_current_replicas",
        "status_desired_replicas",
        "spec_target_metric",
    ] {
        await_only(&prometheus, &series(name), HPA, &["full", "stuck", "web"]);
    }
    await_only(&prometheus, "ALERTS{alertname='MaxedOut',alertstate='firing',namespace='stand-in'}", HPA, &["full"]);
    await_only(&prometheus, "ALERTS{alertname='Mismatch',alertstate='firing',namespace='stand-in'}", HPA, &["stuck"]);

    let info = prometheus.await_series(&series("info{horizontalpodautoscaler='web'} == 1"));
    let labels = json!({
        "__name__": series("info"), "job": "kube-state-metrics", "origin": "trimtab", "namespace": "stand-in", HPA: "web",
        "scaletargetref_api_version": "apps/v1", "scaletargetref_kind": "Deployment", "scaletargetref_name": "web",
    });
    assert_eq!(info[0]["metric"], labels);
    let cpu = "horizontalpodautoscaler='web',metric_name='cpu',container=''";
    for (query, expected) in [
        ("spec_target_metric{CPU} == 50", "utilization"),
        ("status_target_metric{CPU} == 50", "utilization"),
        ("status_target_metric{CPU} == 0.05", "average"),
    ] {
        await_only(&prometheus, &series(&query.replace("CPU", cpu)), "metric_target_type", &[expected]);
    }
    let limited = series("status_condition{horizontalpodautoscaler='full',condition='ScalingLimited'}");
    await_only(&prometheus, &format!("{limited} == 1"), "status", &["true"]);
    await_only(&prometheus, &format!("{limited} == 0"), "status", &["false", "unknown"]);

    has_hpa.store(false, Ordering::Relaxed);
    site.delete("HorizontalPodAutoscaler", "keda-hpa-waiting");
    site.edit("shadow", json!({"mode": "Active"}));
    await_only(
        &prometheus,
        &series("spec_max_replicas == 100"),
        HPA,
        &["namesake", "shadow", "stuck", "waiting", "web"],
    );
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
