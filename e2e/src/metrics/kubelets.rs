//! Simulated kubelets for a real metrics-server to scrape. Like a real one, each serves `/metrics/resource` from a
//! cache, in which a container's figures are refreshed every 10 to 20 s, at its own phase.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::ops::RangeInclusive;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use axum::Router;
use axum::routing::get;
use fastrand::Rng;
use jiff::Timestamp;
use parking_lot::Mutex;

use super::{Key, State};
use crate::server::{Authority, Server};

const NODES: usize = 3;
/// cAdvisor waits 10 s between two looks at a container, plus a random jitter of up to as much again.
const REFRESH_MILLIS: RangeInclusive<i64> = 10_000..=20_000;
/// How often the counters take up a change in the load.
const TICK: Duration = Duration::from_millis(200);
/// metrics-server takes a counter of zero for a fault and drops the pod, so every container has used this to start.
const FIRST_CPU_SECONDS: f64 = 0.001;

#[derive(Clone, Copy, Debug, PartialEq)]
struct Figures {
    /// In Unix milliseconds, as are all times here.
    at: i64,
    cpu_seconds: f64,
    memory_bytes: u64,
}

struct Container {
    started: i64,
    actual: Figures,
    cached: Figures,
    refresh_due: i64,
}

impl Container {
    fn new(started: i64, now: i64) -> Self {
        let figures = Figures { at: now, cpu_seconds: FIRST_CPU_SECONDS, memory_bytes: 0 };
        Self { started, actual: figures, cached: figures, refresh_due: now }
    }

    fn run_until(&mut self, now: i64, cores: f64, memory_bytes: u64, rng: &mut Rng) {
        let used = cores * (now - self.actual.at).max(0) as f64 / 1000.0;
        self.actual = Figures { at: now, cpu_seconds: self.actual.cpu_seconds + used, memory_bytes };
        if now >= self.refresh_due {
            (self.cached, self.refresh_due) = (self.actual, now + rng.i64(REFRESH_MILLIS));
        }
    }
}

/// By pod and container name.
type Containers = BTreeMap<(Key, String), Container>;

/// Starts one kubelet for each node. They run the pods of `state`, under its loads, for as long as it lives.
pub(super) fn start(state: &Arc<Mutex<State>>, authority: &Authority) -> Vec<Server> {
    let containers = Arc::<Mutex<Containers>>::default();
    let (running, loads) = (containers.clone(), Arc::downgrade(state));
    std::thread::spawn(move || keep_running(&running, &loads));
    let booted = Timestamp::now().as_millisecond();
    let kubelet = |node| {
        let (containers, state) = (containers.clone(), Arc::downgrade(state));
        let serve = async move || {
            // metrics-server asks every node once in a scrape, so one node's requests count the scrapes.
            if let Some(state) = state.upgrade().filter(|_| node == 0) {
                state.lock().scrapes.push(Instant::now());
            }
            exposition(&containers.lock(), node, booted)
        };
        Server::https(Router::new().route("/metrics/resource", get(serve)), authority, None)
    };
    (0..NODES).map(kubelet).collect()
}

fn keep_running(containers: &Mutex<Containers>, state: &Weak<Mutex<State>>) {
    let mut rng = Rng::new();
    while let Some(state) = state.upgrade() {
        run_until(&mut containers.lock(), &state.lock(), Timestamp::now().as_millisecond(), &mut rng);
        drop(state);
        std::thread::sleep(TICK);
    }
}

fn run_until(containers: &mut Containers, state: &State, now: i64, rng: &mut Rng) {
    let mut before: HashMap<_, _> = std::mem::take(containers).into_iter().collect();
    for (key, pod, usage) in state.usages() {
        let started = pod.started.map_or(now, Timestamp::as_millisecond);
        for (name, cpu, memory) in usage.containers {
            let key = (key.clone(), name);
            // A pod that was made again under the same name starts its counters again.
            let known = before.remove(&key).filter(|known| pod.started.is_none() || known.started == started);
            let mut container = known.unwrap_or_else(|| Container::new(started, now));
            container.run_until(now, amount(&cpu, "n") as f64 / 1e9, amount(&memory, "Ki") << 10, rng);
            containers.insert(key, container);
        }
    }
}

fn amount(quantity: &str, unit: &str) -> u64 {
    let amount = quantity.strip_suffix(unit).and_then(|number| number.parse().ok());
    amount.expect("a kubelet's load is made with Usage::of and Usage::and")
}

fn exposition(containers: &Containers, node: usize, booted: i64) -> String {
    // Nothing here scales on a node's usage, but metrics-server is not ready without it: a tenth of a core, and 1 GiB.
    let now = Timestamp::now().as_millisecond();
    let mut text = format!(
        "node_cpu_usage_seconds_total {} {now}\nnode_memory_working_set_bytes {} {now}\n",
        FIRST_CPU_SECONDS + (now - booted) as f64 / 10_000.0,
        1 << 30
    );
    for (((namespace, pod), name), container) in containers {
        if super::node_of(pod, NODES) != node {
            continue;
        }
        let Figures { at, cpu_seconds, memory_bytes } = container.cached;
        for (series, value) in [
            ("cpu_usage_seconds_total", cpu_seconds),
            ("memory_working_set_bytes", memory_bytes as f64),
            ("start_time_seconds", container.started as f64 / 1000.0),
        ] {
            let labels = format!(r#"container="{name}",namespace="{namespace}",pod="{pod}""#);
            let _ = writeln!(text, "container_{series}{{{labels}}} {value} {at}");
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_container_is_refreshed_every_10_to_20_s_at_its_own_phase_and_its_counter_gives_the_load() {
        let mut rng = Rng::with_seed(1);
        let [one, other] = [(); 2].map(|()| {
            let (mut container, mut served) = (Container::new(0, 0), Vec::new());
            for now in (0..600_000).step_by(200) {
                container.run_until(now, 0.25, 64, &mut rng);
                served.push(container.cached);
            }
            served.dedup();
            served
        });
        assert!((30..=60).contains(&one.len()), "{} refreshes", one.len());
        for [before, after] in one.array_windows() {
            let millis = after.at - before.at;
            assert!(REFRESH_MILLIS.contains(&millis), "{millis} ms");
            assert!(((after.cpu_seconds - before.cpu_seconds) * 1000.0 / millis as f64 - 0.25).abs() < 1e-9);
        }
        assert!(one.iter().filter(|figures| other.iter().any(|theirs| theirs.at == figures.at)).count() < 5);
    }
}
