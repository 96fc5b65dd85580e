//! Metrics that are read from the pods every second.

use fastrand::Rng;

use super::*;

/// One pod for each 100 of load.
fn scrape(poll_seconds: u64) -> Value {
    let block = json!({"port": 80, "names": ["load"], "target": {"type": "AverageValue", "averageValue": 100}});
    json!({"type": "Scrape", "scrape": block, "pollSeconds": poll_seconds})
}

impl Rig {
    /// The first pods answer with these values, and the others not at all.
    fn answers(&mut self, values: impl IntoIterator<Item = f64>, has_silent_pods: bool) -> &mut Self {
        let sample = |value: f64| Sample { value: (value * 1000.0) as i64, time: self.now };
        let samples = self.pods.iter().zip(values).map(|(pod, value)| (pod.name.clone(), sample(value))).collect();
        self.read(0, Ok(Samples::Scraped(Scraped { samples, has_silent_pods, ..Scraped::default() })))
    }

    fn share(&mut self, total: f64) -> &mut Self {
        let serving = self.pods.iter().filter(|pod| pod.is_ready()).count();
        self.answers(vec![total / serving as f64; serving], false)
    }

    fn serve(&mut self, total: f64, seconds: u64) -> &mut Self {
        (0..seconds).for_each(|_| _ = self.share(total).wait(1));
        self
    }

    fn steady(spec: Value) -> Self {
        let mut rig = Self::new(spec, 5);
        rig.serve(500.0, 40);
        rig
    }
}

fn unlimited() -> Value {
    json!({"metrics": [scrape(1)], "behavior": at_once()})
}

fn normal(rng: &mut Rng) -> f64 {
    (0..12).map(|_| rng.f64()).sum::<f64>() - 6.0
}

#[test]
fn a_doubling_is_answered_at_its_second_reading_in_one_step() {
    for first in [700.0, 1000.0] {
        assert_eq!(Rig::steady(unlimited()).serve(first, 1).serve(1000.0, 60).writes, [(41, 10)]);
    }
}

#[test]
fn one_high_reading_and_a_small_rise_wait_for_the_mean() {
    assert_eq!(Rig::steady(unlimited()).serve(1000.0, 1).serve(500.0, 60).writes, []);
    assert_eq!(Rig::steady(unlimited()).serve(500.0, 6).serve(600.0, 60).writes, [(60, 6)]);
}

#[test]
fn a_rise_that_goes_on_is_followed_while_the_new_pods_are_still_starting() {
    let mut rig = Rig::steady(unlimited());
    for total in [700.0, 1000.0, 1500.0, 2000.0, 2000.0] {
        rig.pods.iter_mut().skip(5).for_each(|pod| pod.phase = Phase::Pending);
        rig.share(total).pass();
        rig.now = rig.now + Duration::from_secs(1);
    }
    assert_eq!(rig.writes, [(41, 10), (42, 15), (43, 20)]);
}

#[test]
fn load_that_new_pods_bring_with_them_compounds_no_faster_than_in_the_hpa() {
    let mut rig = Rig::steady(unlimited());
    (0..32).for_each(|_| _ = rig.answers(vec![200.0; rig.pods.len()], false).wait(1));
    assert_eq!(rig.writes, [(41, 10), (56, 20), (71, 40)]);
}

#[test]
fn load_that_keeps_rising_once_new_pods_count_is_no_reason_to_skip_the_15_s() {
    let mut rig = Rig::steady(unlimited());
    rig.serve(1000.0, 2).serve(1500.0, 1).serve(1800.0, 1).serve(2200.0, 15);
    assert_eq!(rig.writes, [(41, 10), (56, 22)]);
}

#[test]
fn a_sum_that_lacks_one_of_its_names_shrinks_nothing() {
    let mut rig = Rig::steady(unlimited());
    for _ in 0..40 {
        if let Some(Reading { samples: Ok(Samples::Scraped(scraped)), .. }) = &mut rig.share(0.0).readings[0] {
            scraped.lacks_a_name = true;
        }
        rig.wait(1);
    }
    assert_eq!(rig.writes, []);
}

#[test]
fn after_a_start_only_a_large_rise_acts_within_the_first_15_s() {
    assert_eq!(Rig::new(unlimited(), 5).serve(100.0, 30).writes, [(15, 1)]);
    assert_eq!(Rig::new(unlimited(), 5).serve(600.0, 30).writes, [(15, 6)]);
    assert_eq!(Rig::new(unlimited(), 5).serve(900.0, 30).writes, [(2, 9)]);
}

#[test]
fn pods_that_stop_answering_never_shrink_it_and_other_missing_pods_count_as_in_a_pods_metric() {
    for (has_silent_pods, expected) in [(true, vec![]), (false, vec![4])] {
        let mut rig = Rig::steady(unlimited());
        (0..25).for_each(|_| _ = rig.answers([10.0, 10.0], has_silent_pods).wait(1));
        assert_eq!(rig.counts(), expected);
    }
}

#[test]
fn a_level_from_while_half_the_pods_were_warming_up_shrinks_nothing_when_they_count() {
    let mut rig = Rig::new(json!({"metrics": [scrape(1)], "behavior": at_once(), "pods": {"warmupSeconds": 46}}), 10);
    rig.pods.iter_mut().skip(8).for_each(|pod| pod.started = Some(START));
    assert_eq!(rig.serve(950.0, 90).writes, []);
}

#[test]
fn when_no_pod_has_a_sample_the_failure_says_what_to_check() {
    let mut rig = Rig::steady(unlimited());
    rig.read(0, Ok(Samples::Scraped(Scraped { summary: "0 of 5 pods answered".into(), ..Scraped::default() })));
    assert_eq!(rig.pass().metrics, [Verdict::Failed(Failure::Source("0 of 5 pods answered".into()))]);
}

#[test]
fn the_forecast_learns_the_total() {
    let mut rig = Rig::steady(json!({"metrics": [scrape(1)], "forecast": {}}));
    let outlook = rig.serve(500.0, 600).pass().outlook.unwrap();
    assert_eq!(outlook.load, 5.0);
    assert!(outlook.learned >= Some(Duration::from_secs(540)), "{outlook:?}");
}

#[test]
fn requests_that_arrive_at_random_are_answered_in_seconds_and_hardly_ever_with_a_pod_too_many() {
    let (mut rng, mut overshoots) = (Rng::with_seed(13), 0);
    for _ in 0..200 {
        let mut rig = Rig::new(json!({"metrics": [scrape(1)]}), 5);
        let first = 475.0 * (1.0 + rng.f64());
        for mean in [475.0; 50].into_iter().chain([first]).chain([950.0; 35]) {
            rig.share(mean + mean.sqrt() * normal(&mut rng)).wait(1);
        }
        assert!(rig.writes.iter().any(|(second, count)| *second <= 52 && *count >= 9), "{:?}", rig.writes);
        overshoots += usize::from(rig.current > 10);
    }
    assert!(overshoots <= 2, "{overshoots} of 200");
}

#[test]
fn noise_just_after_a_change_of_leader_is_seldom_taken_for_a_surge() {
    let mut rng = Rng::with_seed(13);
    let grows = |_: &i32| {
        let mut rig = Rig::new(unlimited(), 5);
        (0..14).for_each(|_| _ = rig.share(475.0 * (1.0 + 0.3 * normal(&mut rng))).wait(1));
        !rig.writes.is_empty()
    };
    let false_alarms = (0..200).filter(grows).count();
    assert!(false_alarms <= 6, "{false_alarms} of 200");
}

/// The replica-seconds and the rescales of one hour, in which each second's load has some `memory` of the one before.
fn noisy_hour(spec: &Value, poll: usize, is_counter: bool, (noise, memory): (f64, f64), seed: u64) -> [f64; 2] {
    let (mut rng, mut drift, mut loads) = (Rng::with_seed(seed), 0.0, Vec::new());
    let (mean, mut pod_seconds) = (400.0 + 400.0 * rng.f64(), 0.0);
    let mut rig = Rig::new(with(spec.clone(), "metrics", json!([scrape(poll as u64)])), 6);
    for second in 1..=3600 {
        drift = memory * drift + (1.0 - memory * memory).sqrt() * normal(&mut rng);
        loads.push((mean * (1.0 + noise * drift)).max(0.0));
        if second % poll == 0 {
            let span = if is_counter { poll } else { 1 };
            rig.share(loads[second - span..].iter().sum::<f64>() / span as f64).wait(poll as u64);
            pod_seconds += f64::from(rig.current) * poll as f64;
        }
    }
    [pod_seconds, rig.writes.len() as f64]
}

#[test]
fn on_steady_noisy_load_it_costs_and_rescales_little_more_than_when_read_every_15_s() {
    let specs = [json!({}), json!({"behavior": {"scaleDown": {"stabilizationWindowSeconds": 0}}})];
    for (spec, is_counter) in specs.iter().flat_map(|spec| [(spec, true), (spec, false)]) {
        let [often, seldom] = [1, 15].map(|poll| {
            let noises = [(0.3, 0.0), (0.15, 0.9), (0.3, 0.8)].into_iter().cycle();
            let hours = noises.zip(0..9).map(|(noise, seed)| noisy_hour(spec, poll, is_counter, noise, seed));
            hours.fold([0.0; 2], |sum, hour| [sum[0] + hour[0], sum[1] + hour[1]])
        });
        let said = format!("{spec}, counter {is_counter}: {often:?} against {seldom:?}");
        assert!(often[0] <= seldom[0] * 1.1 && often[1] <= seldom[1] * 1.5, "{said}");
    }
}
