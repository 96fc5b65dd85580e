//! Keeps what each forecast has learned in a `ForecastModel`. The leader reads one when it takes its Autoscaler on, so
//! standbys hold none. Nothing is saved over a record that has not been read.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::entry::{Entry, Id, Run};
use super::events::Notice;
use super::fleet::{Fleet, Message};
use super::queue::Budget;
use crate::api::model::{MODEL_KIND, MODEL_PLURAL, ModelSpec, SetAside};
use crate::api::{API_VERSION, GROUP, KIND};
use crate::backoff::Backoff;
use crate::cluster::{ApiError, Call, Collection, Object};
use crate::engine::{FORMAT_VERSION, Forecaster, TRAINING, Time};

/// A young model is saved each time its age doubles, from the shorter period to the longer.
const SAVE_PERIODS: (Duration, Duration) = (Duration::from_secs(30), Duration::from_secs(1800));
const RETRY: Backoff = Backoff { first: Duration::from_secs(2), cap: Duration::from_secs(300) };
/// After this many failed reads the forecast stops holding the count, and starts to learn anew.
const READS_AWAITED: u32 = 3;
const CONCURRENT: usize = 8;
/// 10,000 forecasts need 6.
const SAVES_PER_SECOND: f64 = 10.0;

pub struct Models {
    /// First reads, which decisions wait for.
    awaited: VecDeque<Id>,
    /// Saves and retries, which keep to the budget and let growth go first.
    others: VecDeque<Id>,
    budget: Budget,
    in_flight: usize,
    serial: u64,
}

/// One Autoscaler's dealings with its `ForecastModel`.
#[derive(Default)]
pub struct Keeping {
    /// Once read: its resourceVersion, or none if it does not exist.
    stored: Option<Option<String>>,
    was_ever_read: bool,
    /// The next call waits for this time.
    not_before: Time,
    queued: bool,
    in_flight: Option<u64>,
    failures: u32,
    saved: Duration,
    set_aside: Option<SetAside>,
}

pub struct Exchanged {
    id: Id,
    serial: u64,
    /// How much the model had learned, if this was a save.
    saved: Option<Duration>,
    result: Result<Object<Value, IgnoredAny>, ApiError>,
}

impl Default for Models {
    fn default() -> Self {
        let budget = Budget::new(SAVES_PER_SECOND, SAVES_PER_SECOND, Instant::now());
        Self { awaited: VecDeque::new(), others: VecDeque::new(), budget, in_flight: 0, serial: 0 }
    }
}

impl Models {
    pub fn is_idle(&self) -> bool {
        self.others.is_empty() && self.in_flight == 0
    }
}

impl Keeping {
    pub fn is_awaited(&self) -> bool {
        !self.was_ever_read && self.failures < READS_AWAITED
    }
}

fn learned(run: &Run) -> Duration {
    run.memory.as_ref().and_then(|(_, memory)| memory.forecaster.as_ref()).map_or(Duration::ZERO, |one| one.learned())
}

fn collection() -> Collection {
    Collection::new(GROUP, "v1", MODEL_PLURAL)
}

impl Fleet {
    /// Queues the read or the save that is due.
    pub(super) fn tend_model(&mut self, id: Id, run: &mut Run, now: Time) {
        let learned = learned(run);
        let Some(keeping) = &mut run.model else { return };
        let period = if self.stopping { Duration::ZERO } else { keeping.saved.clamp(SAVE_PERIODS.0, SAVE_PERIODS.1) };
        let is_due = keeping.stored.is_none() || learned > keeping.saved + period;
        // A time far ahead is from before the clock was set back.
        let is_backing_off = now < keeping.not_before && keeping.not_before.since(now) <= 2 * RETRY.cap;
        if is_due && !is_backing_off && !keeping.queued && keeping.in_flight.is_none() {
            keeping.queued = true;
            let is_first = !keeping.was_ever_read && keeping.failures == 0;
            if is_first { self.models.awaited.push_back(id) } else { self.models.others.push_back(id) }
        }
    }

    pub(super) fn exchange_models(&mut self, now: Time) {
        while self.models.in_flight < CONCURRENT {
            let Models { awaited, others, budget, .. } = &mut self.models;
            let may_go = |_: &mut Id| self.stopping || (!self.queue.has_growth() && budget.take(Instant::now()));
            let Some(id) = awaited.pop_front().or_else(|| others.pop_front_if(may_go)) else { break };
            let (Some(entry), Some(run)) = (self.entries.get(&id), self.runs.get_mut(&id)) else { continue };
            let Some(keeping) = run.model.as_mut().filter(|keeping| keeping.queued) else { continue };
            let forecaster = run.memory.as_ref().and_then(|(_, memory)| memory.forecaster.as_deref());
            let (call, saved) = match keeping.stored.as_ref().zip(forecaster) {
                Some((version, ours)) => (save(entry, version.as_deref(), ours, keeping, now), Some(ours.learned())),
                None => (Call::get(collection().object(&entry.namespace, &entry.name)), None),
            };
            self.models.serial += 1;
            self.models.in_flight += 1;
            let (serial, context) = (self.models.serial, self.context.clone());
            (keeping.queued, keeping.in_flight) = (false, Some(serial));
            tokio::spawn(async move {
                let result = Box::pin(context.mandate.covering(context.api.call(call))).await;
                let _ = context.sender.send(Message::Model(Box::new(Exchanged { id, serial, saved, result }))).await;
            });
        }
    }

    pub(super) fn finish_exchange(&mut self, Exchanged { id, serial, saved, result }: Exchanged, now: Time) {
        self.models.in_flight -= 1;
        let (Some(entry), Some(run)) = (self.entries.get(&id), self.runs.get_mut(&id)) else { return };
        let ours = learned(run);
        let Some(keeping) = run.model.as_mut().filter(|keeping| keeping.in_flight == Some(serial)) else { return };
        keeping.in_flight = None;
        self.dirty.insert(id);
        let mut warn =
            |reason, message| self.recorder.record(entry, &mut run.told, Notice::warning(reason, message), now);

        match (result, saved) {
            (Ok(object), Some(saved)) => {
                keeping.stored = Some(Some(object.metadata.resource_version));
                (keeping.saved, keeping.failures, keeping.set_aside) = (saved, 0, None);
            }
            (Ok(object), None) => {
                (keeping.stored, keeping.was_ever_read) = (Some(Some(object.metadata.resource_version)), true);
                let spec = ModelSpec::deserialize(object.spec.unwrap_or_default()).unwrap_or_default();
                match (Forecaster::decode(spec.format_version, &spec.record), &mut run.memory) {
                    (Ok(stored), Some((_, memory))) if stored.learned() > ours => {
                        keeping.saved = stored.learned();
                        memory.forecaster = Some(Box::new(stored));
                    }
                    (Ok(_), _) => {}
                    (Err(fault), _) => {
                        let message = format!(
                            "the record in {MODEL_KIND} {} {fault}; it moves to spec.setAside there, and the forecast \
                             learns anew while the metrics' own proposals carry on",
                            entry.name
                        );
                        warn("ForecastModelSetAside", message);
                        keeping.set_aside = Some(SetAside { format_version: spec.format_version, record: spec.record });
                    }
                }
            }
            (Err(error), None) if error.code() == Some(404) => {
                (keeping.stored, keeping.was_ever_read) = (Some(None), true)
            }
            (Err(error), _) => {
                // Someone else wrote or deleted it, so it is read again first.
                let is_stale = error.code() == Some(409) || (error.code() == Some(404) && keeping.stored != Some(None));
                keeping.stored.take_if(|_| is_stale);
                keeping.failures += 1;
                keeping.not_before = now + RETRY.delay(keeping.failures).max(error.retry_after().unwrap_or_default());
                let remedy = match error.code() {
                    Some(403) => "grant the operator's account get, create and patch on forecastmodels",
                    Some(404) => "install its CRD: trimtab manifests --crds-only | kubectl apply -f -",
                    _ => "it is tried again",
                };
                match saved {
                    _ if is_stale => {}
                    Some(_) => warn(
                        "FailedSaveForecastModel",
                        format!("cannot save what the forecast has learned: {error}; {remedy}"),
                    ),
                    None => warn(
                        "FailedGetForecastModel",
                        format!("cannot read what the forecast had learned: {error}; {remedy}"),
                    ),
                }
            }
        }
    }
}

fn save(entry: &Entry, version: Option<&str>, forecaster: &Forecaster, keeping: &Keeping, now: Time) -> Call {
    let spec = ModelSpec {
        format_version: FORMAT_VERSION,
        record: forecaster.encode(),
        learned_seconds: i64::try_from(forecaster.learned().as_secs()).unwrap_or(i64::MAX),
        saved_at: Some(now.into()),
        set_aside: keeping.set_aside.clone(),
    };
    let owner =
        json!({"apiVersion": API_VERSION, "kind": KIND, "name": entry.name, "uid": entry.uid, "controller": true});
    let metadata = json!({"name": entry.name, "resourceVersion": version, "ownerReferences": [owner]});
    let mut object = json!({"apiVersion": API_VERSION, "kind": MODEL_KIND, "metadata": metadata, "spec": spec});
    if forecaster.learned() >= TRAINING && keeping.set_aside.is_none() {
        object["spec"]["setAside"] = Value::Null;
    }
    let call = match version {
        Some(_) => Call::merge_patch(collection().object(&entry.namespace, &entry.name), &object),
        None => Call::post(collection().path(Some(&entry.namespace)), &object),
    };
    call.metadata_only()
}
