use serde_json::{Value, json};

use super::*;

fn explained(spec: Value, status: Value) -> String {
    let mut object =
        json!({"metadata": {"namespace": "shop", "name": "web", "generation": 2}, "spec": spec, "status": status});
    object["spec"]["scaleTargetRef"] = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    object["spec"]["maxReplicas"] = 50.into();
    let now = "2027-01-04T12:00:00Z".parse::<jiff::Timestamp>().unwrap().into();
    Explanation::of(&object, now).0.into_iter().map(|(_, line)| line + "\n").collect()
}

fn condition(kind: &str, status: &str, reason: &str, message: &str) -> Value {
    json!({"type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": "2027-01-04T11:00:00Z"})
}

fn rescale(time: &str, from: i32, to: i32) -> Value {
    let reason = if to > from {
        "cpu resource utilization (percentage of request) above target"
    } else {
        "All metrics below target"
    };
    json!({"time": format!("2027-01-04T{time}:00Z"), "from": from, "to": to, "reason": reason})
}

#[test]
fn a_window_a_schedule_pods_left_out_and_a_blockage() {
    let metric = json!({
        "reading": "cpu: 21%/80%",
        "sampledAt": "2027-01-04T11:59:53Z",
        "proposal": 6,
        "steps": "more pods at 89%, one fewer at 71%",
        "pods": "17 counted, 3 still starting",
        "skippedContainers": ["logger"],
    });
    let status = json!({
        "observedGeneration": 2,
        "currentReplicas": 20,
        "desiredReplicas": 20,
        "conditions": [condition("ScalingBlocked", "True", "Unschedulable", "pod web-1 cannot be scheduled: 0/3 nodes are available")],
        "decision": {
            "minReplicas": 10, "maxReplicas": 50, "openSchedules": ["office"], "metrics": [metric],
            "recommended": 6, "stabilized": 20, "heldUntil": "2027-01-04T12:04:10Z",
        },
        "rescales": [rescale("10:00", 2, 4), rescale("10:30", 4, 30), rescale("10:32", 30, 8), rescale("11:30", 8, 20)],
    });
    insta::assert_snapshot!(explained(json!({}), status));
}

#[test]
fn a_shadow_beside_the_actual_count_under_a_rate_limit() {
    let status = json!({
        "observedGeneration": 2,
        "currentReplicas": 4,
        "desiredReplicas": 8,
        "conditions": [
            condition("AbleToScale", "False", "Shadow", "a shadow writes nothing"),
            condition("ScalingLimited", "True", "ScaleUpLimit", "more replicas are wanted than the rate limit allows for now"),
        ],
        "decision": {"minReplicas": 1, "maxReplicas": 50, "recommended": 12, "stabilized": 12, "limitedUntil": "2027-01-04T12:00:09Z"},
    });
    insta::assert_snapshot!(explained(json!({"mode": "Shadow"}), status));
}

#[test]
fn a_pause_and_a_failing_metric_with_no_control_code_from_the_cluster() {
    let status = json!({
        "observedGeneration": 1,
        "currentReplicas": 60,
        "desiredReplicas": 60,
        "conditions": [
            condition("AbleToScale", "False", "Paused", "the count is pinned at 60 until 2027-01-04T14:00:00Z: \u{1b}[2Jincident\u{9b}"),
            condition("ScalingActive", "False", "FailedGetResourceMetric", "cannot get cpu"),
        ],
        "decision": {"minReplicas": 1, "maxReplicas": 50, "metrics": [{"reading": "cpu: <unknown>/80%", "note": "no metrics-server\r"}]},
    });
    let text = explained(json!({}), status);
    assert!(!text.contains(|character: char| character.is_control() && character != '\n'));
    insta::assert_snapshot!(text);
}

#[test]
fn a_shadow_agrees_only_if_its_metrics_ask_for_the_count() {
    let headline = |desired: i32, decision: Value| {
        let conditions = [condition("AbleToScale", "False", "Shadow", "a shadow writes nothing")];
        let status =
            json!({"currentReplicas": 4, "desiredReplicas": desired, "conditions": conditions, "decision": decision});
        explained(json!({"mode": "Shadow"}), status).lines().next().unwrap().split_once(", ").unwrap().1.to_owned()
    };
    let held =
        |min: i32| json!({"minReplicas": min, "recommended": 1, "stabilized": 4, "heldUntil": "2027-01-04T12:04:10Z"});
    let failing = json!({"metrics": [{"note": "no metrics-server"}]});
    assert_eq!(
        [headline(4, failing.clone()), headline(7, failing)],
        ["and this shadow has no count of its own now"; 2]
    );
    assert_eq!(headline(4, held(1)), "where this shadow's metrics ask for 1 and only its window holds 4");
    assert_eq!([headline(4, held(4)), headline(4, json!({"recommended": 4}))], ["and this shadow agrees"; 2]);
}

#[test]
fn an_object_that_no_operator_has_seen() {
    insta::assert_snapshot!(explained(json!({}), Value::Null));
}

#[test]
fn a_forecast_that_holds_more_pods_than_the_metrics_ask_for() {
    let forecast = json!({
        "replicas": 19, "load": 11.52, "peak": 15.1, "headroom": 3.26, "leadSeconds": 125, "startupSeconds": 95,
        "learnedSeconds": 30_000, "missedPercent": 0.17,
    });
    let metric = json!({"reading": "cpu: 60%/100%", "sampledAt": "2027-01-04T11:59:53Z", "proposal": 17});
    let status = json!({
        "observedGeneration": 2,
        "currentReplicas": 19,
        "desiredReplicas": 19,
        "conditions": [condition("Ready", "True", "Ready", "nothing needs attention")],
        "decision": {"metrics": [metric], "forecast": forecast, "recommended": 19, "stabilized": 19},
    });
    insta::assert_snapshot!(explained(json!({"forecast": {"mode": "Active"}}), status));
}
