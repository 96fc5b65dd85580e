//! No deletion cost of ours outlives its scale-down.

use axum::response::IntoResponse;
use e2e::fixtures::*;
use e2e::metrics::Answer;
use e2e::proxy::{Fault, Proxy};
use e2e::{eventually, holds};
use serde_json::{Value, json};

use super::CLUSTER;

const COST: &str = "controller.kubernetes.io/pod-deletion-cost";

#[test]
fn after_a_crash_the_pods_get_their_own_costs_back_even_if_the_autoscaler_has_gone() {
    let (site, proxy) = (CLUSTER.site("crashed-costs"), Proxy::to(&CLUSTER));
    let apps = site.apps();
    site.let_operator_patch_pods();
    site.run(apps.with_port(deployment("web", 3, "100m")));
    let pods = apps.pods("web", 3);
    let busy = pods[0].clone();
    apps.answer("web", move |visit| Some(format!("jobs {}", u8::from(visit.pod == busy)).into_response()));
    site.patch("Pod", &pods[1], json!({"metadata": {"annotations": {COST: "7"}}}));
    let await_annotations = |expected: [Value; 3]| {
        eventually("the pods' annotations", || {
            let all: Vec<_> = pods
                .iter()
                .map(|pod| CLUSTER.api.get(&site.path("Pod", pod))["metadata"]["annotations"].take())
                .collect();
            holds!(all == expected, "{all:?}")
        })
    };
    let marked = |mark: &str| json!({COST: "-2147483648", "trimtab.dev/removing": mark});

    proxy.inject(|call| call.writes("scale").then_some(Fault::Refuse(403)));
    let busy = json!({"port": "http", "names": ["jobs"]});
    site.autoscale(
        "web",
        json!({"metrics": [external("jobs", average(1))], "behavior": at_once(), "pods": {"busy": busy}}),
    );
    for is_deleted in [false, true] {
        site.answer("jobs", Answer::value(1));
        let mut operator = proxy.operator(&CLUSTER, &["--namespaces", "crashed-costs"]);
        await_annotations([Value::Null, marked("web 7"), marked("web")]);
        operator.kill();
        if is_deleted {
            site.delete("Autoscaler", "web")
        } else {
            site.answer("jobs", Answer::value(3))
        }
        let _successor = proxy.operator(&CLUSTER, &["--namespaces", "crashed-costs"]);
        await_annotations([Value::Null, json!({COST: "7"}), Value::Null]);
    }
    assert_eq!(site.history("web"), [3]);
}
