//! The sources that tell of each pod: metrics-server, and the pods' own pages.

use std::collections::HashMap;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::HUGE_HTTP;
use crate::Site;
use crate::apps::Apps;
use crate::contract::{Facts, Subject};
use crate::fixtures::{AGE, deployment, with_template};
use crate::line::{Fault, Line};

/// The jobs in each queue, for a server that has no queues of its own.
#[derive(Default)]
pub struct Levels(pub Mutex<HashMap<String, f64>>);

impl Levels {
    /// Returns the new level.
    pub fn change(&self, queue: &str, by: f64) -> f64 {
        let mut levels = self.0.lock();
        let level = levels.entry(queue.into()).or_default();
        *level += by;
        *level
    }
}

/// Ten jobs take half of a pod's 100m.
const MILLICORES_FOR_A_JOB: f64 = 5.0;

pub struct Cpu(Site<'static>, Levels);

impl Cpu {
    pub fn start(site: &Site<'static>) -> Self {
        Self(Site { cluster: site.cluster, namespace: site.namespace.clone() }, Levels::default())
    }
}

impl Subject for Cpu {
    fn facts(&self) -> Facts {
        Facts { kind: "Resource", ..Facts::default() }
    }

    fn block(&self, _: &str) -> Value {
        json!({})
    }

    fn add(&self, queue: &str, jobs: u32) {
        self.0.load(queue, self.1.change(queue, jobs.into()) * MILLICORES_FOR_A_JOB);
    }

    fn finish(&self, queue: &str, jobs: u32) {
        self.0.load(queue, self.1.change(queue, -f64::from(jobs)) * MILLICORES_FOR_A_JOB);
    }

    fn restart(&self, outage: &dyn Fn()) {
        self.0.cluster.restart_metrics_server(outage);
    }

    /// Its pods have their true ages, so that the rules for starting pods apply.
    fn workload(&self, queue: &str, replicas: i64, _: &Line) -> Value {
        with_template(deployment(queue, replicas, "100m"), json!({"metadata": {"annotations": {AGE: "0"}}}))
    }
}

/// A job is one request a second.
pub struct Scrape {
    apps: Apps,
    levels: Levels,
    lines: Mutex<Vec<Line>>,
}

impl Scrape {
    pub fn start(site: &Site) -> Self {
        Self { apps: site.apps(), levels: Levels::default(), lines: Mutex::default() }
    }
}

impl Subject for Scrape {
    fn facts(&self) -> Facts {
        let misspelling = Some((json!({"names": ["http_request_total"]}), "http_request_total"));
        Facts { kind: "Scrape", huge_reply: HUGE_HTTP, misspelling, ..Facts::default() }
    }

    fn block(&self, _: &str) -> Value {
        json!({"port": "http", "names": ["http_requests_total"]})
    }

    fn add(&self, queue: &str, jobs: u32) {
        self.apps.traffic(queue, self.levels.change(queue, jobs.into()));
    }

    fn finish(&self, queue: &str, jobs: u32) {
        self.apps.traffic(queue, self.levels.change(queue, -f64::from(jobs)));
    }

    fn restart(&self, outage: &dyn Fn()) {
        let lines = self.lines.lock();
        lines.iter().for_each(|line| line.spoil(Fault::FailsOneIn(1)));
        outage();
        self.apps.reset_counters();
        lines.iter().for_each(Line::heal);
    }

    fn workload(&self, queue: &str, replicas: i64, line: &Line) -> Value {
        self.lines.lock().push(line.clone());
        self.apps.behind(queue, line);
        self.apps.with_port(deployment(queue, replicas, "100m"))
    }
}
