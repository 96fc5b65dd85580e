//! Shares one server fairly: namespaces take turns, and within each the Autoscalers do, under a budget of calls.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use crate::budget::Budget;
use crate::engine::Time;
use crate::world::Id;

/// The budget is this many calls a second, or if that is more, one call for each request in `SLOWEST_ROUND`.
const CALLS_PER_SECOND: f64 = 50.0;
/// Shorter than the HPA's period, so that the budget never makes a fleet's readings older than the HPA's would be.
const SLOWEST_ROUND: Duration = Duration::from_secs(10);
const CALLS_FOR_AN_AUTOSCALER: usize = 8;
/// Requests that failed slowly are likely to hang again, so few of them may be under way for one namespace.
const RETRIES_FOR_A_NAMESPACE: usize = 4;

#[derive(Clone)]
pub struct Turn {
    pub key: u64,
    pub namespace: Arc<str>,
    pub autoscaler: Id,
    pub is_retry: bool,
    /// How many calls it is expected to make.
    pub cost: u32,
}

#[derive(Default)]
struct Namespace {
    waiting: BTreeMap<Id, VecDeque<Turn>>,
    served_last: Id,
}

pub struct Turns {
    namespaces: BTreeMap<Arc<str>, Namespace>,
    served_last: Arc<str>,
    in_flight: HashMap<u64, Turn>,
    calls: HashMap<Id, usize>,
    retries: HashMap<Arc<str>, usize>,
    budget: Budget,
    /// False if the budget grows with the number of requests.
    is_fixed: bool,
    requests: usize,
    /// False once all who wait are known to be at their limits, until something changes.
    may_have_turn: bool,
}

/// The keys after `last`, and then the others.
fn in_turn<'a, K: Ord, V>(map: &'a BTreeMap<K, V>, last: &'a K) -> impl Iterator<Item = (&'a K, &'a V)> {
    map.range((Excluded(last), Unbounded)).chain(map.range(..=last))
}

impl Turns {
    /// `per_second` is a fixed budget, in place of the usual one.
    pub fn new(per_second: Option<u32>) -> Self {
        let (namespaces, served_last, in_flight, calls, retries, requests, may_have_turn) = Default::default();
        let (budget, is_fixed) =
            (Budget::new(per_second.map_or(CALLS_PER_SECOND, f64::from), CALLS_PER_SECOND), per_second.is_some());
        Self { namespaces, served_last, in_flight, calls, retries, budget, is_fixed, requests, may_have_turn }
    }

    /// Call when a request for this server is added, or dropped.
    pub fn count_requests(&mut self, change: isize) {
        self.requests = self.requests.saturating_add_signed(change);
        if !self.is_fixed {
            self.budget.change_rate(|_| CALLS_PER_SECOND.max(self.requests as f64 / SLOWEST_ROUND.as_secs_f64()));
        }
    }

    pub fn is_unused(&self) -> bool {
        self.requests == 0 && self.in_flight.is_empty()
    }

    pub fn push(&mut self, turn: Turn) {
        let namespace = self.namespaces.entry(turn.namespace.clone()).or_default();
        namespace.waiting.entry(turn.autoscaler).or_default().push_back(turn);
        self.may_have_turn = true;
    }

    /// How long until the budget allows the next call, if one is waiting for that.
    pub fn wait(&mut self, now: Time) -> Option<Duration> {
        self.may_have_turn.then(|| self.budget.wait(now))
    }

    /// The key of the next request to make. It must be [finished](Self::finish).
    pub fn next(&mut self, now: Time) -> Option<u64> {
        self.wait(now).filter(Duration::is_zero)?;
        let found = self.find();
        self.may_have_turn = found.is_some();
        let (name, id, position) = found?;
        let namespace = self.namespaces.get_mut(&name)?;
        let turn = namespace.waiting.get_mut(&id)?.remove(position)?;
        namespace.served_last = id;
        if namespace.waiting.get(&id).is_some_and(VecDeque::is_empty) {
            namespace.waiting.remove(&id);
        }
        if namespace.waiting.is_empty() {
            self.namespaces.remove(&name);
        }
        self.budget.spend(turn.cost, now);
        *self.calls.entry(id).or_default() += 1;
        *self.retries.entry(name.clone()).or_default() += usize::from(turn.is_retry);
        self.served_last = name;
        Some(self.in_flight.entry(turn.key).insert_entry(turn).get().key)
    }

    fn find(&self) -> Option<(Arc<str>, Id, usize)> {
        in_turn(&self.namespaces, &self.served_last).find_map(|(name, namespace)| {
            let may_retry = self.retries.get(name).is_none_or(|retries| *retries < RETRIES_FOR_A_NAMESPACE);
            let has_room = |id| self.calls.get(id).is_none_or(|calls| *calls < CALLS_FOR_AN_AUTOSCALER);
            in_turn(&namespace.waiting, &namespace.served_last).filter(|(id, _)| has_room(*id)).find_map(
                |(id, turns)| Some((name.clone(), *id, turns.iter().position(|turn| may_retry || !turn.is_retry)?)),
            )
        })
    }

    pub fn finish(&mut self, key: u64) {
        let Some(turn) = self.in_flight.remove(&key) else { return };
        release(&mut self.calls, turn.autoscaler, 1);
        release(&mut self.retries, turn.namespace, turn.is_retry.into());
        self.may_have_turn = !self.namespaces.is_empty();
    }
}

fn release<K: Eq + std::hash::Hash>(counts: &mut HashMap<K, usize>, key: K, places: usize) {
    let left = counts.remove(&key).unwrap_or(0).saturating_sub(places);
    counts.extend((left > 0).then_some((key, left)));
}
