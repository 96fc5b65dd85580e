//! A point in time that is small to store and whose arithmetic cannot panic.

use std::ops::Add;
use std::time::Duration;

use jiff::Timestamp;

/// Milliseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct Time(pub i64);

impl Time {
    /// The time since `earlier`, or zero if that is in the future.
    pub fn since(self, earlier: Time) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).max(0).unsigned_abs())
    }

    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_millisecond(self.0).unwrap_or(if self.0 < 0 { Timestamp::MIN } else { Timestamp::MAX })
    }

    /// Truncated to whole seconds, as Kubernetes stores times.
    pub fn whole_seconds(self) -> Timestamp {
        Time(self.0 - self.0 % 1000).timestamp()
    }
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Self {
        Time(timestamp.as_millisecond())
    }
}

impl Add<Duration> for Time {
    type Output = Time;

    fn add(self, span: Duration) -> Time {
        Time(self.0.saturating_add(i64::try_from(span.as_millis()).unwrap_or(i64::MAX)))
    }
}

/// The earliest future time at which a decision could change with no new input.
#[derive(Debug)]
pub struct Alarm {
    now: Time,
    pub at: Option<Time>,
}

impl Alarm {
    pub fn after(now: Time) -> Self {
        Self { now, at: None }
    }

    pub fn set(&mut self, at: impl Into<Option<Time>>) {
        self.at = self.at.into_iter().chain(at.into().filter(|at| *at > self.now)).min();
    }
}
