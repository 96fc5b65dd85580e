//! The default window of 300 s, at its real length, across a crash.

use std::time::{Duration, Instant};

use e2e::fixtures::*;
use e2e::{Cluster, ClusterOptions, eventually_within, holds};
use serde_json::json;

/// Not a guess at how long something takes: the window's own clock is what is tested.
fn at(began: Instant, seconds: u64) {
    std::thread::sleep((began + Duration::from_secs(seconds)).saturating_duration_since(Instant::now()));
}

#[test]
#[ignore = "takes six minutes: cargo test-minutes"]
fn a_window_that_had_run_200_seconds_resumes_unless_the_outage_was_long() {
    let cluster =
        Cluster::start(ClusterOptions { scrape_interval: Duration::from_secs(15), ..ClusterOptions::default() });
    let [short, long] = ["short", "long"].map(|name| cluster.site(name));
    let start = |namespace| cluster.operator(&["--namespaces", namespace]);
    let operators = (start("short"), start("long"));
    for site in [&short, &long] {
        site.load("web", 100.0);
        site.run(deployment("web", 4, "100m"));
    }
    let began = Instant::now();
    [&short, &long].iter().for_each(|site| site.autoscale("web", json!({"metrics": [cpu(50)]})));
    let held_until = |site: &e2e::Site| site.status("web")["decision"]["heldUntil"].clone();
    [&short, &long].iter().for_each(|site| drop(site.await_condition("web", "AbleToScale=True/ScaleDownStabilized")));
    let first_end = held_until(&long);

    at(began, 200);
    drop(operators);
    let _short = start("short");
    eventually_within(Duration::from_secs(200), "the shrink", || {
        holds!(short.history("web") == [4, 2], "{:?}", short.history("web"))
    });
    let shrank_after = (short.timeline("web")[1].1 - began).as_secs();
    assert!(
        (300..400).contains(&shrank_after),
        "a new window would have ended at 500 s; it shrank at {shrank_after} s"
    );

    at(began, 325);
    let _long = start("long");
    long.await_status("web", "a new window", |status| status["decision"]["heldUntil"].as_str() > first_end.as_str());
    assert_eq!(long.history("web"), [4]);
}
