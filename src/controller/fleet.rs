//! The task that owns all state: it takes in messages, passes over the Autoscalers that they affect, and starts the
//! writes that are due.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use tracing::{info, warn};

use super::Options;
use super::claims::{HpaObject, PodClaims, TargetClaims, covers};
use super::entry::{AutoscalerObject, Entry, Id, Run};
use super::events::Recorder;
use super::leader::Mandate;
use super::models::{Exchanged, Models};
use super::polls::{Answer, Poll, Polls};
use super::queue::{Dirty, Queue};
use super::roster::kinds_to_follow;
use super::scrapes::{Probe, Scrapes, UsageRead};
use super::targets::{Affected, MetadataObject, Targets};
use super::telemetry::{Counters, Snapshot};
use super::write::Done;
use crate::api::GroupKind;
use crate::api::selector::Selector;
use crate::clock;
use crate::cluster::{
    Api, ApiError, Change, Discovery, Health, Interner, PodIndex, PodObject, Scope, Update, WorkloadObject,
};
use crate::engine::{Settings, Time};
use crate::lanes::Lanes;
use crate::sources::Sources;

/// Messages and passes are taken in batches of this size, so that neither starves the other, or I/O.
const BATCH: usize = 256;
const HEARTBEAT: Duration = Duration::from_secs(1);
/// A longer gap between two heartbeats means that the process was frozen, or that the clock was set.
const GAP: Duration = Duration::from_secs(10);
const TIDY_PERIOD: Duration = Duration::from_secs(300);
const WIND_DOWN: Duration = Duration::from_millis(500);

/// What the fleet's tasks share.
pub struct Context {
    pub api: Api,
    pub discovery: Arc<Discovery>,
    pub sources: Sources,
    pub scale_reads: Lanes,
    pub mandate: Mandate,
    pub scopes: Vec<Scope>,
    pub sender: mpsc::Sender<Message>,
}

pub enum Message {
    Autoscaler(Update<AutoscalerObject>),
    Hpa(Update<HpaObject>),
    Pod(Update<PodObject>),
    Workload(Arc<GroupKind>, Update<WorkloadObject>),
    CustomTarget(Arc<GroupKind>, Update<MetadataObject>),
    Answered(Arc<Poll>, Answer),
    Usage(UsageRead),
    Probed(Probe, Result<Time, ApiError>),
    Written(Box<Done>),
    Model(Box<Exchanged>),
    Leading(bool),
    /// Answered with whether the indexes are in sync.
    Ping(oneshot::Sender<bool>),
    Snapshot(oneshot::Sender<Snapshot>),
}

/// The state of one collection's watches: one for the cluster, or one for each namespace.
#[derive(Default)]
pub struct WatchHealth(HashMap<Scope, Health>);

impl WatchHealth {
    /// Whether that is news.
    pub fn set(&mut self, scope: Scope, health: Health) -> bool {
        self.0.insert(scope, health.clone()) != Some(health)
    }

    pub fn of(&self, namespace: &str) -> &Health {
        self.0.get(&None).or_else(|| self.0.get(&Some(namespace.into()))).unwrap_or(&Health::Starting)
    }
}

pub struct Fleet {
    pub(super) context: Arc<Context>,
    inbox: mpsc::Receiver<Message>,
    pub(super) settings: Settings,
    pub(super) selector: Selector,

    // Kept warm on every replica.
    pub(super) entries: HashMap<Id, Box<Entry>>,
    pub(super) ids: HashMap<(Arc<str>, Arc<str>), Id>,
    pub(super) last_id: Id,
    pub(super) words: Interner<str>,
    pub(super) pods: PodIndex,
    pub(super) targets: Targets,
    pub(super) target_claims: TargetClaims,
    /// Of the Autoscalers, the HPAs and the pods.
    health: [WatchHealth; 3],

    // The leader's alone.
    pub(super) leading: bool,
    pub(super) writes_started: u64,
    pub(super) stopping: bool,
    pub(super) runs: HashMap<Id, Box<Run>>,
    pub(super) pod_claims: PodClaims,
    pub(super) polls: Polls,
    pub(super) scrapes: Scrapes,
    pub(super) models: Models,
    pub(super) dirty: Dirty,
    pub(super) timers: BTreeSet<(Time, Id)>,
    pub(super) queue: Queue,
    pub(super) recorder: Recorder,
    pub(super) counters: Counters,

    last_beat: (Instant, Time),
    last_tidy: Instant,
}

impl Fleet {
    pub fn new(context: Arc<Context>, recorder: Recorder, options: &Options, inbox: mpsc::Receiver<Message>) -> Self {
        Self {
            context,
            inbox,
            settings: options.settings,
            selector: options.selector.clone(),
            entries: HashMap::default(),
            ids: HashMap::default(),
            last_id: 0,
            words: Interner::default(),
            pods: PodIndex::default(),
            targets: Targets::default(),
            target_claims: TargetClaims::default(),
            health: Default::default(),
            leading: options.lease.is_none(),
            writes_started: 0,
            stopping: false,
            runs: HashMap::default(),
            pod_claims: PodClaims::default(),
            polls: Polls::default(),
            scrapes: Scrapes::default(),
            models: Models::default(),
            dirty: Dirty::default(),
            timers: BTreeSet::new(),
            queue: Queue::new(options.writes_per_second, options.reading_writes_per_second, Instant::now()),
            recorder,
            counters: Counters::default(),
            last_beat: (Instant::now(), clock::now()),
            last_tidy: Instant::now(),
        }
    }

    pub async fn run(&mut self) {
        loop {
            self.step().await;
        }
    }

    /// Starts no more rescales, and gives a moment to the status and event of those under way, and to forecasts.
    pub async fn wind_down(&mut self) {
        self.stopping = true;
        self.dirty.extend(self.runs.iter().filter(|(_, run)| run.model.is_some()).map(|(id, _)| *id));
        let settle = async {
            while self.leading && !self.is_settled() {
                let _ = timeout(WIND_DOWN / 20, self.step()).await;
            }
        };
        let _ = timeout(WIND_DOWN, settle).await;
    }

    fn is_settled(&self) -> bool {
        self.dirty.count() == 0 && self.queue.is_settled() && self.recorder.is_idle() && self.models.is_idle()
    }

    async fn step(&mut self) {
        let idle = self.work();
        if idle.is_zero() {
            tokio::task::yield_now().await;
        }
        let first = if idle.is_zero() {
            self.inbox.try_recv().ok()
        } else {
            timeout(idle, self.inbox.recv()).await.ok().flatten()
        };
        let rest: Vec<_> = std::iter::from_fn(|| self.inbox.try_recv().ok()).take(BATCH).collect();
        first.into_iter().chain(rest).for_each(|message| self.handle(message));
    }

    /// Does what is due, and returns how long there is nothing to do.
    fn work(&mut self) -> Duration {
        let now = self.beat();
        if !self.leading {
            self.dirty = Dirty::default();
            return HEARTBEAT;
        }
        while let Some((_, id)) = self.timers.first().copied().filter(|(at, _)| *at <= now) {
            self.timers.pop_first();
            self.dirty.insert(id);
        }
        for _ in 0..BATCH {
            let Some(id) = self.dirty.pop() else { break };
            self.pass(id, now);
        }
        self.tend_scrapes();
        let next_write = self.start_writes(now);
        self.exchange_models(now);
        if self.dirty.count() > 0 {
            return Duration::ZERO;
        }
        let next_scrape = self.scrapes.next_due(Instant::now()).saturating_duration_since(Instant::now());
        let next_timer = self.timers.first().map(|(at, _)| at.since(now));
        next_write.into_iter().chain(next_timer).fold(next_scrape.min(HEARTBEAT), Duration::min)
    }

    /// Reads the clock, and notices if time has not passed normally.
    fn beat(&mut self) -> Time {
        let (instant, now) = (Instant::now(), clock::now());
        let (last_instant, last_now) = std::mem::replace(&mut self.last_beat, (instant, now));
        let elapsed = instant.duration_since(last_instant);
        let step = now.0.saturating_sub((last_now + elapsed).0);
        let clock_was_set = u128::from(step.unsigned_abs()) > GAP.as_millis();
        if clock_was_set {
            warn!("the clock was set by {} s; windows and rate limits keep their length", step / 1000);
            for run in self.runs.values_mut() {
                run.memory.iter_mut().for_each(|(_, memory)| memory.follow_clock(step));
                (run.writes.stored_at, run.writes.retry_at) = (Time(run.writes.stored_at.0.saturating_add(step)), None);
            }
        }
        if clock_was_set || elapsed > GAP {
            self.read_afresh(&None);
        }
        if instant.duration_since(self.last_tidy) > TIDY_PERIOD {
            self.last_tidy = instant;
            let wanted: HashSet<_> = self.entries.values().flat_map(|entry| kinds_to_follow(entry)).collect();
            self.targets.keep_only(&wanted);
        }
        now
    }

    /// After a time in the dark, readings from before it are neither acted on nor reported as failures.
    fn read_afresh(&mut self, scope: &Scope) {
        let ids: Vec<_> =
            self.entries.iter().filter(|(_, one)| covers(scope, &one.namespace)).map(|(id, _)| *id).collect();
        for id in ids {
            if let Some(mut run) = self.runs.remove(&id) {
                self.unbind(id, &mut run);
                (run.writes.retry_at, run.writes.failures) = (None, 0);
                self.runs.insert(id, run);
            }
            self.dirty.insert(id);
        }
    }

    pub(super) fn is_in_sync(&self, namespace: &str) -> bool {
        self.health.iter().all(|health| *health.of(namespace) == Health::Synced)
    }

    pub(super) fn is_all_in_sync(&self) -> bool {
        self.context
            .scopes
            .iter()
            .map(|scope| scope.as_deref().unwrap_or_default())
            .all(|namespace| self.is_in_sync(namespace) && self.targets.are_in_sync(namespace))
    }

    fn set_health(&mut self, watch: usize, scope: Scope, health: Health) {
        let is_news = self.health[watch].set(scope.clone(), health);
        self.context
            .mandate
            .set_fit(self.context.scopes.iter().any(|one| self.is_in_sync(one.as_deref().unwrap_or_default())));
        if is_news && self.is_in_sync(scope.as_deref().unwrap_or_default()) {
            let (autoscalers, pods) = (self.entries.len(), self.pods.count(None));
            info!(namespace = scope.as_deref(), autoscalers, pods, "in sync");
            self.read_afresh(&scope);
        }
    }

    fn handle(&mut self, message: Message) {
        match message {
            Message::Autoscaler(Update { scope, epoch, change }) => match change {
                Change::Put(object) => self.put_autoscaler(*object, Some(epoch)),
                Change::Gone(object) => self.remove_autoscaler_named(&object.metadata.namespace, &object.metadata.name),
                Change::Listed => self.sweep_autoscalers(&scope, epoch),
                Change::Health(health) => self.set_health(0, scope, health),
            },
            Message::Hpa(Update { scope, epoch, change }) => match change {
                Change::Put(hpa) => self.dirty.extend(self.target_claims.put_hpa(*hpa, epoch)),
                Change::Gone(hpa) => {
                    self.dirty.extend(self.target_claims.remove_hpa(&(hpa.metadata.namespace, hpa.metadata.name)))
                }
                Change::Listed => self.dirty.extend(self.target_claims.sweep_hpas(&scope, epoch)),
                Change::Health(health) => self.set_health(1, scope, health),
            },
            Message::Pod(Update { scope, epoch, change }) => match change {
                Change::Put(pod) => self.pods.put(*pod, epoch),
                Change::Gone(pod) => self.pods.remove(&pod.metadata.namespace, &pod.metadata.name),
                Change::Listed => self.pods.sweep(&scope, epoch),
                Change::Health(health) => self.set_health(2, scope, health),
            },
            Message::Workload(kind, update) => match self.targets.apply(&kind, update) {
                Affected::Target(key) => self.dirty.extend(self.target_claims.autoscalers_of(&key)),
                Affected::WholeKind => self.touch_users_of(&kind),
                Affected::Nobody => {}
            },
            Message::CustomTarget(kind, update) => match self.targets.apply_metadata(&kind, update) {
                Affected::Target(key) => self.polls.ask_now(&Poll::Scale(Arc::new(key))),
                Affected::WholeKind => self.touch_users_of(&kind),
                Affected::Nobody => {}
            },
            Message::Answered(poll, answer) => {
                self.counters.note_answer(&poll, &answer);
                self.dirty.extend(self.polls.answer(&poll, answer));
            }
            Message::Usage(read) => self.take_usage(read),
            Message::Probed(probe, result) => self.scrapes.probed(&probe, result),
            Message::Written(done) => self.finish_write(*done, clock::now()),
            Message::Model(exchanged) => self.finish_exchange(*exchanged, clock::now()),
            Message::Leading(leading) => {
                self.leading = leading;
                self.runs.keys().copied().collect::<Vec<_>>().into_iter().for_each(|id| self.end_run(id));
                self.recorder.yield_to_growth(false);
                self.dirty.extend(self.entries.keys().copied());
            }
            Message::Ping(reply) => drop(reply.send(self.is_all_in_sync())),
            Message::Snapshot(reply) => drop(reply.send(self.snapshot())),
        }
    }

    fn touch_users_of(&mut self, kind: &GroupKind) {
        let users = self.entries.iter().filter(|(_, entry)| kinds_to_follow(entry).any(|used| used == *kind));
        self.dirty.extend(users.map(|(id, _)| *id));
    }
}
