//! From a doubling of load to enough pods: the stock HPA on CPU, and Trimtab on CPU and on `Scrape`, side by side.

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;

use super::{PATIENCE, median_and_slowest, seconds_until};
use crate::fixtures::{AGE, as_hpa, autoscaler, cpu, deployment, scrape, with_template};
use crate::{Cluster, eventually_within, holds};

const CONTENDERS: [(&str, &str); 3] = [("hpa", "HPA, CPU"), ("cpu", "Trimtab, CPU"), ("scrape", "Trimtab, `Scrape`")];
const WORKLOADS: usize = 30;
/// Five pods are at 95% of their target, so twice the load calls for 10. With 9 it is within the tolerance.
const LOAD: f64 = 4.75;
const ENOUGH: i64 = 9;
const RIGHT: i64 = 10;
/// The doublings are this far apart, so that they meet every phase of the 15 s loops.
const STAGGER: Duration = Duration::from_millis(2300);
/// How long overshoots are watched for.
const AFTERMATH: Duration = Duration::from_secs(90);

pub fn run(cluster: &Cluster) -> String {
    let site = cluster.site("surge");
    let (apps, _hpa) = (site.apps(), cluster.start_hpa(&[]));
    let names = |number: usize| CONTENDERS.map(|(prefix, _)| format!("{prefix}-{number}"));
    let set_load = |number, pods: f64| {
        let [hpa, cpu, scraped] = names(number);
        [hpa, cpu].iter().for_each(|name| site.load(name, pods * 50.0));
        apps.traffic(&scraped, pods * 100.0);
    };
    for number in 0..WORKLOADS {
        set_load(number, LOAD);
        let [hpa, on_cpu, scraped] = names(number);
        for name in [&hpa, &on_cpu, &scraped] {
            let true_age = json!({"metadata": {"annotations": {AGE: "0"}}});
            site.create(with_template(apps.with_port(deployment(name, 5, "100m")), true_age));
        }
        apps.randomise(&scraped);
        site.create(as_hpa(autoscaler(&hpa, json!({"minReplicas": 5, "metrics": [cpu(50)]}))));
        site.autoscale(&on_cpu, json!({"minReplicas": 5, "metrics": [cpu(50)]}));
        site.autoscale(&scraped, json!({"minReplicas": 5, "metrics": [scrape("http_requests_total", 100)]}));
    }
    for [_, on_cpu, _] in (0..WORKLOADS).map(names) {
        eventually_within(PATIENCE, "every pod to be counted", || {
            let pods = site.status(&on_cpu)["decision"]["metrics"][0]["pods"].clone();
            holds!(pods == "5 counted", "{on_cpu}: {pods}")
        });
    }
    (0..2).for_each(|_| cluster.metrics.await_scrape());

    let double = |number| {
        sleep(STAGGER);
        names(number).iter().for_each(|name| assert_eq!(site.history(name), [5], "{name} moved before its load did"));
        set_load(number, 2.0 * LOAD);
        Instant::now()
    };
    let doubled: Vec<_> = (0..WORKLOADS).map(double).collect();
    let seconds = [0, 1, 2].map(|contender| {
        let each =
            doubled.iter().enumerate().map(|(number, at)| seconds_until(&site, &names(number)[contender], ENOUGH, *at));
        median_and_slowest(each.collect())
    });
    sleep(AFTERMATH);

    let mut table = "| | Median, s | Slowest, s | Overshoots |\n| --- | --- | --- | --- |\n".to_owned();
    for (contender, ((_, title), [median, slowest])) in CONTENDERS.iter().zip(seconds).enumerate() {
        let overshot = |number: &usize| site.history(&names(*number)[contender]).iter().any(|count| *count > RIGHT);
        let overshoots = (0..WORKLOADS).filter(overshot).count();
        table += &format!("| {title} | {median:.1} | {slowest:.1} | {overshoots} of {WORKLOADS} |\n");
    }
    table
}
