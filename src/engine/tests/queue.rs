//! Queues that are read from their broker every second.

use fastrand::Rng;

use super::*;

/// One pod for each 10 messages.
fn redis(count: &str, poll_seconds: u64) -> Value {
    let block = json!({"key": "jobs", "count": count, "target": {"type": "AverageValue", "averageValue": 10}});
    json!({"type": "Redis", "redis": block, "pollSeconds": poll_seconds})
}

fn sleepy(metric: Value, current: i32) -> Rig {
    Rig::new(json!({"minReplicas": 0, "metrics": [metric], "behavior": at_once()}), current)
}

impl Rig {
    fn queue(&mut self, queue: Queue, seconds: u64) -> &mut Self {
        (0..seconds).for_each(|_| _ = self.read(0, Ok(Samples::Queue(Queue { time: self.now, ..queue }))).wait(1));
        self
    }

    fn waiting(&mut self, waiting: u64, seconds: u64) -> &mut Self {
        self.queue(Queue { waiting, ..Queue::default() }, seconds)
    }
}

#[test]
fn the_first_reading_wakes_it_and_the_second_answers_a_large_rise() {
    assert_eq!(sleepy(redis("All", 1), 0).waiting(0, 5).waiting(40, 30).writes, [(5, 4)]);
    assert_eq!(sleepy(redis("All", 1), 2).waiting(20, 20).waiting(40, 30).writes, [(21, 4)]);
}

#[test]
fn a_queue_that_is_empty_now_and_then_does_not_put_it_to_sleep() {
    let mut rig = sleepy(redis("All", 1), 2);
    (0..20).for_each(|_| _ = rig.waiting(30, 2).waiting(0, 1));
    assert_eq!(rig.writes, []);
    assert_eq!(rig.waiting(0, 31).counts().last(), Some(&0));
}

#[test]
fn nor_does_it_with_no_cooldown() {
    let mut rig = Rig::new(json!({"minReplicas": 0, "metrics": [redis("All", 1)], "zero": {"idleSeconds": 0}}), 2);
    (0..20).for_each(|_| _ = rig.waiting(30, 2).waiting(0, 1));
    assert_eq!(rig.waiting(0, 60).writes, [(74, 0)]);
}

#[test]
fn work_in_hand_counts_and_even_where_it_does_not_it_keeps_the_last_pod() {
    let in_hand = Queue { in_hand: Some(30), ..Queue::default() };
    assert_eq!(sleepy(redis("All", 1), 5).queue(in_hand, 60).counts(), [3]);
    assert_eq!(sleepy(redis("Waiting", 1), 5).queue(in_hand, 60).counts(), [1]);
    assert_eq!(sleepy(with(redis("All", 1), "activation", json!(50)), 5).queue(in_hand, 60).counts(), [3]);
}

#[test]
fn the_cooldown_runs_from_the_last_message_and_not_from_its_mean() {
    let spec = json!({"minReplicas": 0, "metrics": [redis("All", 1)], "zero": {"idleSeconds": 20}});
    assert_eq!(Rig::new(spec.clone(), 1).waiting(0, 30).writes, [(20, 0)]);
    assert_eq!(Rig::new(spec, 1).waiting(5, 20).waiting(0, 13).waiting(9, 1).waiting(0, 50).writes, [(54, 0)]);
}

#[test]
fn a_count_that_is_only_a_lower_bound_may_grow_it_and_shrinks_nothing() {
    let at_least = Queue { waiting: 1000, is_lower_bound: true, ..Queue::default() };
    assert_eq!(
        [50, 500].map(|current| sleepy(redis("All", 1), current).queue(at_least, 40).counts()),
        [vec![100], vec![]]
    );
}

#[test]
fn on_a_steady_noisy_queue_it_costs_no_more_than_a_tenth_more_than_when_read_every_15_s() {
    let [often, seldom] = [1, 15].map(|poll| {
        let (mut rig, mut rng) = (Rig::new(json!({"metrics": [redis("All", poll)]}), 5), Rng::with_seed(14));
        let (mut length, mut pod_seconds) = (50.0, 0);
        for second in 0..4 * 3600 {
            length = 0.8 * length + 0.2 * rng.f64() * 100.0;
            if second % poll == 0 {
                rig.waiting(length as u64, 1).wait(poll - 1);
            }
            pod_seconds += rig.current;
        }
        f64::from(pod_seconds)
    });
    assert!(often <= 1.1 * seldom, "{often} against {seldom}");
}
