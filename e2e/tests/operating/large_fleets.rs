//! What keeps a large fleet cheap, shown on a small one. `cargo benchmark` has the figures.

use std::time::Instant;

use e2e::fixtures::*;
use e2e::metrics::Usage;
use e2e::proxy::{Call, Fault, Proxy};
use e2e::{Cluster, ClusterOptions, eventually, holds};
use serde_json::json;

use super::{CLUSTER, balanced};

#[test]
fn when_many_surge_at_one_scrape_growth_goes_before_shrinks_statuses_and_events() {
    let (site, proxy) = (CLUSTER.site("surge"), Proxy::to(&CLUSTER));
    let names = |stem: &'static str, count| (0..count).map(move |number| format!("{stem}-{number}"));
    let set_loads = |ebbing, surging| {
        names("ebbing", 3).for_each(|name| site.each_pod_uses(&name, Usage::of(ebbing, 10)));
        names("surging", 16).for_each(|name| site.each_pod_uses(&name, Usage::of(surging, 10)));
        CLUSTER.metrics.scrape_by_hand("surge", 0)
    };
    for name in names("ebbing", 3).chain(names("surging", 16)) {
        site.create(deployment(&name, 2, "100m"));
        site.autoscale(&name, json!({"maxReplicas": 3, "metrics": [cpu(50)], "behavior": at_once()}));
    }
    eventually("the pods to run", || holds!(site.pods(38).iter().all(|pod| pod.ready), "not yet"));
    set_loads(50.0, 50.0);
    let _operator = proxy.operator(&CLUSTER, &["--namespaces", "surge", "--writes-per-second", "4"]);
    names("ebbing", 3).chain(names("surging", 16)).for_each(|name| _ = site.await_condition(&name, "Ready=True/Ready"));
    // At four writes a second, the events of the start may still be queued, and would be taken for the surge's.
    eventually("the operator to have nothing left to write", || {
        let since = Instant::now();
        (0..2).for_each(|_| CLUSTER.metrics.await_scrape());
        holds!(!proxy.calls_since(since).iter().any(Call::is_write), "it still writes")
    });

    let scraped = set_loads(10.0, 75.0);
    names("ebbing", 3).for_each(|name| site.await_history(&name, &[2, 1]));
    names("surging", 16).for_each(|name| site.await_history(&name, &[2, 3]));
    let writes: Vec<_> = proxy.calls_since(scraped).into_iter().filter(Call::is_write).collect();
    // A rescale begins with its record, so those show the order. The last few may be overtaken on the wire.
    let records = writes.iter().filter(|call| !call.writes("/scale")).take(12);
    let surging: std::collections::HashSet<_> =
        records.filter(|call| call.path.contains("/autoscalers/surging")).map(|call| &call.path).collect();
    assert_eq!(surging.len(), 12, "{writes:#?}");
}

#[test]
fn a_restart_rewrites_no_status_not_even_of_workloads_that_rest_at_a_bound() {
    let (site, proxy) = (CLUSTER.site("restart"), Proxy::to(&CLUSTER));
    let windows = |seconds| {
        let window = json!({"stabilizationWindowSeconds": seconds});
        json!({"behavior": {"scaleUp": window, "scaleDown": window}})
    };
    let workloads = [
        ("idle", 1.0, "ScalingLimited=True/TooFewReplicas"),
        ("steady", 50.0, "ScalingLimited=False/DesiredWithinRange"),
        ("full", 200.0, "ScalingLimited=True/TooManyReplicas"),
    ];
    let flags = ["--namespaces", "restart"];
    let operator = CLUSTER.operator(&flags);
    for (name, usage, _) in workloads {
        site.each_pod_uses(name, Usage::of(usage, 10));
        site.run(deployment(name, 2, "100m"));
        site.autoscale(name, merged(json!({"minReplicas": 2, "maxReplicas": 2, "metrics": [cpu(50)]}), windows(0)));
    }
    for (name, _, resting) in workloads {
        site.await_condition(name, resting);
        site.edit(name, windows(300));
        site.await_condition(name, resting);
    }
    drop(operator);
    // As when it was last written too long ago to be resumed.
    for (name, ..) in workloads {
        CLUSTER.api.patch(&format!("{}/status", site.path("Autoscaler", name)), &json!({"status": {"memory": null}}));
    }

    let began = Instant::now();
    let _successor = proxy.operator(&CLUSTER, &flags);
    site.await_reads(4);
    let writes: Vec<_> = proxy.calls_since(began).into_iter().filter(Call::is_write).collect();
    assert!(writes.is_empty(), "{writes:#?}");
}

#[test]
fn each_namespace_is_decided_once_its_own_pods_are_known_and_those_without_autoscalers_are_not_held() {
    let cluster = Cluster::start(ClusterOptions::default());
    let (proxy, [slow, quick]) = (Proxy::to(&cluster), ["a-slow", "b-quick"].map(|name| balanced(&cluster, name)));
    let bare = cluster.site("bare");
    bare.load("web", 240.0);
    bare.run(deployment("web", 3, "100m"));
    [&slow, &quick].iter().for_each(|site| site.load("web", 150.0));
    let refuse_slow =
        |call: &Call| call.path.starts_with("/api/v1/namespaces/a-slow/pods").then_some(Fault::Refuse(500));
    proxy.inject(refuse_slow);
    let began = Instant::now();
    let operator = cluster.launch(&cluster.operator_kubeconfig(&proxy.url()), &[]);
    quick.await_history("web", &[2, 3]);
    operator.await_log("cannot list its pods or workloads");
    let operator = operator.ready();
    assert_eq!(slow.history("web"), [2]);
    proxy.heal();
    slow.await_history("web", &[2, 3]);
    let await_pods =
        |count| eventually("the index", || holds!(operator.metric("trimtab_indexed_pods") == count, "not {count}"));
    await_pods(6.0);
    assert!(!proxy.calls_since(began).iter().any(|call| call.path.contains("/namespaces/bare/")));

    bare.autoscale("web", json!({"metrics": [cpu(50)], "behavior": at_once()}));
    bare.await_history("web", &[3, 5]);
    await_pods(11.0);

    // Pods that go while the watch is broken are gone after it has started afresh.
    proxy.inject(|call| (call.is_watch() && call.path.starts_with("/api/v1/pods")).then_some(Fault::Expire));
    proxy.cut_watches();
    quick.delete("Deployment", "web");
    quick.pods(0);
    proxy.heal();
    await_pods(8.0);
    slow.load("web", 190.0);
    slow.await_history("web", &[2, 3, 4]);
}
