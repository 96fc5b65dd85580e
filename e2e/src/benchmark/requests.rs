//! Sorts a contender's requests, as the audit log has them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::api::text;

/// A status that is written this soon before a scale is taken to be its record.
const RECORD_PRECEDES: SignedDuration = SignedDuration::from_secs(2);
/// A second status that is written this soon after a scale is taken to bring the new `currentReplicas`.
const COUNT_FOLLOWS: SignedDuration = SignedDuration::from_secs(30);

fn parsed(requests: &[String]) -> impl Iterator<Item = Value> {
    requests.iter().filter_map(|line| serde_json::from_str(line).ok())
}

fn kind_of(entry: &Value) -> String {
    let [verb, group, resource, part] =
        ["/verb", "/objectRef/apiGroup", "/objectRef/resource", "/objectRef/subresource"].map(|at| text(entry, at));
    let resource = match group {
        "metrics.k8s.io" => "pod metrics",
        "external.metrics.k8s.io" => "external metrics",
        _ => resource,
    };
    format!("{verb} {resource}/{part}").trim_end_matches('/').to_owned()
}

fn counted(kinds: impl Iterator<Item = String>) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    kinds.for_each(|kind| *counts.entry(kind).or_default() += 1);
    counts
}

/// Counts them by verb and resource.
pub fn kinds_of(requests: &[String]) -> BTreeMap<String, usize> {
    counted(parsed(requests).map(|entry| kind_of(&entry)))
}

/// The number of rescales, and the other requests by kind, of those made from `since` on. A rescale is its
/// scale, its event, and at most one status before and two after: the outcome, however long a busy API server
/// delays it, and the new `currentReplicas`.
pub fn apart_from_rescales(requests: &[String], since: Timestamp) -> (usize, BTreeMap<String, usize>) {
    let (mut kinds, mut of_rescales, mut rescales, mut events_due) = (Vec::new(), BTreeSet::new(), 0, 0);
    // By workload: its last status that belongs to no rescale, and its last scale with the statuses written since.
    let (mut statuses, mut scales) = (HashMap::<String, (usize, Timestamp)>::new(), HashMap::new());
    for (position, entry) in parsed(requests).enumerate() {
        let (kind, name) = (kind_of(&entry), text(&entry, "/objectRef/name").to_owned());
        let at: Timestamp = text(&entry, "/requestReceivedTimestamp").parse().expect("a time");
        if kind == "update deployments/scale" {
            rescales += usize::from(at >= since);
            events_due += 1;
            let record = statuses.remove(&name).filter(|(_, then)| at.duration_since(*then) < RECORD_PRECEDES);
            of_rescales.extend(record.map(|(position, _)| position).into_iter().chain([position]));
            scales.insert(name, (at, 0));
        } else if kind.starts_with("update") && kind.ends_with("/status") {
            let is_due = |then, written| written == 0 || (written == 1 && at.duration_since(then) < COUNT_FOLLOWS);
            match scales.get_mut(&name).filter(|(then, written)| is_due(*then, *written)) {
                Some((_, written)) => {
                    *written += 1;
                    of_rescales.insert(position);
                }
                None => _ = statuses.insert(name, (position, at)),
            }
        } else if kind.ends_with(" events") && events_due > 0 {
            events_due -= 1;
            of_rescales.insert(position);
        }
        kinds.extend((at >= since).then_some((position, kind)));
    }
    let others = kinds.into_iter().filter(|(position, _)| !of_rescales.contains(position));
    (rescales, counted(others.map(|(_, kind)| kind)))
}
