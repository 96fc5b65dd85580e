//! Windows, rate limits and bounds, with and without `behavior`.

use super::*;

fn policy(kind: &str, value: i32, period: i32) -> Value {
    json!({"type": kind, "value": value, "periodSeconds": period})
}

#[test]
fn without_behavior_growth_doubles_each_15_seconds_on_one_reading() {
    let mut rig = Rig::new(json!({"metrics": [queue()]}), 1);
    rig.total(0, 20).wait(60);
    assert_eq!(rig.writes, [(0, 4), (15, 8), (30, 16), (45, 20)]);
}

#[test]
fn any_behavior_at_all_selects_the_default_policies() {
    let mut rig = Rig::new(json!({"metrics": [queue()], "behavior": {}}), 1);
    rig.total(0, 20).wait(60);
    assert_eq!(rig.writes, [(0, 5), (15, 10), (30, 20)]);
}

#[test]
fn a_new_autoscaler_shrinks_nothing_for_one_window() {
    let mut rig = Rig::new(json!({"metrics": [queue()]}), 10);
    let hold = rig.total(0, 2).pass().hold().unwrap();
    assert_eq!((hold.direction, hold.until.since(START).as_secs()), (Direction::Down, 300));
    assert_eq!(rig.hold(2, 330).writes, [(300, 2)]);
}

#[test]
fn a_spike_that_has_ended_drives_no_growth() {
    let mut rig = Rig::new(json!({"maxReplicas": 50, "metrics": [cpu(50)]}), 3);
    rig.each_pod(0, 4000).wait(14);
    for _ in 0..10 {
        rig.each_pod(0, 160).wait(15);
    }
    assert_eq!(rig.counts(), [6]);
}

#[test]
fn without_behavior_a_step_that_was_cut_short_is_finished_as_far_as_the_load_still_needs() {
    let limited = json!({"scaleUp": {"policies": [policy("Pods", 10, 15)]}});
    for (behavior, lasting, expected) in [(Value::Null, 21, 21), (Value::Null, 20, 20), (limited, 21, 20)] {
        let mut rig = Rig::new(json!({"maxReplicas": 50, "metrics": [latency(), queue()], "behavior": behavior}), 10);
        rig.total(0, 100).total(1, 40).wait(14);
        rig.total(1, lasting).decide();
        rig.now = START + Duration::from_secs(15);
        let decision = rig.decide();
        assert_eq!(decision.desired, expected);
        // The reason names the metric that needs the pods, not the first of those within their tolerance.
        assert_eq!(decision.cause, (expected > 20).then_some(Cause::AboveTarget(1)));
    }
}

#[test]
fn a_scale_up_window_follows_the_lowest_recommendation_in_it() {
    let mut rig =
        Rig::new(json!({"metrics": [queue()], "behavior": {"scaleUp": {"stabilizationWindowSeconds": 60}}}), 4);
    rig.hold(4, 90).hold(50, 30).hold(4, 30).hold(6, 30).hold(8, 90);
    assert_eq!(rig.writes, [(210, 6), (240, 8)]);
}

#[test]
fn percent_policies_round_as_doubles_do() {
    let up = json!({"scaleUp": {"policies": [policy("Percent", 10, 60)]}});
    assert_eq!(Rig::new(json!({"metrics": [queue()], "behavior": up}), 50).total(0, 99).pass().desired, 56);
    let down = json!({"scaleDown": {"stabilizationWindowSeconds": 0, "policies": [policy("Percent", 80, 60)]}});
    assert_eq!(Rig::new(json!({"metrics": [queue()], "behavior": down}), 10).total(0, 0).pass().desired, 1);
}

#[test]
fn select_policy_chooses_the_most_change_the_least_or_none() {
    for (select, up, down) in [("Max", 30, 10), ("Min", 22, 18), ("Disabled", 20, 20)] {
        let rules = json!({"stabilizationWindowSeconds": 0, "selectPolicy": select, "policies": [policy("Pods", 2, 60), policy("Percent", 50, 60)]});
        let spec = json!({"metrics": [queue()], "behavior": {"scaleUp": rules, "scaleDown": rules}});
        assert_eq!(
            [99, 1].map(|load| Rig::new(spec.clone(), 20).total(0, load).pass().desired),
            [up, down],
            "{select}"
        );
    }
}

#[test]
fn a_policy_counts_our_changes_in_both_directions() {
    let behavior =
        json!({"scaleUp": {"policies": [policy("Pods", 2, 600)]}, "scaleDown": {"stabilizationWindowSeconds": 0}});
    let mut rig = Rig::new(json!({"metrics": [queue()], "behavior": behavior}), 10);
    assert_eq!(rig.hold(4, 30).hold(50, 30).counts(), [4, 12]);
}

#[test]
fn the_bound_is_named_when_it_equals_the_rate_limit() {
    let limit = |max| Rig::new(json!({"metrics": [queue()], "maxReplicas": max}), 4).total(0, 50).pass().limit;
    assert_eq!(limit(8), Some(Limit::Maximum));
    assert!(matches!(limit(9), Some(Limit::Rate { direction: Direction::Up, .. })));
}

#[test]
fn a_count_outside_the_bounds_is_corrected_without_metrics_windows_or_policies() {
    let disabled = json!({"scaleUp": {"selectPolicy": "Disabled"}, "scaleDown": {"selectPolicy": "Disabled"}});
    for (current, desired, cause) in [(1, 3, Cause::BelowMinimum), (20, 5, Cause::AboveMaximum)] {
        let decision = Rig::new(json!({"minReplicas": 3, "maxReplicas": 5, "behavior": disabled}), current).pass();
        assert_eq!((decision.desired, decision.cause, decision.basis), (desired, Some(cause), Basis::Corrected));
    }
}

#[test]
fn a_partial_failure_allows_growth_and_no_shrink() {
    let spec = json!({"metrics": [queue(), latency()], "behavior": at_once()});
    assert_eq!(Rig::new(spec.clone(), 5).total(0, 9).fail(1).pass().desired, 9);
    let decision = Rig::new(spec, 5).total(0, 2).fail(1).pass();
    assert_eq!((decision.desired, decision.basis), (5, Basis::MetricFailed(1)));
}

#[test]
fn an_outage_stops_the_clock_of_a_window_and_does_not_restart_it() {
    let mut rig = Rig::new(json!({"metrics": [queue()]}), 10);
    rig.hold(10, 60).hold(2, 210).fail(0).wait(400);
    assert_eq!(rig.hold(2, 120).writes, [(60 + 400 + 300, 2)]);
}
