//! Whose write goes next. Growth comes first, at a bounded rate that halves when the API server answers 429.

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};

use super::entry::Id;
use crate::engine::Time;

/// A write that takes longer no longer counts toward `CONCURRENT`, so that slow ones hold up nobody.
const DRAGGING: Duration = Duration::from_secs(1);
const CONCURRENT: usize = 16;
const CONCURRENT_WITH_DRAGGING: usize = 256;
const CONCURRENT_RETRIES: usize = 8;
const ROUTINE_SHARE: f64 = 0.2;
/// Urgent writes come in a burst at each scrape, and routine ones make up for a burst over at most this long.
const LONGEST_DEBT: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Growth,
    Shrink,
    /// An urgent write whose last attempt timed out. Few are under way at once.
    Retry,
    /// A count or a condition changed.
    Status,
    /// Keeps a holding window resumable.
    Refresh,

    /// Readings alone, which share a budget: first those that moved by more than a tenth of their target.
    Moved,
    /// These get only what all other status writes leave of that budget, but at least `ROUTINE_SHARE` of it.
    Routine,
}

const PRIORITIES: [Priority; 7] = {
    use Priority::*;
    [Growth, Shrink, Retry, Status, Refresh, Moved, Routine]
};

/// The Autoscalers that are due a pass, each once and first come, first served, so that none can be starved.
#[derive(Default)]
pub struct Dirty {
    order: VecDeque<Id>,
    members: HashSet<Id>,
    /// How many at the front have yet to see the latest scrape.
    before_mark: usize,
}

impl Dirty {
    pub fn insert(&mut self, id: Id) {
        if self.members.insert(id) {
            self.order.push_back(id);
        }
    }

    pub fn extend(&mut self, ids: impl IntoIterator<Item = Id>) {
        ids.into_iter().for_each(|id| self.insert(id));
    }

    pub fn mark_scrape(&mut self) {
        self.before_mark = self.order.len();
    }

    pub fn may_hide_growth(&self) -> bool {
        self.before_mark > 0
    }

    pub fn pop(&mut self) -> Option<Id> {
        self.before_mark = self.before_mark.saturating_sub(1);
        self.order.pop_front().inspect(|id| _ = self.members.remove(id))
    }

    pub fn count(&self) -> usize {
        self.order.len()
    }
}

/// A token bucket.
pub struct Budget {
    per_second: f64,
    burst: f64,
    tokens: f64,
    updated: Instant,
}

impl Budget {
    pub fn new(per_second: f64, burst: f64, now: Instant) -> Self {
        Self { per_second, burst, tokens: burst, updated: now }
    }

    fn wait(&mut self, now: Instant) -> Duration {
        let earned = now.saturating_duration_since(self.updated).as_secs_f64() * self.per_second;
        (self.tokens, self.updated) = ((self.tokens + earned).min(self.burst), now);
        Duration::try_from_secs_f64((1.0 - self.tokens).max(0.0) / self.per_second).unwrap_or(Duration::MAX)
    }

    pub fn take(&mut self, now: Instant) -> bool {
        let has_token = self.wait(now).is_zero();
        self.tokens -= f64::from(has_token);
        has_token
    }

    fn borrow(&mut self, now: Instant) {
        self.wait(now);
        self.tokens = (self.tokens - 1.0).max(-self.per_second * LONGEST_DEBT.as_secs_f64());
    }
}

pub struct Queue {
    waiting: BTreeSet<(Priority, Time, Id)>,
    places: HashMap<Id, (Priority, Time)>,
    in_flight: HashMap<Id, (Priority, Instant)>,
    writes: Budget,
    full_rate: f64,
    last_throttled: Option<Instant>,
    readings: Budget,
    /// The same budget, less every write.
    unspent: Budget,
    routine_share: Budget,
}

impl Queue {
    pub fn new(writes_per_second: u32, readings_per_second: u32, now: Instant) -> Self {
        let full_rate = f64::from(writes_per_second);
        Self {
            waiting: BTreeSet::new(),
            places: HashMap::default(),
            in_flight: HashMap::default(),
            writes: Budget::new(full_rate, (full_rate / 4.0).max(1.0), now),
            full_rate,
            last_throttled: None,
            readings: Budget::new(readings_per_second.into(), 1.5, now),
            unspent: Budget::new(readings_per_second.into(), 1.5, now),
            routine_share: Budget::new(f64::from(readings_per_second) * ROUTINE_SHARE, 1.0, now),
        }
    }

    /// Within a priority, the earliest `since` goes first. An entry that keeps its priority keeps its place.
    pub fn put(&mut self, id: Id, priority: Priority, since: Time) {
        if self.places.get(&id).is_none_or(|(old, _)| *old != priority) {
            self.remove(id);
            self.places.insert(id, (priority, since));
            self.waiting.insert((priority, since, id));
        }
    }

    pub fn remove(&mut self, id: Id) {
        if let Some((priority, since)) = self.places.remove(&id) {
            self.waiting.remove(&(priority, since, id));
        }
    }

    /// Leaves out readings, which in a large fleet always wait for their budget.
    pub fn urgent_depth(&self) -> usize {
        self.waiting.range(..(Priority::Moved, Time(i64::MIN), 0)).count()
    }

    pub fn has_growth(&self) -> bool {
        self.first(Priority::Growth).is_some()
    }

    /// Whether every write that must not wait has ended.
    pub fn is_settled(&self) -> bool {
        self.in_flight.is_empty() && self.first(Priority::Status).is_none()
    }

    fn first(&self, priority: Priority) -> Option<Id> {
        self.waiting.range((priority, Time(i64::MIN), 0)..).next().filter(|next| next.0 == priority).map(|next| next.2)
    }

    /// The next write that may start, or else how long until one might.
    pub fn next(&mut self, now: Instant) -> Result<(Id, Priority), Option<Duration>> {
        let recent = self.in_flight.values().filter(|(_, at)| now.duration_since(*at) < DRAGGING).count();
        let retries = self.in_flight.values().filter(|(priority, _)| *priority == Priority::Retry).count();
        let has_room = |priority: &Priority| *priority != Priority::Retry || retries < CONCURRENT_RETRIES;
        let mut firsts = PRIORITIES.iter().filter(|priority| has_room(priority));
        let (id, priority) = firsts.find_map(|priority| Some((self.first(*priority)?, *priority))).ok_or(None)?;

        // Half of the places are kept for growth.
        let share = if priority == Priority::Growth { 1 } else { 2 };
        if recent >= CONCURRENT / share || self.in_flight.len() >= CONCURRENT_WITH_DRAGGING / share {
            return Err(Some(DRAGGING / 4));
        }
        let readings_wait = match priority {
            Priority::Moved => self.readings.wait(now),
            Priority::Routine => self.readings.wait(now).max(self.unspent.wait(now).min(self.routine_share.wait(now))),
            _ => Duration::ZERO,
        };
        let wait = self.writes.wait(now).max(readings_wait);
        if !wait.is_zero() {
            return Err(Some(wait));
        }
        self.remove(id);
        Ok((id, priority))
    }

    pub fn start(&mut self, id: Id, priority: Priority, now: Instant) {
        self.writes.take(now);
        if priority >= Priority::Moved {
            self.readings.take(now);
        }
        if priority == Priority::Routine {
            self.routine_share.take(now);
        }
        self.unspent.borrow(now);
        self.in_flight.insert(id, (priority, now));
    }

    pub fn finish(&mut self, id: Id, throttled: bool, now: Instant) {
        self.in_flight.remove(&id);
        let rate = &mut self.writes.per_second;
        // The writes that were under way together meet the same 429, which counts once.
        let is_calm = self.last_throttled.is_none_or(|at| now.duration_since(at) > DRAGGING);
        if throttled && is_calm {
            *rate = (*rate / 2.0).max(self.full_rate.min(5.0));
            (self.writes.tokens, self.last_throttled) = (0.0, Some(now));
        } else if is_calm {
            *rate = (*rate + 1.0).min(self.full_rate);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Starts and ends writes for one virtual second, and returns whose they were.
    fn run_a_second(queue: &mut Queue, start: Instant, throttled: bool) -> Vec<Id> {
        let mut started = Vec::new();
        for now in (0..1000).map(|millisecond| start + Duration::from_millis(millisecond)) {
            while let Ok((id, priority)) = queue.next(now) {
                queue.start(id, priority, now);
                queue.finish(id, throttled, now);
                started.push(id);
            }
        }
        started
    }

    #[test]
    fn growth_goes_first_and_readings_go_moved_then_oldest() {
        let now = Instant::now();
        let mut queue = Queue::new(100, 100, now);
        use Priority::*;
        for (id, priority, since) in
            [(6, Routine, 2), (5, Routine, 1), (4, Moved, 9), (3, Status, 0), (2, Shrink, 0), (1, Growth, 9)]
        {
            queue.put(id, priority, Time(since));
        }
        assert_eq!(run_a_second(&mut queue, now, false), [1, 2, 3, 4, 5, 6]);
    }

    #[test]
    fn readings_keep_to_their_budget() {
        let now = Instant::now();
        let mut queue = Queue::new(100, 5, now);
        (0..50).for_each(|id| queue.put(id, Priority::Routine, Time(0)));
        assert_eq!(run_a_second(&mut queue, now, false).len(), 6);
    }

    #[test]
    fn readings_that_did_not_move_make_room_for_urgent_writes_and_are_not_starved() {
        let (start, mut queue) = (Instant::now(), Queue::new(1000, 5, Instant::now()));
        (0..200).for_each(|id| queue.put(id, Priority::Status, Time(0)));
        (200..900).for_each(|id| queue.put(id, Priority::Routine, Time(0)));
        let routine = |second| {
            run_a_second(&mut queue, start + Duration::from_secs(second), false).iter().filter(|id| **id >= 200).count()
        };
        let counts: Vec<_> = (0..30).map(routine).collect();
        assert_eq!((&counts[1..15], &counts[25..]), (&[1; 14][..], &[5; 5][..]));
    }

    #[test]
    fn the_rate_halves_for_each_second_of_429s() {
        let now = Instant::now();
        let mut queue = Queue::new(100, 5, now);
        (0..500).for_each(|id| queue.put(id, Priority::Growth, Time(0)));
        let counts = [0, 1, 2].map(|second| run_a_second(&mut queue, now + Duration::from_secs(second), true).len());
        assert!(counts[0] <= 51 && counts[1] <= 27 && counts[2] <= 15, "{counts:?}");
    }

    #[test]
    fn writes_that_hang_give_up_their_places() {
        let now = Instant::now();
        let mut queue = Queue::new(100, 5, now);
        (0..16).for_each(|id| queue.start(id, Priority::Growth, now));
        queue.put(99, Priority::Growth, Time(0));
        assert!(queue.next(now).is_err());
        assert_eq!(queue.next(now + DRAGGING), Ok((99, Priority::Growth)));
    }
}
