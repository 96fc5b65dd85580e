//! One writer for each target, and shadows that conflict with nothing.

use e2e::fixtures::*;
use serde_json::json;

use super::{Tenant, example, site};

/// The Deployment `web`, at 2 with a load worth 4.
fn overloaded(namespace: &str) -> Tenant {
    let site = site(namespace);
    site.load("web", 190.0);
    site.run(deployment("web", 2, "100m"));
    site
}

#[test]
fn waits_while_an_hpa_has_the_target_and_takes_over_when_it_goes() {
    let site = overloaded("hpa-rival");
    site.create(as_hpa(autoscaler("web", json!({}))));
    // The two come on different watches, so it is paused until the HPA is known.
    let pause = |value| json!({"metadata": {"annotations": {"trimtab.dev/paused": value}}});
    site.create(merged(autoscaler("web", json!({"minReplicas": 3, "metrics": [cpu(50)]})), pause("true")));
    assert!(
        site.await_condition("web", "AbleToScale=False/ConflictingAutoscaler").contains("HorizontalPodAutoscaler web")
    );
    site.patch("Autoscaler", "web", pause("false"));
    site.await_condition("web", "Ready=False/ConflictingAutoscaler");
    site.await_reads(2);
    assert_eq!(site.history("web"), [2]);
    site.delete("HorizontalPodAutoscaler", "web");
    site.await_replicas("Deployment", "web", 4);
}

#[test]
fn the_older_autoscaler_goes_on_and_the_younger_says_why_it_waits() {
    let site = overloaded("two-autoscalers");
    let target = reference("Deployment", "web");
    site.autoscale("a-older", json!({"scaleTargetRef": target, "maxReplicas": 3, "metrics": [cpu(50)]}));
    site.autoscale("b-younger", json!({"scaleTargetRef": target, "metrics": [cpu(50)]}));
    assert!(site.await_condition("b-younger", "AbleToScale=False/ConflictingAutoscaler").contains("a-older"));
    site.await_history("web", &[2, 3]);
    site.await_reads(2);
    site.await_condition("a-older", "ScalingActive=True/ValidMetricFound");
    assert_eq!(site.history("web"), [2, 3]);
    site.delete("Autoscaler", "a-older");
    site.await_history("web", &[2, 3, 4]);
}

#[test]
fn a_shadow_reports_the_difference_and_never_writes() {
    let site = overloaded("shadow");
    site.create(as_hpa(autoscaler("web", json!({}))));
    example(&site, "shadow", json!({}));
    assert!(
        site.await_condition("web", "AbleToScale=False/Shadow").contains("would set 4 replicas where the target has 2")
    );
    site.await_condition("web", "Ready=True/Ready");
    site.edit("web", json!({"minReplicas": 9}));
    site.await_status("web", "its own count", |status| status["desiredReplicas"] == 9);
    assert_eq!(site.history("web"), [2]);

    site.delete("HorizontalPodAutoscaler", "web");
    site.autoscale("younger", json!({"scaleTargetRef": reference("Deployment", "web"), "metrics": [cpu(50)]}));
    site.await_history("web", &[2, 4]);
}

#[test]
fn overlapping_selectors_stop_both_until_the_overlap_ends() {
    let site = site("ambiguous");
    site.load("web", 100.0);
    site.run(deployment("web", 1, "100m"));
    let canary = json!({"metadata": {"name": "canary"}, "spec": {"selector": {"matchLabels": {"track": "canary"}}}});
    site.run(with_template(
        merged(deployment("web", 1, "100m"), canary),
        json!({"metadata": {"labels": {"track": "canary"}}}),
    ));
    for name in ["web", "canary"] {
        site.autoscale(name, json!({"metrics": [cpu(50)]}));
    }
    assert!(site.await_condition("web", "ScalingActive=False/AmbiguousSelector").contains("canary"));
    site.await_condition("canary", "ScalingActive=False/AmbiguousSelector");
    site.load("web", 400.0);
    site.await_reads(2);
    assert_eq!([site.history("web"), site.history("canary")], [[1], [1]]);

    site.edit("web", json!({"pods": {"selection": "Owned"}}));
    for name in ["web", "canary"] {
        site.await_condition(name, "ScalingActive=True/ValidMetricFound");
    }
}
