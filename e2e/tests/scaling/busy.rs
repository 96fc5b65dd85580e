//! `pods.busy`, under the real ReplicaSet and StatefulSet controllers.

use std::sync::Arc;

use axum::response::IntoResponse;
use e2e::apps::Apps;
use e2e::fixtures::*;
use e2e::metrics::Answer;
use e2e::{OPERATOR_USER, Site};
use parking_lot::Mutex;
use serde_json::json;

use super::{example, run_trimtab, site};

/// The workload `web`, whose pods are busy while they are in the list that this returns. It starts empty.
fn workers(site: &Site, kind: &str, replicas: usize) -> (Apps, Vec<String>, Arc<Mutex<Vec<String>>>) {
    let (apps, busy) = (site.apps(), Arc::<Mutex<Vec<String>>>::default());
    let list = busy.clone();
    apps.answer("web", move |visit| {
        Some(format!("jobs_running {}", u8::from(list.lock().iter().any(|pod| pod == visit.pod))).into_response())
    });
    // A StatefulSet is `OrderedReady`, as by default.
    let workload =
        merged(workload(kind, "web", replicas as i64, "100m"), json!({"spec": {"podManagementPolicy": null}}));
    site.run(apps.with_port(workload));
    let pods = apps.pods("web", replicas);
    (apps, pods, busy)
}

fn shrink_to(site: &Site, kind: &str, count: i64) {
    site.answer("jobs_unfinished", Answer::value(count));
    let metrics = [external("jobs_unfinished", average(1))];
    example(site, "long-jobs", json!({"scaleTargetRef": {"kind": kind}, "metrics": metrics, "behavior": at_once()}));
}

fn patched_pods(site: &Site) -> Vec<String> {
    let audit = site.cluster.audit(OPERATOR_USER);
    let patches = audit.iter().filter(|entry| entry["verb"] == "patch" && entry["objectRef"]["resource"] == "pods");
    let ours = patches.filter(|entry| entry["objectRef"]["namespace"] == *site.namespace);
    let mut pods: Vec<_> = ours.map(|entry| text(entry, "/objectRef/name").to_owned()).collect();
    pods.sort();
    pods.dedup();
    pods
}

#[test]
fn only_idle_pods_are_touched_and_removed_and_zero_waits_for_the_last_job() {
    let site = site("long-jobs");
    site.let_operator_patch_pods();
    let (apps, pods, busy) = workers(&site, "Deployment", 6);
    // Without us, the ReplicaSet would take these first.
    for pod in &pods[..3] {
        site.patch(
            "Pod",
            pod,
            json!({"metadata": {"annotations": {"controller.kubernetes.io/pod-deletion-cost": "-5"}}}),
        );
    }
    *busy.lock() = pods[..3].to_vec();
    shrink_to(&site, "Deployment", 0);
    site.await_history("web", &[6, 3]);
    assert_eq!((apps.pods("web", 3), patched_pods(&site)), (pods[..3].to_vec(), pods[3..].to_vec()));
    let waiting = site.await_message("web", "ScalingLimited", &format!("for busy pods {}", pods[..3].join(", ")));
    assert_eq!(waiting["reason"], "PodsBusy");
    let said = run_trimtab(&site, "explain web").unwrap();
    assert!(said.contains("The scale-down to 0 waits, at most until") && said.contains("(in 1h59m"), "{said}");
    assert!(pods[..3].iter().all(|pod| said.contains(pod)), "{said}");

    busy.lock().truncate(1);
    assert_eq!(apps.pods("web", 1), pods[..1]);
    busy.lock().clear();
    site.await_replicas("Deployment", "web", 0);
}

#[test]
fn without_the_right_to_patch_pods_the_count_is_held_and_the_remedy_named() {
    let site = site("may-not-patch");
    let (apps, pods, busy) = workers(&site, "Deployment", 3);
    *busy.lock() = pods[..1].to_vec();
    shrink_to(&site, "Deployment", 1);
    let message = site.await_condition("web", "ScalingLimited=True/CannotSetDeletionCost");
    assert!(
        message.contains("patchPods: true") && message.contains("--patch-pods") && message.contains(&pods[0]),
        "{message}"
    );
    site.await_message("web", "Ready", "it works, but");
    site.await_event("web", "CannotSetDeletionCost");
    assert_eq!(site.history("web"), [3]);
    site.let_operator_patch_pods();
    assert_eq!(apps.pods("web", 1), pods[..1]);
}

#[test]
fn a_stateful_set_shrinks_only_while_its_highest_ordinals_are_idle_or_the_wait_is_over() {
    let site = site("busy-ordinals");
    let (apps, _, busy) = workers(&site, "StatefulSet", 5);
    *busy.lock() = vec!["web-2".into()];
    shrink_to(&site, "StatefulSet", 1);
    assert_eq!(apps.pods("web", 3), ["web-0", "web-1", "web-2"]);
    site.await_message("web", "ScalingLimited", "for busy pod web-2; a StatefulSet removes its highest ordinals first");
    site.await_status("web", "two steps of one pod", |status| {
        status["rescales"][0]["to"] == 4 && status["rescales"][1]["to"] == 3
    });
    site.edit("web", json!({"pods": {"busy": {"maxWaitSeconds": 1}}}));
    site.await_replicas("StatefulSet", "web", 1);
    assert_eq!(patched_pods(&site), [""; 0]);
}
