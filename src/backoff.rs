//! Retry delays that double up to a cap, with jitter so that many failures do not retry in step.

use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    pub first: Duration,
    pub cap: Duration,
}

impl Backoff {
    /// The delay after this many failures in a row.
    pub fn delay(self, failures: u32) -> Duration {
        let doubled = self.first.saturating_mul(1 << failures.saturating_sub(1).min(16));
        doubled.min(self.cap).mul_f64(0.75 + fastrand::f64() / 4.0)
    }
}
