//! One Autoscaler's latest status, and when it should be stored.

use std::time::Duration;

use super::effects::Priority;
use super::report::Report;
use super::rescale::WRITE_BACKOFF;
use super::urgency::{Urgency, urgency};
use super::warnings::fingerprint;
use crate::api::status::Status;
use crate::backoff::Retry;
use crate::cluster::ApiError;
use crate::engine::Time;

/// How many conflicts in a row are retried at once, each with the object read afresh.
const QUICK_CONFLICTS: u32 = 2;
const ATTEMPTS_REMEMBERED: usize = 8;

#[derive(Default)]
pub struct StatusWriter {
    /// As stored, or as it is about to be.
    latest: Status,
    /// How much `latest` differs from the stored status.
    pending: Option<Urgency>,
    /// When status was last stored, or we took the object on.
    stored_at: Time,
    /// Each metric's reading over its target: in the latest status, and in the stored one.
    ratios: Vec<f64>,
    stored_ratios: Vec<f64>,
    /// Fingerprints of the stored memory and of our attempts since. Any other is the work of another leader.
    known_memories: Vec<u64>,
    /// True while a stabilization window holds a change back.
    holding: bool,
    in_flight: bool,
    conflicts: u32,
    retry: Retry,
}

impl StatusWriter {
    pub fn new(stored: Status, now: Time) -> Self {
        Self { known_memories: vec![fingerprint(&stored.memory)], latest: stored, stored_at: now, ..Self::default() }
    }

    /// For a change of leader. Only the latest status is kept, and whether it is urgent to store it.
    pub fn restarted(self, now: Time) -> Self {
        Self { pending: self.pending.filter(|urgency| *urgency == Urgency::AtOnce), ..Self::new(self.latest, now) }
    }

    pub fn latest(&self) -> &Status {
        &self.latest
    }

    pub fn is_in_flight(&self) -> bool {
        self.in_flight
    }

    pub fn retry(&self) -> Retry {
        self.retry
    }

    pub fn keeps_conflicting(&self) -> bool {
        self.conflicts >= QUICK_CONFLICTS
    }

    /// Takes in the stored status. Returns false if another leader wrote it, so that ours is no longer ahead of it.
    pub fn recognises(&mut self, stored: &Status) -> bool {
        if stored.conditions.is_empty() && !self.latest.conditions.is_empty() && !self.in_flight {
            self.pending = Some(Urgency::AtOnce);
        }
        self.known_memories.contains(&fingerprint(&stored.memory))
    }

    pub fn update(&mut self, Report { status, ratios, holding, .. }: Report) {
        let was_held = self.latest.decision.as_ref().is_some_and(|one| one.held_until.or(one.sleeps_at).is_some());
        let starts_holding = holding == Some(true) && !self.holding && !was_held;
        self.pending = self.pending.max(urgency(&self.latest, &status, starts_holding));
        (self.latest, self.ratios, self.holding) = (status, ratios, holding.unwrap_or(self.holding));
    }

    pub fn answer_ping(&mut self, ping: &str) {
        if self.latest.observed_ping != ping {
            (self.latest.observed_ping, self.pending) = (ping.into(), Some(Urgency::AtOnce));
        }
    }

    /// Call when no decision can be made. A window that is not being evaluated must not look resumable.
    pub fn stop_refreshing(&mut self) {
        self.holding = false;
    }

    /// Each reason to write the status, with the time from which it applies.
    pub fn due(&self) -> impl Iterator<Item = (Time, Priority)> {
        let after = |seconds| self.stored_at + Duration::from_secs(seconds);
        let moved = self.ratios.iter().zip(&self.stored_ratios).any(|(new, old)| (new - old).abs() > 0.1);
        let is_comparable =
            self.ratios.len() == self.stored_ratios.len() && self.ratios.iter().all(|one| one.is_finite());
        let changed = self.pending.map(|urgency| match urgency {
            Urgency::AtOnce => (Time(0), Priority::Status),
            Urgency::QueueLengths if is_comparable && !moved => (after(180), Priority::Routine),
            Urgency::QueueLengths | Urgency::Readings => {
                (after(15), if moved { Priority::Moved } else { Priority::Routine })
            }
            Urgency::Timestamps => (after(300), Priority::Routine),
        });
        // A new leader resumes a window only from a recent status.
        let refresh = self.holding.then(|| (after(50), Priority::Refresh));
        changed.into_iter().chain(refresh).map(|(at, priority)| (at.max(self.retry.at), priority))
    }

    pub fn stored_at(&self) -> Time {
        self.stored_at
    }

    /// Returns the status to write, with this memory in it.
    pub fn start(&mut self, memory: Option<String>) -> &Status {
        memory.into_iter().for_each(|memory| self.latest.memory = memory);
        if self.known_memories.len() > ATTEMPTS_REMEMBERED {
            self.known_memories.remove(1);
        }
        self.known_memories.push(fingerprint(&self.latest.memory));
        self.in_flight = true;
        &self.latest
    }

    /// `reread` is true if the object was read afresh. Returns the error if people should hear of it.
    pub fn finish(&mut self, result: Result<String, ApiError>, reread: bool, now: Time) -> Option<ApiError> {
        self.in_flight = false;
        let Err(error) = result else {
            (self.pending, self.stored_at, self.stored_ratios) = (None, now, self.ratios.clone());
            (self.conflicts, self.retry) = Default::default();
            self.known_memories = vec![fingerprint(&self.latest.memory)];
            return None;
        };
        self.conflicts = if error.code() == Some(409) { self.conflicts + 1 } else { 0 };
        self.retry = self.retry.after(&error, WRITE_BACKOFF, now);
        if reread && self.conflicts <= QUICK_CONFLICTS {
            self.retry.at = now;
        }
        // A scale-up waits only briefly for its record, so one slow reply is no fault yet.
        let is_ordinary = matches!(error.code(), Some(404 | 409)) || (error.is_timeout() && self.retry.failures == 1);
        (!is_ordinary).then_some(error)
    }

    pub fn end_backoff(&mut self) {
        self.retry.at = Time::default();
    }

    pub fn follow_clock(&mut self, step: i64) {
        self.stored_at.0 = self.stored_at.0.saturating_add(step);
    }
}
