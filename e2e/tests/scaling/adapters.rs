//! The custom and external metrics APIs.

use std::time::Duration;

use e2e::fixtures::*;
use e2e::metrics::Answer;
use serde_json::json;

use super::site;

#[test]
fn names_and_selectors_reach_the_adapter_as_the_hpa_sends_them() {
    const NAME: &str = "pubsub.googleapis.com|subscription|num_undelivered_messages";
    let site = site("escaping");
    site.answer(NAME, Answer::Values(vec![(String::new(), "4".into()), (String::new(), "2".into())]));
    site.answer("hits?#", Answer::value("1"));
    site.cluster.metrics.set_adapter("escaping", "qps", |asked| {
        Answer::Values(asked.pods.iter().map(|pod| (pod.name.clone(), "500m".into())).collect())
    });
    site.run(deployment("web", 1, "100m"));
    let selector = json!({"matchLabels": {"resource.labels.subscription_id": "echo"}, "matchExpressions": [{"key": "a/b", "operator": "In", "values": ["x"]}]});
    let metrics = json!([
        {"type": "External", "external": {"metric": {"name": NAME, "selector": selector}, "target": average(2)}},
        {"type": "Pods", "pods": {"metric": {"name": "qps", "selector": selector}, "target": average(1)}},
        {"type": "Object", "object": {"describedObject": reference("Deployment", "front"), "metric": {"name": "hits?#"}, "target": value(5)}},
        {"type": "Object", "object": {"describedObject": reference("Namespace", "kube-system"), "metric": {"name": "hits?#"}, "target": value(5)}},
    ]);
    site.autoscale("web", json!({"metrics": metrics}));
    site.await_history("web", &[1, 3]);
    site.await_event("web", &format!("New size: 3; reason: external metric {NAME}(&LabelSelector{{"));
    site.await_status("web", "the column", |status| status["targets"] == "2/2 (avg), 500m/1 + 2 more...");

    let asked = |metric| site.cluster.metrics.asked("escaping", metric);
    let sent = "a/b in (x),resource.labels.subscription_id=echo";
    assert_eq!(asked(NAME)[0].query["labelSelector"], sent);
    assert_eq!(
        [&asked("qps")[0].query["labelSelector"], &asked("qps")[0].query["metricLabelSelector"]],
        ["app=web", sent]
    );
    for described in ["deployments.apps/front", "metrics"] {
        let path = format!("/apis/custom.metrics.k8s.io/v1beta2/namespaces/escaping/{described}/hits?#");
        assert!(asked("hits?#").iter().any(|asked| asked.path == path), "{:?}", asked("hits?#"));
    }
}

#[test]
fn identical_queries_are_fetched_once() {
    let site = site("shared-query");
    site.answer("queue", Answer::value(30));
    for name in ["a", "b", "c", "d"] {
        site.create(deployment(name, 1, "100m"));
        site.autoscale(
            name,
            json!({"metrics": [merged(external("queue", average(10)), json!({"pollSeconds": 3600}))]}),
        );
        site.await_history(name, &[1, 3]);
    }
    assert_eq!(site.cluster.metrics.asked("shared-query", "queue").len(), 1);
}

#[test]
fn a_bad_reply_fails_that_one_metric_and_says_how() {
    let item = r#"{"metricName":"queue","timestamp":"2026-01-01T00:00:00Z","value":"0"}"#;
    let raw = |text: String| Answer::Raw(text.into_bytes());
    let padded = format!(r#"{{"padding":"{}","value":"0"}}"#, "x".repeat(1 << 20));
    let replies = [
        (raw("<html>".into()), "malformed"),
        (raw(format!(r#"{{"items":[{item},"#)), "cut off"),
        (raw(format!(r#"{{"items":[{}]}}"#, vec![padded; 17].join(","))), "limit of 16 MiB"),
        (raw(r#"{"items":[{"metricName":"queue"}]}"#.into()), "missing field `value`"),
        (Answer::value("-3"), "-3 is negative"),
        (Answer::value("NaN"), "not a quantity"),
        (Answer::value("20E"), "too large"),
        (Answer::Values(vec![(String::new(), "9P".into()); 2]), "add up to more"),
        (Answer::Values(Vec::new()), "no series matched"),
        (Answer::Refusal(404), "knows this metric"),
    ];
    let site = site("bad-replies");
    site.answer("healthy", Answer::value(1));
    for (number, (reply, _)) in replies.iter().enumerate() {
        let name = format!("web-{number}");
        site.answer(&name, reply.clone());
        site.create(deployment(&name, 0, "100m"));
        site.await_history(&name, &[0]);
        site.scale(&name, 2);
        site.autoscale(
            &name,
            json!({"behavior": at_once(), "metrics": [external("healthy", average(1)), external(&name, average(1))]}),
        );
    }
    for (number, (_, words)) in replies.iter().enumerate() {
        let name = format!("web-{number}");
        assert_eq!(site.await_message(&name, "ScalingActive", words)["reason"], "FailedGetExternalMetric");
        assert_eq!(site.status(&name)["currentMetrics"][0]["type"], "External");
        site.await_history(&name, &[0, 2]);
        site.answer(&name, Answer::value(1));
    }
    (0..replies.len()).for_each(|number| site.await_history(&format!("web-{number}"), &[0, 2, 1]));
}

#[test]
fn one_bad_series_makes_a_total_partial_and_one_bad_pod_has_no_sample() {
    let site = site("bad-series");
    site.run(deployment("web", 3, "100m"));
    site.answer("queue", Answer::Values(vec![(String::new(), "1".into()), (String::new(), "NaN".into())]));
    site.cluster.metrics.set_adapter("bad-series", "qps", |asked| {
        Answer::Values(
            asked.pods.iter().zip(["-1", "1", "1"]).map(|(pod, value)| (pod.name.clone(), value.into())).collect(),
        )
    });
    let qps = json!({"type": "Pods", "pods": {"metric": {"name": "qps"}, "target": average(1)}});
    site.autoscale("web", json!({"behavior": at_once(), "metrics": [external("queue", average(1)), qps]}));
    site.await_message("web", "ScalingActive", "the result is partial (one series cannot be read");
    let metrics = site.status("web")["decision"]["metrics"].take();
    assert_eq!((&metrics[0]["proposal"], &metrics[1]["pods"]), (&json!(3), &json!("2 counted, 1 without a sample")));
}

#[test]
fn sixty_autoscalers_on_a_hanging_adapter_delay_no_other() {
    let site = site("hanging");
    site.answer("queue", Answer::value(1));
    site.load("on-cpu", 50.0);
    for (name, metric) in [("on-queue", external("queue", average(1))), ("on-cpu", cpu(50))] {
        site.run(deployment(name, 1, "100m"));
        site.autoscale(name, json!({"metrics": [metric], "behavior": at_once()}));
    }
    for name in (0..60).map(|number| format!("stuck-{number}")) {
        site.answer(&name, Answer::Hang(Duration::from_secs(30)));
        site.create(deployment(&name, 0, "100m"));
        site.autoscale(&name, json!({"minReplicas": 0, "metrics": [external(&name, average(1))]}));
    }

    // Measured in the hanging queries' own deadline: others act again and again while one of them waits once.
    site.await_message("stuck-59", "ScalingActive", "did not answer within 10 s");
    let asked =
        || (0..60).map(|number| site.cluster.metrics.asked("hanging", &format!("stuck-{number}")).len()).sum::<usize>();
    let before = asked();
    site.answer("queue", Answer::value(3));
    site.load("on-cpu", 150.0);
    ["on-queue", "on-cpu"].iter().for_each(|name| site.await_history(name, &[1, 3]));
    assert!(asked() - before < 60, "the healthy ones waited for a whole round of the hanging ones");
    site.await_event("on-queue", "SuccessfulRescale");
    let events = site.events("on-queue");
    assert!(events.iter().all(|event| event.starts_with("SuccessfulRescale")), "{events:#?}");
}
