//! The spec of a KEDA ScaledObject. KEDA's defaults are written out, so that the behaviour stays the same.

use serde_json::{Map, Value, json};

use super::Conversion;
use super::fields::{Place, go_bool};
use super::keda_triggers::{Cron, Triggers};
use super::metadata::Metadata;
use crate::api::PAUSED;
use crate::manifest::Remark;

const FIELDS: &str = "scaleTargetRef pollingInterval cooldownPeriod initialCooldownPeriod idleReplicaCount \
                      minReplicaCount maxReplicaCount fallback advanced triggers";
/// How often the HPA behind a ScaledObject asks for its metrics.
const HPA_PERIOD: i32 = 15;
const DEFAULT_WINDOW: i64 = 300;
const LONGEST_WINDOW: i64 = 3600;

pub fn spec(object: &Value, metadata: &mut Metadata, sources: &mut Map<String, Value>, out: &mut Conversion) -> Value {
    if object["apiVersion"] != "keda.sh/v1alpha1" {
        out.faults
            .push(Remark::new("apiVersion", "only keda.sh/v1alpha1 can be read; upgrade the manifest to KEDA 2 first"));
        return Value::Null;
    }
    let given = Place::new(&object["spec"], "spec").only(FIELDS, out);
    let target = given.get("scaleTargetRef").only("apiVersion kind name envSourceContainerName", out);
    let max = given.get("maxReplicaCount").count(out).unwrap_or(100);
    let min = minimum(&given, out);
    if min > max || max == 0 {
        out.faults.push(given.get("maxReplicaCount").remark("must be at least 1, and at least minReplicaCount"));
    }
    let polling = given.get("pollingInterval").count(out).unwrap_or(30).max(1);
    let Triggers { mut metrics, crons } = Triggers::read(&given.get("triggers"), polling, sources, out);

    let on_failure = fallback(&given.get("fallback"), out);
    let mut queries: Vec<_> = metrics.iter_mut().filter(|metric| metric["type"] == "Prometheus").collect();
    queries.iter_mut().for_each(|metric| metric["onFailure"] = on_failure.clone());
    let can_idle = !queries.is_empty();
    if !can_idle && !on_failure.is_null() {
        out.notes.push(
            given.get("fallback").remark("left out, since it applies to none of the triggers that were converted"),
        );
    }
    if min == 0 && !can_idle && crons.is_empty() && !metrics.is_empty() {
        out.notes.push(
            given.get("minReplicaCount").remark("became 1, since cpu and memory alone never take a workload to zero"),
        );
    }

    let mut behavior = advanced(&given.get("advanced"), out);
    cool_down(&given, min == 0 && can_idle, &mut behavior, out);
    pause(metadata, out);
    let crons_alone = metrics.is_empty();
    let schedules = schedules(&crons, (min, max), crons_alone, can_idle);
    if crons_alone {
        // An Autoscaler always has a metric. The default one would fail on pods without requests.
        metrics.push(json!({"type": "Resource", "resource": {"name": "cpu", "target": {"type": "AverageValue", "averageValue": "1"}}}));
        let role = if crons.is_empty() { "replace it" } else { "the schedules leave it nothing to decide" };
        out.notes
            .push(given.get("triggers").remark(format!("no trigger became a metric, so one on CPU stands in; {role}")));
    }
    if !crons.is_empty() && !can_idle && (crons_alone || min == 0) {
        let note = "outside the cron windows the count is held by schedules of its own, and falls under the scaleDown policies with no cooldown";
        out.notes.push(given.get("triggers").remark(note));
    }
    json!({
        "scaleTargetRef": {
            "apiVersion": target.get("apiVersion").text().unwrap_or("apps/v1".into()),
            "kind": target.get("kind").text().unwrap_or("Deployment".into()),
            "name": target.get("name").required(out),
        },
        "minReplicas": if can_idle { min } else { min.max(1) },
        "maxReplicas": max,
        "metrics": metrics,
        "behavior": behavior,
        "schedules": (!schedules.is_empty()).then_some(schedules),
    })
}

fn minimum(given: &Place, out: &mut Conversion) -> i32 {
    let (min, idle) = (given.get("minReplicaCount").count(out).unwrap_or(0), given.get("idleReplicaCount"));
    match idle.count(out) {
        Some(0) if min <= 1 => 0,
        Some(_) => {
            out.losses.push(
                idle.remark("there is one minimum; set minReplicas to 0 and wake to the computed count, or never idle"),
            );
            min
        }
        None => min,
    }
}

/// A cron trigger is a floor. Where nothing else tells that there is no work, the time outside it needs a window too.
fn schedules(crons: &[Cron], (min, max): (i32, i32), alone: bool, can_idle: bool) -> Vec<Value> {
    let mut schedules = Vec::new();
    for Cron { name, start, end, zone, replicas } in crons {
        let floor = (*replicas).min(max).max(min);
        let ceiling = alone.then_some(floor);
        schedules.push(json!({"name": name, "start": start, "end": end, "timeZone": zone, "minReplicas": floor, "maxReplicas": ceiling}));
        if alone || (min == 0 && !can_idle) {
            schedules.push(json!({"name": format!("outside-{name}"), "start": end, "end": start, "timeZone": zone, "maxReplicas": min}));
        }
    }
    schedules
}

fn fallback(given: &Place, out: &mut Conversion) -> Value {
    let given = given.clone().only("failureThreshold replicas behavior", out);
    if !given.is_set() {
        return Value::Null;
    }
    let [threshold, replicas] = ["failureThreshold", "replicas"]
        .map(|name| given.get(name).required(out).and_then(|_| given.get(name).count(out)));
    let behavior = given.get("behavior");
    let replicas =
        match behavior.text().as_deref().unwrap_or("static") {
            "currentReplicasIfHigher" => replicas,
            "currentReplicas" => Some(0),
            "static" => {
                out.notes.push(given.remark("unlike KEDA's, this fallback never lowers a count that is higher"));
                replicas
            }
            _ => {
                out.losses.push(behavior.remark(
                    "a fallback is the higher of its count and the current one; choose currentReplicasIfHigher",
                ));
                return Value::Null;
            }
        };
    // KEDA counts calls, and falls back on the one after the threshold.
    json!({"action": "Fallback", "afterSeconds": threshold.map(|calls| calls.saturating_mul(HPA_PERIOD)), "replicas": replicas})
}

/// Returns the HPA's `behavior`.
fn advanced(given: &Place, out: &mut Conversion) -> Value {
    let given = given.clone().only("restoreToOriginalReplicaCount horizontalPodAutoscalerConfig scalingModifiers", out);
    let restores = given.get("restoreToOriginalReplicaCount");
    if restores.flag(out) == Some(true) {
        out.losses.push(restores.remark(
            "deleting an Autoscaler leaves the size, while deleting this ScaledObject resets it; turn this off first",
        ));
    }
    let modifiers = given.get("scalingModifiers");
    if modifiers.value.as_object().is_some_and(|fields| !fields.is_empty()) {
        out.losses.push(modifiers.remark("there are no formulas; write it as one PromQL query in a Prometheus metric"));
    }
    let config = given.get("horizontalPodAutoscalerConfig").only("name behavior", out);
    out.notes.extend(config.get("name").is_set().then(|| config.get("name").remark("left out, since no HPA is made")));
    config.get("behavior").only("scaleUp scaleDown", out).value.clone()
}

/// Zero is an ordinary count here, so the scale-down window does the cooldown's job, and must be no shorter.
fn cool_down(given: &Place, goes_to_zero: bool, behavior: &mut Value, out: &mut Conversion) {
    let window = behavior["scaleDown"]["stabilizationWindowSeconds"].as_i64().unwrap_or(DEFAULT_WINDOW);
    let [cooldown, initial] =
        ["cooldownPeriod", "initialCooldownPeriod"].map(|name| given.get(name).count(out).map(i64::from));
    let place = given.get(if initial > cooldown { "initialCooldownPeriod" } else { "cooldownPeriod" });
    let wanted = cooldown.unwrap_or(DEFAULT_WINDOW).max(initial.unwrap_or(0));
    let has_room = [&*behavior, &behavior["scaleDown"]].iter().all(|value| value.is_null() || value.is_object());
    if !goes_to_zero {
        out.notes.extend(place.is_set().then(|| place.remark("left out, since no metric takes this workload to zero")));
    } else if wanted > LONGEST_WINDOW {
        out.losses.push(
            place.remark("a scale-down window is at most 3600 s; use max_over_time in the query for a longer wait"),
        );
    } else if wanted > window && has_room {
        behavior["scaleDown"]["stabilizationWindowSeconds"] = wanted.into();
        out.notes.push(place.remark(format!(
            "became a scale-down window of {wanted} s, which now delays every shrink, not only the last"
        )));
    } else if wanted < window {
        out.notes.push(
            place.remark(format!(
                "zero is reached after the scale-down window of {window} s; shorten that to idle sooner"
            )),
        );
    }
}

fn pause(metadata: &mut Metadata, out: &mut Conversion) {
    let mut take = |name: &str| metadata.take(&format!("autoscaling.keda.sh/{name}"));
    let pin = take("paused-replicas");
    // For KEDA, a boolean that does not parse is true.
    let [paused, no_shrink, no_growth, forced] = ["paused", "paused-scale-in", "paused-scale-out", "force-activation"]
        .map(|name| take(name).filter(|(text, _)| go_bool(text) != Some(false)));
    out.losses.extend(forced.map(|(_, path)| {
        Remark::new(path, "there is no forced activation; set minReplicas to 1 for as long as you need it")
    }));
    let value = match (pin, paused.is_some(), no_shrink.is_some(), no_growth.is_some()) {
        (Some((replicas, _)), ..) => Some(replicas),
        (_, true, ..) | (_, _, true, true) => Some("true".into()),
        (_, _, true, _) => Some("scale-down".into()),
        (_, _, _, no_growth) => no_growth.then(|| "scale-up".into()),
    };
    metadata.annotations.extend(value.map(|value| (PAUSED.to_owned(), value.into())));
    let others: Vec<_> = metadata.annotations.keys().filter(|key| key.contains("keda.sh/")).cloned().collect();
    for (_, path) in others.iter().filter_map(|key| metadata.take(key)) {
        out.notes.push(Remark::new(path, "left out, since only KEDA reads it"));
    }
}
