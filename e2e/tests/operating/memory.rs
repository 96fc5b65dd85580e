//! No crash hides a change from the rate policies, or a moment from a schedule.

use std::sync::mpsc;

use e2e::fixtures::*;
use e2e::metrics::Answer;
use e2e::proxy::{Fault, Proxy};
use serde_json::json;

use super::CLUSTER;

/// A rescale is three writes: the record, the scale, and the status. The operator dies at each, with that write lost
/// or with only its reply lost.
#[test]
fn a_sigkill_at_any_moment_of_the_step_from_100_to_90_never_yields_81() {
    std::thread::scope(|scope| {
        for (fatal, fault) in (1..=3).flat_map(|write| [(write, Fault::Hang), (write, Fault::LoseReply)]) {
            scope.spawn(move || crash_at(fatal, fault));
        }
    });
}

fn crash_at(fatal: usize, fault: Fault) {
    let namespace = format!("crash-{fatal}-{fault:?}").to_lowercase();
    let (site, proxy) = (CLUSTER.site(&namespace), Proxy::to(&CLUSTER));
    site.answer("queue", Answer::value(1));
    // Paused, it makes no pods, and none are needed here.
    site.create(merged(deployment("web", 100, "100m"), json!({"spec": {"paused": true}})));
    let (reached, has_reached) = mpsc::channel();
    let mut writes = 0;
    proxy.inject(move |call| {
        writes += usize::from(call.writes("/status") || call.writes("/scale"));
        (writes == fatal && call.is_write() && reached.send(()).is_ok()).then_some(fault)
    });
    let flags = ["--namespaces", &namespace];
    let mut operator = proxy.operator(&CLUSTER, &flags);
    let down =
        json!({"stabilizationWindowSeconds": 0, "policies": [{"type": "Percent", "value": 10, "periodSeconds": 600}]});
    site.autoscale("web", json!({"metrics": [external("queue", average(1))], "behavior": {"scaleDown": down}}));
    has_reached.recv_timeout(std::time::Duration::from_secs(90)).unwrap();
    operator.kill();

    let _successor = CLUSTER.operator(&flags);
    site.await_status("web", "the step", |status| {
        status["currentReplicas"] == 90 && condition(status, "ScalingLimited")["reason"] == "ScaleDownLimit"
    });
    site.await_polls("queue", 4);
    assert_eq!(site.history("web"), [100, 90], "{namespace}");
}

/// The example's bounds, with its windows moved to the coming minute. The engine's tests cross both clock changes.
#[test]
fn a_schedule_that_changes_while_the_operator_is_down_is_in_force_when_it_returns() {
    let site = CLUSTER.site("rush");
    site.create(merged(deployment("web", 2, "100m"), json!({"spec": {"paused": true}})));
    let operator = CLUSTER.operator(&["--namespaces", "rush"]);
    let example = std::fs::read_to_string(e2e::repository().join("examples/schedules.yaml")).unwrap();
    let mut example: serde_json::Value = serde_saphyr::from_str(&example).unwrap();
    let dusk = ago(-15).as_second() / 60 + 1;
    let cron = |minutes_from_dusk: i64| json!(format!("{} * * * *", (dusk + minutes_from_dusk) % 60));
    for (position, start, end) in [(0, -10, 0), (1, 0, 10)] {
        let schedule = &mut example["spec"]["schedules"][position];
        (schedule["start"], schedule["end"]) = (cron(start), cron(end));
    }
    site.create(example);
    site.await_history("web", &[2, 50]);

    drop(operator);
    e2e::eventually("dusk", || e2e::holds!(ago(0).as_second() >= dusk * 60, "it is still day"));
    let _successor = CLUSTER.operator(&["--namespaces", "rush"]);
    site.await_history("web", &[2, 50, 10]);
    site.await_status("web", "the night", |status| status["decision"]["openSchedules"] == json!(["night"]));
}
