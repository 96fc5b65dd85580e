//! `spec.forecast` in the live operator, and what it keeps in a `ForecastModel`.

use std::time::Instant;

use e2e::fixtures::*;
use e2e::metrics::Usage;
use e2e::proxy::{Fault, Proxy};
use e2e::{Site, eventually, holds, output, trimtab};
use serde_json::{Value, json};

use super::CLUSTER;

fn model_path(site: &Site) -> String {
    format!("/apis/trimtab.dev/v1/namespaces/{}/forecastmodels/web", site.namespace)
}

fn forecasting(namespace: &str, mode: &str) -> Site<'static> {
    let site = CLUSTER.site(namespace);
    site.load("web", 100.0);
    site.run(with_template(deployment("web", 2, "100m"), json!({"metadata": {"annotations": {AGE: "0"}}})));
    let forecast = json!({"mode": mode, "leadSeconds": 12});
    site.autoscale("web", json!({"maxReplicas": 14, "metrics": [cpu(50)], "forecast": forecast}));
    site
}

/// The stand-in's pods here have real ages, so that their start-up can be measured. They have no start-up load.
fn flags<'a>(site: &'a Site) -> [&'a str; 3] {
    ["--namespaces", &site.namespace, "--cpu-initialization-period=0s"]
}

fn await_forecast(site: &Site, what: &str, check: impl Fn(&Value) -> bool) -> Value {
    site.await_status("web", what, |status| check(&status["decision"]["forecast"]))["decision"]["forecast"].take()
}

fn await_saved(site: &Site) -> Value {
    eventually("the model to be saved", || {
        let model = CLUSTER.api.try_get(&model_path(site))?;
        holds!(model["spec"]["learnedSeconds"].as_i64() >= Some(30), "{}", model["spec"]["learnedSeconds"])
            .map(|()| model)
    })
}

#[test]
fn grows_ahead_of_a_ramp_and_keeps_its_model_across_a_crash() {
    let site = forecasting("ramp", "Active");
    let mut operator = CLUSTER.operator(&flags(&site));
    // One more pod's worth every 10 s.
    let began = Instant::now();
    let load_at = move |at: Instant| 100.0 + 5.0 * (at - began).as_secs_f64();
    CLUSTER
        .metrics
        .set_usage("ramp", "web", move |_, ready| Some(Usage::of(load_at(Instant::now()) / ready.max(1) as f64, 10)));
    site.await_event("web", "reason: cpu resource utilization (percentage of request) is forecast to be above target");
    eventually("the count that the load will need one lead time later", || {
        let (count, at) = *site.timeline("web").last().unwrap();
        holds!(count as f64 * 50.0 >= load_at(at) + 5.0 * 12.0, "{count} for {}", load_at(at))
    });

    let model = await_saved(&site);
    assert!(model.to_string().len() <= 32 << 10, "{}", model.to_string().len());
    let explained = output(trimtab().args(["explain", "web", "-n", "ramp"]).env("KUBECONFIG", CLUSTER.kubeconfig()));
    for words in ["Forecast\n", "pods of headroom for 99.8% confidence", "from creation to Ready", "at most 70%"] {
        assert!(explained.contains(words), "{explained}");
    }
    assert!(operator.metric("trimtab_autoscaler_forecast_peak_pods{") > 2.0);
    assert!(operator.metric("trimtab_autoscaler_forecast_headroom_pods{") > 0.0);
    assert!(
        operator.get("/metrics").unwrap().contains("trimtab_autoscaler_forecast_startup_seconds{namespace=\"ramp\"")
    );

    operator.kill();
    CLUSTER.api.patch(&format!("{}/status", site.path("Autoscaler", "web")), &json!({"status": {"decision": null}}));
    let _successor = CLUSTER.operator(&flags(&site));
    let resumed = await_forecast(&site, "the forecast to resume", |forecast| forecast["learnedSeconds"].is_i64());
    assert!(resumed["learnedSeconds"].as_i64() >= model["spec"]["learnedSeconds"].as_i64(), "{resumed}");

    CLUSTER.api.delete(&model_path(&site));
    site.await_event("web", "ForecastReset");
    await_forecast(&site, "it to learn anew", |forecast| forecast["learnedSeconds"].as_i64() < Some(30));
    let model = await_saved(&site);

    let owner = CLUSTER.api.get(&site.path("Autoscaler", "web"))["metadata"]["uid"].take();
    assert_eq!(model["metadata"]["ownerReferences"][0]["uid"], owner);
    site.delete("Autoscaler", "web");
    eventually("the model to go too", || holds!(CLUSTER.api.try_get(&model_path(&site)).is_err(), "it is still there"));
}

#[test]
fn a_record_that_cannot_be_read_is_set_aside_and_scaling_carries_on() {
    let set_aside = |namespace: &str, version: i64, words: &str| {
        let site = forecasting(namespace, "Shadow");
        let spec = json!({"formatVersion": version, "record": "0badf00d {}"});
        let model =
            json!({"apiVersion": "trimtab.dev/v1", "kind": "ForecastModel", "metadata": {"name": "web"}, "spec": spec});
        site.create(model);
        let _operator = CLUSTER.operator(&flags(&site));
        assert!(site.await_event("web", "ForecastModelSetAside").contains(words));
        site.load("web", 200.0);
        site.await_history("web", &[2, 4]);
        assert_eq!(await_saved(&site)["spec"]["setAside"], spec);
        await_forecast(&site, "how often it was wrong", |forecast| forecast["missedPercent"].is_number());
        assert_eq!(site.history("web"), [2, 4]);
    };
    std::thread::scope(|scope| {
        scope.spawn(|| set_aside("damaged-model", 1, "is damaged"));
        scope.spawn(|| set_aside("newer-model", 7, "has format version 7"));
    });
}

#[test]
fn a_model_that_cannot_be_fetched_is_not_saved_over() {
    let (site, proxy, began) = (forecasting("unread-model", "Active"), Proxy::to(&CLUSTER), Instant::now());
    proxy.inject(|call| (call.path.contains("forecastmodels") && !call.is_write()).then_some(Fault::Refuse(403)));
    let _operator = proxy.operator(&CLUSTER, &flags(&site));
    assert!(site.await_event("web", "FailedGetForecastModel").contains("grant the operator's account"));
    await_forecast(&site, "it to learn meanwhile", |forecast| forecast["learnedSeconds"].as_i64() > Some(0));
    assert!(!proxy.calls_since(began).iter().any(|call| call.is_write() && call.path.contains("forecastmodels")));
}
