//! The three ways to install, each applied for real and run as its pod would be.

use std::collections::BTreeMap;
use std::process::Command;

use e2e::fixtures::*;
use e2e::{
    Cluster, ClusterOptions, OPERATOR_USER, Scratch, eventually, holds, output, repository, tool, trimtab, try_output,
};
use serde_json::{Value, json};

use super::{CLUSTER, balanced};

fn objects(yaml: &str) -> BTreeMap<String, Value> {
    let objects: Vec<Value> = serde_saphyr::from_multiple(yaml).unwrap();
    objects
        .into_iter()
        .map(|object| (format!("{}/{}", text(&object, "/kind"), text(&object, "/metadata/name")), object))
        .collect()
}

fn helm_template(values: &Value) -> Result<String, String> {
    let arguments = [
        "template",
        "trimtab",
        "config/chart",
        "-n",
        "trimtab-system",
        "--include-crds",
        "--kube-version=1.30.0",
        "-f",
        "-",
    ];
    try_output(Command::new(tool("helm")).current_dir(repository()).args(arguments), &values.to_string())
}

#[test]
fn the_base_the_chart_and_the_binary_install_the_same() {
    let mut printed = objects(&output(trimtab().arg("manifests")));
    assert_eq!(
        printed,
        objects(&output(Command::new(tool("kubectl")).current_dir(repository()).args(["kustomize", "config/base"])))
    );
    // Helm makes the namespace itself.
    printed.remove("Namespace/trimtab-system").unwrap();
    assert_eq!(printed, objects(&helm_template(&json!({})).unwrap()));

    let image =
        |yaml: &str| objects(yaml)["Deployment/trimtab"]["spec"]["template"]["spec"]["containers"][0]["image"].clone();
    assert_eq!(image(&output(trimtab().args(["manifests", "--image", "[::1]:5000/a:1"]))), "[::1]:5000/a:1");
    assert!(try_output(trimtab().args(["manifests", "--image", "a\nb: c"]), "").is_err());
}

#[test]
fn the_right_to_patch_pods_is_the_only_thing_that_its_flag_and_its_value_add() {
    let role = |yaml: String| objects(&yaml).remove("ClusterRole/trimtab").unwrap();
    let mut expected = role(output(trimtab().arg("manifests")));
    let is_for_pods = |rule: &&mut Value| rule["apiGroups"] == json!([""]) && rule["resources"] == json!(["pods"]);
    let rule = expected["rules"].as_array_mut().unwrap().iter_mut().find(is_for_pods).unwrap();
    rule["verbs"].as_array_mut().unwrap().push("patch".into());
    assert_eq!(role(output(trimtab().args(["manifests", "--patch-pods"]))), expected);
    assert_eq!(role(helm_template(&json!({"patchPods": true})).unwrap()), expected);
}

#[test]
fn the_pod_names_no_user_unless_asked_to_because_openshift_assigns_one() {
    let context = |values| {
        objects(&helm_template(&values).unwrap())["Deployment/trimtab"]["spec"]["template"]["spec"]["securityContext"]
            .clone()
    };
    let mut expected = json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}});
    assert_eq!(context(json!({})), expected);
    expected["runAsUser"] = 1000680000.into();
    assert_eq!(context(json!({"podSecurityContext": {"runAsUser": 1000680000}})), expected);
}

#[test]
fn the_chart_refuses_bad_values_by_name() {
    let cases = [
        (json!({"replicas": "two"}), "replicas"),
        (json!({"replicas": 0}), "replicas"),
        (json!({"replicaCount": 2}), "replicaCount"),
        (json!({"image": {"pullPolicy": "Sometimes"}}), "pullPolicy"),
        (json!({"resources": {"limits": {"memory": "lots"}}}), "memory"),
        (json!({"namespaces": ["Shop"]}), "namespaces"),
        (json!({"config": {"prometheus": {"main": {"address": "http://a", "timeout": 3}}}}), "timeout"),
        (json!({"config": {"redis": {"main": {"address": "redis://a"}}}}), "namespaces"),
        (json!({"tolerations": [{"efect": "NoSchedule"}]}), "efect"),
        (json!({"dnsPolicy": "None"}), "nameservers"),
        (json!({"dnsConfig": {"nameservers": ["192.0.2.1", "192.0.2.2", "192.0.2.3", "192.0.2.4"]}}), "nameservers"),
    ];
    for (values, named) in cases {
        let verdict = helm_template(&values).map(drop);
        assert!(verdict.as_ref().is_err_and(|said| said.contains(named)), "{values}: {verdict:?}");
    }
}

#[test]
fn the_account_can_do_no_more_than_it_needs_and_editors_manage_autoscalers() {
    let site = CLUSTER.site("rights");
    let can = |user: &str, what: &str| {
        let arguments =
            [&["auth", "can-i", "-n", "rights", "--as", user], &what.split(' ').collect::<Vec<_>>()[..]].concat();
        CLUSTER.try_kubectl(&arguments, "").is_ok()
    };
    assert!(can(OPERATOR_USER, "update deployments --subresource=scale"));
    for what in [
        "get secrets",
        "list secrets",
        "get configmaps",
        "update deployments",
        "patch statefulsets",
        "delete pods",
        "patch pods",
        "update autoscalers",
    ] {
        assert!(!can(OPERATOR_USER, what), "{what}");
    }
    for role in ["edit", "view"] {
        site.kubectl(&["create", "rolebinding", role, "--clusterrole", role, "--user", role]);
    }
    eventually("the roles to be aggregated", || {
        holds!(can("edit", "create autoscalers") && can("view", "list autoscalers"), "not yet")
    });
    assert!(!can("view", "patch autoscalers") && !can("edit", "update autoscalers --subresource=status"));
}

#[test]
fn the_kustomize_base_runs_in_cluster_and_uninstalling_leaves_the_size() {
    let cluster = Cluster::start(ClusterOptions { install: false, ..ClusterOptions::default() });
    cluster.kubectl(&["apply", "--warnings-as-errors", "-k", "config/base"]);
    // The namespace enforces the restricted level, so there are pods only if they pass it.
    let operators: Vec<_> = cluster.operator_pods("trimtab-system").iter().map(|pod| cluster.run_pod(pod)).collect();
    let site = balanced(&cluster, "shop");
    site.load("web", 200.0);
    site.await_history("web", &[2, 4]);
    site.await_event("web", "SuccessfulRescale");
    assert_eq!(operators.iter().filter(|operator| operator.is_leader()).count(), 1);
    assert!(cluster.audit(OPERATOR_USER).iter().all(|entry| entry["responseStatus"]["code"] != 403));

    cluster.kubectl(&["delete", "--wait=false", "-k", "config/base"]);
    eventually("the CRD to go", || {
        holds!(cluster.api.try_get("/apis/trimtab.dev/v1/autoscalers").is_err(), "it is served")
    });
    site.pods(4);
    assert_eq!(site.history("web"), [2, 4]);
}

#[test]
fn the_chart_runs_in_cluster_with_roles_only_and_uninstalling_leaves_the_size() {
    let (served, other, home) = (balanced(&CLUSTER, "served"), balanced(&CLUSTER, "not-served"), CLUSTER.site("helm"));
    home.kubectl(&["label", "namespace", "helm", "pod-security.kubernetes.io/enforce=restricted"]);
    home.kubectl(&["create", "secret", "generic", "metrics", "--from-literal=token=from-the-secret"]);
    let prometheus = e2e::server::Server::http(axum::Router::new().fallback(async |headers: axum::http::HeaderMap| {
        let value = if headers["authorization"] == "Bearer from-the-secret" { "5" } else { "NaN" };
        json!({"status": "success", "data": {"resultType": "scalar", "result": [ago(0).as_second(), value]}})
            .to_string()
    }));
    let placement = json!({
        "nodeSelector": {"type": "virtual-kubelet"},
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": [{"key": "a", "operator": "Exists"}]}]}}},
        "priorityClassName": "system-cluster-critical",
        "dnsPolicy": "None",
        "dnsConfig": {"nameservers": ["192.0.2.53"]},
    });
    let values = json!({
        "namespaces": ["served"],
        "image": {"repository": "example.invalid/trimtab", "tag": "7"},
        "resources": {"limits": {"memory": "199Mi"}},
        "secrets": ["metrics"],
        "config": {"prometheus": {"default": {"address": prometheus.url(), "namespaces": ["*"], "bearerTokenFile": "/etc/trimtab-secrets/metrics/token"}}},
        "tolerations": [{"key": "virtual-kubelet.io/provider", "operator": "Exists"}],
    });
    let scratch = Scratch::default();
    let helm = |arguments: &[&str]| output(CLUSTER.client("helm").args(["-n", "helm"]).args(arguments));
    let values_file = scratch.write("values.yaml", merged(values.clone(), placement.clone()).to_string());
    helm(&["install", "team", "config/chart", "-f", &values_file.to_string_lossy()]);
    assert!(!helm(&["get", "manifest", "team"]).contains("ClusterRole"));

    let pod = CLUSTER.operator_pods("helm").remove(0);
    assert_eq!(merged(pod["spec"].clone(), placement), pod["spec"]);
    assert_eq!(pod["spec"]["tolerations"][0], values["tolerations"][0]);
    let container = &pod["spec"]["containers"][0];
    assert_eq!(
        [text(container, "/image"), text(container, "/resources/limits/memory")],
        ["example.invalid/trimtab:7", "199Mi"]
    );
    let _operator = CLUSTER.run_pod(&pod);
    [&served, &other].iter().for_each(|site| site.load("web", 200.0));
    served.await_history("web", &[2, 4]);
    served
        .edit("web", json!({"metrics": [{"type": "Prometheus", "prometheus": {"query": "up", "target": average(1)}}]}));
    served.await_history("web", &[2, 4, 5]);

    helm(&["uninstall", "team"]);
    served.pods(5);
    assert_eq!([served.history("web"), other.history("web")], [vec![2, 4, 5], vec![2]]);
}
