use serde_json::json;

use crate::api::{Query, check};
use crate::engine::{Measure, Settings};
use crate::testing::checked;

#[test]
fn absent_or_empty_metrics_mean_80_percent_cpu() {
    for spec in [json!({}), json!({"metrics": []})] {
        let rules = checked(&spec, 1).policy.rules.unwrap();
        assert!(
            format!("{:?}", rules.metrics[0].measure)
                .contains("Cpu, container: None, target: Utilization { percent: 80")
        );
        assert_eq!((rules.metrics.len(), rules.bounds.min), (1, 1));
    }
}

#[test]
fn a_queues_name_cannot_lead_anywhere_else() {
    let paths = ["/../a", "/a/%2E%2e/b", "/a/.%252e/b", "/a/..;/b", "/a\\..\\b", "@b/", "/a\tb", "/a#b"];
    let paths = paths.map(|path| ("HTTP", json!({"path": path, "valueAt": "n"}), "path"));
    let others = [
        ("RabbitMQ", json!({"queue": "a", "vhost": ".."}), "vhost"),
        ("RabbitMQ", json!({"queue": "\u{e9}".repeat(128)}), "queue"),
        ("RabbitMQ", json!({"queuePattern": "(?=a)"}), "queuePattern"),
        ("RabbitMQ", json!({"queuePattern": "(a{1000}){1000}"}), "queuePattern"),
        ("NATS", json!({"stream": "a.>", "consumer": "b"}), "stream"),
        ("NATS", json!({"stream": "a", "consumer": "b 0\r\nPUB"}), "consumer"),
    ];
    for (kind, mut block, field) in paths.into_iter().chain(others) {
        block["target"] = json!({"type": "Value", "value": 1});
        let fault =
            checked(&json!({"metrics": [{"type": kind, kind.to_lowercase(): block}]}), 1).policy.rules.unwrap_err();
        assert!(fault.starts_with(&format!("spec.metrics[0].{}.{field}: ", kind.to_lowercase())), "{fault}");
    }
}

#[test]
fn each_fault_names_its_field() {
    let external = |target| json!([{"type": "External", "external": {"metric": {"name": "q"}, "target": target}}]);
    let schedule =
        |start, zone| json!([{"name": "s", "start": start, "end": "0 9 * * *", "timeZone": zone, "minReplicas": 1}]);
    let cases = [
        (json!({"maxReplicas": "ten"}), "spec.maxReplicas: invalid type: string \"ten\", expected i32"),
        (json!({"minReplicas": 5, "maxReplicas": 4}), "spec.maxReplicas: 4 must be at least 5"),
        (json!({"minReplicas": 0}), "spec.minReplicas: 0 needs"),
        (json!({"metrics": [{"type": "Pods"}]}), "spec.metrics[0].pods: must be set"),
        (
            json!({"metrics": external(json!({"type": "Value", "value": true}))}),
            "spec.metrics[0].external.target.value: true is not a quantity",
        ),
        (
            json!({"metrics": external(json!({"type": "Value", "value": "1E"}))}),
            "spec.metrics[0].external.target.value: 1E is too large",
        ),
        (json!({"behavior": {"scaleUp": {"policies": []}}}), "spec.behavior.scaleUp.policies: must specify"),
        (json!({"schedules": schedule("07:00", "UTC")}), "spec.schedules[0].start: \"07:00\" is not a cron expression"),
        (
            json!({"schedules": schedule("0 0 31 2 *", "UTC")}),
            "spec.schedules[0].start: \"0 0 31 2 *\" is not a cron expression",
        ),
        (
            json!({"schedules": schedule("0 7 * * *", "Sweden/Stockholm")}),
            "spec.schedules[0].timeZone: \"Sweden/Stockholm\" is not",
        ),
    ];
    for (spec, expected) in cases {
        let checked = checked(&spec, 1);
        let fault = checked.policy.rules.unwrap_err();
        assert!(fault.starts_with(expected), "{fault}");
        assert_eq!(checked.target.unwrap().to_string(), "Deployment/web");
    }
    assert!(check("null", "web", 1, &Settings::STOCK).policy.rules.unwrap_err().starts_with("spec: "));
}

#[test]
fn a_mode_that_is_not_known_writes_nothing() {
    assert!(checked(&json!({"mode": "Preview"}), 1).policy.shadow);
}

#[test]
fn a_bad_metric_selector_fails_that_metric_alone() {
    let external = |key| {
        let metric = json!({"name": "q", "selector": {"matchExpressions": [{"key": key, "operator": "In", "values": ["y", "x"]}], "matchLabels": {"a": "b"}}});
        json!({"type": "External", "external": {"metric": metric, "target": {"type": "Value", "value": 0.5}}})
    };
    let checked = checked(&json!({"metrics": [external("k"), external("not a key")]}), 1);
    let metrics = checked.policy.rules.unwrap().metrics;
    assert_eq!(
        checked.sources[0].query,
        Some(Query::External { metric: "q".into(), selector: "a=b,k in (x,y)".into() })
    );
    assert!(matches!(&metrics[1].measure, Measure::Unusable(why) if why.contains("not a key")));
    assert_eq!(
        metrics[0].description,
        "external metric q(&LabelSelector{MatchLabels:map[string]string{a: b,},MatchExpressions:\
         []LabelSelectorRequirement{LabelSelectorRequirement{Key:k,Operator:In,Values:[y x],},},})"
    );
}
