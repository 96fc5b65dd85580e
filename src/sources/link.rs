//! Connections that many calls share, each made when it is first needed.

use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::fault::Fault;
use crate::lock::lock;

/// After a failure to connect, calls fail alike for this long, so that they do not each try.
const FAILURE_LASTS: Duration = Duration::from_secs(1);

/// The last attempt to connect, and when it ended.
pub struct Link<T>(Mutex<Option<(Instant, Result<T, Fault>)>>);

impl<T> Default for Link<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Link<T> {
    /// The connection and the time at which it was made. `is_usable` is given the one at hand, and its age.
    pub async fn get(
        &self,
        is_usable: impl Fn(&T, Duration) -> bool,
        connect: impl Future<Output = Result<T, Fault>>,
    ) -> Result<(Instant, T), Fault> {
        let mut link = self.0.lock().await;
        link.take_if(|(since, attempt)| match attempt {
            Ok(connection) => !is_usable(connection, since.elapsed()),
            Err(_) => since.elapsed() > FAILURE_LASTS,
        });
        let (since, attempt) = match link.take() {
            Some(known) => known,
            None => {
                let attempt = connect.await;
                (Instant::now(), attempt)
            }
        };
        *link = Some((since, attempt.clone()));
        attempt.map(|connection| (since, connection))
    }

    /// Drops the connection that was made at that time. Another call may have replaced it already.
    pub fn discard(&self, since: Instant) {
        if let Ok(mut link) = self.0.try_lock() {
            link.take_if(|(current, _)| *current == since);
        }
    }
}

/// Something for each key, which is dropped when nobody has asked for it for a while.
pub struct Recent<K, T> {
    lasts: Duration,
    /// With the time of the last sweep.
    entries: std::sync::Mutex<(Instant, HashMap<K, Used<T>>)>,
}

/// With the time of its last use.
type Used<T> = (Instant, Arc<T>);

impl<K: Eq + Hash, T: Default> Recent<K, T> {
    pub fn new(lasts: Duration) -> Self {
        Self { lasts, entries: (Instant::now(), HashMap::default()).into() }
    }

    pub fn get(&self, key: K) -> Arc<T> {
        let (mut guard, now) = (lock(&self.entries), Instant::now());
        let (swept, entries) = &mut *guard;
        let (used, entry) = entries.entry(key).or_insert_with(|| (now, Arc::default()));
        *used = now;
        let entry = entry.clone();
        if swept.elapsed() > self.lasts / 4 {
            entries.retain(|_, (used, _)| used.elapsed() < self.lasts);
            *swept = now;
        }
        entry
    }
}
