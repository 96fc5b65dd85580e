//! What the servers behind `metrics.k8s.io` really send.

use std::time::{Duration, Instant};

use e2e::fixtures::*;
use e2e::metrics::{Quirk, RESOURCE_API, Usage};
use e2e::proxy::{Call, Fault, Proxy};
use e2e::{Cluster, ClusterOptions, Site, eventually, holds};
use serde_json::json;

use super::{CLUSTER, balanced};

fn is_list(call: &Call) -> bool {
    call.path.contains("metrics.k8s.io") && call.path.split('?').next().is_some_and(|path| path.ends_with("/pods"))
}

/// A second workload, so that one read of the namespace costs less than a read for each.
fn with_neighbour(site: &Site, replicas: i64) {
    site.run(deployment("other", replicas, "100m"));
    site.autoscale("other", json!({"metrics": [cpu(50)], "behavior": at_once()}));
}

#[test]
fn a_bad_item_costs_only_its_own_pod() {
    let site = balanced(&CLUSTER, "bad-items");
    with_neighbour(&site, 5);
    let pods: Vec<_> = site.pods(7).into_iter().map(|pod| pod.name).filter(|name| name.starts_with("other")).collect();
    CLUSTER.metrics.set_usage("bad-items", "other", move |pod, _| {
        let wrapped =
            Usage { containers: vec![("app".into(), "18446744073".into(), "1Mi".into())], ..Usage::default() };
        let odd = [Usage { was_reset: true, ..Usage::default() }, wrapped];
        Some(pods.iter().zip(odd).find(|(name, _)| **name == pod.name).map_or(Usage::of(50.0, 10), |(_, usage)| usage))
    });
    site.load("web", 150.0);
    let _operator = CLUSTER.operator(&["--namespaces", "bad-items"]);
    site.await_history("web", &[2, 3]);
    site.await_status("other", "two pods left out", |status| {
        status["decision"]["metrics"][0]["pods"] == "3 counted, 2 without a sample"
    });
    assert_eq!(site.history("other"), [5]);
}

#[test]
fn a_namespace_that_cannot_be_read_whole_is_read_by_selector_and_retry_after_is_honoured() {
    let (site, proxy) = (balanced(&CLUSTER, "narrower"), Proxy::to(&CLUSTER));
    with_neighbour(&site, 1);
    proxy.inject(|call| (is_list(call) && !call.path.contains("labelSelector")).then_some(Fault::Refuse(500)));
    let began = Instant::now();
    site.load("web", 150.0);
    let _operator = proxy.operator(&CLUSTER, &["--namespaces", "narrower"]);
    site.await_history("web", &[2, 3]);
    assert!(proxy.calls_since(began).iter().any(|call| is_list(call) && !call.path.contains("labelSelector")));

    proxy.inject(|call| is_list(call).then_some(Fault::Throttle(8)));
    let throttled = Instant::now();
    let reads = || {
        proxy
            .calls_since(throttled)
            .into_iter()
            .filter(|call| is_list(call) && call.path.ends_with("web"))
            .collect::<Vec<_>>()
    };
    eventually("a retry", || holds!(reads().len() > 1, "none"));
    assert!(reads()[1].at - reads()[0].at >= Duration::from_secs(8), "{:?}", reads());
}

#[test]
fn a_wide_read_that_stays_throttled_gives_way_to_narrower_ones_after_its_wait() {
    let (site, proxy) = (balanced(&CLUSTER, "throttled-wide"), Proxy::to(&CLUSTER));
    with_neighbour(&site, 1);
    let is_wide = |call: &Call| is_list(call) && !call.path.contains("labelSelector");
    proxy.inject(move |call| is_wide(call).then_some(Fault::Throttle(6)));
    let (began, _operator) = (Instant::now(), proxy.operator(&CLUSTER, &["--namespaces", "throttled-wide"]));
    let reads = || {
        let lists = proxy.calls_since(began).into_iter().filter(is_list);
        lists.skip_while(|call| !is_wide(call)).collect::<Vec<_>>()
    };
    eventually("a wide read", || holds!(!reads().is_empty(), "none"));
    site.load("web", 150.0);
    site.await_history("web", &[2, 3]);
    let reads = reads();
    let waits = reads.windows(2).filter(|pair| is_wide(&pair[0])).map(|pair| pair[1].at - pair[0].at);
    assert_eq!(waits.map(|wait| wait >= Duration::from_secs(6)).collect::<Vec<_>>(), [true; 3], "{reads:?}");
}

#[test]
fn an_empty_list_is_not_checked_by_a_narrower_read_each_time() {
    let (site, proxy) = (CLUSTER.site("no-samples"), Proxy::to(&CLUSTER));
    for name in ["web", "other"] {
        site.run(deployment(name, 1, "100m"));
        site.autoscale(name, json!({"metrics": [cpu(50)]}));
    }
    let (began, _operator) = (Instant::now(), proxy.operator(&CLUSTER, &["--namespaces", "no-samples"]));
    let are_wide = || {
        let lists = proxy.calls_since(began).into_iter().filter(is_list);
        lists.map(|call| !call.path.contains("labelSelector")).skip_while(|is_wide| !is_wide).collect::<Vec<_>>()
    };
    eventually("four reads", || holds!(are_wide().len() >= 4, "{:?}", are_wide()));
    assert_eq!(are_wide()[..4], [true, false, true, true]);
}

#[test]
fn a_cluster_wide_list_that_fails_or_leaves_a_namespace_out_stops_nobody_and_v1_is_used_where_offered() {
    let cluster = Cluster::start(ClusterOptions::default());
    cluster.metrics.unregister_api(&cluster.api, RESOURCE_API);
    cluster.metrics.register_api(&cluster.api, "v1.metrics.k8s.io");
    let (sites, proxy) = (["left-out", "listed"].map(|namespace| balanced(&cluster, namespace)), Proxy::to(&cluster));
    let is_cluster_wide = |call: &Call| call.path == "/apis/metrics.k8s.io/v1/pods";
    let grow = |counts: &[i64]| {
        // Every pod must be known before the load is spread over them.
        let before = counts[counts.len() - 2] as usize;
        for site in &sites {
            eventually("the pods to run", || holds!(site.pods(before).iter().all(|pod| pod.ready), "not yet"));
            // Samples round up, as in the HPA, so 200m on 3 pods would be 67m each and call for 5.
            site.load("web", 48.0 * counts[counts.len() - 1] as f64);
        }
        let (began, _operator) = (Instant::now(), proxy.operator(&cluster, &[]));
        sites.iter().for_each(|site| site.await_history("web", counts));
        assert!(proxy.calls_since(began).iter().any(is_cluster_wide));
    };
    cluster.metrics.set_quirk("left-out", Quirk::LeftOut);
    grow(&[2, 3]);
    proxy.inject(move |call| is_cluster_wide(call).then_some(Fault::Refuse(500)));
    grow(&[2, 3, 4]);
}
