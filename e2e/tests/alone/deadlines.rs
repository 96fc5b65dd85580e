//! The deadlines of a few seconds that are promises to users, on a cluster that has nothing else to do.

use std::time::{Duration, Instant};

use e2e::fixtures::*;
use e2e::{Cluster, ClusterOptions, Operator, repository};

use crate::ALONE;

#[track_caller]
fn takes_over_within(seconds: u64, signal: &str, leader: &Operator, standby: &Operator) {
    let began = Instant::now();
    leader.signal(signal);
    standby.await_log("leading");
    assert!(began.elapsed() <= Duration::from_secs(seconds), "after SIG{signal} it took {:?}", began.elapsed());
}

#[test]
fn a_standby_leads_within_2_s_of_sigterm_and_20_s_of_sigkill() {
    let _alone = ALONE.lock();
    let cluster = Cluster::start(ClusterOptions::default());
    let start = || cluster.operator(&["--leader-elect"]);
    let first = start();
    first.await_log("leading");
    let second = start();
    takes_over_within(2, "TERM", &first, &second);
    takes_over_within(20, "KILL", &second, &start());
}

#[test]
fn a_gitops_sync_is_undone_within_2_s_and_its_field_manager_is_named() {
    let _alone = ALONE.lock();
    let cluster = Cluster::start(ClusterOptions::default());
    let (site, _operator) = (cluster.site("gitops"), cluster.operator(&[]));
    site.load("web", 2000.0);
    site.run(deployment("web", 40, "100m"));
    site.kubectl(&["apply", "-f", &repository().join("examples/gitops.yaml").to_string_lossy()]);
    site.await_status("web", "a decision", |status| status["decision"]["recommended"] == 40);
    let apply =
        ["apply", "-n", "gitops", "--server-side", "--force-conflicts", "--field-manager=argocd-controller", "-f", "-"];
    cluster.try_kubectl(&apply, &deployment("web", 2, "100m").to_string()).unwrap();
    site.await_history("web", &[40, 2, 40]);
    site.await_event("web", "New size: 40; reason: restored after field manager \"argocd-controller\"");
    let timeline = site.timeline("web");
    assert!((timeline[2].1 - timeline[1].1).as_secs_f64() < 2.0, "{timeline:?}");
    site.kubectl(&["scale", "deployment/web", "--replicas=3"]);
    site.await_event("web", "restored after field manager \"kubectl");
}
