//! Anything with `/scale` can be a target.

use e2e::fixtures::*;
use e2e::metrics::Answer;
use e2e::{OPERATOR_USER, Site, eventually, holds};
use serde_json::json;

use super::site;

#[test]
fn scales_each_built_in_kind() {
    let site = site("kinds");
    let kinds = ["StatefulSet", "ReplicaSet", "ReplicationController"];
    for kind in kinds {
        let name = kind.to_lowercase();
        site.load(&name, 150.0);
        site.create(workload(kind, &name, 1, "100m"));
        site.autoscale(&name, json!({"scaleTargetRef": reference(kind, &name), "metrics": [cpu(50)]}));
    }
    kinds.iter().for_each(|kind| site.await_replicas(kind, &kind.to_lowercase(), 3));
}

/// Wants 3 pods. It never shrinks for its metric, so that a count cut to the maximum stays there to be seen.
fn autoscale_custom(site: &Site, kind: &str) {
    site.answer("queue", Answer::value(30));
    let (metric, behavior) = (external("queue", average(10)), json!({"scaleDown": {"selectPolicy": "Disabled"}}));
    site.autoscale("web", json!({"scaleTargetRef": reference(kind, "web"), "metrics": [metric], "behavior": behavior}));
}

fn scale_custom(site: &Site, kind: &str) {
    site.cluster.create(&scalable_crd(kind));
    let object = merged(scalable(kind, "web", 1, 1, "app=web"), json!({"metadata": {"namespace": site.namespace}}));
    eventually("the CRD to be served", || site.cluster.try_create(&object));
    site.await_replicas(kind, "web", 3);
    // Someone else's write must be noticed.
    site.patch(kind, "web", json!({"spec": {"size": 500}}));
    site.await_replicas(kind, "web", 100);
}

#[test]
fn polls_a_custom_kind_whose_crd_comes_later_and_that_it_may_not_watch() {
    let site = site("late-crd");
    autoscale_custom(&site, "Gadget");
    assert!(site.await_condition("web", "AbleToScale=False/FailedGetScale").contains("install its CRD"));
    scale_custom(&site, "Gadget");
}

#[test]
fn watches_a_custom_kind_where_it_may() {
    let site = site("watched-crd");
    let rules = [json!({"apiGroups": ["example.test"], "resources": ["gizmos"], "verbs": ["list", "watch"]})];
    site.cluster.create(&json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "gizmos"}, "rules": rules}));
    site.kubectl(&["create", "clusterrolebinding", "gizmos", "--clusterrole=gizmos", "--user", OPERATOR_USER]);
    autoscale_custom(&site, "Gizmo");
    scale_custom(&site, "Gizmo");

    let requests = |verb: &str| {
        let audit = site.cluster.audit(OPERATOR_USER);
        audit.iter().filter(|entry| entry["verb"] == verb && entry["objectRef"]["resource"] == "gizmos").count()
    };
    eventually("the watch's list", || holds!(requests("list") > 0, "none"));
    site.await_polls("queue", 3);
    let before = requests("get");
    site.await_polls("queue", 12);
    assert_eq!(requests("get"), before, "a watched target is not polled");
}

#[test]
fn a_kind_without_scale_is_refused_by_name() {
    let site = site("unscalable");
    site.autoscale("web", json!({"scaleTargetRef": {"kind": "DaemonSet"}}));
    assert!(
        site.await_condition("web", "Ready=False/FailedGetScale").contains("DaemonSet.apps has no namespaced /scale")
    );
}
