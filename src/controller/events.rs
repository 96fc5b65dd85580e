//! Events, within budgets. They are core `v1` events like the HPA's. kube's recorder is not used, because it folds
//! "New size: 9" into an earlier "New size: 5" and has no rate limit.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::sleep;
use tracing::warn;

use super::entry::{Entry, fingerprint};
use super::leader::Mandate;
use super::queue::Budget;
use crate::api::{API_VERSION, KIND};
use crate::cluster::{Api, ApiError, Call, Collection};
use crate::engine::Time;
use crate::text::clipped;

/// A rescale of each of 10,000 Autoscalers at once fits.
const QUEUE: usize = 16_384;
const MOST_WARNINGS_QUEUED: usize = 2048;
const GAP: Duration = Duration::from_millis(10);
/// A warning that goes on raises its count this often.
const REPEAT_PERIOD: Duration = Duration::from_secs(300);
const WARNING_BURST: usize = 12;

pub struct Notice {
    pub warning: bool,
    pub reason: &'static str,
    pub message: String,
}

impl Notice {
    pub fn warning(reason: &'static str, message: impl Into<String>) -> Self {
        Self { warning: true, reason, message: message.into() }
    }
}

/// The warnings that one Autoscaler has had lately.
#[derive(Default)]
pub struct Told {
    warnings: Vec<Said>,
    budget: Option<Box<Budget>>,
}

#[derive(Clone, Copy)]
struct Said {
    fingerprint: u64,
    serial: u64,
    first: Time,
    last: Time,
    count: u32,
}

pub struct Recorder {
    queue: mpsc::Sender<Value>,
    shared: Arc<Shared>,
    serial: u64,
}

#[derive(Default)]
struct Shared {
    yielding: AtomicBool,
    unsent: AtomicUsize,
}

pub fn recorder(api: Api, mandate: Mandate) -> (Recorder, impl Future<Output = ()>) {
    let (queue, mut events) = mpsc::channel(QUEUE);
    let shared = Arc::new(Shared::default());
    let recorder = Recorder { queue, shared: shared.clone(), serial: 0 };
    let sending = async move {
        let mut complained: Option<Instant> = None;
        while let Some(event) = events.recv().await {
            // But not until the queue overflows, which would lose events.
            while shared.yielding.load(Ordering::Relaxed) && events.len() < QUEUE / 2 {
                sleep(10 * GAP).await;
            }
            if let Err(error) = mandate.covering(deliver(&api, &event)).await
                && complained.is_none_or(|at| at.elapsed() > REPEAT_PERIOD)
            {
                complained = Some(Instant::now());
                warn!("cannot record an event: {error}; check that this account may create and patch events");
            }
            shared.unsent.fetch_sub(1, Ordering::Relaxed);
            sleep(GAP).await;
        }
    };
    (recorder, sending)
}

impl Recorder {
    /// While set, events wait, so that the API server's capacity goes to growth.
    pub fn yield_to_growth(&self, yielding: bool) {
        self.shared.yielding.store(yielding, Ordering::Relaxed);
    }

    pub fn is_idle(&self) -> bool {
        self.shared.unsent.load(Ordering::Relaxed) == 0
    }

    pub fn record(&mut self, entry: &Entry, told: &mut Told, notice: Notice, now: Time) {
        // Names sort in the order of events, as those of Kubernetes' own do.
        self.serial = (self.serial + 1).max(now.0.unsigned_abs().saturating_mul(1_000_000));
        let fingerprint = fingerprint(notice.reason) ^ fingerprint(&notice.message);
        let new = Said { fingerprint, serial: self.serial, first: now, last: now, count: 1 };
        let said = match notice.warning {
            // The rest of the queue is kept for rescales.
            true if self.queue.capacity() < QUEUE - MOST_WARNINGS_QUEUED => None,
            true => told.admit(new),
            false => Some(new),
        };
        let Some(said) = said else { return };
        let stem = entry.name[..entry.name.floor_char_boundary(230)].trim_end_matches(['.', '-']);
        let event = json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"namespace": entry.namespace, "name": format!("{stem}.{:x}", said.serial)},
            "involvedObject": {
                "apiVersion": API_VERSION,
                "kind": KIND,
                "namespace": entry.namespace,
                "name": entry.name,
                "uid": entry.uid,
            },
            "type": if notice.warning { "Warning" } else { "Normal" },
            "reason": notice.reason,
            "message": clipped(&notice.message, 1024),
            "source": {"component": "trimtab"},
            "reportingComponent": "trimtab",
            "firstTimestamp": said.first.whole_seconds(),
            "lastTimestamp": said.last.whole_seconds(),
            "count": said.count,
        });
        if self.queue.try_send(event).is_ok() {
            self.shared.unsent.fetch_add(1, Ordering::Relaxed);
        }
    }
}

impl Told {
    fn admit(&mut self, new: Said) -> Option<Said> {
        if let Some(said) = self.warnings.iter_mut().find(|said| said.fingerprint == new.fingerprint) {
            let is_due = new.last.since(said.last) >= REPEAT_PERIOD;
            return is_due.then(|| {
                (said.last, said.count) = (new.last, said.count + 1);
                *said
            });
        }
        let now = Instant::now();
        let budget = self.budget.get_or_insert_with(|| Box::new(Budget::new(1.0 / 60.0, WARNING_BURST as f64, now)));
        budget.take(now).then(|| {
            self.warnings.insert(0, new);
            self.warnings.truncate(2 * WARNING_BURST);
            new
        })
    }
}

async fn deliver(api: &Api, event: &Value) -> Result<(), ApiError> {
    let events = Collection::new("", "v1", "events");
    let text = |field: &str| event["metadata"][field].as_str().unwrap_or_default();
    if event["count"] != 1 {
        let patch = json!({"count": event["count"], "lastTimestamp": event["lastTimestamp"]});
        match api.call::<IgnoredAny>(Call::merge_patch(events.object(text("namespace"), text("name")), &patch)).await {
            Err(error) if error.code() == Some(404) => {}
            other => return other.map(drop),
        }
    }
    let create = || api.call::<IgnoredAny>(Call::post(events.path(Some(text("namespace"))), event));
    let result = match create().await {
        Err(error) if error.code().is_none_or(|code| code == 429 || code >= 500) => {
            sleep(error.retry_after().unwrap_or(Duration::from_secs(1))).await;
            create().await
        }
        other => other,
    };
    match result {
        // The first attempt landed after all, or the namespace is being deleted.
        Err(error) if matches!(error.code(), Some(404 | 409)) || error.to_string().contains("being terminated") => {
            Ok(())
        }
        other => other.map(drop),
    }
}
