//! Many Autoscalers at once: the budget of status writes, failovers under that budget, and surges.

use std::time::Duration;

use serde_json::{Value, json};

use super::cpu;
use super::rig::{Call, Fate, Options, Rig};
use crate::engine::Time;
use crate::runtime::message::Message;
use crate::world::{Health, Update, Watched};

const WINDOW: Duration = Duration::from_secs(120);

fn spec(behavior: Value) -> Value {
    json!({"metrics": [cpu(50)], "behavior": behavior})
}

/// Each has 4 pods, which take 500 of load each.
fn fleet(size: usize, status_writes_per_second: u32, spec: impl Fn(usize) -> Value) -> Rig {
    let apps = (0..size).map(|number| (format!("team-{number:03}"), 4, 2000.0, spec(number)));
    let mut rig = Rig::new(Options { status_writes_per_second, ..Options::default() }, apps);
    rig.run(5);
    rig
}

fn with_window(_: usize) -> Value {
    spec(json!({"scaleDown": {"stabilizationWindowSeconds": WINDOW.as_secs()}}))
}

#[test]
fn a_noisy_fleet_keeps_to_the_budget_of_status_writes() {
    let mut rig = fleet(120, 1, with_window);
    let began = rig.now;
    for scrape in 0..20 {
        for (number, app) in rig.cluster.apps.values_mut().enumerate() {
            app.load = [2000.0, 1400.0, 900.0, 1400.0][(scrape + number) % 4];
        }
        rig.run(15);
    }
    let apps = || rig.cluster.apps.values();
    let writes = apps().flat_map(|app| &app.statuses).filter(|(at, _)| *at > began).count();
    assert!((250..=310).contains(&writes) && apps().all(|app| app.steps.len() == 1), "{writes} in 300 s");
}

#[test]
fn however_few_statuses_are_written_no_failover_shrinks_before_the_window_has_ended() {
    for seed in 0..4 {
        let (mut rng, mut rig) = (fastrand::Rng::with_seed(seed), fleet(40, 1, with_window));
        // For each workload, the pods that each scrape called for.
        let mut needs = vec![Vec::<(Time, i32)>::new(); 40];
        for _ in 0..40 {
            for (app, needs) in rig.cluster.apps.values_mut().zip(&mut needs) {
                let need = [1, 1, 1, 1, 1, 1, 2, 2, 4][rng.usize(..9)];
                app.load = f64::from(need) * 500.0;
                needs.push((rig.now + Duration::from_secs(10), need));
            }
            // The scrape comes after 10 s.
            rig.run(12);
            if rng.u8(..5) == 0 {
                rig.restart(1).run(2)
            } else {
                rig.run(3)
            };
        }
        let mut shrinks = 0;
        for (app, needs) in rig.cluster.apps.values().zip(&needs) {
            for step in app.steps.windows(2).filter(|pair| pair[1].replicas < pair[0].replicas).map(|pair| pair[1]) {
                let in_window = needs.iter().filter(|(at, _)| *at < step.at && step.at.since(*at) < WINDOW);
                assert!(
                    in_window.clone().all(|(_, need)| *need <= step.replicas),
                    "{step:?} after {:?}",
                    Vec::from_iter(in_window)
                );
                shrinks += 1;
            }
        }
        assert!(shrinks > 10, "{shrinks}");
    }
}

#[test]
fn a_window_is_resumed_on_time_where_the_budget_has_room() {
    let mut rig = fleet(10, 5, with_window);
    rig.cluster.apps.values_mut().for_each(|app| app.load = 500.0);
    rig.run(100).restart(5).run(27);
    assert!(rig.cluster.apps.values().all(|app| app.replicas() == 1));
}

#[test]
fn in_a_surge_the_largest_shortfalls_go_first_and_a_crash_undoes_none_and_hides_none_from_a_long_period() {
    let slowly = json!({"scaleUp": {"policies": [{"type": "Pods", "value": 1, "periodSeconds": 600}]}});
    let mut rig = fleet(200, 5, |number| spec(if number == 199 { slowly.clone() } else { json!({}) }));
    for (number, app) in rig.cluster.apps.values_mut().enumerate() {
        app.load = if number < 100 { 2500.0 } else { 4000.0 };
    }
    while rig.cluster.apps.values().any(|app| app.replicas() == 4) {
        rig.run_until(rig.now + Duration::from_millis(5));
    }
    let grown: Vec<_> = rig.cluster.apps.values().map(|app| app.steps[1].at).collect();
    assert!(grown[100..].iter().max() <= grown[..100].iter().min());
    assert!(rig.cluster.apps.values().filter(|app| app.status()["rescales"].is_null()).count() > 150);

    rig.cluster.apps.values_mut().take(199).for_each(|app| app.load = 500.0);
    rig.run_until(rig.now + Duration::from_millis(1));
    rig.cluster.scrape(rig.now + Duration::from_secs(1));
    rig.restart(2).run(60);
    assert!(rig.cluster.apps.values().all(|app| app.steps.len() == 2));
}

#[test]
fn an_outcome_that_waited_long_for_its_turn_brings_the_new_count_with_it() {
    let mut rig = fleet(300, 5, with_window);
    rig.on(Call::Status, Fate { delays_ms: [900, 0], ..Fate::default() });
    rig.cluster.apps.values_mut().for_each(|app| app.load = 4000.0);
    rig.run(120);
    let mut waited_long = 0;
    for app in rig.cluster.apps.values() {
        let (at, outcome) = app.statuses.iter().find(|(_, status)| status["rescales"].is_array()).unwrap();
        let wait = at.since(app.steps[1].at).as_secs();
        waited_long += usize::from(wait > 16);
        match wait {
            ..14 => assert_eq!(outcome["currentReplicas"], 4),
            14..=16 => {}
            17.. => assert_eq!(outcome["currentReplicas"], 8),
        }
        assert_eq!([&outcome["rescales"][0]["to"], &app.status()["currentReplicas"]], [8, 8]);
    }
    assert!((50..250).contains(&waited_long), "{waited_long}");
}

#[test]
fn outcomes_make_way_for_a_list_unless_the_process_is_stopping() {
    for (is_stopping, expected) in [(false, 1..=4), (true, 16..=16)] {
        let (mut rig, mut lists) = (fleet(17, 5, with_window), 0);
        rig.fate = Box::new(move |call| {
            lists += usize::from(call == Call::List);
            let delay = match call {
                Call::List if lists == 1 => 600_000,
                Call::Status => 200,
                _ => 0,
            };
            Fate { delays_ms: [delay, 0], ..Fate::default() }
        });
        for update in [Update::BeganUnlisted, Update::Health(Health::Synced)] {
            rig.fleet.handle(Message::Watched(None, Watched::Pods(update)), rig.now);
        }
        rig.run(30).cluster.apps.values_mut().for_each(|app| app.load = 4000.0);
        while rig.cluster.apps.values().filter(|app| app.replicas() == 8).count() < 16 {
            rig.run_until(rig.now + Duration::from_millis(5));
        }
        if is_stopping {
            rig.fleet.stop();
        }
        rig.run_until(rig.now + Duration::from_millis(500));
        let stored = rig.cluster.apps.values().filter(|app| app.status()["rescales"].is_array()).count();
        assert!(expected.contains(&stored), "{stored} outcomes, stopping: {is_stopping}");
    }
}

#[test]
fn a_count_that_is_back_up_after_a_recorded_shrink_gets_a_full_window_from_the_next_leader() {
    let mut rig = Rig::shop(4, 500.0, with_window(0));
    while rig.app().replicas() == 4 {
        rig.run_until(rig.now + Duration::from_millis(1));
    }
    // As if the leader had grown it again in a surge, and died before it stored the outcome of either.
    let grown = rig.now;
    rig.scale_by_hand(4).restart(1).run(200);
    let steps = &rig.app().steps;
    assert!(steps.len() == 4 && steps[3].at.since(grown) >= WINDOW, "{steps:?}");
}

#[test]
fn a_time_out_of_sync_does_not_count_as_idle() {
    let queue =
        json!({"type": "Redis", "redis": {"key": "jobs", "target": {"type": "AverageValue", "averageValue": 10}}});
    let mut rig = Rig::shop(1, 0.0, json!({"minReplicas": 0, "metrics": [queue], "zero": {"idleSeconds": 100}}));
    for (health, seconds) in [(Health::Synced, 20), (Health::Starting, 200), (Health::Synced, 70)] {
        rig.fleet.handle(Message::Watched(None, Watched::Pods(Update::Health(health))), rig.now);
        assert_eq!(rig.run(seconds).counts(), [1]);
    }
    assert_eq!(rig.run(30).counts(), [1, 0]);
}
