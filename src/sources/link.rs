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

pub struct Link<T> {
    /// The last attempt to connect, and when it ended.
    last: Mutex<Option<(Instant, Result<T, Fault>)>>,
    /// When the newest connection that is known to be broken was made.
    broken: std::sync::Mutex<Option<Instant>>,
}

impl<T> Default for Link<T> {
    fn default() -> Self {
        Self { last: Mutex::default(), broken: std::sync::Mutex::default() }
    }
}

impl<T: Clone> Link<T> {
    /// Makes a call that only reads. `connect` and `call` each need a deadline. Unless the call's fault is the queue's
    /// alone, the connection is replaced.
    pub async fn call<R, Connect, Call>(
        &self,
        is_usable: impl Fn(&T, Duration) -> bool,
        connect: impl Fn() -> Connect,
        call: impl Fn(T) -> Call,
    ) -> Result<R, Fault>
    where
        Connect: Future<Output = Result<T, Fault>>,
        Call: Future<Output = Result<R, Fault>>,
    {
        let began = Instant::now();
        loop {
            // Boxed only when it is needed, since thousands of calls may be under way.
            let (since, connection) = self.get(&is_usable, async { Box::pin(connect()).await }).await?;
            let result = call(connection).await;
            if matches!(result, Err(Fault::Server(_) | Fault::Late(_))) {
                self.discard(since);
            }
            // The server may merely have closed an idle connection, so a new one gets a try before anyone is told.
            if since >= began || !matches!(result, Err(Fault::Server(_))) {
                return result;
            }
        }
    }

    /// The connection and the time at which it was made. `is_usable` is given the one at hand, and its age.
    pub async fn get(
        &self,
        is_usable: impl Fn(&T, Duration) -> bool,
        connect: impl Future<Output = Result<T, Fault>>,
    ) -> Result<(Instant, T), Fault> {
        let mut link = self.last.lock().await;
        link.take_if(|(since, attempt)| match attempt {
            Ok(connection) => Some(*since) <= *lock(&self.broken) || !is_usable(connection, since.elapsed()),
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
        let mut broken = lock(&self.broken);
        *broken = broken.max(Some(since));
        if let Ok(mut link) = self.last.try_lock() {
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
