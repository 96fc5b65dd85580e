//! Acting sooner never compounds more often than the HPA does.

use super::*;

fn on_cpu(current: i32) -> Rig {
    Rig::new(json!({"metrics": [cpu(50)], "behavior": at_once()}), current)
}

#[test]
fn a_pass_waits_for_every_metric_to_be_fetched() {
    let mut rig = Rig::new(json!({"metrics": [queue(), latency()]}), 2);
    let decision = rig.total(0, 4).pass();
    assert_eq!((decision.basis, decision.desired), (Basis::Waiting, 2));
}

#[test]
fn a_sample_that_is_read_again_gives_no_second_proposal() {
    let mut rig = on_cpu(8);
    for _ in 0..10 {
        rig.each_pod_at(0, 250, START).wait(20);
    }
    assert_eq!(rig.counts(), [4]);
    assert_eq!(rig.each_pod(0, 250).pass().desired, 2);
}

#[test]
fn a_standing_proposal_ends_after_five_minutes_a_failure_or_an_edit() {
    let stood = || on_cpu(8).each_pod_at(0, 1000, START).wait(20).each_pod_at(0, 1000, START).wait(1).clone();
    assert_eq!(stood().wait(290).writes, [(0, 16), (300, 32)]);
    assert_eq!(stood().fail(0).wait(1).each_pod_at(0, 1000, START).pass().desired, 32);
    let mut rig = stood();
    rig.edit(json!({"metrics": [cpu(25)], "behavior": at_once()}));
    assert_eq!(rig.pass().desired, 64);
}

#[test]
fn a_value_that_is_stamped_anew_stands_for_a_minute_while_it_is_unchanged() {
    let mut rig = Rig::new(json!({"metrics": [latency()], "behavior": at_once()}), 2);
    assert_eq!(rig.hold(200, 75).writes, [(0, 4), (60, 8)]);
}

#[test]
fn a_value_that_keeps_changing_compounds_only_every_15_seconds() {
    let mut rig = Rig::new(json!({"metrics": [latency()], "behavior": at_once()}), 2);
    for second in 0..20 {
        rig.total(0, 200 - second).wait(1);
    }
    assert_eq!(rig.writes, [(0, 4), (15, 8)]);
}

#[test]
fn a_value_whose_source_keeps_failing_in_between_compounds_no_faster() {
    let mut rig = Rig::new(json!({"metrics": [latency()], "behavior": at_once()}), 2);
    for _ in 0..10 {
        rig.total(0, 200).wait(1).fail(0).wait(1);
    }
    assert_eq!(rig.writes, [(0, 4), (15, 8)]);
}

#[test]
fn lagging_pod_samples_with_fresh_stamps_shrink_only_every_15_seconds() {
    let mut rig = on_cpu(32);
    for _ in 0..20 {
        rig.each_pod(0, 250).wait(1);
    }
    assert_eq!(rig.counts(), [16, 8]);
    assert_eq!(rig.writes[1].0, 15);
    assert_eq!(rig.each_pod(0, 1000).pass().desired, 16, "growth does not wait");
}

#[test]
fn lagging_pod_samples_with_fresh_stamps_grow_no_faster_than_the_hpa() {
    for forecast in [Value::Null, json!({"mode": "Active"})] {
        let mut rig = Rig::new(json!({"metrics": [cpu(50)], "behavior": at_once(), "forecast": forecast}), 5);
        for _ in 0..43 {
            rig.each_pod(0, 600).wait(1);
        }
        assert_eq!(rig.writes, [(0, 6), (15, 8), (30, 10)]);
    }
}

#[test]
fn a_window_is_as_long_at_any_scrape_interval() {
    for interval in [5, 15, 60] {
        let behavior = json!({"scaleDown": {"stabilizationWindowSeconds": 45}});
        let mut rig = Rig::new(json!({"metrics": [queue()], "behavior": behavior}), 10);
        for second in (0..240).step_by(interval) {
            rig.total(0, if second < 120 { 10 } else { 2 }).wait(interval as u64);
        }
        assert_eq!(rig.writes, [(165, 2)], "every {interval} s");
    }
}

#[test]
fn pod_events_alone_change_no_proposal() {
    let mut rig = on_cpu(4);
    rig.each_pod(0, 500).pass();
    rig.pods.truncate(1);
    assert_eq!(rig.pass().metrics[0].proposal().unwrap().pods.unwrap().counted, 4);
}

#[test]
fn after_someone_elses_write_proposals_wait_for_a_reading() {
    let mut rig = Rig::new(json!({"metrics": [queue()], "behavior": at_once()}), 4);
    rig.total(0, 4).pass();
    rig.scale(9);
    assert_eq!(rig.pass().basis, Basis::Waiting);
    assert_eq!(rig.clone().wait(20).writes, [(15, 4)]);
    assert_eq!(rig.wait(1).total(0, 4).pass().desired, 4);
}

#[test]
fn samples_from_before_someone_elses_write_do_not_end_the_wait_however_they_arrive() {
    let mut rig = Rig::new(json!({"metrics": [cpu(50), queue()], "behavior": at_once()}), 2);
    rig.each_pod(0, 400).total(1, 1).wait(5);
    let scaled = |rig: &Rig| Rig { current: 6, ..rig.clone() };

    let mut unevaluated = scaled(rig.clone().each_pod(0, 400).total(1, 1));
    assert_eq!(unevaluated.wait(20).writes, [(20, 2)]);
    let mut read_again = scaled(&rig);
    assert_eq!(read_again.wait(1).each_pod_at(0, 400, START).total_at(1, 1, START).wait(20).writes, [(20, 2)]);
    let mut lost_its_newest_pod = scaled(&rig);
    assert_eq!(
        lost_its_newest_pod.wait(1).each_pod_at(0, 400, Time(START.0 - 1000)).total(1, 1).wait(20).writes,
        [(20, 2)]
    );
    let mut read_afresh = Rig { readings: vec![None, None], ..scaled(&rig) };
    assert_eq!(read_afresh.wait(1).each_pod_at(0, 400, START).total(1, 1).wait(20).writes, [(20, 2)]);
    let mut only_one_is_new = scaled(&rig);
    assert_eq!(only_one_is_new.wait(1).total(1, 1).wait(20).writes, [(20, 2)]);
}

#[test]
fn setting_the_clock_forward_shortens_no_window() {
    let mut rig = Rig::new(json!({"metrics": [queue()]}), 10);
    rig.hold(2, 60);
    rig.now = rig.now + Duration::from_secs(3600);
    rig.memory.follow_clock(3_600_000);
    assert_eq!(rig.hold(2, 300).writes, [(3900, 2)]);
}

#[test]
fn a_value_stands_for_15_seconds_after_each_step_unless_a_reading_stops_the_steps_short() {
    let mut rig = Rig::new(json!({"metrics": [latency()]}), 2);
    rig.total(0, 400).wait(16).total(0, 390).wait(10);
    assert_eq!((rig.counts(), rig.pass().metrics[0].replicas()), (vec![4, 8], Some(8)));

    let down = json!({"stabilizationWindowSeconds": 0, "policies": [{"type": "Pods", "value": 1, "periodSeconds": 5}]});
    let mut rig = Rig::new(json!({"metrics": [latency()], "behavior": {"scaleDown": down}}), 50);
    rig.total(0, 10).wait(21).total(0, 100).wait(10);
    assert_eq!(rig.current, 45);
}
