//! Keeps pod usage fresh. `metrics.k8s.io` has no watch, but all of its samples change at a scrape, so probing one
//! pod's timestamp at a time tells when to read them all.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};

use super::entry::Id;
use super::fleet::{Fleet, Message};
use super::plan::{Read, Reader, plan};
use super::shares::{Shares, keep_the_later};
use crate::clock;
use crate::cluster::ApiError;
use crate::engine::{PodUsage, Reading, Samples, Time};
use crate::sources::FetchError;
use crate::sources::usage::Usage;

const PROBE_PERIOD: Duration = Duration::from_millis(400);
const PROBED_PODS: usize = 8;
const SHORTEST_ROUND: Duration = Duration::from_secs(1);
/// With no pod to probe, a bulk read is the only way to learn of a scrape.
const BLIND_ROUND: Duration = Duration::from_secs(3);
const LONGEST_ROUND: Duration = Duration::from_secs(15);
/// Autoscalers that are created together share their first read.
const NEWCOMER_GAP: Duration = Duration::from_millis(200);
const WHOLE_CLUSTER_RETRY: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Scrapes {
    /// Those that cannot wait for the next round.
    pub newcomers: HashSet<Id>,
    last_newcomers: Option<Instant>,
    last_round: Option<Instant>,
    saw_scrape: bool,
    failed_rounds: u32,
    probes: VecDeque<Probe>,
    last_probe: Option<Instant>,
    probing: bool,
    /// With the readers that came for each while it was under way, and need it again.
    in_flight: HashMap<Read, Vec<Id>>,
    timed_out: HashSet<Read>,
    whole_cluster_failed: Option<Instant>,
}

#[derive(Clone, PartialEq)]
pub struct Probe {
    namespace: Arc<str>,
    pod: Arc<str>,
    sampled: Time,
}

pub struct UsageRead {
    read: Read,
    readers: Vec<Reader>,
    began: Instant,
    result: Result<Usage, FetchError>,
}

fn due(last: Option<Instant>, gap: Duration, now: Instant) -> Instant {
    last.map_or(now, |last| last + gap)
}

impl Scrapes {
    fn round_due(&self, now: Instant) -> Instant {
        let gap = if self.saw_scrape {
            SHORTEST_ROUND
        } else if self.probes.is_empty() && self.in_flight.is_empty() {
            (BLIND_ROUND * (1 + self.failed_rounds)).min(LONGEST_ROUND)
        } else {
            LONGEST_ROUND
        };
        due(self.last_round, gap, now)
    }

    fn newcomers_due(&self, now: Instant) -> Option<Instant> {
        (!self.newcomers.is_empty()).then(|| due(self.last_newcomers, NEWCOMER_GAP, now))
    }

    fn probe_due(&self, now: Instant) -> Option<Instant> {
        (!self.probes.is_empty() && !self.probing).then(|| due(self.last_probe, PROBE_PERIOD, now))
    }

    pub fn next_due(&self, now: Instant) -> Instant {
        self.newcomers_due(now).into_iter().chain(self.probe_due(now)).fold(self.round_due(now), Instant::min)
    }

    pub fn probed(&mut self, probe: &Probe, result: Result<Time, ApiError>) {
        self.probing = false;
        match result {
            // Since it was sent, a round may have replaced the probes with newer ones.
            _ if !self.probes.contains(probe) => {}
            Ok(sampled) if sampled > probe.sampled => {
                self.saw_scrape = true;
                self.probes.clear();
            }
            Ok(_) => {}
            Err(error) => {
                self.probes.retain(|other| other != probe);
                // A pod that has gone says nothing of the scrape, so the next is asked at once.
                self.last_probe.take_if(|_| error.code() == Some(404));
            }
        }
    }
}

impl Fleet {
    pub(super) fn tend_scrapes(&mut self) {
        let now = Instant::now();
        let scrapes = &mut self.scrapes;
        if scrapes.round_due(now) <= now {
            (scrapes.last_round, scrapes.saw_scrape) = (Some(now), false);
            scrapes.failed_rounds = (scrapes.failed_rounds + 1).min(8);
            scrapes.probes.clear();
            scrapes.newcomers.clear();
            self.read_usage(self.runs.keys().copied().collect());
        } else if scrapes.newcomers_due(now).is_some_and(|due| due <= now) {
            scrapes.last_newcomers = Some(now);
            let newcomers = scrapes.newcomers.drain().collect();
            self.read_usage(newcomers);
        } else if scrapes.probe_due(now).is_some_and(|due| due <= now) {
            // In turn, so that one node with a stuck timestamp hides no scrape.
            let (context, Some(probe)) = (self.context.clone(), scrapes.probes.front().cloned()) else { return };
            scrapes.probes.rotate_left(1);
            (scrapes.last_probe, scrapes.probing) = (Some(now), true);
            tokio::spawn(async move {
                let result = context.sources.sample_time(&probe.namespace, &probe.pod).await;
                let _ = context.sender.send(Message::Probed(probe, result)).await;
            });
        }
    }

    fn reader(&self, id: Id) -> Option<Reader> {
        let (entry, run) = (self.entries.get(&id)?, self.runs.get(&id)?);
        let selector =
            run.binding.as_ref().filter(|binding| binding.has_pods && entry.reads_usage())?.selector.clone()?;
        Some(Reader { id, namespace: entry.namespace.clone(), selector, pods: run.pod_count })
    }

    fn read_usage(&mut self, mut ids: Vec<Id>) {
        // In the order in which they were allocated, a large fleet's state misses the processor's caches less.
        ids.sort_unstable();
        let readers = ids.into_iter().filter_map(|id| self.reader(id)).collect();
        let has_failed = self.scrapes.whole_cluster_failed.is_some_and(|at| at.elapsed() < WHOLE_CLUSTER_RETRY);
        let whole_cluster = self.context.scopes == [None] && !has_failed;
        for (read, readers) in plan(readers, whole_cluster, |scope| self.pods.count(scope)) {
            if let Some(waiting) = self.scrapes.in_flight.get_mut(&read) {
                waiting.extend(readers.iter().map(|reader| reader.id));
                continue;
            }
            self.scrapes.in_flight.insert(read.clone(), Vec::new());
            let (context, retry) = (self.context.clone(), self.scrapes.timed_out.remove(&read));
            tokio::spawn(async move {
                let began = Instant::now();
                let result = Box::pin(context.sources.usage(read.scope.as_deref(), &read.selector, retry)).await;
                let _ = context.sender.send(Message::Usage(UsageRead { read, readers, began, result })).await;
            });
        }
    }

    pub(super) fn take_usage(&mut self, UsageRead { read, readers, began, result }: UsageRead) {
        let waiting = self.scrapes.in_flight.remove(&read).unwrap_or_default();
        self.scrapes.newcomers.extend(waiting);
        if let Err(error) = &result {
            self.counters.source_error("resource");
            if error.timed_out && read.scope.is_none() {
                self.scrapes.whole_cluster_failed = Some(Instant::now());
            } else if error.timed_out {
                self.scrapes.timed_out.insert(read);
            }
        }

        let fetched = clock::now();
        let mut shares = result.as_ref().map(Shares::of);
        let (mut candidates, probes_each) = (Vec::new(), PROBED_PODS.div_ceil(readers.len().max(1)));
        for reader in readers {
            if self.reader(reader.id).is_none_or(|current| current.selector != reader.selector) {
                continue;
            }
            let shares = shares.as_mut().map_err(|error| error.message.clone());
            let mut samples = shares.and_then(|shares| shares.take(&reader, &self.pods));
            let run = self.runs.get_mut(&reader.id);
            let Some(run) = run.filter(|run| run.usage.as_ref().is_none_or(|(_, known)| *known <= began)) else {
                continue;
            };
            let mut is_news = true;
            if let (Ok(fresh), Some((Reading { samples: Ok(Samples::Usage(known)), .. }, _))) =
                (&mut samples, &run.usage)
            {
                keep_the_later(fresh, known);
                is_news = fresh != known;
            }
            let chosen = fastrand::choose_multiple(samples.iter().flatten(), probes_each).into_iter();
            let probe = |usage: &PodUsage| Probe {
                namespace: reader.namespace.clone(),
                pod: usage.pod.clone(),
                sampled: usage.time,
            };
            candidates.extend(chosen.map(probe));
            run.usage = Some((Reading { fetched, samples: samples.map(Samples::Usage) }, began));
            // The same samples again can wait for the pass that ends the longest rest.
            self.dirty.extend(is_news.then_some(reader.id));
        }

        self.dirty.mark_scrape();
        if result.is_ok() {
            self.scrapes.failed_rounds = 0;
        }
        // The reads that end first are the most likely to have just missed a scrape, so their pods are probed first.
        let wanted = if self.scrapes.saw_scrape { 0 } else { PROBED_PODS.saturating_sub(self.scrapes.probes.len()) };
        self.scrapes.probes.extend(fastrand::choose_multiple(candidates, wanted));
    }
}
