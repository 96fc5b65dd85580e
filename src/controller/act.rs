//! Starts the writes that are due, and takes in how they ended.

use std::time::{Duration, Instant};

use serde_json::json;
use tracing::{info, warn};

use super::entry::{Id, Run, TargetKey, fingerprint};
use super::events::Notice;
use super::fleet::{Fleet, Message};
use super::pass::{Decided, Due};
use super::polls::{Answer, Poll};
use super::queue::Priority;
use super::report::{Finding, Urgency, Written, why};
use super::write::{Done, Job, ScaleOutcome};
use crate::api::{API_VERSION, KIND};
use crate::backoff::Backoff;
use crate::cluster::{ApiError, Scale, is_older};
use crate::engine::{Rescale, Time};

const RETRY: Backoff = Backoff { first: Duration::from_secs(1), cap: Duration::from_secs(15) };
/// How many conflicts in a row are retried at once, each with the object read afresh.
const QUICK_CONFLICTS: u32 = 2;
const ATTEMPTS_REMEMBERED: usize = 8;

impl Fleet {
    /// Returns how long until another write might start.
    pub(super) fn start_writes(&mut self, now: Time) -> Option<Duration> {
        let wait = loop {
            if !self.context.mandate.holds() {
                break Some(Duration::from_millis(100));
            }
            if self.dirty.may_hide_growth() && !self.queue.has_growth() {
                break None;
            }
            let (id, queued_as) = match self.queue.next(Instant::now()) {
                Ok(next) => next,
                Err(wait) => break wait,
            };
            // Decided again now, so that no write carries a decision that went stale in the queue.
            if let Some((due, priority)) = self.pass(id, now).filter(|(_, priority)| *priority <= queued_as) {
                self.queue.remove(id);
                self.start_write(id, due, priority, now);
            }
        };
        self.recorder.yield_to_growth(self.queue.has_growth() || self.dirty.may_hide_growth());
        wait
    }

    fn start_write(&mut self, id: Id, due: Due, priority: Priority, now: Time) {
        let (Some(entry), Some(run)) = (self.entries.get_mut(&id), self.runs.get_mut(&id)) else { return };
        let rescale = match due {
            Due::Rescale(decided, rescale) => Some((decided, rescale)),
            Due::Status => None,
        };
        if let Some((target, memory)) = &mut run.memory {
            rescale.iter().for_each(|(_, rescale)| memory.intend(*rescale, now));
            entry.status.memory = memory.encode(target, now);
        }
        let known = &mut run.writes.known_memories;
        if known.len() > ATTEMPTS_REMEMBERED {
            known.remove(1);
        }
        known.push(fingerprint(&entry.status.memory));
        self.writes_started += 1;
        run.writes.in_flight = Some(self.writes_started);
        let object = json!({
            "apiVersion": API_VERSION,
            "kind": KIND,
            "metadata": {"name": entry.name, "uid": entry.uid, "resourceVersion": entry.version},
            "status": entry.status,
        });
        let (namespace, name, insist) =
            (entry.namespace.clone(), entry.name.clone(), run.writes.conflicts >= QUICK_CONFLICTS);
        let (job, context) =
            (Job { id, serial: self.writes_started, namespace, name, object, rescale, insist }, self.context.clone());
        self.queue.start(id, priority, Instant::now());
        tokio::spawn(async move {
            let done = Box::pin(job.run(&context)).await;
            let _ = context.sender.send(Message::Written(Box::new(done))).await;
        });
    }

    pub(super) fn finish_write(&mut self, Done { job, status, refreshed, scale }: Done, now: Time) {
        let scale_error = if let ScaleOutcome::Failed(error) = &scale { Some(error.clone()) } else { None };
        let error = scale_error.or(status.clone().err());
        self.queue.finish(job.id, error.as_ref().is_some_and(|error| error.code() == Some(429)), Instant::now());
        if let (Some((decided, _)), ScaleOutcome::Written(fresh, _) | ScaleOutcome::Superseded(fresh)) =
            (&job.rescale, &scale)
        {
            self.learn_scale(&decided.target, fresh);
        }

        if let Some(mut run) = self.runs.remove(&job.id) {
            // The run may have begun after this write did, on a change of leader.
            if run.writes.in_flight.take_if(|serial| *serial == job.serial).is_some() {
                self.finish_status(job.id, &mut run, status, now);
                let writes = &mut run.writes;
                writes.failures = if error.is_some() { writes.failures + 1 } else { 0 };

                let is_quick = refreshed.is_some() && writes.conflicts <= QUICK_CONFLICTS;
                let error = error.filter(|_| !is_quick && !matches!(scale, ScaleOutcome::Written(..)));
                writes.timed_out = matches!(error, Some(ApiError::Timeout(_)));
                let delay = |error: ApiError| RETRY.delay(writes.failures).max(error.retry_after().unwrap_or_default());
                writes.retry_at = error.map(|error| now + delay(error));
                if let Some((decided, rescale)) = job.rescale {
                    self.finish_rescale(job.id, &mut run, decided, rescale, scale, now);
                }
            }
            self.runs.insert(job.id, run);
        }
        self.dirty.insert(job.id);
        refreshed.into_iter().for_each(|object| self.put_autoscaler(object, None));
    }

    fn learn_scale(&mut self, target: &std::sync::Arc<TargetKey>, fresh: &Scale) {
        self.targets.learn(target, fresh);
        self.polls.answer(&Poll::Scale(target.clone()), Answer::Scale(Ok(fresh.clone())));
    }

    fn finish_status(&mut self, id: Id, run: &mut Run, result: Result<String, ApiError>, now: Time) {
        let (Some(entry), writes) = (self.entries.get_mut(&id), &mut run.writes) else { return };

        writes.conflicts =
            if result.as_ref().is_err_and(|error| error.code() == Some(409)) { writes.conflicts + 1 } else { 0 };
        writes.announcing &= (1..=QUICK_CONFLICTS).contains(&writes.conflicts);
        match result {
            Ok(version) => {
                if !is_older(&version, &entry.version) {
                    entry.version = version;
                }
                (writes.owed, writes.stored_at, writes.stored_ratios) = (None, now, writes.ratios.clone());
                writes.known_memories = vec![fingerprint(&entry.status.memory)];
            }
            Err(error) if matches!(error.code(), Some(404 | 409)) => {}
            // Growth waits only briefly for its record, so one slow reply is no fault yet.
            Err(ApiError::Timeout(_)) if writes.failures == 0 => {}

            Err(error) => {
                let message = format!("cannot write the status, so no shrink can be recorded or made: {error}");
                if writes.failures == 0 {
                    warn!(namespace = &*entry.namespace, autoscaler = &*entry.name, "{message} (retrying)");
                }
                self.recorder.record(entry, &mut run.told, Notice::warning("FailedUpdateStatus", message), now);
            }
        }
    }

    fn finish_rescale(
        &mut self,
        id: Id,
        run: &mut Run,
        decided: Box<Decided>,
        rescale: Rescale,
        outcome: ScaleOutcome,
        now: Time,
    ) {
        let (Some(entry), Some((_, memory))) = (self.entries.get(&id), &mut run.memory) else { return };
        let error = match outcome {
            ScaleOutcome::Written(_, undone) => {
                memory.confirm(&entry.checked.policy, now);
                run.writes.doubtful = None;
                return self.announce(id, run, &decided, rescale, undone.as_deref(), now);
            }
            // The write that got there first may be our own, or an earlier leader's.
            ScaleOutcome::Superseded(fresh) if fresh.replicas == rescale.to => return,
            ScaleOutcome::Superseded(_) | ScaleOutcome::NotTried => return memory.abandon(),
            ScaleOutcome::Failed(error) => error,
        };
        let may_have_landed = error.code().is_none_or(|code| code >= 500);
        if !may_have_landed {
            memory.abandon();
        }
        if run.writes.failures == 1 {
            let (namespace, autoscaler) = (&*entry.namespace, &*entry.name);
            warn!(namespace, autoscaler, rescale.from, rescale.to, "cannot write the scale: {error} (retrying)");
        }
        let written = Written::Failed { reason: why(entry, rescale.cause, None), error: error.to_string() };
        self.report(id, run, Finding::Decided(&decided, &written), now);
        run.writes.announcing = run.writes.owed == Some(Urgency::AtOnce);
        if may_have_landed {
            self.polls.ask_now(&Poll::Scale(decided.target.clone()));
            run.writes.doubtful = Some((decided, rescale));
        }
    }

    /// Tells of a rescale that has landed. `undone` is the field manager whose write it reverses.
    pub(super) fn announce(
        &mut self,
        id: Id,
        run: &mut Run,
        decided: &Decided,
        rescale: Rescale,
        undone: Option<&str>,
        now: Time,
    ) {
        let Some(entry) = self.entries.get(&id) else { return };
        let (namespace, autoscaler, target) = (&*entry.namespace, &*entry.name, decided.target.target.to_string());
        let (Rescale { from, to, .. }, reason) = (rescale, why(entry, rescale.cause, undone));
        info!(namespace, autoscaler, target, from, to, reason, "rescaled");
        self.counters.note_rescale(rescale, run.writes.prompted_by.take().map(|sampled| now.since(sampled)));
        self.report(id, run, Finding::Decided(decided, &Written::Done { reason }), now);
        (run.writes.owed, run.writes.announcing) = (Some(Urgency::AtOnce), true);
    }
}
