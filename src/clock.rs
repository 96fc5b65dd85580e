//! The one place that reads the wall clock.

use crate::engine::Time;

pub fn now() -> Time {
    jiff::Timestamp::now().into()
}
