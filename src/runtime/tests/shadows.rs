//! What a shadow records while someone else writes the count.

use serde_json::{Value, json};

use super::rig::{Call, Fate, Rig, SHOP};
use super::{at_once, cpu};

fn shadow(mut spec: Value) -> Value {
    spec["mode"] = "Shadow".into();
    spec
}

/// As stored. A status that changed only in its times is written every 5 minutes.
fn evidence(rig: &mut Rig) -> Value {
    rig.app().status()["shadow"].clone()
}

#[test]
fn following_within_fifteen_seconds_is_full_agreement_and_shows_the_head_start() {
    let mut rig = Rig::shop(2, 1000.0, shadow(at_once()));
    rig.run(59).load(2000.0).run(13).scale_by_hand(4).run(600);
    let evidence = evidence(&mut rig);
    assert_eq!([&evidence["agreementPercent"], &evidence["worstGap"]], [&json!(100.0), &json!(0)]);
    assert_eq!([&evidence["growths"], &evidence["soonerSeconds"]], [1, 11]);
    assert!(evidence["observedSeconds"].as_i64() > Some(500), "{evidence}");
}

#[test]
fn a_lasting_difference_counts_from_its_fifteenth_second() {
    let mut rig = Rig::shop(2, 1000.0, shadow(at_once()));
    rig.run(599).load(3500.0).run(211).load(1000.0).run(600);
    let evidence = evidence(&mut rig);
    let seconds = |name: &str| evidence[name].as_i64().unwrap();
    assert_eq!((seconds("observedSeconds") - seconds("agreedSeconds"), seconds("worstGap")), (210, 5));
}

#[test]
fn time_with_a_failing_metric_is_no_evidence() {
    let mut rig = Rig::shop(2, 1000.0, shadow(at_once()));
    rig.on(Call::Fetch, Fate::refused(503)).run(600);
    assert_eq!(
        [&evidence(&mut rig)["observedSeconds"], &evidence(&mut rig)["agreementPercent"]],
        [&json!(0), &Value::Null]
    );
}

#[test]
fn the_window_that_a_shadow_starts_with_is_no_agreement() {
    let mut rig = Rig::shop(8, 1000.0, shadow(json!({"metrics": [cpu(50)]})));
    assert_eq!(evidence(rig.run(290))["observedSeconds"], 0);
    let evidence = evidence(rig.run(100));
    assert_eq!([&evidence["agreementPercent"], &evidence["worstGap"]], [&json!(0.0), &json!(-6)]);
}

#[test]
fn a_corrected_shadow_is_not_judged_by_its_old_recommendations() {
    let mut rig = Rig::shop(2, 1000.0, shadow(json!({"metrics": [cpu(25)]})));
    assert_eq!(evidence(rig.run(60))["agreementPercent"], 0.0);
    rig.cluster.apply(SHOP, shadow(json!({"metrics": [cpu(50)]})));
    assert_eq!(evidence(rig.run(60))["agreementPercent"], 100.0);
}

#[test]
fn evidence_survives_a_restart_for_few_writes_and_starts_anew_with_an_edit() {
    let mut rig = Rig::shop(2, 1000.0, shadow(at_once()));
    let observed = |rig: &mut Rig| evidence(rig)["observedSeconds"].as_i64().unwrap();
    let before = observed(rig.run(3600));
    assert!(before > 3300 && rig.app().statuses.len() <= 22, "{before}, {}", rig.app().statuses.len());
    assert!((before + 280..=before + 330).contains(&observed(rig.restart(1000).run(330))));

    rig.cluster.apply(SHOP, shadow(at_once()));
    assert!(observed(rig.run(60)) <= 60);
    rig.cluster.apply(SHOP, at_once());
    assert_eq!(evidence(rig.run(5)), Value::Null);
}
