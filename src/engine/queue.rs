//! The proposal of a broker's queue: the rules of an External metric applied to its smoothed length, or `Drain`.

use std::sync::Arc;

use super::drain::{self, Drain};
use super::inputs::Inputs;
use super::smoothing::{Level, Smoother, held, is_smoothed};
use super::{Failure, Proposal, Queue, Sample, Time, TotalTarget, total};

pub fn propose(
    inputs: Inputs,
    queue: &Queue,
    target: TotalTarget,
    (smoother, drain): (&mut Option<Box<Smoother>>, Option<&mut Drain>),
    fetched: Time,
) -> Result<Proposal, Failure> {
    let (metric, current, in_hand) = (inputs.metric, inputs.seen.current, queue.in_hand.unwrap_or(0));
    let (proposal, has_level) = match (target, drain) {
        (TotalTarget::Drain(target), Some(drain)) => (drain::propose(inputs, queue, target, drain)?, true),
        _ => of_length(inputs, queue, target, smoother, fetched)?,
    };
    let is_above = (queue.messages(metric.queue) + queue.stuck as f64) * 1000.0 > metric.activation as f64;
    let has_work = queue.is_active.unwrap_or(is_above) || queue.needs_a_pod.is_some() || (in_hand > 0 && current > 0);
    let partitions = queue.partitions.map(|partitions| i32::try_from(partitions).unwrap_or(i32::MAX));
    let replicas = match partitions.filter(|_| metric.queue.spreads_evenly && proposal.replicas > 0) {
        Some(partitions) => (proposal.replicas..=partitions).find(|pods| partitions % pods == 0),
        None => None,
    };
    let replicas = replicas.unwrap_or(proposal.replicas);
    // The count is capped and not the lag, which would then fall inside the tolerance just short of the last pod.
    let cap = partitions.filter(|_| metric.queue.caps_at_partitions);
    let proposal = Proposal {
        replicas: replicas.min(cap.unwrap_or(i32::MAX)),
        most_pods: cap.into_iter().chain(proposal.most_pods).min(),
        has_work: Some(has_work || proposal.has_work == Some(true)),
        answers: in_words(queue, cap.is_some_and(|most| replicas > most)),
        ..proposal
    };
    Ok(if has_level { proposal } else { held(proposal, current) })
}

/// Also returns whether enough readings have been averaged to act on.
fn of_length(
    inputs: Inputs,
    queue: &Queue,
    target: TotalTarget,
    smoother: &mut Option<Box<Smoother>>,
    fetched: Time,
) -> Result<(Proposal, bool), Failure> {
    let (metric, current) = (inputs.metric, inputs.seen.current);
    let reading =
        Level { total: queue.messages(metric.queue) * 1000.0, pods: 0.0, sampled: queue.time, is_surge: false };
    let capacity = match target {
        TotalTarget::Average(each) => each as f64 * f64::from(current),
        TotalTarget::Value(level) => level as f64,
        TotalTarget::Drain(_) => return Err(Failure::NoFlow),
    };
    // At zero the first message must wake it. A partial reading is too low, and would live on in the mean.
    let smooths = current > 0 && queue.partial.is_none() && is_smoothed(metric);
    smoother.take_if(|_| !smooths);
    let level = match smooths {
        true => smoother.get_or_insert_default().take(reading, capacity, fetched),
        false => Ok(reading),
    };
    let Level { total, sampled, .. } = level.unwrap_or_else(|mean| mean);
    let sample = Sample { value: total.round() as i64, time: queue.time };
    Ok((Proposal { sampled, ..total::propose(inputs, &[sample], queue.partial, target)? }, level.is_ok()))
}

fn in_words(queue: &Queue, is_capped: bool) -> Option<Arc<str>> {
    let (waiting, cap) = (queue.waiting, if is_capped { ", which cannot feed more pods" } else { "" });
    let parts = [
        queue.in_hand.map(|in_hand| format!("{waiting} waiting, {in_hand} in hand")),
        queue
            .partitions
            .map(|count| format!("a lag of {waiting} in {count} partition{}{cap}", if count == 1 { "" } else { "s" })),
        (queue.stuck > 0).then(|| format!("{} more are left out, because their partitions are stuck", queue.stuck)),
        queue.needs_a_pod.map(str::to_owned),
        queue
            .is_active
            .map(|is_active| format!("the scaler says that there is {}work", if is_active { "" } else { "no " })),
    ];
    let text = parts.into_iter().flatten().collect::<Vec<_>>().join("; ");
    (!text.is_empty()).then(|| text.into())
}
