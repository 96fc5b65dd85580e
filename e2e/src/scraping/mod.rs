//! The benchmark of what is read from the pods themselves. Its clock starts at the load.

pub mod busy;
pub mod cost;
pub mod noise;
pub mod surge;

use std::time::{Duration, Instant};

use crate::{Site, eventually_within};

const PATIENCE: Duration = Duration::from_secs(600);

/// Waits until the Deployment has at least this count, and returns how many seconds after `since` it got it.
pub(crate) fn seconds_until(site: &Site, name: &str, count: i64, since: Instant) -> f64 {
    eventually_within(PATIENCE, &format!("{name} to reach {count}"), || {
        let reached = site.timeline(name).into_iter().find(|(replicas, _)| *replicas >= count);
        reached.map(|(_, at)| (at - since).as_secs_f64()).ok_or_else(|| format!("{:?}", site.history(name)))
    })
}

pub(crate) fn median_and_slowest(mut seconds: Vec<f64>) -> [f64; 2] {
    seconds.sort_by(f64::total_cmp);
    [seconds[seconds.len() / 2], seconds[seconds.len() - 1]]
}
