use serde_json::{Value, json};

use super::*;
use crate::engine::{Memory, Observation, decide};
use crate::manifest::parse;

fn document(value: &Value) -> Document {
    parse("f", &value.to_string()).unwrap().remove(0)
}

fn convert(value: &Value) -> Conversion {
    Converter::default().autoscaler_from(&document(value)).unwrap()
}

fn paths(remarks: &[Remark]) -> Vec<&str> {
    remarks.iter().map(|remark| remark.path.as_str()).collect()
}

fn scaled_object(mut spec: Value, annotations: Value) -> Value {
    spec["scaleTargetRef"] = json!({"name": "web"});
    json!({"apiVersion": "keda.sh/v1alpha1", "kind": SCALED_OBJECT, "metadata": {"name": "web", "annotations": annotations}, "spec": spec})
}

fn cpu() -> Value {
    json!({"type": "cpu", "metricType": "Utilization", "metadata": {"value": "50"}})
}

fn cron(start: u8, end: u8, replicas: &str) -> Value {
    let metadata = json!({"start": format!("0 {start} * * *"), "end": format!("0 {end} * * *"), "timezone": "UTC", "desiredReplicas": replicas});
    json!({"type": "cron", "metadata": metadata})
}

fn query(address: &str) -> Value {
    json!({"type": "prometheus", "metadata": {"serverAddress": address, "query": "up", "threshold": "5"}})
}

#[test]
fn cron_triggers_give_kedas_bounds_inside_and_outside_their_windows() {
    let bounds = |spec: &Value, hour: i64| {
        let autoscaler = convert(&scaled_object(spec.clone(), Value::Null)).object.unwrap();
        let policy = crate::testing::checked(&autoscaler["spec"], 1).policy;
        let seen = Observation { current: 1, ..Observation::default() };
        let bounds =
            decide(&policy, Memory::default(), &seen, crate::engine::Time((240 + hour) * 3_600_000)).0.bounds.unwrap();
        (bounds.min, bounds.max)
    };
    let two = [cron(8, 18, "10"), cron(12, 14, "500")];
    let cases = [
        (json!({"triggers": two}), [(0, 0), (10, 10), (100, 100)]),
        (json!({"triggers": two, "minReplicaCount": 20}), [(20, 20), (20, 20), (100, 100)]),
        (json!({"triggers": [two[0], cpu()]}), [(0, 0), (10, 100), (10, 100)]),
        (json!({"triggers": [two[0], cpu()], "minReplicaCount": 2}), [(2, 100), (10, 100), (10, 100)]),
        (json!({"triggers": [two[0], query("http://p")]}), [(0, 100), (10, 100), (10, 100)]),
    ];
    for (spec, expected) in cases {
        assert_eq!([3, 9, 13].map(|hour| bounds(&spec, hour)), expected, "{spec}");
    }
}

#[test]
fn kedas_pauses_carry_over() {
    let cases = [
        (json!({"paused-replicas": "0", "paused": "false"}), json!("0")),
        (json!({"paused": "maybe"}), json!("true")),
        (json!({"paused": "false"}), Value::Null),
        (json!({"paused-scale-in": "true"}), json!("scale-down")),
        (json!({"paused-scale-out": "true"}), json!("scale-up")),
        (json!({"paused-scale-in": "1", "paused-scale-out": "1"}), json!("true")),
    ];
    for (given, expected) in cases {
        let annotations =
            given.as_object().unwrap().iter().map(|(key, value)| (format!("autoscaling.keda.sh/{key}"), value.clone()));
        let converted = convert(&scaled_object(json!({"triggers": [cpu()]}), Value::Object(annotations.collect())));
        assert_eq!(converted.object.unwrap()["metadata"]["annotations"]["trimtab.dev/paused"], expected, "{given}");
    }
}

#[test]
fn what_keda_can_do_and_we_cannot_is_a_loss_with_its_field() {
    let spec = json!({
        "minReplicaCount": 3,
        "idleReplicaCount": 0,
        "fallback": {"failureThreshold": 3, "replicas": 2, "behavior": "currentReplicasIfLower"},
        "advanced": {"restoreToOriginalReplicaCount": true, "scalingModifiers": {"formula": "a + b"}},
        "triggers": [cpu(), {"type": "kafka", "metadata": {"topic": "orders"}}],
    });
    let converted = convert(&scaled_object(spec, json!({"autoscaling.keda.sh/force-activation": "true"})));
    let expected = [
        "spec.idleReplicaCount",
        "spec.triggers[1].type",
        "spec.fallback.behavior",
        "spec.advanced.restoreToOriginalReplicaCount",
        "spec.advanced.scalingModifiers",
        "metadata.annotations.autoscaling.keda.sh/force-activation",
    ];
    assert_eq!(paths(&converted.losses), expected);
}

#[test]
fn a_cooldown_is_never_shortened() {
    let window = |cooldown: i64| {
        let converted =
            convert(&scaled_object(json!({"cooldownPeriod": cooldown, "triggers": [query("http://p")]}), Value::Null));
        (
            converted.object.unwrap()["spec"]["behavior"]["scaleDown"]["stabilizationWindowSeconds"].as_i64(),
            converted.losses.len(),
        )
    };
    assert_eq!([30, 900, 7200].map(window), [(None, 0), (Some(900), 0), (None, 1)]);
}

#[test]
fn servers_share_a_source_only_if_they_are_the_same() {
    let mut converter = Converter::default();
    let triggers = [query("http://prometheus.a"), query("http://prometheus.b"), query("http://prometheus.a")];
    let object = converter
        .autoscaler_from(&document(&scaled_object(json!({"triggers": triggers}), Value::Null)))
        .unwrap()
        .object
        .unwrap();
    let address = |at: usize| {
        &converter.sources[object["spec"]["metrics"][at]["prometheus"]["source"].as_str().unwrap()]["address"]
    };
    assert_eq!([0, 1, 2].map(address), [0, 1, 2].map(|at| &triggers[at]["metadata"]["serverAddress"]));
    assert_eq!(converter.sources.len(), 2);
}

#[test]
fn no_value_of_the_wrong_type_anywhere_panics() {
    fn pointers(value: &Value, at: String, out: &mut Vec<String>) {
        value
            .as_object()
            .into_iter()
            .flatten()
            .for_each(|(key, inner)| pointers(inner, format!("{at}/{}", key.replace('/', "~1")), out));
        value
            .as_array()
            .into_iter()
            .flatten()
            .enumerate()
            .for_each(|(number, inner)| pointers(inner, format!("{at}/{number}"), out));
        out.push(at);
    }
    let samples = [
        include_str!("../../e2e/tests/cli/samples/keda.yaml"),
        include_str!("../../e2e/tests/cli/samples/hpas.yaml"),
        include_str!("../../e2e/tests/cli/samples/everything.yaml"),
    ];
    for sample in samples.iter().flat_map(|text| parse("f", text).unwrap()) {
        let mut all = Vec::new();
        pointers(&sample.value, String::new(), &mut all);
        for (pointer, junk) in all
            .iter()
            .flat_map(|pointer| [json!("é"), json!(-1), json!([[]]), json!({"x": {}})].map(|junk| (pointer, junk)))
        {
            let mut spoiled = sample.clone();
            *spoiled.value.pointer_mut(pointer).unwrap() = junk;
            let converted = Converter { shadow: true, ..Converter::default() }
                .autoscaler_from(&spoiled)
                .or(Converter::hpa_from(&spoiled));
            assert!(converted.is_none_or(|one| one.object.is_some() || !one.faults.is_empty()), "{pointer}");
        }
    }
}

#[test]
fn a_misspelt_kind_is_not_passed_over() {
    for kind in ["scaledobject", "HorizontalPodAutoScaler", "HorizontalPodAutoscalers"] {
        assert_eq!(paths(&convert(&json!({"apiVersion": "autoscaling/v2", "kind": kind})).faults), ["kind"]);
    }
    assert!(Converter::default().autoscaler_from(&document(&json!({"kind": "VerticalPodAutoscaler"}))).is_none());
}
