//! Between zero and one pod: whether there is work, and what keeps the last pod.

use std::time::Duration;

use super::combine::is_active;
use super::smoothing::is_smoothed;
use super::standing::HPA_PERIOD;
use super::{Caveat, Metric, Observation, Proposal, Rules, Time, Verdict};

/// The metrics that can be read with no pod running, and so can wake the workload.
fn wakers<'a>(rules: &'a Rules, verdicts: &'a [Verdict]) -> impl Iterator<Item = (usize, (&'a Metric, &'a Verdict))> {
    rules.metrics.iter().zip(verdicts).enumerate().filter(|(_, (metric, _))| !metric.is_per_pod())
}

/// The position of a metric that shows work.
pub fn work_in(rules: &Rules, verdicts: &[Verdict]) -> Option<usize> {
    let shows_work =
        |metric, verdict: &Verdict| verdict.proposal().and_then(|one| is_active(metric, one)) == Some(true);
    wakers(rules, verdicts).find(|(_, (metric, verdict))| shows_work(metric, verdict)).map(|(position, _)| position)
}

/// Returns true if every metric that could show work is healthy, is complete, and shows none.
pub fn is_idle(rules: &Rules, verdicts: &[Verdict]) -> bool {
    let is_complete = |one: &Proposal| matches!(one.caveat, None | Some(Caveat::StillAveraging));
    wakers(rules, verdicts).all(|(_, (metric, verdict))| {
        verdict.proposal().is_some_and(|one| is_complete(one) && is_active(metric, one) == Some(false))
    })
}

/// `zero.idleSeconds`. A busy queue is empty for a second now and then, so for one that is read that often it is 15 s at least.
pub fn idle_time(rules: &Rules) -> Option<Duration> {
    let is_read_often = rules.metrics.iter().any(|metric| !metric.is_per_pod() && is_smoothed(metric));
    rules.zero.idle.map(|idle| if is_read_often { idle.max(HPA_PERIOD) } else { idle })
}

/// When the first pod will be warm, if none is yet. One that has not started counts from its creation.
pub fn warming_until(rules: &Rules, seen: &Observation, now: Time) -> Option<Time> {
    let warm = seen.live_pods().map(|pod| pod.started.unwrap_or(pod.created) + rules.pods.warmup).min();
    warm.filter(|warm| now < *warm && !rules.pods.warmup.is_zero())
}
