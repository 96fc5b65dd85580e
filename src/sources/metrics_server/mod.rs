//! `metrics.k8s.io`: the CPU and memory of many pods in one call, made as soon as a scrape has changed them.

mod plan;
mod probe;
mod shares;
mod usage;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;

use self::plan::{Read, plan};
use self::probe::Prober;
use self::shares::Shares;
use self::usage::{GROUP, Usage};
use super::error::FetchError;
use super::source::{Answer, Call, Due, Reply, Source};
use crate::cluster::{Api, calls, pod_metrics, with_query};
use crate::engine::Samples;
use crate::lanes::Lanes;
use crate::lock::lock;
use crate::world::PodIndex;

const DEADLINE: Duration = Duration::from_secs(20);
const WHOLE_CLUSTER_RETRY: Duration = Duration::from_secs(600);
const INSTALL: &str = "check that metrics-server is installed and running (kubectl top pods must work)";

pub struct MetricsServer {
    api: Api,
    lanes: Lanes,
    prober: Prober,
    may_read_whole_cluster: bool,
    whole_cluster_failed: Mutex<Option<Instant>>,
}

impl Source for MetricsServer {
    fn calls(self: Arc<Self>, due: Vec<Due>, pods: &PodIndex) -> Vec<Call> {
        let has_failed = lock(&self.whole_cluster_failed).is_some_and(|at| at.elapsed() < WHOLE_CLUSTER_RETRY);
        let with_pod_count = |due: Due| {
            let groups = due.request.pods().map(|selector| pods.select(&due.request.namespace, selector));
            (due, groups.into_iter().flatten().map(|group| group.pods.len()).sum())
        };
        let whole_cluster = self.may_read_whole_cluster && !has_failed;
        let reads = plan(due.into_iter().map(with_pod_count), whole_cluster, |scope| pods.count(scope));
        let call = |(read, due): (Read, Vec<Due>)| {
            let is_retry = due.iter().all(|due| due.is_retry);
            Call { due, reply: Box::pin(self.clone().read(read, is_retry)) }
        };
        reads.into_iter().map(call).collect()
    }

    fn news(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.prober.round(&self.api))
    }
}

impl MetricsServer {
    pub fn new(api: &Api, may_read_whole_cluster: bool) -> Self {
        let (prober, whole_cluster_failed) = Default::default();
        Self { api: api.clone(), lanes: Lanes::new(8), prober, may_read_whole_cluster, whole_cluster_failed }
    }

    async fn read(self: Arc<Self>, read: Read, is_retry: bool) -> Reply {
        let path =
            with_query(calls(&pod_metrics(), read.scope.as_deref()).url_path, &[("labelSelector", &read.selector)]);
        let fetch = || async { Usage::read(self.api.open(&path).await?).await };
        let usage = match self.lanes.run(is_retry, DEADLINE, fetch).await {
            Ok(usage) => usage.map_err(|error| FetchError::of_api(GROUP, &error, INSTALL)),
            Err(missed) => Err(FetchError::missed(GROUP, missed)),
        };
        match &usage {
            Ok(usage) => self.prober.note_read(usage),
            Err(error) if error.timed_out && read.scope.is_none() => {
                *lock(&self.whole_cluster_failed) = Some(Instant::now())
            }
            Err(_) => {}
        }
        let mut shares = usage.map(Shares::of);
        Box::new(move |request, pods| {
            let shares = shares.as_mut().map_err(|error| error.clone())?;
            let samples = shares.take(&request.namespace, request.pods().ok_or_else(|| request.misrouted())?, pods);
            let samples = samples.map_err(|message| FetchError { answered: true, ..message.into() })?;
            Ok(Answer::Samples(Samples::Usage(samples)))
        })
    }
}
