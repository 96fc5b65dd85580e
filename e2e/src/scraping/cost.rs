//! What it costs the operator to read many pods.

use std::io::Write;
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use axum::response::IntoResponse;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;

use super::{median_and_slowest, seconds_until};
use crate::fixtures::{deployment, scrape};
use crate::{Cluster, Operator};

const PAGE_BYTES: usize = 50_000;
/// Long enough for every workload's first 15 s of readings.
const SETTLING: Duration = Duration::from_secs(25);
const MEASURING: Duration = Duration::from_secs(45);
const DOUBLINGS: usize = 20;

/// Histograms, which are most of a real page, with figures that compress as badly as real ones.
pub fn filler(bytes: usize) -> String {
    let (mut text, mut rng) = (String::new(), fastrand::Rng::with_seed(1));
    while text.len() < bytes {
        let route = text.len();
        text += &format!("# HELP step_{route}_seconds How long it took.\n# TYPE step_{route}_seconds histogram\n");
        for bound in ["0.005", "0.01", "0.025", "0.05", "0.1", "0.25", "0.5", "1", "2.5", "5", "10", "+Inf"] {
            let labels = format!(r#"code="200",handler="/api/v1/{route}",le="{bound}""#);
            text += &format!("step_{route}_seconds_bucket{{{labels}}} {}\n", rng.u32(..1_000_000));
        }
    }
    text
}

pub fn gzipped(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(text.as_bytes()).and_then(|()| encoder.finish()).expect("memory can be written")
}

/// `start` starts an operator for the namespace `cost`.
pub fn run(cluster: &Cluster, workloads: usize, start: impl Fn() -> Operator) -> String {
    let site = cluster.site("cost");
    let (apps, names) = (site.apps(), (0..workloads).map(|number| format!("app-{number}")).collect::<Vec<_>>());
    for name in &names {
        apps.traffic(name, 475.0);
        site.create(apps.with_port(deployment(name, 5, "100m")));
        site.autoscale(name, json!({"minReplicas": 5, "metrics": [scrape("http_requests_total", 100)]}));
    }
    names.iter().for_each(|name| drop(apps.pods(name, 5)));

    let mut table = "| Pages | Pages a second | Cores | Peak memory, MiB | Median to enough pods, s | Slowest, s |\n\
                     | --- | --- | --- | --- | --- | --- |\n"
        .to_owned();
    let filler = Arc::new(filler(PAGE_BYTES));
    for (is_gzip, doubled) in [false, true].into_iter().zip(names.chunks(DOUBLINGS)) {
        // The bulk is compressed once, as a gzip member of its own, or the pods would need more CPU than there is.
        let bulk = Arc::new(if is_gzip { gzipped(&filler) } else { filler.as_bytes().to_vec() });
        for (name, bulk) in names.iter().zip(std::iter::repeat(bulk)) {
            apps.answer(name, move |visit| {
                Some(match is_gzip {
                    true => ([("content-encoding", "gzip")], [&bulk[..], &gzipped(&visit.usual_page())].concat())
                        .into_response(),
                    false => [&bulk[..], visit.usual_page().as_bytes()].concat().into_response(),
                })
            });
        }
        let (operator, visits) = (start(), || names.iter().map(|name| apps.visits(name)).sum::<usize>() as f64);
        sleep(SETTLING);
        let (began, cpu, pages) = (Instant::now(), operator.cpu_seconds(), visits());
        sleep(MEASURING);
        let [cores, pages] =
            [operator.cpu_seconds() - cpu, visits() - pages].map(|all| all / began.elapsed().as_secs_f64());
        let double = |name: &String| {
            sleep(Duration::from_millis(370));
            apps.traffic(name, 950.0);
            Instant::now()
        };
        let times: Vec<_> = doubled.iter().map(double).collect();
        let seconds = doubled.iter().zip(times).map(|(name, at)| seconds_until(&site, name, 9, at));
        let [median, slowest] = median_and_slowest(seconds.collect());
        let (kind, peak) = (if is_gzip { "gzip" } else { "plain" }, operator.memory_kib("VmHWM") / 1024);
        table += &format!(
            "| {} kB, {kind} | {pages:.0} | {cores:.2} | {peak} | {median:.1} | {slowest:.1} |\n",
            filler.len() / 1000
        );
    }
    table
}
