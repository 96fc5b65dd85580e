//! Zero, schedules, roles, guards and fallbacks.

use super::*;

fn at(time: &str) -> Time {
    time.parse::<jiff::Timestamp>().unwrap().into()
}

/// Each write between two times, with no load at all.
fn scheduled_writes(schedules: Value, from: &str, hours: u64) -> Vec<(String, i32)> {
    let mut rig =
        Rig::new(json!({"metrics": [queue()], "minReplicas": 2, "schedules": schedules, "behavior": at_once()}), 2);
    rig.now = at(from);
    rig.total(0, 0).wait(hours * 3600);
    rig.writes
        .iter()
        .map(|(second, replicas)| (Time(START.0 + second * 1000).timestamp().to_string(), *replicas))
        .collect()
}

fn berlin(start: &str, end: &str) -> Value {
    json!([{"name": "rush", "start": start, "end": end, "timeZone": "Europe/Berlin", "minReplicas": 50}])
}

#[test]
fn a_daily_window_follows_berlin_time_across_both_clock_changes() {
    let writes = |from| scheduled_writes(berlin("50 8 * * *", "0 18 * * *"), from, 48);
    let expected =
        |times: [&str; 4]| times.iter().map(|time| format!("2027-{time}:00Z")).zip([50, 2, 50, 2]).collect::<Vec<_>>();
    assert_eq!(writes("2027-03-27T00:00:00Z"), expected(["03-27T07:50", "03-27T17:00", "03-28T06:50", "03-28T16:00"]));
    assert_eq!(writes("2027-10-30T00:00:00Z"), expected(["10-30T06:50", "10-30T16:00", "10-31T07:50", "10-31T17:00"]));
}

#[test]
fn a_start_in_the_skipped_or_the_repeated_hour_opens_once() {
    let writes = |from| scheduled_writes(berlin("30 2 * * *", "0 5 * * *"), from, 12);
    assert_eq!(
        writes("2027-03-27T22:00:00Z"),
        [("2027-03-28T01:00:00Z".into(), 50), ("2027-03-28T03:00:00Z".into(), 2)]
    );
    assert_eq!(
        writes("2027-10-30T22:00:00Z"),
        [("2027-10-31T00:30:00Z".into(), 50), ("2027-10-31T04:00:00Z".into(), 2)]
    );
}

#[test]
fn a_window_is_open_at_every_minute_inside_it_even_during_a_clock_change() {
    for (night, opens, closes) in [("2027-03-27T22:00:00Z", 180, 300), ("2027-10-30T22:00:00Z", 150, 360)] {
        for minute in 0..420 {
            let mut rig = Rig::new(json!({"schedules": berlin("30 2 * * *", "0 5 * * *")}), 2);
            rig.now = at(night) + Duration::from_secs(minute * 60);
            assert_eq!(rig.decide().desired == 50, (opens..closes).contains(&minute), "{minute} minutes after {night}");
        }
    }
}

fn open(name: &str, min: Option<i32>, max: Option<i32>) -> Value {
    json!({"name": name, "from": "2027-01-01T00:00:00Z", "until": "2027-01-04T00:10:00Z", "minReplicas": min, "maxReplicas": max})
}

#[test]
fn open_windows_combine_as_the_highest_of_each_bound() {
    let bounds = |schedules| {
        Rig::new(json!({"minReplicas": 5, "maxReplicas": 20, "schedules": schedules}), 5).decide().bounds.unwrap()
    };
    assert_eq!(bounds(json!([open("a", Some(30), None)])), Bounds { min: 30, max: 30 });
    assert_eq!(bounds(json!([open("a", None, Some(0))])), Bounds { min: 0, max: 0 });
    assert_eq!(bounds(json!([open("a", None, Some(3)), open("b", Some(8), Some(9))])), Bounds { min: 8, max: 9 });
}

#[test]
fn a_falling_maximum_is_approached_under_the_policies_even_without_metrics() {
    let down = json!({"scaleDown": {"policies": [{"type": "Pods", "value": 20, "periodSeconds": 60}]}});
    let spec = json!({"metrics": [queue()], "maxReplicas": 10, "behavior": down, "guards": {"holdDuringRollout": true}, "schedules": [open("sale", Some(60), None)]});
    let mut rig = Rig::new(spec, 10);
    assert_eq!(rig.fail(0).clone().wait(900).writes, [(0, 60), (600, 40), (660, 20), (720, 10)]);
    rig.rolling_out = true;
    assert_eq!(rig.wait(900).pass().limit, Some(Limit::Rollout));
    rig.scale(80);
    assert_eq!(rig.pass().desired, 60, "someone else's raise is not a falling maximum");
}

#[test]
fn a_schedule_switches_a_workload_off_and_on_again() {
    let mut rig = Rig::new(json!({"minReplicas": 2, "schedules": [open("night", None, Some(0))]}), 3);
    assert_eq!(rig.wait(900).writes, [(0, 0), (600, 2)]);
}

#[test]
fn idle_cpu_does_not_keep_the_last_pod_and_busy_cpu_does() {
    let spec = json!({"metrics": [queue(), cpu(50)], "minReplicas": 0, "behavior": at_once()});
    let desired = |total, milli| Rig::new(spec.clone(), 3).total(0, total).each_pod(1, milli).pass().desired;
    assert_eq!([desired(0, 10), desired(0, 300), desired(1, 0)], [0, 2, 1]);
    assert_eq!(Rig::new(spec, 3).fail(0).each_pod(1, 0).pass().desired, 3);
}

#[test]
fn waking_needs_a_value_above_activation_and_beats_percent_policies() {
    let percent_only = json!({"scaleUp": {"policies": [{"type": "Percent", "value": 100, "periodSeconds": 15}]}});
    let spec = json!({"metrics": [with(queue(), "activation", json!(5)), cpu(50)], "minReplicas": 0, "behavior": percent_only});
    let mut rig = Rig::new(spec, 0);
    assert_eq!(rig.total(0, 5).pass().desired, 0);
    assert_eq!(rig.total(0, 6).pass().desired, 1);
}

#[test]
fn our_own_zero_is_left_when_the_minimum_rises_and_another_is_respected() {
    let mut ours = Rig::new(json!({"metrics": [queue()], "minReplicas": 0, "behavior": at_once()}), 3);
    ours.total(0, 0).pass();
    ours.edit(json!({"metrics": [queue()], "minReplicas": 2}));
    assert_eq!(ours.pass().desired, 2);
    ours.scale(0);
    assert_eq!(ours.total(0, 9).pass().basis, Basis::Disabled);
}

#[test]
fn a_scale_up_only_metric_grows_holds_or_abstains() {
    let spec = json!({"metrics": [queue(), with(cpu(50), "role", json!("ScaleUpOnly"))], "behavior": at_once()});
    let desired = |milli| Rig::new(spec.clone(), 10).total(0, 2).each_pod(1, milli).pass().desired;
    assert_eq!([desired(600), desired(460), desired(440)], [12, 10, 2]);
}

#[test]
fn on_failure_applies_only_after_an_unbroken_run_of_failures() {
    let fallback = with(queue(), "onFailure", json!({"action": "Fallback", "replicas": 10}));
    let mut rig = Rig::new(json!({"metrics": [fallback], "behavior": at_once()}), 4);
    rig.fail(0).wait(50).total(0, 4).wait(10).fail(0).wait(100);
    assert_eq!(rig.writes, [(120, 10)]);
}

#[test]
fn with_only_ignored_and_scale_up_only_metrics_left_nothing_shrinks() {
    let ignored = with(queue(), "onFailure", json!({"action": "Ignore", "afterSeconds": 0}));
    let mut rig =
        Rig::new(json!({"metrics": [ignored, with(cpu(50), "role", json!("ScaleUpOnly"))], "behavior": at_once()}), 10);
    assert_eq!(rig.fail(0).each_pod(1, 10).pass().desired, 10);
}

#[test]
fn restores_a_reduction_three_times_in_ten_minutes_and_never_a_raise_or_a_zero() {
    let mut rig = Rig::new(
        json!({"metrics": [queue()], "minReplicas": 3, "guards": {"restoreExternalWrites": true}, "behavior": {}}),
        40,
    );
    let overwrite = |rig: &mut Rig, replicas| {
        rig.hold(40, 90).scale(replicas);
        rig.pass().cause == Some(Cause::Restored) && rig.current == 40
    };
    assert!(!overwrite(&mut rig.clone(), 0) && !overwrite(&mut rig.clone(), 50));
    assert_eq!([2, 2, 2, 2].map(|replicas| overwrite(&mut rig, replicas)), [true, true, true, false]);
    assert!(overwrite(rig.hold(40, 300), 2));
}

#[test]
fn a_count_is_restored_even_before_the_metrics_have_ever_worked() {
    let mut rig = Rig::new(json!({"metrics": [cpu(50)], "guards": {"restoreExternalWrites": true}}), 18);
    rig.fail(0).wait(1).scale(2);
    assert_eq!(rig.each_pod(0, 4500).wait(3).counts(), [18]);
}

#[test]
fn a_pin_of_two_hours_ends_by_itself() {
    let mut rig = Rig::new(json!({"metrics": [queue()], "maxReplicas": 100}), 10);
    rig.pause(PauseKind::Pin(60), Some(7200));
    assert_eq!(rig.hold(10, 7500).writes, [(0, 60), (7200, 10)]);
}

#[test]
fn a_partial_reading_forbids_a_shrink_from_a_count_reached_since() {
    let mut rig = Rig::new(json!({"metrics": [queue(), cpu(50)], "behavior": at_once()}), 10);
    let items = vec![Sample { value: 1000, time: START }];
    rig.read(0, Ok(Samples::Series { items, partial: Some("a store is down".into()) })).each_pod(1, 1500).wait(20);
    assert_eq!(rig.each_pod(1, 10).wait(20).counts(), [30]);
}

#[test]
fn a_restore_never_goes_above_the_count_that_was_overwritten_and_is_not_undone_by_old_samples() {
    let spec = json!({"metrics": [cpu(50)], "guards": {"restoreExternalWrites": true}, "behavior": at_once()});
    let mut rig = Rig::new(spec, 40);
    rig.each_pod(0, 500).wait(5);
    let mut by_hand = rig.clone();
    for replicas in [0, 5, 3] {
        by_hand.scale(replicas);
        by_hand.fail(0).wait(1);
    }
    assert_eq!(by_hand.counts(), [0; 0]);

    rig.scale(2);
    rig.each_pod_at(0, 425, START).pass();
    rig.pods[2..].iter_mut().for_each(|pod| pod.phase = Phase::Pending);
    assert_eq!(rig.wait(30).counts(), [40]);
}

#[test]
fn removing_a_finished_schedule_does_not_hurry_its_descent() {
    let down = json!({"scaleDown": {"policies": [{"type": "Pods", "value": 20, "periodSeconds": 60}]}});
    let spec = |schedules| json!({"metrics": [queue()], "maxReplicas": 10, "behavior": down, "schedules": schedules});
    let mut rig = Rig::new(spec(json!([open("sale", Some(60), None)])), 10);
    rig.fail(0).wait(610).edit(spec(json!([])));
    rig.pass();
    rig.memory = Memory::decode(&rig.memory.encode("uid", rig.now), "uid", rig.now).unwrap();
    assert_eq!(rig.wait(200).writes, [(0, 60), (600, 40), (660, 20), (720, 10)]);
}

#[test]
fn a_pod_that_is_still_warming_is_not_taken_to_zero() {
    let spec =
        json!({"metrics": [queue(), cpu(50)], "minReplicas": 0, "pods": {"warmupSeconds": 60}, "behavior": at_once()});
    let mut rig = Rig::new(spec, 1);
    rig.pods[0].started = Some(START);
    assert_eq!(rig.total(0, 0).each_pod(1, 10).pass().desired, 1);
}

#[test]
fn time_at_someone_elses_zero_is_not_a_run_of_failures() {
    let fallback = with(queue(), "onFailure", json!({"action": "Fallback", "replicas": 10}));
    let mut rig = Rig::new(json!({"metrics": [fallback], "behavior": at_once()}), 4);
    rig.fail(0).wait(1).scale(0);
    rig.wait(999).scale(4);
    assert_eq!(rig.fail(0).wait(100).writes, [(1060, 10)]);
}
