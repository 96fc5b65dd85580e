//! Sends events, a few at a time. They are core `v1` events like the HPA's. kube's recorder is not used, because it
//! folds "New size: 9" into an earlier "New size: 5" and has no rate limit.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use k8s_openapi::api::core::v1 as wire;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::{ObjectMeta, Patch, PatchParams, PostParams};
use serde_json::json;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};
use tracing::warn;

use super::leader::Mandate;
use super::message::ObjectName;
use crate::api::{API_VERSION, KIND};
use crate::cluster::ApiError;
use crate::controller::Event;
use crate::text::clipped;

/// Rescales and warnings each have a queue of this size. An event for each of 10,000 Autoscalers at once fits, twice.
const QUEUE: usize = 32_768;
const GAP: Duration = Duration::from_millis(10);
const COMPLAINT_PERIOD: Duration = Duration::from_secs(300);

pub struct Recorder {
    rescales: mpsc::Sender<(ObjectName, Event)>,
    warnings: mpsc::Sender<(ObjectName, Event)>,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    yielding: AtomicBool,
    unsent: AtomicUsize,
}

impl Recorder {
    /// With the task that sends what is recorded.
    pub fn new(client: kube::Client, mandate: Mandate) -> (Self, impl Future<Output = ()>) {
        let [(rescales, mut first), (warnings, mut second)] = [(); 2].map(|()| mpsc::channel(QUEUE));
        let shared = Arc::new(Shared::default());
        let recorder = Self { rescales, warnings, shared: shared.clone() };
        let sending = async move {
            let mut complained: Option<Instant> = None;
            while let Some((object, event)) =
                tokio::select! { biased; one = first.recv() => one, one = second.recv() => one }
            {
                // It yields only while the queue has room, since a full one loses events.
                while shared.yielding.load(Ordering::Relaxed) && first.len() < QUEUE / 2 {
                    sleep(10 * GAP).await;
                }
                let events = kube::Api::namespaced(client.clone(), &object.namespace);
                if let Err(error) = mandate.covering(deliver(&events, &render(object, event))).await
                    && complained.is_none_or(|at| at.elapsed() > COMPLAINT_PERIOD)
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

    /// While set, events wait, so that the API server's capacity goes to scale-ups.
    pub fn set_yielding(&self, yielding: bool) {
        self.shared.yielding.store(yielding, Ordering::Relaxed);
    }

    pub fn is_idle(&self) -> bool {
        self.shared.unsent.load(Ordering::Relaxed) == 0
    }

    pub fn record(&self, object: ObjectName, event: Event) {
        let queue = if event.notice.is_warning { &self.warnings } else { &self.rescales };
        self.shared.unsent.fetch_add(queue.try_send((object, event)).is_ok().into(), Ordering::Relaxed);
    }
}

fn render(ObjectName { namespace, name, uid }: ObjectName, Event { notice, series }: Event) -> wire::Event {
    let stem = name[..name.floor_char_boundary(230)].trim_end_matches(['.', '-']);
    wire::Event {
        metadata: ObjectMeta { name: Some(format!("{stem}.{:x}", series.serial)), ..ObjectMeta::default() },
        involved_object: wire::ObjectReference {
            api_version: Some(API_VERSION.into()),
            kind: Some(KIND.into()),
            namespace: Some(namespace.to_string()),
            name: Some(name.to_string()),
            uid: Some(uid),
            ..wire::ObjectReference::default()
        },
        type_: Some(if notice.is_warning { "Warning" } else { "Normal" }.into()),
        reason: Some(notice.reason.into()),
        message: Some(clipped(&notice.message, 1024)),
        source: Some(wire::EventSource { component: Some("trimtab".into()), host: None }),
        reporting_component: Some("trimtab".into()),
        first_timestamp: Some(Time(series.first.whole_seconds())),
        last_timestamp: Some(Time(series.last.whole_seconds())),
        count: Some(series.count),
        ..wire::Event::default()
    }
}

async fn deliver(events: &kube::Api<wire::Event>, event: &wire::Event) -> Result<(), ApiError> {
    if let Some(name) = event.metadata.name.as_ref().filter(|_| event.count != Some(1)) {
        let patch = Patch::Merge(json!({"count": event.count, "lastTimestamp": event.last_timestamp}));
        match events.patch(name, &PatchParams::default(), &patch).await.map_err(ApiError::from) {
            Err(error) if error.code() == Some(404) => {}
            other => return other.map(drop),
        }
    }
    let create = async || events.create(&PostParams::default(), event).await.map_err(ApiError::from);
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
