//! Real brokers through a doubling and a halving of the load.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::workers::{Line, Stream, Topic, Workers};
use crate::brokers::{Kafka, Valkey};
use crate::fixtures::average;
use crate::{Cluster, ClusterOptions, Site};

pub const RATES: [f64; 3] = [200.0, 400.0, 200.0];
/// The count may take this long to settle, of which the scale-down window is five minutes, and is then judged.
const SETTLING: Duration = Duration::from_secs(540);
const JUDGED: Duration = Duration::from_secs(300);
const STARTUP: Duration = Duration::from_secs(30);
const FIRST_COUNT: i64 = 15;

pub struct Outcome {
    pub name: &'static str,
    /// For each rate, the fewest pods that keep up.
    pub needs: [f64; 3],
    /// For each rate, the lowest and the highest count while it was judged.
    pub counts: Vec<(i64, i64)>,
    pub history: Vec<i64>,
}

impl Outcome {
    pub fn stays_near_the_need(&self) -> bool {
        let is_near = |count: i64, need: f64| (count as f64 / need - 1.0).abs() <= 0.25;
        self.counts.iter().zip(self.needs).all(|((low, high), need)| is_near(*low, need) && is_near(*high, need))
    }
}

fn follow(site: &Site, name: &'static str, line: impl Line, target: Value) -> Outcome {
    let needs = RATES.map(|rate| line.need(rate));
    let mut workers = Workers::create(site, (name, FIRST_COUNT), line, STARTUP, (target, json!({"maxReplicas": 96})));
    let counts = RATES.map(|rate| {
        let judged_from = Instant::now() + SETTLING;
        workers.run(rate, || Instant::now() < judged_from + JUDGED);
        let timeline = site.timeline(name);
        let first = timeline.iter().rposition(|(_, at)| *at <= judged_from).unwrap_or(0);
        timeline[first..].iter().fold((i64::MAX, 0), |(low, high), (count, _)| (low.min(*count), high.max(*count)))
    });
    Outcome { name, needs, counts: counts.into(), history: site.history(name) }
}

pub fn run() -> Vec<Outcome> {
    let (cluster, kafka, valkey) = (Cluster::start(ClusterOptions::default()), Kafka::start(false), Valkey::start(""));
    let config =
        json!({"kafka": {"default": {"address": kafka.address()}}, "redis": {"default": {"address": valkey.url()}}});
    let config = crate::fixtures::granted(&config, "drain");
    let _operator =
        cluster.operator(&["--config", &cluster.scratch.write("config.yaml", config.to_string()).to_string_lossy()]);
    let (site, kafka, valkey) = (&cluster.site("drain"), &kafka, &valkey);
    let drain = || json!({"type": "Drain", "seconds": 30});
    std::thread::scope(|scope| {
        let on_kafka = [("kafka-drain", drain()), ("kafka-backlog", average(100))]
            .map(|(name, target)| scope.spawn(move || follow(site, name, Topic::new(kafka, name), target)));
        let on_redis = [("redis-drain", drain()), ("redis-backlog", average(100))]
            .map(|(name, target)| scope.spawn(move || follow(site, name, Stream::new(valkey, name), target)));
        on_kafka.into_iter().chain(on_redis).map(|thread| thread.join().expect("it ran")).collect()
    })
}
