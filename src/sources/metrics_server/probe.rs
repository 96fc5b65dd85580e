//! Notices a scrape. `metrics.k8s.io` has no watch, but all of its samples change at a scrape, so asking for one pod's
//! timestamp at a time tells when to read them all.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;
use kube::api::GetParams;
use serde::Deserialize;
use tokio::time::{Instant, sleep_until, timeout};

use super::usage::Usage;
use crate::cluster::{Api, calls, pod_metrics};
use crate::engine::Time;
use crate::lock::lock;

const PROBE_PERIOD: Duration = Duration::from_millis(400);
const PROBED_PODS: usize = 8;
const SHORTEST_ROUND: Duration = Duration::from_secs(1);
/// With no pod to probe, a bulk read is the only way to learn of a scrape.
const BLIND_ROUND: Duration = Duration::from_secs(3);
const LONGEST_ROUND: Duration = Duration::from_secs(15);

/// The pods to probe in this round, which lasts from one bulk read to the next. `None` until a read has ended.
#[derive(Default)]
pub struct Prober(Mutex<Option<VecDeque<Probe>>>);

struct Probe {
    namespace: Arc<str>,
    pod: String,
    sampled: Time,
}

#[derive(Deserialize)]
struct Stamped {
    timestamp: Timestamp,
}

impl Prober {
    /// The reads that end first are the most likely to have just missed a scrape, so their pods are probed.
    pub fn note_read(&self, usage: &Usage) {
        let mut probes = lock(&self.0);
        let probes = probes.get_or_insert_default();
        let chosen = usage.choose(PROBED_PODS.saturating_sub(probes.len()));
        probes.extend(chosen.map(|(namespace, pod, sampled)| Probe {
            namespace: namespace.clone(),
            pod: pod.into(),
            sampled,
        }));
    }

    /// Ends when the next bulk read is due.
    pub async fn round(&self, api: &Api) {
        let began = Instant::now();
        let _ = timeout(LONGEST_ROUND, self.await_scrape(api, began)).await;
        sleep_until(began + SHORTEST_ROUND).await;
        *lock(&self.0) = None;
    }

    async fn await_scrape(&self, api: &Api, began: Instant) {
        let mut due = began + PROBE_PERIOD;
        loop {
            sleep_until(due).await;
            due = Instant::now() + PROBE_PERIOD;
            let probe = match lock(&self.0).as_mut().map(VecDeque::pop_front) {
                Some(Some(probe)) => probe,
                Some(None) if began.elapsed() >= BLIND_ROUND => return,
                _ => continue,
            };
            let call = calls(&pod_metrics(), Some(&probe.namespace)).get(&probe.pod, &GetParams::default());
            match api.call::<Stamped>(call).await {
                Ok(Stamped { timestamp }) if Time::from(timestamp) > probe.sampled => return,
                // They take turns, so that one node with a stuck timestamp hides no scrape.
                Ok(_) => lock(&self.0).get_or_insert_default().push_back(probe),
                // A pod that has gone says nothing of the scrape, so the next is asked at once.
                Err(error) if error.code() == Some(404) => due = Instant::now(),
                Err(_) => {}
            }
        }
    }
}
