//! The scale subresource, and what else can be learned about one target.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Api, ApiError, Call, Collection, Object, with_query};
use crate::api::selector::{Selector, SelectorError};

use crate::engine::Time;
use crate::text::clipped;

#[derive(Clone, Debug, PartialEq)]
pub struct Scale {
    pub uid: Arc<str>,
    pub version: String,
    pub replicas: i32,
    pub observed: i32,
    /// `None` if it is absent or empty, and an error if it does not parse.
    pub selector: Result<Option<Arc<Selector>>, SelectorError>,
    /// These three are known only for a built-in workload that we may watch.
    pub controller: Option<Arc<str>>,
    pub rolling_out: bool,
    pub create_failure: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Counts {
    replicas: i32,
    selector: String,
}

impl Scale {
    /// An empty selector would match every pod in the namespace.
    pub(super) fn usable(selector: Selector) -> Option<Arc<Selector>> {
        (!selector.is_empty()).then(|| Arc::new(selector))
    }

    fn from_wire(object: Object<Counts, Counts>) -> Self {
        let status = object.status.unwrap_or_default();
        Self {
            uid: object.metadata.uid.into(),
            version: object.metadata.resource_version,
            replicas: object.spec.unwrap_or_default().replicas,
            observed: status.replicas,
            selector: Selector::parse(&status.selector).map(Self::usable),
            controller: None,
            rolling_out: false,
            create_failure: None,
        }
    }
}

/// `target` is the path of the object.
pub async fn read(api: &Api, target: &str) -> Result<Scale, ApiError> {
    api.call(Call::get(format!("{target}/scale"))).await.map(Scale::from_wire)
}

/// Refused with 409 unless the target is still as `read` saw it.
pub async fn write(api: &Api, target: &str, name: &str, read: &Scale, replicas: i32) -> Result<Scale, ApiError> {
    let body = json!({
        "apiVersion": "autoscaling/v1",
        "kind": "Scale",
        "metadata": {"name": name, "uid": read.uid, "resourceVersion": read.version},
        "spec": {"replicas": replicas},
    });
    api.call(Call::put(format!("{target}/scale?fieldManager=trimtab"), &body)).await.map(Scale::from_wire)
}

/// The field manager, other than us, that last set `spec.replicas`.
pub async fn last_writer(api: &Api, target: &str) -> Option<String> {
    let object: Value = api.call(Call::get(target.to_owned()).metadata_only()).await.ok()?;
    let entries = object.pointer("/metadata/managedFields")?.as_array()?.iter();
    let writers = entries.filter(|entry| entry.pointer("/fieldsV1/f:spec/f:replicas").is_some());
    let latest = writers.filter(|entry| entry["manager"] != "trimtab").max_by_key(|entry| entry["time"].as_str())?;
    latest["manager"].as_str().map(|manager| clipped(manager, 128))
}

/// Why the workload with this UID last failed to create a pod, if that was after `since`. A StatefulSet tells that only in an event.
pub async fn create_failure(api: &Api, namespace: &str, uid: &str, since: Time) -> Option<String> {
    let fields = format!("reason=FailedCreate,involvedObject.uid={uid}");
    let path = with_query(Collection::new("", "v1", "events").path(Some(namespace)), &[("fieldSelector", &fields)]);
    let list: Value = api.call(Call::get(path)).await.ok()?;
    let latest = list["items"].as_array()?.iter().max_by_key(|event| event["lastTimestamp"].as_str())?;
    let at = Time::from(latest["lastTimestamp"].as_str()?.parse::<jiff::Timestamp>().ok()?);
    latest["message"].as_str().filter(|_| at >= since).map(|message| clipped(message, 600))
}
