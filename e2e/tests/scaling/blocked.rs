//! `ScalingBlocked`: why pods that were asked for do not arrive.

use axum::body::Bytes;
use base64::Engine;
use e2e::Site;
use e2e::fixtures::*;
use e2e::metrics::Answer;
use e2e::server::{Authority, Server};
use serde_json::{Value, json};

use super::{example, site};

/// Asks for 3 pods of the workload `web`, and returns the message of the condition.
fn blocked(site: &Site, kind: &str, reason: &str) -> String {
    site.answer("queue", Answer::value(3));
    site.autoscale(
        "web",
        json!({"scaleTargetRef": reference(kind, "web"), "metrics": [external("queue", average(1))]}),
    );
    let message = site.await_condition("web", &format!("ScalingBlocked=True/{reason}"));
    site.await_event("web", reason);
    site.await_polls("queue", 3);
    assert_eq!(site.events("web").iter().filter(|event| event.starts_with(reason)).count(), 1);
    message
}

fn quota(site: &Site, pods: i64) {
    site.create(json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "team-pods"}, "spec": {"hard": {"pods": pods}}}));
    site.kubectl(&["wait", "--for=jsonpath={.status.used.pods}", "resourcequota/team-pods", "--timeout=90s"]);
}

#[test]
fn names_the_quota_and_clears_when_it_is_raised() {
    for kind in ["Deployment", "StatefulSet"] {
        let site = site(&format!("quota-{}", kind.to_lowercase()));
        quota(&site, 2);
        site.run(workload(kind, "web", 1, "100m"));
        assert!(blocked(&site, kind, "QuotaExceeded").contains("exceeded quota: team-pods"));
        assert!(site.await_condition("web", "Ready=True/Ready").contains("exceeded quota: team-pods"));
        let table = site.kubectl(&["get", "asc", "-o", "wide"]);
        let (heading, row) = table.split_once('\n').unwrap();
        assert_eq!(row.find("QuotaExceeded"), Some(heading.find("BLOCKED").unwrap()), "{table}");
        site.delete("ResourceQuota", "team-pods");
        // Any change of the count spares us the workload controller's backoff.
        site.answer("queue", Answer::value(4));
        site.await_condition("web", "ScalingBlocked=False/NotBlocked");
    }
}

#[test]
fn asks_for_no_more_than_five_pods_that_cannot_start() {
    let site = site("max-unready");
    quota(&site, 20);
    site.answer("queue_depth", Answer::value(3000));
    site.run(deployment("web", 18, "100m"));
    example(&site, "max-unready", json!({}));
    site.await_replicas("Deployment", "web", 25);
    site.await_condition("web", "ScalingBlocked=True/QuotaExceeded");
    site.await_condition("web", "ScalingLimited=True/TooManyUnready");
    assert_eq!(site.history("web").into_iter().max(), Some(25));
}

#[test]
fn names_the_webhook_that_denies_or_times_out() {
    let deny = async |body: Bytes| {
        let review: Value = serde_json::from_slice(&body).unwrap();
        let response =
            json!({"uid": review["request"]["uid"], "allowed": false, "status": {"message": "no unsigned images"}});
        (
            [("content-type", "application/json")],
            json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response}).to_string(),
        )
    };
    let routes = axum::Router::new().route("/denies", axum::routing::post(deny)).fallback(std::future::pending::<()>);
    let authority = Authority::default();
    let server = Server::https(routes, &authority, None);

    for (behaviour, words) in [("denies", "no unsigned images"), ("hangs", "failed calling webhook")] {
        let site = site(&format!("webhook-{behaviour}"));
        site.run(deployment("web", 1, "100m"));
        let name = format!("{behaviour}.example.test");
        let webhook = json!({
            "name": name,
            "clientConfig": {"url": format!("{}/{behaviour}", server.url()), "caBundle": base64::prelude::BASE64_STANDARD.encode(authority.certificate())},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": site.namespace}},
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 1,
        });
        let kind = "ValidatingWebhookConfiguration";
        site.cluster.create(&json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "webhooks": [webhook]}));
        let pod = json!({"metadata": {"name": "probe"}, "spec": {"containers": [container("app", None)]}});
        let path = format!("/api/v1/namespaces/{}/pods?dryRun=All", site.namespace);
        e2e::eventually("the webhook", || {
            e2e::holds!(site.cluster.api.call(reqwest::Method::POST, &path, Some(&pod)).is_err(), "pods are admitted")
        });

        let message = blocked(&site, "Deployment", "AdmissionFailed");
        assert!(message.contains(&name) && message.contains(words), "{message}");
    }
}

#[test]
fn names_the_image_pull_or_the_crash_loop() {
    for reason in ["ImagePullBackOff", "CrashLoopBackOff"] {
        let site = site(&reason.to_lowercase());
        site.create(with_template(deployment("web", 1, "100m"), json!({"metadata": {"annotations": {FATE: reason}}})));
        assert!(blocked(&site, "Deployment", "PodsNotStarting").contains(&format!("container app: {reason}")));
    }
}
