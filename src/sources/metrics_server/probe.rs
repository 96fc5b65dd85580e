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
use crate::cluster::{Api, ApiError, Discovery, calls};
use crate::engine::Time;
use crate::lock::lock;

const PROBE_PERIOD: Duration = Duration::from_millis(400);
const PROBED_PODS: usize = 8;
const SHORTEST_ROUND: Duration = Duration::from_secs(1);
/// With no pod to probe, a bulk read is the only way to learn of a scrape.
const BLIND_ROUND: Duration = Duration::from_secs(3);
const LONGEST_ROUND: Duration = Duration::from_secs(15);
/// Some backends, such as prometheus-adapter, stamp each sample with the time of the request. They are read this often.
const RESTAMPED_ROUND: Duration = Duration::from_millis(7500);
/// No kubelet has new figures this soon, so two timestamps that are closer were made up for the request.
const SHORTEST_SCRAPE: Duration = Duration::from_secs(2);
/// It takes this many such pairs in a row to tell.
const RESTAMPS_NEEDED: u32 = 2;

/// A round lasts from one bulk read to the next.
#[derive(Default)]
pub struct Prober {
    /// The pods to probe in this round. `None` until a read has ended.
    probes: Mutex<Option<VecDeque<Probe>>>,
    /// The pod that ended the last round, and how many times in a row it had a new timestamp a second later.
    witness: Mutex<Option<(Probe, u32)>>,
}

#[derive(Clone)]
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
        let mut probes = lock(&self.probes);
        let probes = probes.get_or_insert_default();
        let chosen = usage.choose(PROBED_PODS.saturating_sub(probes.len()));
        probes.extend(chosen.map(|(namespace, pod, sampled)| Probe {
            namespace: namespace.clone(),
            pod: pod.into(),
            sampled,
        }));
    }

    /// Ends when the next bulk read is due.
    pub async fn round(&self, api: &Api, discovery: &Discovery) {
        let began = Instant::now();
        let ask = |probe: Probe| async move {
            let call =
                calls(&discovery.pod_metrics().await, Some(&probe.namespace)).get(&probe.pod, &GetParams::default());
            Ok(Time::from(api.call::<Stamped>(call).await?.timestamp))
        };
        let witness = timeout(LONGEST_ROUND, self.await_scrape(ask, began)).await;
        // If no read has ended in this round, nobody may need usage any more, as on a standby.
        let is_needed = lock(&self.probes).take().is_some();
        *lock(&self.witness) = witness.ok().flatten().filter(|_| is_needed);
    }

    /// Returns the next round's witness.
    async fn await_scrape<Asked: Future<Output = Result<Time, ApiError>>>(
        &self,
        ask: impl Fn(Probe) -> Asked,
        began: Instant,
    ) -> Option<(Probe, u32)> {
        let (witness, mut due) = (lock(&self.witness).take(), began + SHORTEST_ROUND);
        sleep_until(due).await;
        let mut asked = None;
        if let Some((probe, _)) = &witness {
            (asked, due) = (ask(probe.clone()).await.ok(), due + PROBE_PERIOD);
        }
        if let Some(((probe, restamps), sampled)) = witness.zip(asked).filter(|((probe, _), at)| *at > probe.sampled) {
            let restamps = restamps.saturating_add(u32::from(sampled.since(probe.sampled) < SHORTEST_SCRAPE));
            if restamps < RESTAMPS_NEEDED {
                return Some((Probe { sampled, ..probe }, restamps));
            }
            sleep_until(began + RESTAMPED_ROUND).await;
            return Some((Probe { sampled: ask(probe.clone()).await.ok()?, ..probe }, restamps));
        }
        loop {
            sleep_until(due).await;
            due = Instant::now() + PROBE_PERIOD;
            let probe = match lock(&self.probes).as_mut().map(VecDeque::pop_front) {
                Some(Some(probe)) => probe,
                Some(None) if began.elapsed() >= BLIND_ROUND => return None,
                _ => continue,
            };
            match ask(probe.clone()).await {
                Ok(sampled) if sampled > probe.sampled => return Some((Probe { sampled, ..probe }, 0)),
                // They take turns, so that one node with a stuck timestamp hides no scrape.
                Ok(_) => lock(&self.probes).get_or_insert_default().push_back(probe),
                // A pod that has gone says nothing of the scrape, so the next is asked at once.
                Err(error) if error.code() == Some(404) => due = Instant::now(),
                Err(error) => due += error.retry_after().unwrap_or_default(),
            }
        }
    }
}
