//! `metrics.k8s.io`: the CPU and memory of many pods in one request, and the timestamp of one.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{FetchError, Sources, sample_value};
use crate::cluster::{ApiError, Call, Collection, Interner, ListParser, next_value, with_query};
use crate::engine::{Amounts, PodUsage, Time};

const GROUP: &str = "metrics.k8s.io";
const DEADLINE: Duration = Duration::from_secs(20);
/// Several times what Kubernetes' limit of 150,000 pods needs.
const LARGEST_REPLY: usize = 512 << 20;
const INSTALL: &str = "check that metrics-server is installed and running (kubectl top pods must work)";

/// One reply, by namespace.
pub type Usage = HashMap<Arc<str>, Vec<PodItem>>;

pub struct PodItem {
    /// A bad item fails only the metrics of its own workload.
    pub usage: Result<Arc<PodUsage>, Box<(String, String)>>,
    /// As JSON. They are needed only for the rare pod that the pod index does not have.
    pub labels: Option<Arc<str>>,
}

impl PodItem {
    pub fn pod(&self) -> &str {
        match &self.usage {
            Ok(usage) => &usage.pod,
            Err(fault) => &fault.0,
        }
    }
}

#[derive(Deserialize)]
struct Item<'a> {
    #[serde(borrow)]
    metadata: Identity<'a>,
    timestamp: Timestamp,
    #[serde(borrow)]
    window: Option<Cow<'a, str>>,
    #[serde(borrow)]
    containers: Option<Vec<Container<'a>>>,
}

#[derive(Deserialize)]
struct Identity<'a> {
    #[serde(borrow)]
    name: Cow<'a, str>,
    #[serde(borrow)]
    namespace: Cow<'a, str>,
    #[serde(borrow)]
    labels: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Container<'a> {
    #[serde(borrow)]
    name: Cow<'a, str>,
    #[serde(borrow)]
    usage: Option<Quantities<'a>>,
}

#[derive(Clone, Copy, Default, Deserialize)]
struct Quantities<'a> {
    #[serde(borrow)]
    cpu: Option<&'a RawValue>,
    #[serde(borrow)]
    memory: Option<&'a RawValue>,
}

fn collection() -> Collection {
    Collection::new(GROUP, "v1beta1", "pods")
}

impl Sources {
    /// Each namespace's items are sorted by pod.
    pub async fn usage(&self, namespace: Option<&str>, selector: &str, retry: bool) -> Result<Usage, FetchError> {
        let (mut usage, mut words) = (Usage::new(), Interner::default());
        let keep = |bytes: &[u8]| {
            let Some((item, length)) = next_value::<Item>(bytes)? else { return Ok(None) };
            let labels = item.metadata.labels.map(|labels| words.word(labels.get()));
            let checked = item.checked(&mut words).map(Arc::new);
            let checked = checked.map_err(|fault| Box::new((item.metadata.name.to_string(), fault)));
            usage.entry(words.word(&item.metadata.namespace)).or_default().push(PodItem { usage: checked, labels });
            Ok(Some(length))
        };
        let call = Call::get(with_query(collection().path(namespace), &[("labelSelector", selector)]));
        let read = async { ListParser::read(self.api.open(call).await?, LARGEST_REPLY, keep).await };
        let result =
            self.resource.run(retry, DEADLINE, read).await.map_err(|missed| FetchError::missed(GROUP, missed))?;
        result.map_err(|error| FetchError::of_api(GROUP, &error, INSTALL))?;
        usage.values_mut().for_each(|items| items.sort_by(|a, b| a.pod().cmp(b.pod())));
        Ok(usage)
    }

    /// When one pod was last sampled: the cheapest way to learn of a scrape.
    pub async fn sample_time(&self, namespace: &str, pod: &str) -> Result<Time, ApiError> {
        #[derive(Deserialize)]
        struct Stamped {
            timestamp: Timestamp,
        }
        let stamped: Stamped = self.api.call(Call::get(collection().object(namespace, pod))).await?;
        Ok(stamped.timestamp.into())
    }
}

impl Item<'_> {
    fn checked(&self, words: &mut Interner<str>) -> Result<PodUsage, String> {
        let container = |container: &Container| {
            let Quantities { cpu, memory } = container.usage.unwrap_or_default();
            let (cpu, memory) = (cpu.map(sample_value).transpose()?, memory.map(sample_value).transpose()?);
            Ok((words.word(&container.name), Amounts { cpu, memory }))
        };
        let window = self.window.as_deref().unwrap_or("0s").parse::<kube::core::Duration>();
        let containers = self.containers.iter().flatten().map(container).collect::<Result<_, String>>();
        let fault = |cause| format!("{GROUP} sent a bad sample for pod {}: {cause}", self.metadata.name);
        Ok(PodUsage {
            pod: (&*self.metadata.name).into(),
            time: self.timestamp.into(),
            window: window.map_err(|_| fault("its window is not a duration".to_owned()))?.into(),
            containers: containers.map_err(fault)?,
        })
    }
}
