//! The only ways in which a single decision may differ from the HPA's. Each is a row of `docs/migrating.md`.

use serde_json::Value;

use super::case::{CUSTOM_KIND, Case};
use crate::fixtures::{condition, text};

/// Is given the case, the HPA's status and Trimtab's.
type Explains = fn(&Case, &Value, &Value) -> bool;

pub const DIFFERENCES: [(&str, Explains); 4] = [
    ("No selector", |case, stock, _| {
        let has_none = case.kind == CUSTOM_KIND && case.selector.is_empty();
        has_none && reason(stock, "ScalingActive") == "InvalidSelector" && !counts_pods(case)
    }),
    ("Lost readiness", |case, stock, ours| {
        let unready = case.pods.iter().filter(|pod| condition(&pod.status, "Ready")["status"] == "False").count();
        let ready =
            case.pods.iter().filter(|pod| condition(&pod.status, "Ready")["status"] == "True" && !pod.terminating);
        let holds = reason(ours, "ScalingLimited") == "PodsNotReady" && ours["desiredReplicas"] == case.current;
        holds && unready > ready.count() && stock["desiredReplicas"].as_i64() <= Some(case.current)
    }),
    ("Missing container", |case, _, ours| {
        let lacks =
            |name: &Value| case.pods.iter().any(|pod| !pod.object["spec"].to_string().contains(&name.to_string()));
        let is_missing = |metric: &Value| metric.pointer("/containerResource/container").is_some_and(lacks);
        metrics(case).any(is_missing) && ours.to_string().contains("has no container")
    }),
    ("Finished pods", |case, _, ours| {
        let has_left_them_out = ours["decision"].to_string().contains("terminating or finished");
        case.pods.iter().any(|pod| pod.status["phase"] == "Succeeded") && has_left_them_out
    }),
];

fn reason<'a>(status: &'a Value, kind: &str) -> &'a str {
    text(condition(status, kind), "/reason")
}

fn metrics(case: &Case) -> impl Iterator<Item = &Value> {
    case.spec["metrics"].as_array().into_iter().flatten()
}

/// With no metric, a spec scales on CPU.
fn counts_pods(case: &Case) -> bool {
    let is_average = |metric: &Value| {
        ["/object", "/external"].iter().any(|block| metric.pointer(&format!("{block}/target/averageValue")).is_some())
    };
    metrics(case).next().is_none() || !metrics(case).all(is_average)
}
