//! The soak test's workloads: a fifth each on CPU, on CPU with a forecast, on `Scrape`, on a Redis list and on Kafka.

use e2e::Site;
use e2e::apps::Apps;
use e2e::brokers::{Kafka, Valkey};
use e2e::fixtures::{average, cpu, deployment, granted, scrape};
use serde_json::{Value, json};

pub const MIN: i64 = 2;
pub const MAX: i64 = 7;
/// The most pods, and the period in seconds.
pub const UP: (i64, i64) = (2, 20);
pub const DOWN: (i64, i64) = (1, 30);
/// The load that calls for one pod, in each kind's own unit.
const EACH: i64 = 50;
pub const MOST_LOAD: u32 = 500;
/// All groups read one topic, which has more partitions than a workload has pods.
const TOPIC: &str = "jobs";
const PARTITIONS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Cpu,
    Forecast,
    Scrape,
    Redis,
    Kafka,
}

pub const KINDS: [Kind; 5] = [Kind::Cpu, Kind::Forecast, Kind::Scrape, Kind::Redis, Kind::Kafka];

pub struct Fleet<'a> {
    pub site: Site<'a>,
    pub workloads: Vec<(String, Kind)>,
    pub valkey: Valkey,
    pub kafka: Kafka,
    apps: Apps,
}

impl<'a> Fleet<'a> {
    pub fn create(site: Site<'a>, size: u16) -> Self {
        let workloads = (0..size).zip(KINDS.iter().cycle()).map(|(number, kind)| (format!("web-{number}"), *kind));
        let (valkey, kafka) = (Valkey::start("appendonly yes"), Kafka::start(false));
        let fleet = Self { apps: site.apps(), site, workloads: workloads.collect(), valkey, kafka };
        fleet.kafka.create_topic(TOPIC, &[&[1, 2, 3][..]; PARTITIONS]);
        fleet.kafka.produce(TOPIC, 0, MOST_LOAD as i32);
        let rules = |(pods, period), window| json!({"stabilizationWindowSeconds": window, "policies": [{"type": "Pods", "value": pods, "periodSeconds": period}]});
        for (number, (name, kind)) in fleet.workloads.iter().enumerate() {
            fleet.set_load(number, 100);
            let workload = deployment(name, MIN, "100m");
            fleet.site.create(if *kind == Kind::Scrape { fleet.apps.with_port(workload) } else { workload });
            let metric = match kind {
                Kind::Cpu | Kind::Forecast => cpu(EACH),
                Kind::Scrape => scrape("http_requests_total", EACH),
                Kind::Redis => json!({"type": "Redis", "redis": {"key": name, "target": average(EACH)}}),
                Kind::Kafka => json!({"type": "Kafka", "kafka": {"group": name, "target": average(EACH)}}),
            };
            let behavior = json!({"scaleUp": rules(UP, 0), "scaleDown": rules(DOWN, 10)});
            let mut spec = json!({"minReplicas": MIN, "maxReplicas": MAX, "metrics": [metric], "behavior": behavior});
            if *kind == Kind::Forecast {
                spec["forecast"] = json!({"mode": "Active"});
            }
            fleet.site.autoscale(name, spec);
        }
        fleet
    }

    /// The operator's config file.
    pub fn config(&self) -> Value {
        let (redis, kafka) = (json!({"address": self.valkey.url()}), json!({"address": self.kafka.address()}));
        granted(&json!({"redis": {"default": redis}, "kafka": {"default": kafka}}), &self.site.namespace)
    }

    pub fn set_load(&self, number: usize, load: u32) {
        let (name, kind) = &self.workloads[number];
        match kind {
            Kind::Cpu | Kind::Forecast => self.site.load(name, load.into()),
            Kind::Scrape => self.apps.traffic(name, load.into()),
            Kind::Redis => {
                let script = "redis.call('DEL', KEYS[1]) for _ = 1, ARGV[1] do redis.call('RPUSH', KEYS[1], 'job') end";
                self.valkey.run_words(&["EVAL", script, "1", name, &load.to_string()]);
            }
            Kind::Kafka => {
                let mut offsets = [0; PARTITIONS];
                offsets[0] = (MOST_LOAD - load).into();
                self.kafka.commit(name, TOPIC, &offsets);
            }
        }
    }
}
