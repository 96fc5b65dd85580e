//! Steady, noisy load: the same spec under the same load, read every second and every 15 s.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::apps::normal;
use crate::fixtures::{deployment, merged, scrape};
use crate::{Cluster, Site};

const PAIRS: usize = 20;
const SERIES: [(&str, &str); 2] = [("counter", "http_requests_total"), ("gauge", "in_hand")];
/// The load strays from its mean by this share, as a standard deviation, and keeps most of that for a few seconds.
const NOISE: f64 = 0.2;
const MEMORY: f64 = 0.8;

pub fn run(cluster: &Cluster, length: Duration) -> String {
    let site = cluster.site("noise");
    let (apps, mut rng) = (site.apps(), fastrand::Rng::with_seed(1));
    let names = |pair: usize| {
        SERIES
            .into_iter()
            .flat_map(move |(kind, series)| [1, 15].map(|poll| (format!("{kind}-{poll}-{pair}"), series, poll)))
    };
    let mut loads: Vec<_> = (0..PAIRS).map(|_| (300.0 + 400.0 * rng.f64(), 0.0)).collect();
    for (pair, (mean, _)) in loads.iter().enumerate() {
        for (name, series, poll) in names(pair) {
            let replicas = (mean / 100.0).ceil() as usize;
            apps.traffic(&name, *mean);
            site.create(apps.with_port(deployment(&name, replicas as i64, "100m")));
            apps.pods(&name, replicas);
            // With the default window of five minutes, there would be few rescales to count.
            let behavior = json!({"scaleDown": {"stabilizationWindowSeconds": 60}});
            site.autoscale(
                &name,
                json!({"metrics": [merged(scrape(series, 100), json!({"pollSeconds": poll}))], "behavior": behavior}),
            );
        }
    }
    let began = Instant::now();
    while began.elapsed() < length {
        for (pair, (mean, drift)) in loads.iter_mut().enumerate() {
            *drift = MEMORY * *drift + (1.0 - MEMORY * MEMORY).sqrt() * normal(&mut rng);
            names(pair).for_each(|(name, ..)| apps.traffic(&name, (*mean * (1.0 + NOISE * *drift)).max(0.0)));
        }
        std::thread::sleep(Duration::from_secs(1));
    }

    let mut table = "| | Replica-hours | Rescales |\n| --- | --- | --- |\n".to_owned();
    for ((kind, _), poll) in SERIES.into_iter().flat_map(|series| [(series, 15), (series, 1)]) {
        let each = (0..PAIRS).map(|pair| usage(&site, &format!("{kind}-{poll}-{pair}"), began, began + length));
        let (hours, rescales) = each.fold((0.0, 0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
        table += &format!("| A {kind}, every {poll} s | {hours:.1} | {rescales} |\n");
    }
    table
}

/// The replica-hours and the rescales between two moments.
fn usage(site: &Site, name: &str, from: Instant, until: Instant) -> (f64, usize) {
    let timeline = site.timeline(name);
    let ends = timeline.iter().skip(1).map(|(_, at)| *at).chain([until]);
    let pod_seconds =
        |((count, at), end): (&(i64, Instant), Instant)| *count as f64 * (end.min(until) - from.max(*at)).as_secs_f64();
    let rescales = timeline.iter().filter(|(_, at)| (from..until).contains(at)).count();
    (timeline.iter().zip(ends).map(pod_seconds).sum::<f64>() / 3600.0, rescales)
}
