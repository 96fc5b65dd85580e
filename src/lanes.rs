//! A concurrency limit that slow calls cannot fill.
//!
//! A call starts in the main lane. If it drags on, it moves to the overflow lane and frees its place; if it times
//! out, its retries queue in a narrow lane of their own. So calls that hang cost the others half a second, once.

use std::pin::pin;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::timeout;

const DRAGGING: Duration = Duration::from_millis(500);
const OVERFLOW: usize = 128;

#[derive(Debug)]
pub struct Lanes {
    main: Semaphore,
    overflow: Semaphore,
    retries: Semaphore,
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Missed {
    #[error("did not answer within {} s", .0.as_secs())]
    Deadline(Duration),
    #[error("is too busy with other queries to take this one within {} s", .0.as_secs())]
    Turn(Duration),
}

impl Lanes {
    pub fn new(width: usize) -> Self {
        Self { main: Semaphore::new(width), overflow: Semaphore::new(OVERFLOW), retries: Semaphore::new(width / 2) }
    }

    pub async fn run<T>(&self, retry: bool, deadline: Duration, call: impl Future<Output = T>) -> Result<T, Missed> {
        if retry {
            // Its failure is already known, so nobody is waiting for this one's turn.
            let _place = self.retries.acquire().await;
            return timeout(deadline, call).await.map_err(|_| Missed::Deadline(deadline));
        }
        let mut _place = timeout(deadline, self.main.acquire()).await.map_err(|_| Missed::Turn(deadline))?;
        let mut call = pin!(timeout(deadline, call));
        let result = match timeout(DRAGGING, &mut call).await {
            Ok(result) => result,
            Err(_) => {
                if let Ok(aside) = self.overflow.try_acquire() {
                    _place = Ok(aside);
                }
                call.await
            }
        };
        result.map_err(|_| Missed::Deadline(deadline))
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;
    use std::sync::Arc;

    use tokio::time::Instant;

    use super::*;

    const DEADLINE: Duration = Duration::from_secs(10);

    /// The virtual time that a quick call takes behind `hanging` others.
    async fn wait_behind(hanging: usize, retry: bool) -> Duration {
        let lanes = Arc::new(Lanes::new(32));
        for _ in 0..hanging {
            let lanes = lanes.clone();
            tokio::spawn(async move { lanes.run(retry, DEADLINE, pending::<()>()).await });
        }
        tokio::time::sleep(Duration::from_millis(1)).await;
        let start = Instant::now();
        assert_eq!(lanes.run(false, DEADLINE, async { 7 }).await, Ok(7));
        start.elapsed()
    }

    #[tokio::test(start_paused = true)]
    async fn hanging_calls_step_aside() {
        assert!(wait_behind(60, false).await <= DRAGGING);
    }

    #[tokio::test(start_paused = true)]
    async fn retries_never_take_a_place_in_the_main_lane() {
        assert_eq!(wait_behind(1000, true).await, Duration::ZERO);
    }

    #[tokio::test(start_paused = true)]
    async fn a_call_that_hangs_ends_at_its_deadline() {
        assert_eq!(Lanes::new(2).run(false, DEADLINE, pending::<()>()).await, Err(Missed::Deadline(DEADLINE)));
    }
}
