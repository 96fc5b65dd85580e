//! What an operator meets when it starts: signals, config files, and clusters that are not ready for it.

use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use e2e::fixtures::*;
use e2e::{Cluster, ClusterOptions, Scratch, eventually, free_port, holds, trimtab, try_output};
use serde_json::{Value, json};

use super::{CLUSTER, balanced};

#[test]
fn sigterm_at_any_moment_exits_cleanly_and_sighup_does_not_exit() {
    let kubeconfig = CLUSTER.operator_kubeconfig(&CLUSTER.url);
    for microseconds in [0, 200, 1000, 3000, 10_000, 30_000, 100_000, 400_000] {
        let mut operator = CLUSTER.launch(&kubeconfig, &["--namespaces", "no-such-namespace"]);
        // The moment is the input here.
        std::thread::sleep(Duration::from_micros(microseconds));
        operator.signal("HUP");
        operator.signal("TERM");
        let (status, log) = (operator.await_exit(), operator.log());
        // No program can catch a signal that comes before its first instruction, and it has then done nothing.
        assert!(
            status.success() || (status.signal().is_some() && log.is_empty()),
            "after {microseconds} us: {status}\n{log}"
        );
    }
    let mut operator = CLUSTER.operator(&["--namespaces", "no-such-namespace"]);
    operator.signal("HUP");
    operator.await_log("SIGHUP");
    operator.signal("TERM");
    assert!(operator.await_exit().success());
}

#[test]
fn a_bad_config_stops_a_start_and_never_replaces_a_good_one() {
    let (scratch, site) = (Scratch::default(), CLUSTER.site("config"));
    let source = |name| format!("  {name}:\n    address: http://127.0.0.1:{}\n    namespaces: [config]\n", free_port());
    let bad = format!("prometheus:\n{}    adress: x\n", source("second"));
    let refusal = try_output(
        trimtab()
            .args(["run", "--config"])
            .arg(scratch.write("config.yaml", &bad))
            .env("KUBECONFIG", CLUSTER.kubeconfig()),
        "",
    );
    assert!(refusal.as_ref().is_err_and(|said| said.contains("adress") && said.contains("line 5")), "{refusal:?}");

    let path = scratch.write("config.yaml", format!("prometheus:\n{}", source("first")));
    let operator = CLUSTER.operator(&["--namespaces", "config", "--config", &path.to_string_lossy()]);
    scratch.write("config.yaml", &bad);
    operator.signal("HUP");
    operator.await_log("the previous config stays in force");
    for (name, words) in [("first", "check the address"), ("second", "not in the operator's config")] {
        site.create(deployment(name, 1, "100m"));
        site.autoscale(name, json!({"metrics": [{"type": "Prometheus", "prometheus": {"source": name, "query": "up", "target": value(1)}}]}));
        site.await_message(name, "ScalingActive", words);
    }
}

#[test]
fn without_a_kubeconfig_it_says_how_to_name_one() {
    let said = try_output(trimtab().arg("run").env("KUBECONFIG", "/no/such/file"), "").unwrap_err();
    assert!(said.contains("/no/such/file") && said.contains("--kubeconfig"), "{said}");
}

#[test]
fn waits_for_the_api_server_and_the_crd_and_outlives_an_object_that_does_not_deserialize() {
    let cluster = Cluster::start(ClusterOptions { install: false, ..ClusterOptions::default() });
    cluster.stop_api_server();
    let operator = cluster.launch(&cluster.kubeconfig(), &[]);
    operator.await_log("is running and can be reached (retrying)");
    cluster.restart_api_server();
    operator.await_log("the CRD is not installed; run: trimtab manifests --crds-only | kubectl apply -f -");

    // A looser CRD lets in what ours refuses, as an older release's might have.
    let crds = e2e::output(trimtab().args(["manifests", "--crds-only"]));
    let mut loose: Value = serde_saphyr::from_multiple(&crds).unwrap().remove(0);
    loose["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    cluster.try_kubectl(&["apply", "-f", "-"], &loose.to_string()).unwrap();
    eventually("the CRD to be served", || cluster.api.try_get("/apis/trimtab.dev/v1/autoscalers"));
    let site = balanced(&cluster, "shop");
    site.create(deployment("broken", 1, "100m"));
    site.autoscale("broken", json!({"minReplicas": 2, "maxReplicas": "ten"}));
    site.create(merged(autoscaler("empty", json!({})), json!({"spec": "nothing"})));
    cluster
        .api
        .patch(&format!("{}/status", site.path("Autoscaler", "web")), &json!({"status": {"conditions": "junk"}}));

    assert!(
        site.await_condition("broken", "ScalingActive=False/InvalidSpec").contains("spec.maxReplicas: invalid type")
    );
    site.await_event("empty", "InvalidSpec");
    site.load("web", 150.0);
    site.await_history("web", &[2, 3]);
    assert_eq!(site.history("broken"), [1]);
    cluster.kubectl(&["apply", "-f", "crds/"]);
    site.edit("broken", json!({"maxReplicas": 10}));
    site.await_history("broken", &[1, 2]);
    eventually("readiness", || holds!(operator.get("/readyz").is_ok(), "not ready"));
}

#[test]
fn commands_say_so_when_no_operator_serves_the_object() {
    let site = balanced(&CLUSTER, "unserved");
    let run = |arguments: &[&str]| {
        let mut command = e2e::trimtab();
        let output =
            command.args(arguments).args(["-n", "unserved"]).env("KUBECONFIG", CLUSTER.kubeconfig()).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    let operator = CLUSTER.operator(&["--namespaces", "unserved"]);
    site.await_condition("web", "Ready=True/Ready");
    eventually("an answer", || {
        Some(run(&["explain", "web"])).filter(|said| !said.contains("warning")).ok_or("a warning".into())
    });
    drop(operator);

    const SILENCE: &str = "warning: no operator answered for unserved/web within 5 s";
    assert!(run(&["explain", "web"]).contains(SILENCE));
    let said = run(&["pause", "web", "--replicas", "10", "--until", "2037-01-01T00:00:00Z"]);
    assert!(said.contains(SILENCE) && said.contains("web annotated, and will be pinned at 10 until"), "{said}");
    let annotations = CLUSTER.api.get(&site.path("Autoscaler", "web"))["metadata"]["annotations"].take();
    assert_eq!(annotations, json!({"trimtab.dev/paused": "10 until 2037-01-01T00:00:00Z"}));
}
