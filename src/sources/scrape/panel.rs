//! The pods of one workload that are being read, and what each last said. It does no I/O and is handed the time.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http::Uri;

use super::client::{Connection, Fetched, url};
use super::exposition::Figures;
use super::fault::Fault;
use crate::api::Page;
use crate::engine::{Phase, Sample, Scraped, Time};
use crate::world::PodRecord;

/// A larger workload is sampled. With pods whose loads differ by 30%, the mean of this many is off by about 5%.
const PANEL: usize = 32;
/// A rate over a shorter time would be mostly noise.
const SHORTEST_GAP: Duration = Duration::from_millis(900);
/// In the budget, a larger page counts as several.
const BYTES_IN_A_PAGE: usize = 200_000;
/// A pod that seems overloaded keeps its last value for this long.
const VALUE_LASTS: Duration = Duration::from_secs(60);
/// After this long, a few silent pods among many are more likely broken than overloaded, and block no shrink.
const SILENCE_MATTERS: Duration = Duration::from_secs(300);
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
    pub connection: Option<Connection>,
    pub started: Instant,
    /// False for a pod that is likely to keep the others waiting.
    pub is_awaited: bool,
}

#[derive(Default)]
struct Member {
    /// If this changes, it is another pod under the same name.
    identity: (Time, Option<IpAddr>),
    url: Option<Uri>,
    connection: Option<Connection>,
    /// The other pods that get its value.
    stands_for: Vec<Arc<str>>,
    is_ready: bool,
    /// When the read that is under way began.
    reading_since: Option<Instant>,
    rests_until: Option<Instant>,
    /// The length of its last read, and of the page.
    took: Duration,
    bytes: usize,
    fault: Option<Fault>,
    failing_since: Option<Instant>,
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
                let is_awaited =
                    if self.is_look { member.fault != Some(Fault::TimedOut) } else { member.took <= PATIENCE };
                jobs.push(Job {
                    pod: name.clone(),
                    url,
                    connection: member.connection.take(),
                    started: now,
                    is_awaited,
                });
            }
            self.members.insert(name.clone(), member);
        }
        jobs
    }

    pub fn record(&mut self, job: &Job, Fetched { result, bytes, connection }: Fetched, now: Instant) {
        let Some(member) = self.members.get_mut(&job.pod).filter(|one| one.reading_since == Some(job.started)) else {
            return;
        };
        (member.reading_since, member.rests_until) = (None, Some(job.started + SHORTEST_GAP));
        (member.took, member.bytes, member.connection) = (now - job.started, bytes, connection);
        // The pod took its figures at some moment during the read. With the middle, a slow reply at most doubles a rate.
        member.fault =
            result.and_then(|figures| member.take(figures, job.started + member.took / 2, job.started)).err();
        member.failing_since = member.fault.map(|_| member.failing_since.unwrap_or(now));
    }

    /// `None` if no pod has a sample yet and some pod soon will, which is no failure. `time` is `now` on the wall clock.
    pub fn report(&self, now: Instant, time: Time) -> Option<Scraped> {
        let (mut samples, lacks_a_name) = (Vec::new(), self.absent_names().next().is_some());
        for (name, member) in &self.members {
            let counts = |(_, asked): &(i64, Instant)| match member.fault {
                None if self.is_look => member.reading_since.is_none() && now - *asked <= LOOK_LASTS && !lacks_a_name,
                None => true,
                // Once it is not Ready, its traffic goes to the others, and would be counted twice.
                Some(_) => !self.is_look && member.is_ready && member.is_silent(now) && now - *asked < VALUE_LASTS,
            };
            if let Some((value, asked)) = member.value.filter(counts) {
                let sample = Sample { value, time: Time(time.0 - (now - asked).as_millis() as i64) };
                samples.extend([name].into_iter().chain(&member.stands_for).map(|pod| (pod.clone(), sample)));
            }
        }
        if samples.is_empty() && self.members.values().any(|member| member.fault.is_none() && member.value.is_none()) {
            return None;
        }
        let silent = || self.members.values().filter(|member| member.is_silent(now));
        let is_recent = |member: &Member| member.failing_since.is_some_and(|since| now - since < SILENCE_MATTERS);
        let has_silent_pods = silent().any(is_recent) || 2 * silent().count() >= self.members.len().max(1);
        let cost = self.members.values().map(|member| member.bytes.div_ceil(BYTES_IN_A_PAGE).max(1)).sum::<usize>();
        let (cost, summary) = (u32::try_from(cost).unwrap_or(u32::MAX), self.summary().into());
        Some(Scraped { samples, cost, has_silent_pods, lacks_a_name, summary })
    }

    fn pages(&self) -> impl Iterator<Item = &Figures> {
        self.members.values().filter(|one| one.fault.is_none()).filter_map(|one| Some(&one.figures.as_ref()?.0))
    }

    /// The names that are on no page, while others are. A misspelt name must not read as no load.
    fn absent_names(&self) -> impl Iterator<Item = &String> {
        let found = self.pages().map(|figures| figures.found).reduce(|all, one| all | one).unwrap_or(u16::MAX);
        self.page.names.iter().enumerate().filter(move |(at, _)| found >> at & 1 == 0).map(|(_, name)| name)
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
        let mut text = format!("{} of {asked} pods answered", self.pages().count());
        let others: usize = self.members.values().map(|member| member.stands_for.len()).sum();
        if others > 0 {
            let _ = write!(text, ", as a sample of {}", asked + others);
        }
        for (fault, pods) in faults {
            let _ = write!(text, ". {pods} {}", fault.describe(&self.page));
        }
        let too_slow =
            self.members.values().filter(|one| self.is_look && one.fault.is_none() && one.took > LOOK_PATIENCE);
        if let pods @ 1.. = too_slow.count() {
            let _ = write!(
                text,
                ". {pods} took over {LOOK_PATIENCE:.1?}, which is too long to count; serve the page sooner"
            );
        }
        for name in self.absent_names() {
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

    /// Whether it fails as a pod with too much work could.
    fn is_silent(&self, now: Instant) -> bool {
        let has_answered = self.figures.as_ref().is_some_and(|(_, served)| now - *served < SILENCE_MATTERS);
        match self.fault {
            Some(Fault::TimedOut | Fault::Status(429 | 500..)) => self.is_ready || has_answered,
            // Otherwise it has crashed, or has never served this page.
            Some(Fault::Refused | Fault::Broken | Fault::Unreachable) => self.is_ready && has_answered,
            _ => false,
        }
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
