//! One pass over one Autoscaler: observe, decide, report, and queue whatever must be written.

use std::sync::Arc;
use std::time::Duration;

use super::blocked::Blockage;
use super::entry::{Binding, Id, Run, TargetKey, fingerprint};
use super::fleet::Fleet;
use super::queue::Priority;
use super::report::{Finding, Report, Urgency, Written, rests_at_a_bound, urgency};
use crate::cluster::Scale;
use crate::engine::{Decision, Memory, Observation, Rescale, Time, decide};

/// Pod events start no pass, so this bounds how long anything that follows from them can go unnoticed.
const LONGEST_REST: Duration = Duration::from_secs(20);

/// A decision, with what it was about.
pub struct Decided {
    pub target: Arc<TargetKey>,
    pub scale: Scale,
    pub decision: Decision,
    pub blockage: Option<Blockage>,
}

/// A write that is due.
pub enum Due {
    Rescale(Box<Decided>, Rescale),
    Status,
}

enum Outcome {
    /// An index or the target's scale is not in sync. No decision may rest on that.
    InTheDark,
    Unreadable(String),
    Decided(Box<Decided>),
}

impl Fleet {
    pub(super) fn pass(&mut self, id: Id, now: Time) -> Option<(Due, Priority)> {
        let entry = self.entries.get(&id).filter(|entry| entry.served)?;
        let mut run = self.runs.remove(&id).unwrap_or_else(|| {
            let mut run = Box::<Run>::default();
            (run.writes.stored_at, run.writes.known_memories) = (now, vec![fingerprint(&entry.status.memory)]);
            run.writes.owed = entry.unstored.then_some(Urgency::AtOnce);
            run
        });
        // A write that ends starts a pass of its own.
        let due = if run.writes.in_flight.is_some() { None } else { self.pass_over(id, &mut run, now) };
        match &due {
            Some((Due::Status, priority)) => self.queue.put(id, *priority, run.writes.stored_at),
            Some((Due::Rescale(..), priority)) => self.queue.put(id, *priority, now),
            None => self.queue.remove(id),
        }
        self.runs.insert(id, run);
        due
    }

    fn pass_over(&mut self, id: Id, run: &mut Run, now: Time) -> Option<(Due, Priority)> {
        let mut look_again = vec![now + LONGEST_REST];
        let mut rescale = None;
        match self.evaluate(id, run, now) {
            Outcome::InTheDark => run.writes.holding = false,
            Outcome::Unreadable(cause) => self.report(id, run, Finding::Unreadable(&cause), now),
            Outcome::Decided(decided) => {
                let decision = &decided.decision;
                let settled = run.writes.doubtful.take_if(|(_, rescale)| rescale.from != decision.current);
                if let Some((earlier, landed)) = settled.filter(|(_, rescale)| rescale.to == decision.current) {
                    self.announce(id, run, &earlier, landed, None, now);
                }
                look_again.extend(decision.look_again.into_iter().chain(run.shortfall.inquiry_due()));
                if decision.saw_new_reading || decision.rescale().is_none() {
                    let samples = decision.metrics.iter().filter_map(|verdict| Some(verdict.proposal()?.sampled));
                    run.writes.prompted_by = decision.rescale().and(samples.max());
                }
                match decision.rescale().filter(|_| !self.stopping) {
                    Some(wanted) => rescale = Some((decided, wanted)),
                    None if run.writes.announcing || decision.rescale().is_some() => {}
                    None => self.report(id, run, Finding::Decided(&decided, &Written::NotCalledFor), now),
                }
            }
        }

        self.tend_model(id, run, now);

        let writes = &run.writes;
        let statuses = || writes.status_due().into_iter().chain(writes.refresh_due());
        look_again.extend(statuses().map(|(at, _)| at).chain(writes.retry_at).chain(run.target_due));
        let due = rescale.map(|(decided, wanted)| {
            (Due::Rescale(decided, wanted), if wanted.to > wanted.from { Priority::Growth } else { Priority::Shrink })
        });
        let status = statuses().filter(|(at, _)| *at <= now).map(|(_, priority)| priority).min();
        let is_backing_off = writes.retry_at.is_some_and(|at| now < at);
        // Why a rescale failed is worth saying during the wait for its retry.
        let status = status.filter(|_| !is_backing_off || writes.announcing).map(|priority| (Due::Status, priority));
        let due = due.filter(|_| !is_backing_off).or(status);
        let is_retry = |priority| writes.timed_out && priority < Priority::Moved;
        let due = due.map(|(due, priority)| (due, if is_retry(priority) { Priority::Retry } else { priority }));
        self.set_timer(id, run, look_again.into_iter().filter(|at| *at > now).min());
        due
    }

    fn evaluate(&mut self, id: Id, run: &mut Run, now: Time) -> Outcome {
        let Some(entry) = self.entries.get(&id).filter(|entry| self.is_in_sync(&entry.namespace)) else {
            return Outcome::InTheDark;
        };
        let Some(target) = entry.target.clone() else {
            self.unbind(id, run);
            return Outcome::Unreadable(
                "spec.scaleTargetRef names no target; set its apiVersion, kind and name".into(),
            );
        };
        let (rival, policy) = (self.rival(entry, &target), &entry.checked.policy);
        let (generation, active) = (policy.revision, rival.is_none() && !policy.shadow);
        // The HPA's client cannot read a scale whose selector does not parse, so that counts as unreadable here too.
        let with_selector = |scale: Scale| match scale.selector.clone() {
            Ok(selector) => Ok((scale, selector)),
            Err(error) => Err(format!("the selector in the target's scale does not parse: {error}; correct it there")),
        };
        let (scale, selector) = match self.find_scale(id, run, &target, now).map(|found| found.and_then(with_selector))
        {
            None => return Outcome::InTheDark,
            Some(Ok(found)) => found,
            Some(Err(cause)) => {
                self.bind(id, run, None);
                run.memory.iter_mut().for_each(|(_, memory)| memory.lapse(now));
                return Outcome::Unreadable(cause);
            }
        };

        self.bind(id, run, Some(Binding { generation, selector, has_pods: scale.replicas > 0, active }));
        let create_failure = self.find_create_failure(id, run, &target, &scale, now);

        let Some(entry) = self.entries.get(&id) else { return Outcome::InTheDark };
        let Some(selected) = self.select(id, entry, &scale, active) else { return Outcome::InTheDark };
        run.pod_count = selected.pods.len() + selected.foreign as usize;
        let blockage = run.shortfall.assess(&scale, &selected.pods, create_failure.as_deref(), now);
        let mut memory = match run.memory.take() {
            Some((uid, memory)) if uid == scale.uid => memory,
            Some((_, mut memory)) => memory.for_another_target(),
            None => Memory::decode(&entry.status.memory, &scale.uid, now).unwrap_or_default(),
        };
        match &entry.checked.policy.rules {
            Ok(rules) if rules.forecast.is_some() => _ = run.model.get_or_insert_default(),
            Ok(_) => (run.model, memory.forecaster) = (None, None),
            Err(_) => {}
        }
        let observation = Observation {
            awaits_model: run.model.as_ref().is_some_and(|keeping| keeping.is_awaited()),
            current: scale.replicas,
            observed: scale.observed,
            selector_fault: selected.fault,
            pods: selected.pods.iter().map(|record| &record.pod).collect(),
            foreign_pods: selected.foreign,
            readings: self.readings(entry, run),
            rival,
            rolling_out: scale.rolling_out,
        };
        let (decision, memory) = decide(&entry.checked.policy, memory, &observation, now);
        run.memory = Some((scale.uid.clone(), memory));
        // After a restart every window is full again. That is no news for the many workloads that idle at a bound.
        let decision = if rests_at_a_bound(&entry.status) { decision.without_idle_hold() } else { decision };
        Outcome::Decided(Box::new(Decided { target, scale, decision, blockage }))
    }

    /// Renders a finished pass into the status and the events.
    pub(super) fn report(&mut self, id: Id, run: &mut Run, finding: Finding, now: Time) {
        let Some(entry) = self.entries.get_mut(&id) else { return };
        let zero_is_ours = run.memory.as_ref().is_some_and(|(_, memory)| memory.zero_is_ours());
        let Report { status, notices, ratios, holding } = Report::of(entry, finding, zero_is_ours, now);
        let was_held = entry.status.decision.as_ref().is_some_and(|decision| decision.held_until.is_some());
        let starts_holding = holding == Some(true) && !run.writes.holding && !was_held;
        run.writes.owed = run.writes.owed.max(urgency(&entry.status, &status, starts_holding));
        run.writes.holding = holding.unwrap_or(run.writes.holding);
        run.writes.ratios = ratios;
        entry.status = status;
        notices.into_iter().for_each(|notice| self.recorder.record(entry, &mut run.told, notice, now));
    }

    pub(super) fn set_timer(&mut self, id: Id, run: &mut Run, at: Option<Time>) {
        if let Some(old) = std::mem::replace(&mut run.timer, at) {
            self.timers.remove(&(old, id));
        }
        self.timers.extend(at.map(|at| (at, id)));
    }
}
