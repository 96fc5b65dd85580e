//! The proposal of a broker's queue: the rules of an External metric, applied to its smoothed length.

use super::proposal::Inputs;
use super::smoothing::{Level, Smoother, held, is_smoothed};
use super::{Failure, Proposal, Queue, Sample, Time, TotalTarget, total};

pub fn propose(
    inputs: Inputs,
    queue: &Queue,
    target: TotalTarget,
    smoother: &mut Option<Box<Smoother>>,
    fetched: Time,
) -> Result<Proposal, Failure> {
    let (metric, current, in_hand) = (inputs.metric, inputs.seen.current, queue.in_hand.unwrap_or(0));
    let messages = queue.waiting.saturating_add(if metric.counts_waiting_only { 0 } else { in_hand });
    let reading = Level { total: messages as f64 * 1000.0, pods: 0.0, sampled: queue.time, is_surge: false };
    let capacity = match target {
        TotalTarget::Average(each) => each as f64 * f64::from(current),
        TotalTarget::Value(level) => level as f64,
    };
    // At zero the first message must wake it, so nothing is smoothed.
    smoother.take_if(|_| current == 0);
    let level = match current > 0 && is_smoothed(metric) {
        true => smoother.get_or_insert_default().take(reading, capacity, fetched),
        false => Ok(reading),
    };
    let Level { total, sampled, .. } = level.unwrap_or_else(|mean| mean);
    let partial = queue.is_lower_bound.then_some("more messages wait than could be counted");
    let proposal =
        total::propose(inputs, &[Sample { value: total.round() as i64, time: queue.time }], partial, target)?;

    let has_work = Some(reading.total > metric.activation as f64 || (in_hand > 0 && current > 0));
    let answers = queue.in_hand.map(|in_hand| format!("{} waiting, {in_hand} in hand", queue.waiting).into());
    let proposal = Proposal { sampled, has_work, answers, ..proposal };
    Ok(if level.is_ok() { proposal } else { held(proposal, current) })
}
