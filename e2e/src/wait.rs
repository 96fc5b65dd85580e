//! Tests wait for conditions, never for a guessed time.

use std::time::{Duration, Instant};

/// Generous, because it only bounds how long a failing test takes.
const PATIENCE: Duration = Duration::from_secs(90);

/// Polls until `check` gives a value. Its last error says what was seen instead.
#[track_caller]
pub fn eventually<T>(what: &str, check: impl FnMut() -> Result<T, String>) -> T {
    eventually_within(PATIENCE, what, check)
}

#[track_caller]
pub fn eventually_within<T>(patience: Duration, what: &str, mut check: impl FnMut() -> Result<T, String>) -> T {
    let start = Instant::now();
    loop {
        let asked = Instant::now();
        match check() {
            Ok(value) => return value,
            Err(seen) => assert!(start.elapsed() < patience, "waited {patience:?} for {what}; last saw: {seen}"),
        }
        // A slow answer means a busy machine, on which asking again at once only delays what is awaited.
        let pause = (start.elapsed() / 10).max(asked.elapsed() * 2);
        std::thread::sleep(pause.clamp(Duration::from_millis(40), Duration::from_millis(500)));
    }
}

/// `Ok` if the condition holds, and otherwise a message for [`eventually`].
#[macro_export]
macro_rules! holds {
    ($condition:expr, $($message:tt)+) => {
        if $condition { Ok(()) } else { Err(format!($($message)+)) }
    };
}
