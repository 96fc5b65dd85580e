//! The pods of one workload that are being read, and what each last said. It does no I/O and is handed the time.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http::Uri;

use super::client::url;
use super::exposition::Figures;
use super::fault::Fault;
use crate::api::Page;
use crate::engine::{Phase, Sample, Scraped, Time};
use crate::world::PodRecord;

/// A larger workload is sampled. With pods whose loads differ by 30%, the mean of this many is off by about 5%.
const PANEL: usize = 32;
/// A rate over a shorter time would be mostly noise.
const SHORTEST_GAP: Duration = Duration::from_millis(900);
/// A page larger than this is read less often than every second, so that it cannot take the operator's CPU.
const BYTES_PER_SECOND: f64 = 6e6;
/// A pod that seems overloaded keeps its last value for this long.
const VALUE_LASTS: Duration = Duration::from_secs(60);
/// One that is not Ready counts as overloaded for this long after its last answer, and then as broken.
const ANSWER_REMEMBERED: Duration = Duration::from_secs(300);
/// How long a round waits for the pods that are usually quick. The others' answers count in the next round.
const PATIENCE: Duration = Duration::from_millis(250);
/// A look waits longer, and for slow pods too, since no answer from before it counts.
const LOOK_PATIENCE: Duration = Duration::from_millis(1400);
const LOOK_LASTS: Duration = Duration::from_millis(1500);

pub struct Panel {
    page: Arc<Page>,
    is_look: bool,
    members: BTreeMap<Arc<str>, Member>,
}

/// One read to start.
pub struct Job {
    pub pod: Arc<str>,
    pub url: Uri,
    pub started: Instant,
    /// False for a pod that is likely to keep the others waiting.
    pub is_awaited: bool,
}

#[derive(Default)]
struct Member {
    /// If this changes, it is another pod under the same name.
    identity: (Time, Option<IpAddr>),
    url: Option<Uri>,
    /// The other pods that get its value.
    stands_for: Vec<Arc<str>>,
    is_ready: bool,
    /// When the read that is under way began.
    reading_since: Option<Instant>,
    rests_until: Option<Instant>,
    is_slow: bool,
    fault: Option<Fault>,
    /// Its last good page, and when that was served.
    figures: Option<(Figures, Instant)>,
    /// As a milli-value, and when it was asked for.
    value: Option<(i64, Instant)>,
}

impl Panel {
    pub fn new(page: Arc<Page>, is_look: bool) -> Self {
        Self { page, is_look, members: BTreeMap::new() }
    }

    pub fn patience(&self) -> Duration {
        if self.is_look { LOOK_PATIENCE } else { PATIENCE }
    }

    /// Starts a round. Each job must be [recorded](Self::record).
    pub fn begin(&mut self, mut pods: Vec<&PodRecord>, now: Instant) -> Vec<Job> {
        // The IP of a pod that is not running may be another's by now.
        pods.retain(|record| record.pod.phase == Phase::Running && !record.pod.deleting);
        // Pods of like age and readiness have like loads, so one is read from each such group. After a scale-up,
        // the old pods then do not stand for the new ones.
        pods.sort_by_key(|record| (record.pod.is_ready(), record.pod.created));
        let group_size = if self.is_look { 1 } else { pods.len().div_ceil(PANEL).max(1) };
        let groups =
            pods.chunk_by(|a, b| a.pod.is_ready() == b.pod.is_ready()).flat_map(|alike| alike.chunks(group_size));

        let (mut before, mut jobs) = (std::mem::take(&mut self.members), Vec::new());
        for group in groups {
            // A rate needs two reads of the same pod.
            let known = group.iter().find(|record| before.contains_key(&record.pod.name));
            let record = known.unwrap_or(&group[group.len() / 2]);
            let (name, identity) = (&record.pod.name, (record.pod.created, record.ip()));
            let known = before.remove(name).filter(|member| member.identity == identity);
            let mut member = known.unwrap_or_else(|| Member::new(record, &self.page));
            member.is_ready = record.pod.is_ready();
            member.stands_for =
                group.iter().map(|other| &other.pod.name).filter(|other| *other != name).cloned().collect();
            let is_due = member.reading_since.is_none() && member.rests_until.is_none_or(|until| until <= now);
            if let Some(url) = member.url.clone().filter(|_| is_due) {
                member.reading_since = Some(now);
                let is_awaited = if self.is_look { member.fault != Some(Fault::TimedOut) } else { !member.is_slow };
                jobs.push(Job { pod: name.clone(), url, started: now, is_awaited });
            }
            self.members.insert(name.clone(), member);
        }
        jobs
    }

    pub fn record(&mut self, job: &Job, result: Result<(Figures, Instant), Fault>, now: Instant) {
        let Some(member) = self.members.get_mut(&job.pod).filter(|one| one.reading_since == Some(job.started)) else {
            return;
        };
        let bytes = match &result {
            Ok((figures, _)) => figures.bytes,
            Err(Fault::TooLarge) => super::fault::LARGEST_PAGE,
            Err(_) => 0,
        };
        member.rests_until =
            Some(job.started + SHORTEST_GAP.max(Duration::from_secs_f64(bytes as f64 / BYTES_PER_SECOND)));
        (member.reading_since, member.is_slow) = (None, now - job.started > PATIENCE);
        member.fault = result.and_then(|(figures, served)| member.take(figures, served, job.started)).err();
    }

    /// `None` if no pod has a sample yet and some pod soon will, which is no failure. `time` is `now` on the wall clock.
    pub fn report(&self, now: Instant, time: Time) -> Option<Scraped> {
        let (mut samples, mut has_silent_pods) = (Vec::new(), false);
        for (name, member) in &self.members {
            let is_silent = member.is_silent(now);
            has_silent_pods |= is_silent;
            let counts = |(_, asked): &(i64, Instant)| match member.fault {
                _ if self.is_look => {
                    member.fault.is_none() && member.reading_since.is_none() && now - *asked <= LOOK_LASTS
                }
                Some(_) => is_silent && now - *asked < VALUE_LASTS,
                None => true,
            };
            if let Some((value, asked)) = member.value.filter(counts) {
                let sample = Sample { value, time: Time(time.0 - (now - asked).as_millis() as i64) };
                samples.extend([name].into_iter().chain(&member.stands_for).map(|pod| (pod.clone(), sample)));
            }
        }
        let is_new = |member: &Member| member.fault.is_none() && member.value.is_none();
        let asked = u32::try_from(self.members.len()).unwrap_or(u32::MAX);
        (!samples.is_empty() || !self.members.values().any(is_new)).then(|| Scraped {
            samples,
            asked,
            has_silent_pods,
            summary: self.summary().into(),
        })
    }

    fn summary(&self) -> String {
        let (asked, mut faults) = (self.members.len(), BTreeMap::<Fault, usize>::new());
        if asked == 0 {
            return "no pod of the target is running; check that its pods start".into();
        }
        self.members
            .values()
            .filter_map(|member| member.fault)
            .for_each(|fault| *faults.entry(fault).or_default() += 1);
        let pages = || self.members.values().filter(|one| one.fault.is_none()).filter_map(|one| one.figures.as_ref());
        let mut text = format!("{} of {asked} pods answered", pages().count());
        let others: usize = self.members.values().map(|member| member.stands_for.len()).sum();
        if others > 0 {
            let _ = write!(text, ", as a sample of {}", asked + others);
        }
        for (fault, pods) in faults {
            let _ = write!(text, ". {pods} {}", fault.describe(&self.page));
        }
        let found = pages().map(|(figures, _)| figures.found).reduce(|all, one| all | one);
        for (_, name) in
            self.page.names.iter().enumerate().filter(|(at, _)| found.is_some_and(|all| all >> at & 1 == 0))
        {
            let _ = write!(text, ". None has a series {name}; check that name");
        }
        crate::text::clipped(&text, 800)
    }
}

impl Member {
    fn new(record: &PodRecord, page: &Page) -> Self {
        let port = record.port(&page.port).ok_or(Fault::NoSuchPort);
        let url = port.and_then(|port| record.ip().and_then(|ip| url(page, ip, port)).ok_or(Fault::NoAddress));
        Self {
            identity: (record.pod.created, record.ip()),
            fault: url.as_ref().err().copied(),
            url: url.ok(),
            ..Self::default()
        }
    }

    fn take(&mut self, figures: Figures, served: Instant, asked: Instant) -> Result<(), Fault> {
        let rate = match &self.figures {
            Some((before, then)) => Some(increase(before, &figures) / (served - *then).as_secs_f64().max(1e-3)),
            None => figures.counters.is_empty().then_some(0.0),
        };
        let value = rate.map(|rate| (figures.gauges + rate) * 1000.0);
        (self.figures, self.value) = (Some((figures, served)), None);
        match value {
            // The least bit of work must not round to none.
            Some(milli @ 0.0..1e18) => self.value = Some(((milli.round() as i64).max((milli > 0.0).into()), asked)),
            Some(_) => return Err(Fault::BadValue),
            None => {}
        }
        Ok(())
    }

    fn is_silent(&self, now: Instant) -> bool {
        let has_answered = self.figures.as_ref().is_some_and(|(_, served)| now - *served < ANSWER_REMEMBERED);
        (self.is_ready || has_answered) && self.fault.is_some_and(|fault| fault.suggests_overload(has_answered))
    }
}

/// As in Prometheus, a counter that fell has started again from zero, and one that is new counts from its second read.
fn increase(before: &Figures, after: &Figures) -> f64 {
    let of_series = |(series, value): &(u64, f64)| {
        let (_, old) = before.counters[before.counters.binary_search_by_key(series, |(series, _)| *series).ok()?];
        Some(if *value < old { *value } else { value - old })
    };
    after.counters.iter().filter_map(of_series).sum()
}
