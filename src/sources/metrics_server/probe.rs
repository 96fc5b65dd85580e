//! Notices a scrape. `metrics.k8s.io` has no watch, but all of its samples change at a scrape, so asking for one pod's
//! timestamp at a time tells when to read them all.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;
use kube::api::GetParams;
use serde::Deserialize;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::usage::Usage;
use crate::cluster::{Api, ApiError, Discovery, calls};
use crate::engine::Time;
use crate::lock::lock;

const PROBE_PERIOD: Duration = Duration::from_millis(400);
const PROBED_PODS: usize = 8;
const SHORTEST_ROUND: Duration = Duration::from_secs(1);
/// With no pod to probe, a bulk read is the only way to learn of a scrape.
const BLIND_ROUND: Duration = Duration::from_secs(3);
/// Blind rounds in a row make at most eleven reads a minute, which leaves one for the check of an empty list.
const NEXT_BLIND_ROUND: Duration = Duration::from_millis(5500);
const LONGEST_ROUND: Duration = Duration::from_secs(15);
/// Some backends, such as prometheus-adapter, stamp each sample with the time of the request. They are read this often.
const RESTAMPED_ROUND: Duration = Duration::from_millis(7500);
/// Timestamps are in whole seconds.
const ROUNDING: Duration = Duration::from_secs(1);
/// It takes this many made-up timestamps in a row to tell.
const RESTAMPS_NEEDED: u32 = 2;

/// A round lasts from one bulk read to the next.
#[derive(Default)]
pub struct Prober {
    /// The pods to probe in this round. `None` until a read has ended.
    probes: Mutex<Option<VecDeque<Probe>>>,
    witness: Mutex<Option<Witness>>,
    /// True if the last round ended for want of a pod to probe.
    was_blind: AtomicBool,
}

/// The pod that ended the last round.
struct Witness {
    probe: Probe,
    /// When the request for its timestamp began.
    asked: Instant,
    /// How many times in a row it had a new timestamp when asked again.
    restamps: u32,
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
        let ask = |probe: Probe| async move {
            let call =
                calls(&discovery.pod_metrics().await, Some(&probe.namespace)).get(&probe.pod, &GetParams::default());
            Ok(Time::from(api.call::<Stamped>(call).await?.timestamp))
        };
        self.round_with(ask).await;
    }

    async fn round_with<Asked: Future<Output = Result<Time, ApiError>>>(&self, ask: impl Fn(Probe) -> Asked) {
        let began = Instant::now();
        let witness = timeout(LONGEST_ROUND, self.await_scrape(ask, began)).await;
        *lock(&self.probes) = None;
        self.was_blind.store(matches!(witness, Ok(None)), Ordering::Relaxed);
        *lock(&self.witness) = witness.ok().flatten();
    }

    /// Returns the next round's witness, or `None` if the round was blind.
    async fn await_scrape<Asked: Future<Output = Result<Time, ApiError>>>(
        &self,
        ask: impl Fn(Probe) -> Asked,
        began: Instant,
    ) -> Option<Witness> {
        let blind_round = if self.was_blind.load(Ordering::Relaxed) { NEXT_BLIND_ROUND } else { BLIND_ROUND };
        sleep_until(began + SHORTEST_ROUND).await;
        // Until a read has ended, it may be slow, or nobody may need usage any more, as on a standby.
        while lock(&self.probes).is_none() {
            sleep(PROBE_PERIOD).await;
        }
        let (witness, mut due) = (lock(&self.witness).take(), Instant::now());
        if let Some(Witness { probe, asked, restamps }) = witness {
            let asked_again = due;
            due += PROBE_PERIOD;
            if let Some(sampled) = ask(probe.clone()).await.ok().filter(|sampled| *sampled > probe.sampled) {
                // A scrape moves a timestamp by a whole interval, and a made-up one moves only as far as the clock.
                let is_made_up = sampled.since(probe.sampled) < asked.elapsed() + ROUNDING;
                let restamps = restamps.saturating_add(is_made_up.into());
                let mut witness = Witness { probe: Probe { sampled, ..probe }, asked: asked_again, restamps };
                if restamps >= RESTAMPS_NEEDED {
                    sleep_until(began + RESTAMPED_ROUND).await;
                    let asked = Instant::now();
                    if let Ok(sampled) = ask(witness.probe.clone()).await {
                        (witness.probe.sampled, witness.asked) = (sampled, asked);
                    }
                }
                return Some(witness);
            }
        }
        loop {
            sleep_until(due).await;
            let asked = Instant::now();
            due = asked + PROBE_PERIOD;
            let probe = match lock(&self.probes).as_mut().and_then(VecDeque::pop_front) {
                Some(probe) => probe,
                None if began.elapsed() >= blind_round => return None,
                None => continue,
            };
            match ask(probe.clone()).await {
                Ok(sampled) if sampled > probe.sampled => {
                    return Some(Witness { probe: Probe { sampled, ..probe }, asked, restamps: 0 });
                }
                // They take turns, so that one node with a stuck timestamp hides no scrape.
                Ok(_) => lock(&self.probes).get_or_insert_default().push_back(probe),
                // A pod that has gone says nothing of the scrape, so the next is asked at once.
                Err(error) if error.code() == Some(404) => due = Instant::now(),
                Err(error) => due += error.retry_after().unwrap_or_default(),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::Notify;

    use super::*;

    /// The milliseconds at which bulk reads begin, over five minutes. `get` gives a pod's timestamp at such a time,
    /// or a status code.
    async fn reads(pods: usize, (read_ms, get_ms): (u64, u64), get: impl Fn(i64) -> Result<i64, u16>) -> Vec<i64> {
        let (prober, news, began, mut reads) = (Prober::default(), Notify::new(), Instant::now(), Vec::new());
        let now = || began.elapsed().as_millis() as i64;
        let stamp = || get(now()).map(|at| Time(at - at % 1000)).map_err(|code| ApiError::refused(code, "", None));
        let reading = async {
            loop {
                reads.push(now());
                let probe = Probe { namespace: "shop".into(), pod: "web".into(), sampled: stamp().unwrap_or_default() };
                sleep(Duration::from_millis(read_ms)).await;
                *lock(&prober.probes) = Some(vec![probe; pods].into());
                news.notified().await;
            }
        };
        let ask = |_| async {
            sleep(Duration::from_millis(get_ms)).await;
            stamp()
        };
        let probing = async {
            loop {
                prober.round_with(&ask).await;
                news.notify_one();
            }
        };
        let _ = timeout(Duration::from_secs(299), async { tokio::join!(reading, probing) }).await;
        reads
    }

    fn most_in_a_minute(reads: &[i64]) -> usize {
        reads.iter().map(|from| reads.iter().filter(|at| (0..=60_000).contains(&(*at - from))).count()).max().unwrap()
    }

    const DELAYS: [(u64, u64); 7] =
        [(10, 10), (10, 1000), (10, 2500), (1500, 10), (3000, 10), (4500, 10), (3000, 1000)];

    #[tokio::test(start_paused = true)]
    async fn a_backend_that_stamps_anew_is_read_at_most_twelve_times_a_minute_however_slow() {
        for delays in DELAYS {
            let reads = reads(8, delays, Ok).await;
            assert!(most_in_a_minute(&reads) <= 12, "{delays:?}: {reads:?}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn blind_rounds_leave_room_for_the_check_of_an_empty_list_within_twelve_reads_a_minute() {
        for (pods, code) in [(0, 404), (1, 500), (8, 404), (8, 500)] {
            let reads = reads(pods, (10, 10), |_| Err(code)).await;
            assert!(most_in_a_minute(&reads) <= 11, "{pods} pods, {code}: {reads:?}");
            assert!(reads[1] < 5000 && reads.windows(2).all(|pair| pair[1] - pair[0] < 6000), "{reads:?}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_real_scrape_is_read_after_one_probe_however_slow_the_backend() {
        for delays in DELAYS {
            let reads = reads(8, delays, |at| Ok(at - at % 10_000)).await;
            let is_prompt = |at: &i64| at % 10_000 <= 400 + delays.1 as i64;
            assert!(reads.len() == 30 && reads.iter().all(is_prompt), "{delays:?}: {reads:?}");
        }
    }
}
