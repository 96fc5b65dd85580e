//! Noticing a scrape must not depend on luck. Delay is counted in probes, which a slow machine does not stretch.

use std::time::{Duration, Instant};

use e2e::fixtures::*;
use e2e::metrics::{PodInfo, Quirk, Usage};
use e2e::proxy::{Call, Proxy};
use e2e::{Operator, Site, eventually, holds};
use serde_json::json;

use super::CLUSTER;

/// The operator reads this often whatever the probe says.
const LONGEST_ROUND: Duration = Duration::from_secs(21);
/// It reads no more often than this, whatever the probe says.
const SHORTEST_ROUND: Duration = Duration::from_secs(1);

struct Watched {
    site: Site<'static>,
    proxy: Proxy,
    _operator: Operator,
}

fn is_probe(call: &Call) -> bool {
    call.path.contains("metrics.k8s.io") && call.path.contains("/pods/")
}

fn is_bulk_read(call: &Call) -> bool {
    call.path.contains("metrics.k8s.io") && call.path.contains("/pods") && !is_probe(call)
}

impl Watched {
    /// Workloads at their target, with samples that change only when the test says so.
    fn new(namespace: &str, workloads: &[(&str, i64)]) -> Self {
        let (site, proxy) = (CLUSTER.site(namespace), Proxy::to(&CLUSTER));
        for (name, pods) in workloads {
            site.each_pod_uses(name, Usage::of(50.0, 10));
            site.run(deployment(name, *pods, "100m"));
            site.autoscale(name, json!({"metrics": [cpu(50)], "behavior": at_once()}));
        }
        site.pods(workloads.iter().map(|(_, pods)| *pods as usize).sum());
        CLUSTER.metrics.scrape_by_hand(namespace, 0);
        let operator = proxy.operator(&CLUSTER, &["--namespaces", namespace]);
        workloads.iter().for_each(|(name, _)| _ = site.await_condition(name, "Ready=True/Ready"));
        Self { site, proxy, _operator: operator }
    }

    fn scrape(&self, replica: usize) -> Instant {
        CLUSTER.metrics.scrape_by_hand(&self.site.namespace, replica)
    }

    fn await_probes(&self, count: usize) {
        let began = Instant::now();
        let probes = || self.proxy.calls_since(began).into_iter().filter(is_probe).count();
        eventually("more probes", || holds!(probes() >= count, "{}", probes()));
    }

    fn bulk_reads(&self, since: Instant) -> Vec<Instant> {
        self.proxy.calls_since(since).into_iter().filter(is_bulk_read).map(|call| call.at).collect()
    }

    /// How many probes it takes until the next bulk read. One that began just before may still get the new samples.
    fn probes_to_notice(&self, scraped: Instant) -> usize {
        let since = self
            .proxy
            .calls_since(scraped - LONGEST_ROUND)
            .into_iter()
            .rfind(|call| call.at < scraped && call.path.contains("metrics.k8s.io"));
        let since = since.filter(is_bulk_read).map_or(scraped, |call| call.at);
        eventually("a bulk read", || holds!(!self.bulk_reads(since).is_empty(), "none"));
        // Probes go on while a read waits for its turn, and those are no sign of a scrape that went unnoticed.
        let previous = self.bulk_reads(since - SHORTEST_ROUND).into_iter().rfind(|at| *at < since);
        let may_read = previous.map_or(since, |at| at + SHORTEST_ROUND);
        let before_the_read = self.proxy.calls_since(since).into_iter().take_while(|call| !is_bulk_read(call));
        before_the_read.filter(|call| is_probe(call) && call.at >= may_read).count()
    }

    /// Beyond those that `LONGEST_ROUND` explains.
    fn prompted_reads(&self, since: Instant) -> usize {
        let periodic = since.elapsed().div_duration_f64(LONGEST_ROUND).ceil() as usize;
        self.bulk_reads(since).len().saturating_sub(periodic)
    }
}

#[test]
fn the_first_probe_notices_a_scrape_at_any_interval_and_nothing_else_prompts_a_read() {
    let watched = Watched::new("intervals", &[("web", 2)]);
    let began = Instant::now();
    // From about 2 s to over 20 s.
    let intervals = [1, 12, 3, 50, 1];
    for probes in intervals {
        watched.await_probes(probes);
        assert!(watched.probes_to_notice(watched.scrape(0)) <= 1);
    }
    assert!(watched.prompted_reads(began) <= intervals.len());
}

#[test]
fn nodes_whose_clocks_differ_or_stand_still_hide_no_scrape() {
    let watched = Watched::new("node-clocks", &[("web", 4)]);
    let (pods, stuck) = (watched.site.pods(4), ago(-3600));
    CLUSTER.metrics.set_usage("node-clocks", "web", move |pod, _| {
        let node = pods.iter().position(|other| other.name == pod.name)?;
        Some(Usage { timestamp: Some([stuck, ago(-600), ago(70), ago(0)][node]), ..Usage::of(50.0, 10) })
    });
    watched.probes_to_notice(watched.scrape(0));
    let began = Instant::now();
    for probes in 1..=4 {
        watched.await_probes(probes);
        assert!(watched.probes_to_notice(watched.scrape(0)) <= 2);
    }
    assert!(watched.prompted_reads(began) <= 4);
}

#[test]
fn a_replica_of_metrics_server_that_is_behind_never_brings_an_old_load_back() {
    let watched = Watched::new("two-replicas", &[("web", 4)]);
    let site = &watched.site;
    site.edit("web", json!({"maxReplicas": 8}));
    let scrape_each = |milli| {
        site.each_pod_uses("web", Usage { timestamp: Some(ago(40)), ..Usage::of(10.0, 10) });
        watched.scrape(1);
        site.each_pod_uses("web", Usage::of(milli, 10));
        watched.scrape(0)
    };
    for _ in 0..6 {
        watched.probes_to_notice(scrape_each(50.0));
    }
    scrape_each(100.0);
    site.await_history("web", &[4, 8]);
}

#[test]
fn probed_pods_that_go_away_hide_no_scrape() {
    let watched = Watched::new("gone", &[("web", 2), ("batch", 4)]);
    watched.site.delete("Deployment", "batch");
    watched.site.pods(2);
    assert!(watched.probes_to_notice(watched.scrape(0)) <= 5);

    watched.await_probes(1);
    let old = watched.site.pods(2);
    watched.site.kubectl(&["delete", "pods", "--all"]);
    let began = Instant::now();
    watched.site.load("web", 150.0);
    let is_new = |pod: &PodInfo| pod.ready && old.iter().all(|old| old.name != pod.name);
    eventually("the new pods to run", || holds!(watched.site.pods(2).iter().all(is_new), "not yet"));
    let scraped = watched.scrape(0);
    assert!(watched.probes_to_notice(scraped) <= 2);
    let noticed = eventually("a read", || watched.bulk_reads(scraped).first().copied().ok_or_else(String::new));
    let before = watched.bulk_reads(began).into_iter().rfind(|at| *at < noticed).unwrap_or(began);
    assert!(noticed - before < LONGEST_ROUND / 2, "it waited for the periodic read");
    watched.site.await_history("web", &[2, 3]);
}

#[test]
fn a_backend_that_stamps_each_reply_anew_is_read_seldom_and_compounds_no_faster_than_under_the_hpa() {
    let (site, proxy) = (CLUSTER.site("restamped"), Proxy::to(&CLUSTER));
    CLUSTER.metrics.set_quirk("restamped", Quirk::Restamped);
    site.each_pod_uses("web", Usage::of(60.0, 10));
    site.run(deployment("web", 5, "100m"));
    site.autoscale("web", json!({"metrics": [cpu(50)], "maxReplicas": 10}));
    let began = Instant::now();
    let _operator = proxy.operator(&CLUSTER, &["--namespaces", "restamped"]);
    site.await_history("web", &[5, 6, 8, 10]);
    let steps = site.timeline("web");
    // The history's own watch may report the first step late.
    assert!(steps[3].1 - began >= Duration::from_secs(30), "{steps:?}");

    // Six reads in a row must take at least as long as they would at twelve a minute.
    let reads =
        || proxy.calls_since(steps[1].1 + Duration::from_secs(3)).into_iter().filter(is_bulk_read).collect::<Vec<_>>();
    eventually("six more reads", || holds!(reads().len() >= 6, "{}", reads().len()));
    assert!(reads()[5].at - reads()[0].at >= Duration::from_secs(25), "{:?}", reads());
}
