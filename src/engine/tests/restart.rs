//! What a new leader makes of stored memory.

use super::*;

const UID: &str = "0b5e1a7c-aaaa";

fn restart(rig: &mut Rig, record: &str, outage: u64) {
    rig.now = rig.now + Duration::from_secs(outage);
    rig.memory = Memory::decode(record, UID, rig.now).unwrap();
}

fn slow_shrink() -> Rig {
    let down =
        json!({"stabilizationWindowSeconds": 0, "policies": [{"type": "Percent", "value": 10, "periodSeconds": 600}]});
    Rig::new(json!({"metrics": [queue()], "behavior": {"scaleDown": down}}), 100)
}

#[test]
fn a_window_that_had_run_200_seconds_resumes_unless_the_outage_was_long() {
    for (outage, shrinks_at) in [(20, 300), (119, 319), (120, 620)] {
        let mut rig = Rig::new(json!({"metrics": [queue()]}), 10);
        rig.total(0, 2).wait(200);
        let record = rig.memory.encode(UID, rig.now);
        restart(&mut rig, &record, outage);
        assert_eq!(rig.hold(2, 330).writes, [(shrinks_at, 2)], "after {outage} s");
    }
}

#[test]
fn a_crash_around_a_write_neither_hides_it_nor_invents_it() {
    for (landed, outage) in [(true, 5), (true, 300), (false, 5), (false, 300)] {
        let mut rig = slow_shrink();
        let rescale = rig.total(0, 1).decide().rescale().unwrap();
        rig.memory.intend(rescale, rig.now);
        let record = rig.memory.encode(UID, rig.now);
        if landed {
            rig.scale(90);
        }
        restart(&mut rig, &record, outage);
        rig.hold(1, 285);
        assert_eq!(rig.current, 90, "landed: {landed}, outage: {outage}");
        assert_eq!(rig.hold(1, 360).current, 81);
    }
}

#[test]
fn a_successor_does_not_multiply_by_the_sample_that_was_acted_on() {
    let mut rig = Rig::new(json!({"metrics": [latency()], "behavior": at_once()}), 2);
    let rescale = rig.total(0, 200).decide().rescale().unwrap();
    rig.memory.intend(rescale, rig.now);
    let record = rig.memory.encode(UID, rig.now);
    rig.scale(4);
    restart(&mut rig, &record, 2);
    assert_eq!(rig.total(0, 200).pass().desired, 4);
}

#[test]
fn a_long_history_is_stored_short_and_never_shrinks_sooner() {
    let mut rig = Rig::new(
        json!({"metrics": [queue()], "behavior": {"scaleDown": {"stabilizationWindowSeconds": 3600, "tolerance": 0}}}),
        500,
    );
    for load in (200..400).rev() {
        rig.total(0, load).wait(15);
    }
    let (record, mut restarted) = (rig.memory.encode(UID, rig.now), rig.clone());
    assert!(record.len() < 240, "{record}");
    restart(&mut restarted, &record, 0);
    for _ in 0..260 {
        assert!(restarted.hold(200, 15).current >= rig.hold(200, 15).current);
    }
    assert_eq!((rig.current, restarted.current), (200, 200));
}

/// Stored records must open in every later release, so this one is never regenerated.
#[test]
fn format_v1_opens_whole() {
    let record = "v1 1799020800000 0b5e1a7c c0,0,3,2 n4,7 h9,-1,5000 l2,7,6000 a3,100 r1,200 g2,300 \
                  s0,4,1000,-1,900,800 f1,7000 d200 x50000 t9,5 z1";
    assert_eq!(Memory::decode(record, UID, START).unwrap().encode(UID, START), record);
    let intent = "v1 1799020800000 0b5e1a7c i100,90,0,1,0";
    assert_eq!(Memory::decode(intent, UID, START).unwrap().encode(UID, START), intent);
}

#[test]
fn a_record_that_is_damaged_foreign_or_newer_is_not_used() {
    let good = slow_shrink().hold(1, 15).memory.encode(UID, START);
    assert!(Memory::decode(&good, "another-uid", START).is_none());
    for bad in [
        good.replace("v1", "v2"),
        format!("{good} é1"),
        format!("{good} h-5,0,0"),
        format!("{good} s9,1,1,1,1,1"),
        format!("{good}{}", " a1,5".repeat(13)),
        format!("{good}{}", " x5".repeat(300_000)),
        String::new(),
    ] {
        assert!(Memory::decode(&bad, UID, START).is_none(), "{bad}");
    }
}

#[test]
fn leaving_shadow_or_a_conflict_starts_a_full_window() {
    let mut shadow = Rig::new(json!({"metrics": [queue()], "mode": "Shadow"}), 10);
    shadow.hold(2, 600).edit(json!({"metrics": [queue()]}));
    let mut waiting = Rig { rival: Some("an HPA".into()), ..Rig::new(json!({"metrics": [queue()]}), 10) };
    waiting.hold(2, 600).rival = None;
    for mut rig in [shadow, waiting] {
        assert_eq!(rig.hold(2, 330).writes, [(900, 2)]);
    }
}

#[test]
fn a_retry_that_is_refused_does_not_erase_an_attempt_that_landed() {
    let mut rig = slow_shrink();
    let rescale = rig.total(0, 1).decide().rescale().unwrap();
    rig.memory.intend(rescale, rig.now);
    rig.memory.intend(rescale, rig.now);
    rig.memory.abandon();
    rig.scale(90);
    assert_eq!(rig.hold(1, 300).current, 90);
}

#[test]
fn a_field_from_a_later_release_is_skipped_and_the_rest_is_honoured() {
    let mut rig = slow_shrink();
    rig.hold(1, 15);
    let record = rig.memory.encode(UID, rig.now);
    let later = record.replacen(" c", " q7,-1 Wany:text c", 1) + " y";
    assert_eq!(Memory::decode(&later, UID, rig.now).unwrap().encode(UID, rig.now), record);
    restart(&mut rig, &later, 5);
    assert_eq!(rig.hold(1, 300).current, 90);
}
