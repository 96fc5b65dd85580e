//! The HPA's most reported faults, each with the figures of its report. Where a plain HPA spec shows the fault, a
//! shadow with that spec runs beside the cure, to prove that the case really has it.

use e2e::fixtures::*;
use e2e::metrics::{Answer, Usage};
use e2e::{Site, eventually, holds};
use serde_json::{Value, json};

use super::{example, site};

fn unhurried() -> Value {
    json!({"behavior": at_once()})
}

/// Waits until the plain spec recommends `replicas`.
fn plain_spec_recommends(site: &Site, metrics: Value, replicas: i64) {
    site.autoscale(
        "plain",
        json!({"scaleTargetRef": reference("Deployment", "web"), "mode": "Shadow", "metrics": metrics}),
    );
    site.await_status("plain", &format!("a recommendation of {replicas}"), |status| {
        status["decision"]["recommended"] == replicas
    });
}

/// Waits until the cured spec recommends the count that the Deployment has always had.
fn stays_at(site: &Site, replicas: i64) {
    site.await_status("web", &format!("a decision for {replicas}"), |status| {
        status["desiredReplicas"] == replicas && status["decision"]["recommended"].is_i64()
    });
    assert_eq!(site.history("web"), [replicas]);
}

/// Makes an example's `onFailure` apply after 2 s.
fn failing_sooner(site: &Site, metric: usize) {
    let patch =
        json!([{"op": "replace", "path": format!("/spec/metrics/{metric}/onFailure/afterSeconds"), "value": 2}]);
    site.kubectl(&["patch", "autoscaler", "web", "--type=json", "-p", &patch.to_string()]);
}

#[test]
fn start_up_cpu_does_not_feed_on_itself() {
    let site = site("warmup");
    site.run(deployment("web", 4, "500m"));
    let young: Vec<_> = site.pods(4).into_iter().take(2).map(|pod| pod.name).collect();
    young.iter().for_each(|pod| site.set_pod_status(pod, &running(45, "True", 45)));
    site.cluster.metrics.set_usage("warmup", "web", move |pod, _| {
        Some(Usage::of(if young.contains(&pod.name) { 1500.0 } else { 280.0 }, 10))
    });
    plain_spec_recommends(&site, json!([cpu(60)]), 12);
    example(&site, "warmup", unhurried());
    stays_at(&site, 4);
    assert_eq!(site.status("web")["decision"]["metrics"][0]["pods"], "2 counted, 2 warming up");
}

#[test]
fn a_sidecar_without_requests_is_skipped_or_excluded() {
    for sidecar in ["istio-proxy", "logger"] {
        let site = site(&format!("sidecar-{sidecar}"));
        site.cluster.metrics.set_usage(&site.namespace, "web", move |_, ready| {
            Some(Usage::of(2700.0 / ready as f64, 10).and(sidecar, 200.0, 10))
        });
        let containers = [container("app", Some("1")), container(sidecar, None)];
        site.run(with_template(deployment("web", 3, "1"), json!({"spec": {"containers": containers}})));
        let is_excluded = sidecar == "istio-proxy";
        example(&site, "sidecar", json!({"pods": {"missingRequests": if is_excluded { "Fail" } else { "Skip" }}}));
        site.await_history("web", &[3, 5]);
        let message = site.await_condition("web", "ScalingActive=True/ValidMetricFound");
        assert_eq!(message.contains(sidecar), !is_excluded, "{message}");
    }
}

#[test]
fn a_job_that_shares_the_labels_is_not_counted() {
    let site = site("job");
    site.cluster.metrics.set_usage("job", "web", |pod, _| {
        Some(Usage::of(if pod.name.starts_with("report") { 900.0 } else { 50.0 }, 10))
    });
    let template =
        merged(deployment("web", 1, "100m")["spec"]["template"].clone(), json!({"spec": {"restartPolicy": "Never"}}));
    site.create(json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "report"}, "spec": {"template": template}}));
    site.run(deployment("web", 2, "100m"));
    plain_spec_recommends(&site, json!([cpu(50)]), 20);
    example(&site, "owned-pods", unhurried());
    stays_at(&site, 2);
}

#[test]
fn an_idle_heap_holds_no_pods() {
    let site = site("heap");
    site.each_pod_uses("web", Usage::of(1.0, 40));
    site.run(deployment("web", 3, "100m"));
    plain_spec_recommends(&site, json!([cpu(50), utilization("memory", 50)]), 3);
    example(&site, "scale-up-only", unhurried());
    site.await_history("web", &[3, 2]);
}

/// A rollout that has made its 5 surge pods and then waits, since new pods take an hour to count as available.
fn surge(site: &Site, replicas: i64) {
    let strategy = json!({"rollingUpdate": {"maxSurge": 5, "maxUnavailable": 0}});
    site.run(merged(
        deployment("web", replicas, "100m"),
        json!({"spec": {"strategy": strategy, "minReadySeconds": 1800, "progressDeadlineSeconds": 3600}}),
    ));
    site.patch("Deployment", "web", json!({"spec": {"template": {"metadata": {"annotations": {AGE: "400"}}}}}));
    site.pods(replicas as usize + 5);
}

#[test]
fn a_rollout_causes_no_growth() {
    let site = site("surge");
    site.each_pod_uses("web", Usage::of(1.0, 55));
    surge(&site, 10);
    plain_spec_recommends(&site, json!([utilization("memory", 70)]), 12);
    example(&site, "rollout", unhurried());
    stays_at(&site, 10);
}

#[test]
fn nothing_shrinks_until_the_rollout_is_over() {
    let site = site("rolling");
    site.each_pod_uses("web", Usage::of(1.0, 5));
    surge(&site, 12);
    example(&site, "rollout", unhurried());
    site.await_condition("web", "ScalingLimited=True/RolloutInProgress");
    assert_eq!(site.history("web"), [12]);
    site.patch("Deployment", "web", json!({"spec": {"minReadySeconds": 0}}));
    // The last seven pods have no sample until the next scrape. A reading from before it takes them to be fully busy,
    // as the HPA does, and asks for 11.
    let history = eventually("the minimum", || {
        let history = site.history("web");
        holds!(history.ends_with(&[10]), "{history:?}").map(|()| history)
    });
    assert!(history == [12, 10] || history == [12, 11, 10], "{history:?}");
}

#[test]
fn overload_causes_no_shrink() {
    let site = site("overload");
    site.answer("latency", Answer::value(200));
    site.run(deployment("web", 10, "100m"));
    site.pods(10).iter().skip(2).for_each(|pod| site.set_pod_status(&pod.name, &running(3600, "False", 5)));
    let metrics = json!([external("latency", value(100))]);
    plain_spec_recommends(&site, metrics.clone(), 4);
    site.autoscale("web", json!({"metrics": metrics, "behavior": at_once(), "guards": {"keepDirection": true}}));
    stays_at(&site, 10);
}

#[test]
fn burstable_pods_are_measured_against_their_limit() {
    let site = site("burstable");
    site.load("web", 1200.0);
    let app = merged(container("app", Some("100m")), json!({"resources": {"limits": {"cpu": "1"}}}));
    site.run(with_template(deployment("web", 4, "100m"), json!({"spec": {"containers": [app]}})));
    plain_spec_recommends(&site, json!([cpu(70)]), 18);
    example(&site, "limits", unhurried());
    site.await_history("web", &[4, 2]);
}

#[test]
fn a_fallback_raises_a_small_workload_and_never_lowers_a_large_one() {
    for (start, history) in [(4, &[4, 10][..]), (40, &[40])] {
        let site = site(&format!("fallback-{start}"));
        site.answer("queue_depth", Answer::Refusal(503));
        site.create(deployment("web", start, "100m"));
        example(&site, "fallback", unhurried());
        site.await_condition("web", "ScalingActive=False/FailedGetExternalMetric");
        assert_eq!(site.history("web"), [start]);
        failing_sooner(&site, 0);
        site.await_condition("web", "ScalingActive=True/Fallback");
        site.await_history("web", history);
    }
}

#[test]
fn one_dead_metric_stops_blocking_a_shrink() {
    let site = site("dead-metric");
    site.answer("queue_depth", Answer::Values(Vec::new()));
    site.load("web", 250.0);
    site.run(deployment("web", 50, "100m"));
    example(&site, "ignore-dead-metric", unhurried());
    site.await_condition("web", "ScalingActive=False/FailedGetExternalMetric");
    site.await_condition("web", "Ready=True/Ready");
    assert_eq!(site.history("web"), [50]);
    failing_sooner(&site, 1);
    site.await_history("web", &[50, 4]);
}

#[test]
fn a_lagging_sample_does_not_compound() {
    let site = site("lagging");
    site.answer("restamped", Answer::value(200));
    site.answer("stamped", Answer::Stamped("200".into(), ago(0)));
    let names = ["stamped", "restamped"];
    names.iter().for_each(|name| site.run(deployment(name, 2, "100m")));
    names.iter().for_each(|name| site.autoscale(name, json!({"metrics": [external(name, value(100))]})));
    names.iter().for_each(|name| site.await_history(name, &[2, 4]));
    // Long enough for the HPA to have gone on to 8 and 16.
    while site.timeline("restamped")[1].1.elapsed().as_secs() < 31 {
        site.await_polls("restamped", 1);
    }
    assert_eq!([site.history("restamped"), site.history("stamped")], [[2, 4], [2, 4]]);
    site.answer("restamped", Answer::value(100));
    site.edit("stamped", json!({"metrics": [merged(external("stamped", value(100)), json!({"maxAgeSeconds": 20}))]}));
    site.await_message("stamped", "ScalingActive", "older than maxAgeSeconds");
    assert_eq!(site.history("stamped"), [2, 4]);
}

#[test]
fn idle_workers_go_to_zero_by_the_usual_ramp_and_wake_to_the_computed_count() {
    let site = site("zero");
    site.answer("queue_depth", Answer::value(0));
    site.run(deployment("web", 4, "100m"));
    let down = json!({"stabilizationWindowSeconds": 2, "policies": [{"type": "Pods", "value": 2, "periodSeconds": 2}]});
    example(&site, "scale-to-zero", json!({"behavior": {"scaleDown": down}}));
    site.await_history("web", &[4, 2, 0]);
    site.await_condition("web", "ScaledToZero=True/ScaledToZero");
    site.await_condition("web", "Ready=True/Ready");
    site.answer("queue_depth", Answer::value(85));
    site.await_history("web", &[4, 2, 0, 3]);
    site.await_condition("web", "ScaledToZero=False/NotScaledToZero");
}

#[test]
fn a_schedule_opens_and_closes_on_time() {
    let site = site("schedule");
    site.run(deployment("web", 2, "100m"));
    let from = ago(-3);
    let rush = |until| json!({"schedules": [{"name": "rush", "from": from, "until": until, "minReplicas": 12}]});
    site.autoscale("web", merged(json!({"minReplicas": 2, "maxReplicas": 5}), rush(ago(-3600))));
    site.await_history("web", &[2, 12]);
    site.edit("web", rush(ago(-3)));
    site.await_history("web", &[2, 12, 5]);
    site.await_event("web", "New size: 5; reason: Current number of replicas above the maximum now in force");
}

#[test]
fn a_pin_holds_until_its_time_and_then_the_metrics_decide_again() {
    let site = site("pinned");
    site.load("web", 120.0);
    site.run(deployment("web", 3, "100m"));
    example(&site, "paused", unhurried());
    site.await_history("web", &[3, 60]);
    assert!(
        site.await_condition("web", "AbleToScale=False/Paused")
            .contains("pinned at 60 until 2037-01-31T18:00:00Z: waiting for")
    );
    site.await_status("web", "recommendations to go on", |status| {
        status["currentReplicas"] == 60 && status["decision"]["recommended"].is_i64()
    });
    site.kubectl(&["annotate", "--overwrite", "autoscaler/web", &format!("trimtab.dev/paused-until={}", ago(-3))]);
    site.await_replicas("Deployment", "web", 3);
}

#[test]
fn a_freeze_a_blocked_direction_and_a_junk_value_all_hold_the_count() {
    let site = site("frozen");
    site.create(deployment("web", 1, "100m"));
    site.create(merged(
        autoscaler("web", json!({"minReplicas": 3})),
        json!({"metadata": {"annotations": {"trimtab.dev/paused": "true"}}}),
    ));
    site.await_message("web", "AbleToScale", "frozen");
    let pause =
        |value| site.kubectl(&["annotate", "--overwrite", "autoscaler/web", &format!("trimtab.dev/paused={value}")]);
    for (value, words) in [("scale-up", "scaling up is blocked"), ("yes please", "\"yes please\"; use true, false")] {
        pause(value);
        site.await_message("web", "AbleToScale", words);
    }
    assert_eq!(site.history("web"), [1]);
    pause("scale-down");
    site.await_history("web", &[1, 3]);
}

#[test]
fn a_resize_that_was_not_granted_does_not_look_like_spare_capacity() {
    // Older servers drop the resources from a container's status.
    let requested = if e2e::kubernetes_minor() >= 33 { "1200m" } else { "300m" };
    let site = site("resized");
    site.each_pod_uses("web", Usage::of(150.0, 10));
    site.run(deployment("web", 8, requested));
    let resources = json!({"requests": {"cpu": "300m", "memory": "100Mi"}});
    let app = json!({"name": "app", "ready": true, "restartCount": 0, "image": "app", "imageID": "", "state": {"running": {}}, "resources": resources});
    site.pods(8).iter().for_each(|pod| site.set_pod_status(&pod.name, &json!({"containerStatuses": [app]})));
    site.autoscale("web", json!({"metrics": [cpu(50)]}));
    site.await_status("web", "balance", |status| {
        status["targets"] == "cpu: 50%/50%" && status["decision"]["recommended"] == 8
    });
}
