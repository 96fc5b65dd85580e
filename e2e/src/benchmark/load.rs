//! What each workload of the benchmark is asked to do, as a multiple of what its pods take at their target.

use std::time::Duration;

/// A load of 1 is this share of the target, so that rounding cannot ask for one more pod.
pub const OF_TARGET: f64 = 0.99;
/// Each workload goes through these in turn, one at each scrape. The tolerance is 10%.
const NOISE: [f64; 3] = [1.15, 1.0, 0.85];
/// In a minute, so that a load doubles or halves in about an hour.
const TREND: f64 = 0.012;

#[derive(Clone, Copy, PartialEq)]
pub enum Load {
    /// A third of the fleet rises, a third falls, and a third is steady, all with noise.
    Day,
    /// All stay within the tolerance.
    Idle,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Course {
    Steady,
    Falling,
    Rising,
}

impl Load {
    /// Scrapes 15 s apart would lock to the HPA's own loop, and show one lucky or unlucky phase. The odd milliseconds
    /// keep them from locking to Trimtab's probe in the same way.
    pub fn scrape_interval(self) -> Duration {
        Duration::from_millis(if self == Self::Day { 18_080 } else { 15_070 })
    }

    /// The count that the load's first peak calls for. From any other, most of the fleet would rescale in the first minute.
    pub fn first_count(self, workload: usize, pods: usize) -> i64 {
        let peak = (0..NOISE.len() as u32).map(|scrape| self.of(workload, scrape)).fold(0.0, f64::max);
        (pods as f64 * peak * OF_TARGET).ceil() as i64
    }

    /// `scrape` counts from the start of the contender's day.
    pub fn of(self, workload: usize, scrape: u32) -> f64 {
        // Workloads start at different levels, so that they do not all need another pod at the same scrape.
        let mut rng = fastrand::Rng::with_seed(workload as u64);
        let offset = rng.f64() * 0.2;
        let trend = (1.0 + TREND).powf((self.scrape_interval() * scrape).as_secs_f64() / 60.0);
        let noise = NOISE[(rng.usize(..NOISE.len()) + scrape as usize) % NOISE.len()];
        match self.course(workload) {
            _ if self == Self::Idle => 1.0,
            Course::Steady => noise,
            Course::Falling => noise * (0.75 - offset) / trend,
            Course::Rising => noise * (1.35 + offset) * trend,
        }
    }

    pub fn course(self, workload: usize) -> Course {
        if self == Self::Idle {
            Course::Steady
        } else {
            [Course::Steady, Course::Falling, Course::Rising][workload % 3]
        }
    }
}
