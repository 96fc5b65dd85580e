//! Sends events, a few at a time. They are core `v1` events like the HPA's. kube's recorder is not used, because it
//! folds "New size: 9" into an earlier "New size: 5" and has no rate limit.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::{FutureExt, join};
use futures_util::stream::{StreamExt, poll_fn};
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
use crate::lock::lock;
use crate::text::clipped;

/// Rescales and warnings each have a queue of this size. An event for each of 10,000 Autoscalers at once fits, twice.
const QUEUE: usize = 32_768;
/// Eight statuses are written at once, and a rescale has two or three. With fewer places, its events fall ever further behind.
const RESCALES_AT_ONCE: usize = 4;
const GAP: Duration = Duration::from_millis(10);
const COMPLAINT_PERIOD: Duration = Duration::from_secs(300);

pub struct Recorder {
    rescales: mpsc::Sender<(ObjectName, Event)>,
    warnings: mpsc::Sender<(ObjectName, Event)>,
    shared: Arc<Shared>,
}

struct Shared {
    client: kube::Client,
    mandate: Mandate,
    yielding: AtomicBool,
    unsent: AtomicUsize,
    complained: Mutex<Option<Instant>>,
}

impl Recorder {
    /// With the task that sends what is recorded.
    pub fn new(client: kube::Client, mandate: Mandate) -> (Self, impl Future<Output = ()>) {
        let [(rescales, of_rescales), (warnings, of_warnings)] = [(); 2].map(|()| mpsc::channel(QUEUE));
        let (yielding, unsent, complained) = Default::default();
        let shared = Arc::new(Shared { client, mandate, yielding, unsent, complained });
        let recorder = Self { rescales, warnings, shared: shared.clone() };
        let send_all = |mut queue: mpsc::Receiver<_>, at_once| {
            let (queued, shared) = (poll_fn(move |context| queue.poll_recv(context)), shared.clone());
            queued.for_each_concurrent(at_once, move |(object, event)| shared.clone().send(object, event))
        };
        let sending = join(send_all(of_rescales, RESCALES_AT_ONCE), send_all(of_warnings, 1)).map(drop);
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

impl Shared {
    async fn send(self: Arc<Self>, object: ObjectName, event: Event) {
        // It yields only while the queues have room, since a full one loses events.
        while self.yielding.load(Ordering::Relaxed) && self.unsent.load(Ordering::Relaxed) < QUEUE / 2 {
            sleep(10 * GAP).await;
        }
        let events = kube::Api::namespaced(self.client.clone(), &object.namespace);
        if let Err(error) = self.mandate.covering(deliver(&events, &render(object, event))).await {
            let mut complained = lock(&self.complained);
            if complained.is_none_or(|at| at.elapsed() > COMPLAINT_PERIOD) {
                *complained = Some(Instant::now());
                warn!("cannot record an event: {error}; check that this account may create and patch events");
            }
        }
        self.unsent.fetch_sub(1, Ordering::Relaxed);
        sleep(GAP).await;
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

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use kube::client::Body;

    use super::*;
    use crate::controller::{Notice, Series};

    #[tokio::test(start_paused = true)]
    async fn on_a_slow_server_rescales_are_told_four_at_a_time_and_hold_up_no_warning() {
        let stored = Arc::<Mutex<Vec<String>>>::default();
        let server = stored.clone();
        let create = move |request: http::Request<Body>| {
            let stored = server.clone();
            async move {
                sleep(Duration::from_secs(1)).await;
                let event = request.into_body().collect_bytes().await.unwrap();
                lock(&stored).extend(serde_json::from_slice::<wire::Event>(&event).unwrap().type_);
                Ok::<_, Infallible>(http::Response::new(Body::from(event)))
            }
        };
        let (recorder, sending) =
            Recorder::new(kube::Client::new(tower::service_fn(create), ""), Mandate::unconditional());
        let rescales = std::iter::repeat_with(|| Notice::normal("SuccessfulRescale", "New size: 4")).take(20);
        for (serial, notice) in (0..).zip(rescales.chain([Notice::warning("FailedGetScale", "it is gone")])) {
            let series = Series { serial, first: Default::default(), last: Default::default(), count: 1 };
            let object = ObjectName { namespace: "shop".into(), name: "web".into(), uid: "0b5e1a7c".into() };
            recorder.record(object, Event { notice, series });
        }
        let _ = tokio::time::timeout(Duration::from_millis(2500), sending).await;
        let count = |kind| lock(&stored).iter().filter(|one| *one == kind).count();
        assert_eq!((count("Normal"), count("Warning")), (8, 1));
    }
}
