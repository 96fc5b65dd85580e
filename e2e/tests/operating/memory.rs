//! No crash hides a change from the rate policies.

use std::sync::mpsc;

use e2e::fixtures::*;
use e2e::metrics::Answer;
use e2e::proxy::{Fault, Proxy};
use serde_json::json;

use crate::CLUSTER;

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
