//! Gathers what one pass needs from the indexes, and keeps the Autoscaler subscribed to what it will need next.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::entry::{Binding, Entry, Id, Run, TargetKey};
use super::fleet::Fleet;
use super::polls::{Answer, Poll};
use super::report::target_is_absent;
use super::targets::Lookup;
use crate::api::Query;
use crate::cluster::{Health, PodRecord, Scale};
use crate::engine::{Phase, Reading, SelectorFault, Time};

const CAUSE_POLL_PERIOD: Duration = Duration::from_secs(20);
/// A target that is applied together with its Autoscaler comes on another watch, and may be seen later.
const TARGET_MAY_TRAIL: Duration = Duration::from_secs(5);

/// We notice a shortfall up to one pass late. An older failure is about an earlier one.
const CAUSE_MAY_PRECEDE_MS: i64 = 45_000;

#[derive(Default)]
pub struct Selected<'a> {
    pub pods: Vec<&'a PodRecord>,
    pub foreign: u32,
    pub fault: Option<SelectorFault>,
}

impl Fleet {
    /// The target's scale or why it cannot be read; `None` while that is not known yet.
    pub(super) fn find_scale(
        &mut self,
        id: Id,
        run: &mut Run,
        key: &Arc<TargetKey>,
        now: Time,
    ) -> Option<Result<Scale, String>> {
        let (found, wanted) = match self.targets.lookup(key) {
            Lookup::Pending => (None, None),
            Lookup::Absent if run.memory.is_none() && now < *run.target_due.get_or_insert(now + TARGET_MAY_TRAIL) => {
                (None, None)
            }
            Lookup::Absent => (Some(Err(target_is_absent(key))), None),
            Lookup::Found(scale) => (Some(Ok(scale.clone())), None),
            Lookup::Poll(period) => (None, Some((Poll::Scale(key.clone()), period))),
        };
        self.keep_polling(id, &mut run.scale_poll, wanted);
        found.or_else(|| match self.polls.latest(&run.scale_poll.as_ref()?.0)? {
            Answer::Scale(result) => Some(result.clone()),
            _ => None,
        })
    }

    /// The target's last failure to create a pod, for the kinds that tell it only in an event.
    pub(super) fn find_create_failure(
        &mut self,
        id: Id,
        run: &mut Run,
        key: &TargetKey,
        scale: &Scale,
        now: Time,
    ) -> Option<String> {
        let tells_in_status = key.target.kind.kind != "StatefulSet" && run.scale_poll.is_none();
        let due = run.shortfall.inquiry_due().filter(|due| !tells_in_status && *due <= now);
        let since = |due: Time| Time(due.0 - CAUSE_MAY_PRECEDE_MS);
        let poll =
            |due| Poll::CreateFailure { namespace: key.namespace.clone(), uid: scale.uid.clone(), since: since(due) };
        self.keep_polling(id, &mut run.cause_poll, due.map(|due| (poll(due), CAUSE_POLL_PERIOD)));
        match self.polls.latest(&run.cause_poll.as_ref()?.0)? {
            Answer::CreateFailure(words) => words.clone(),
            _ => None,
        }
    }

    fn keep_polling(&mut self, id: Id, slot: &mut Option<(Arc<Poll>, Duration)>, wanted: Option<(Poll, Duration)>) {
        if slot.as_ref().map(|(poll, period)| (&**poll, period)) != wanted.as_ref().map(|(poll, period)| (poll, period))
        {
            let new = wanted.map(|(poll, period)| (self.polls.subscribe(id, poll, period, &self.context), period));
            if let Some((old, _)) = std::mem::replace(slot, new) {
                self.polls.unsubscribe(id, &old);
            }
        }
    }

    /// Subscribes to the readings that `binding` calls for. Those that stay keep their latest reading.
    pub(super) fn bind(&mut self, id: Id, run: &mut Run, binding: Option<Binding>) {
        if run.binding == binding {
            return;
        }
        let entry = self.entries.get(&id).map(Box::as_ref);
        let selector = binding.as_ref().and_then(|binding| binding.selector.as_ref());
        let pods = selector.filter(|_| binding.as_ref().is_some_and(|binding| binding.has_pods));
        let old_polls = std::mem::take(&mut run.metric_polls);
        self.pod_claims.remove(id);
        if let Some((entry, selector)) = entry.zip(selector) {
            for source in &entry.checked.sources {
                let wanted = match &source.query {
                    None | Some(Query::Usage) => None,
                    Some(query @ Query::Pods { .. }) => pods.map(|pods| (query.clone(), pods.to_string())),
                    Some(query) => Some((query.clone(), String::new())),
                };
                let poll = wanted.map(|(query, pods)| Poll::Metric { namespace: entry.namespace.clone(), query, pods });
                run.metric_polls.push(poll.map(|poll| self.polls.subscribe(id, poll, source.poll, &self.context)));
            }
            if binding.as_ref().is_some_and(|binding| binding.active) {
                self.pod_claims.put(id, &entry.namespace, selector.clone());
            }
        }
        old_polls.iter().flatten().for_each(|poll| self.polls.unsubscribe(id, poll));

        let usage_of = pods.filter(|_| entry.is_some_and(Entry::reads_usage));
        if usage_of != run.binding.as_ref().and_then(|old| old.selector.as_ref()) {
            run.usage = None;
        }
        if usage_of.is_some() && run.usage.is_none() {
            self.scrapes.newcomers.insert(id);
        }
        run.binding = binding;
    }

    pub(super) fn unbind(&mut self, id: Id, run: &mut Run) {
        self.bind(id, run, None);
        self.keep_polling(id, &mut run.scale_poll, None);
        self.keep_polling(id, &mut run.cause_poll, None);
    }

    pub(super) fn readings<'a>(&'a self, entry: &Entry, run: &'a Run) -> Vec<Option<&'a Reading>> {
        let reading = |(position, query): (usize, &Option<Query>)| match query {
            Some(Query::Usage) => run.usage.as_ref().map(|(reading, _)| reading),
            _ => match self.polls.latest(run.metric_polls.get(position)?.as_ref()?)? {
                Answer::Metric(reading) => Some(reading),
                _ => None,
            },
        };
        entry.checked.sources.iter().map(|source| &source.query).enumerate().map(reading).collect()
    }

    /// The autoscaler that has a better claim to the target: any HPA, or an older Autoscaler that is not a shadow.
    pub(super) fn rival(&self, entry: &Entry, key: &TargetKey) -> Option<String> {
        let claimants = self.target_claims.of(key)?;
        if let Some(hpa) = claimants.hpas.first() {
            return Some(format!("HorizontalPodAutoscaler {hpa}"));
        }
        let others = claimants.autoscalers.iter().filter_map(|id| self.entries.get(id));
        let oldest =
            others.filter(|other| !other.checked.policy.shadow).min_by_key(|other| (other.created, &other.name))?;
        (oldest.name != entry.name).then(|| format!("the older Autoscaler {}", oldest.name))
    }

    /// `None` while it is not known yet who owns which pod.
    pub(super) fn select(&self, id: Id, entry: &Entry, scale: &Scale, active: bool) -> Option<Selected<'_>> {
        let faulty = |fault| Some(Selected { fault: Some(fault), ..Selected::default() });
        let Ok(Some(selector)) = &scale.selector else { return faulty(SelectorFault::Missing) };
        let owners = match self.targets.replica_set_owners(&entry.namespace) {
            Ok(owners) => Some(owners),
            Err(_) if !entry.counts_owned_pods_only() => None,
            Err(Health::Broken(error)) if error.code() == Some(403) => {
                return faulty(SelectorFault::OwnersUnknown(error.to_string()));
            }
            Err(_) => return None,
        };
        let counts = |entry: &Entry, target: &Arc<str>, record: &PodRecord| {
            let is_target = |uid: &Arc<str>| uid == target || owners.and_then(|all| all.get(uid)) == Some(target);
            let is_finished = matches!(record.pod.phase, Phase::Succeeded | Phase::Failed);
            !entry.counts_owned_pods_only() || (!is_finished && record.controller.as_ref().is_some_and(is_target))
        };

        let (mut selected, mut rivals) = (Selected::default(), BTreeSet::new());
        for group in self.pods.select(&entry.namespace, selector) {
            let before = selected.pods.len();
            selected.pods.extend(group.pods.iter().filter(|record| counts(entry, &scale.uid, record)));
            let ours = &selected.pods[before..];
            selected.foreign += u32::try_from(group.pods.len() - ours.len()).unwrap_or(0);
            // Pods that the target itself controls are its own, whoever else selects them.
            if !active || entry.counts_owned_pods_only() {
                continue;
            }
            for other in self.pod_claims.matching(&entry.namespace, &group.labels).filter(|other| *other != id) {
                let target = self.runs.get(&other).and_then(|run| run.memory.as_ref());
                let shares =
                    |other: &&Entry| target.is_none_or(|(uid, _)| ours.iter().any(|pod| counts(other, uid, pod)));
                rivals.extend(
                    self.entries.get(&other).map(Box::as_ref).filter(shares).map(|other| other.name.to_string()),
                );
            }
        }
        selected.fault = (!rivals.is_empty()).then(|| SelectorFault::Ambiguous(rivals.into_iter().collect()));
        Some(selected)
    }
}
