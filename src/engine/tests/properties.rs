//! What holds for any plain HPA spec under any load.

use proptest::prelude::*;

use super::*;
use crate::testing::seeded;

fn scaling_rules() -> impl Strategy<Value = Value> {
    let policy = (prop::sample::select(vec!["Pods", "Percent"]), 1..120, 1..120);
    let policy =
        policy.prop_map(|(kind, value, period)| json!({"type": kind, "value": value, "periodSeconds": period}));
    (0..90, prop::sample::select(vec!["Max", "Min", "Max", "Disabled"]), prop::collection::vec(policy, 1..3))
        .prop_map(|(window, select, policies)| json!({"stabilizationWindowSeconds": window, "selectPolicy": select, "policies": policies}))
}

pub(super) fn behavior() -> impl Strategy<Value = Value> {
    let both = (scaling_rules(), scaling_rules()).prop_map(|(up, down)| json!({"scaleUp": up, "scaleDown": down}));
    prop_oneof![1 => Just(Value::Null), 1 => Just(at_once()), 3 => both]
}

/// Seconds to let pass, then the queue's length and each pod's CPU; `None` is a failure.
fn story() -> impl Strategy<Value = Vec<(u64, Option<i64>, Option<i64>)>> {
    prop::collection::vec(
        (1..40_u64, prop::option::weighted(0.85, 0..80_i64), prop::option::weighted(0.85, 0..1200_i64)),
        1..40,
    )
}

pub(super) fn feed(rig: &mut Rig, total: Option<i64>, milli: Option<i64>) {
    match total {
        Some(total) => rig.total(0, total),
        None => rig.fail(0),
    };
    match milli {
        Some(milli) => rig.each_pod(1, milli),
        None => rig.fail(1),
    };
}

/// The furthest count that the rules allow, worked out from the count at the start of each period.
fn allowed(rules: &Value, up: bool, counts: &[(Time, i32)], now: Time) -> i32 {
    let limit = |policy: &Value| {
        let period = Duration::from_secs(policy["periodSeconds"].as_u64().unwrap());
        let first = counts.iter().rposition(|(at, _)| now.since(*at) >= period).unwrap_or(0);
        let base = f64::from(counts[first].1);
        let value = policy["value"].as_f64().unwrap() * if up { 1.0 } else { -1.0 };
        let exact = if policy["type"] == "Pods" { base + value } else { base * (1.0 + value / 100.0) };
        if up { exact.ceil() as i32 } else { exact as i32 }
    };
    let limits = rules["policies"].as_array().unwrap().iter().map(limit);
    match rules["selectPolicy"].as_str().unwrap() {
        "Disabled" => counts[counts.len() - 1].1,
        select if (select == "Max") == up => limits.max().unwrap(),
        _ => limits.min().unwrap(),
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn the_count_stays_within_bounds(behavior in behavior(), min in 1..10, span in 0..40, start in 1..70, story in story()) {
        let spec = json!({"metrics": [queue(), cpu(50)], "minReplicas": min, "maxReplicas": min + span, "behavior": behavior});
        let mut rig = Rig::new(spec, start);
        for (seconds, total, milli) in story {
            feed(&mut rig, total, milli);
            prop_assert!((min..=min + span).contains(&rig.wait(seconds).current));
        }
        prop_assert!(rig.counts().iter().all(|count| (min..=min + span).contains(count)));
    }

    #[test]
    fn no_change_exceeds_a_rate_policy(up in scaling_rules(), down in scaling_rules(), start in 1..70, story in story()) {
        let mut rig = Rig::new(json!({"metrics": [queue(), cpu(50)], "behavior": {"scaleUp": up, "scaleDown": down}}), start);
        let mut counts = vec![(Time(0), start)];
        for (seconds, total, milli) in story {
            rig.now = rig.now + Duration::from_secs(seconds);
            feed(&mut rig, total, milli);
            if let Some(Rescale { from, to, .. }) = rig.pass().rescale() {
                let is_allowed = if to > from { to <= allowed(&up, true, &counts, rig.now) } else { to >= allowed(&down, false, &counts, rig.now) };
                prop_assert!(is_allowed, "{from} to {to} after {counts:?}");
                counts.push((rig.now, to));
            }
        }
    }

    #[test]
    fn without_behavior_the_count_at_most_doubles_in_any_15_seconds(start in 1..20, story in story()) {
        let mut rig = Rig::new(json!({"metrics": [queue(), cpu(50)]}), start);
        let mut counts = vec![(Time(0), start)];
        let doubling = json!({"selectPolicy": "Max", "policies": [{"type": "Percent", "value": 100, "periodSeconds": 15}]});
        for (seconds, total, milli) in story {
            rig.now = rig.now + Duration::from_secs(seconds / 4);
            feed(&mut rig, total, milli);
            if let Some(Rescale { from, to, .. }) = rig.pass().rescale() {
                prop_assert!(to < from || to <= allowed(&doubling, true, &counts, rig.now).max(4));
                counts.push((rig.now, to));
            }
        }
    }

    #[test]
    fn a_failed_metric_never_shrinks(behavior in behavior(), start in 1..70, story in story()) {
        let mut rig = Rig::new(json!({"metrics": [queue(), cpu(50)], "behavior": behavior}), start);
        for (seconds, total, milli) in story {
            let before = rig.current;
            feed(&mut rig, total, milli);
            prop_assert!(rig.wait(seconds).current >= before || (total.is_some() && milli.is_some()));
        }
    }

    #[test]
    fn with_all_pods_ready_more_load_never_proposes_fewer(
        target in 1..200, loads in prop::collection::vec((0..3000_i64, 0..500_i64), 1..30),
    ) {
        let proposal = |more: i64| {
            let mut rig = Rig::new(json!({"metrics": [cpu(target)]}), loads.len() as i32);
            let samples = rig.pods.iter().zip(&loads).map(|(pod, load)| usage(&pod.name, START, &[("app", load.0 + more * load.1)]));
            let samples = Samples::Usage(samples.collect());
            rig.read(0, Ok(samples)).decide().metrics[0].replicas().unwrap()
        };
        prop_assert!(proposal(1) >= proposal(0));
    }
}
