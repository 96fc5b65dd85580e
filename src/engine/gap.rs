//! A *gap* is a time in which the load is not known: a reading has failed, is partial or is overdue, or most pods have lost
//! their readiness. It holds the count and recommends nothing, and the windows and the idle time wait for its end.

use std::time::Duration;

use super::{Limit, Observation, Rules, Time, Verdict};

/// Counts only the time outside gaps. Whoever owns it moves their own times forward when it runs again.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stopwatch {
    pub stopped_at: Option<Time>,
}

impl Stopwatch {
    pub fn stop(&mut self, now: Time) {
        self.stopped_at.get_or_insert(now);
    }

    /// Returns how long it stood still.
    pub fn resume(&mut self, now: Time) -> Duration {
        self.stopped_at.take().map_or(Duration::ZERO, |stopped| now.since(stopped))
    }

    /// The time up to which it has counted.
    pub fn reads(self, now: Time) -> Time {
        self.stopped_at.unwrap_or(now)
    }
}

/// Returns true if only what is unknown keeps the count at `current`, so that no metric can be said to ask for it.
pub fn is_held_by_unknowns(verdicts: &[Verdict], current: i32) -> bool {
    let is_known = |verdict: &&Verdict| verdict.proposal().is_some_and(|proposal| !proposal.is_held);
    let is_unknown = |verdict: &Verdict| !is_known(&verdict) && *verdict != Verdict::Dormant;
    verdicts.iter().any(is_unknown) && verdicts.iter().filter(is_known).all(|known| known.replicas() < Some(current))
}

/// Set while most of the pods that were Ready are not. They get no traffic then, so their metrics hide the demand.
pub fn lost_readiness(rules: &Rules, seen: &Observation) -> Option<Limit> {
    let lost = seen.live_pods().filter(|pod| pod.has_lost_readiness(rules.pods.startup)).count();
    let ready = seen.live_pods().filter(|pod| pod.is_ready()).count();
    (lost > ready && !rules.metrics.is_empty()).then_some(Limit::LostReadiness { lost, of: lost + ready })
}
