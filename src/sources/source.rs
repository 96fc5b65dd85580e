//! What a source is asked, and what it answers. It knows nothing of Autoscalers.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};

use super::error::FetchError;
use crate::api::selector::Selector;
use crate::api::{Page, Query, QueueQuery, TargetRef};
use crate::cluster::Scale;
use crate::engine::{Samples, Time};
use crate::world::{PodIndex, TargetKey, World};

/// The source of what must be polled about targets, as opposed to metrics.
pub const TARGETS: &str = "targets";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Request {
    pub namespace: Arc<str>,
    pub subject: Subject,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    /// With the selector of the target's pods, if the metric has a value for each pod.
    Metric(Query, Option<Arc<Selector>>),
    Scrape(Arc<Scrape>),
    Scale(TargetRef),
    /// Why the workload with this UID has failed to create a pod since that time.
    CreateFailure(Arc<str>, Time),
}

/// A page to read from the pods of one workload.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Scrape {
    pub page: Arc<Page>,
    pub selector: Arc<Selector>,
    /// With `pods.selection: Owned`, the UID of the workload that must control a pod.
    pub owner: Option<Arc<str>>,
    /// True for a look at which pods are busy. Every pod is then asked, and only answers of this moment count.
    pub is_look: bool,
}

impl Request {
    pub fn scale_of(key: &TargetKey) -> Self {
        Self { namespace: key.namespace.clone(), subject: Subject::Scale(key.target.clone()) }
    }

    /// The kind of source that answers it, and which server of that kind.
    pub fn server(&self) -> (&'static str, &str) {
        match &self.subject {
            Subject::Metric(query, _) => query.server(),
            Subject::Scrape(_) => (Page::SOURCE, ""),
            Subject::Scale(_) | Subject::CreateFailure(..) => (TARGETS, ""),
        }
    }

    pub fn queue(&self) -> Option<&Arc<QueueQuery>> {
        if let Subject::Metric(Query::Queue(queue), _) = &self.subject { Some(queue) } else { None }
    }

    pub(super) fn pods(&self) -> Option<&Selector> {
        if let Subject::Metric(_, pods) = &self.subject { pods.as_deref() } else { None }
    }

    /// The error for a request that reached the wrong source, which only a mistake in the table of sources can cause.
    pub(super) fn misrouted(&self) -> FetchError {
        format!("the source {:?} cannot answer this request; please report this bug", self.server().0).into()
    }
}

#[derive(Clone, Debug)]
pub enum Answer {
    Samples(Samples),
    Scale(Scale),
    CreateFailure(Option<String>),
}

impl Answer {
    /// Returns true if pods were asked directly, and none gave a sample.
    pub fn is_from_no_pod(&self) -> bool {
        matches!(self, Self::Samples(Samples::Scraped(scraped)) if scraped.cost > 0 && scraped.samples.is_empty())
    }
}

/// A request that is to be made now.
#[derive(Clone)]
pub struct Due {
    /// The hub's number for it.
    pub key: u64,
    pub request: Arc<Request>,
    /// True if the last attempt failed slowly, so that this one belongs in the lane for retries.
    pub is_retry: bool,
}

/// Gives the answer to each request of one call. They are taken one at a time, so that a reply about 150,000 pods is
/// never in memory twice.
pub type Reply = Box<dyn FnMut(&Request, &PodIndex) -> Result<Answer, FetchError> + Send>;

/// One exchange with a server. It gives answers as they come, so that none waits for a slow one. It must end with every
/// request answered, so it needs a deadline.
pub type Call = BoxStream<'static, (Vec<Due>, Reply)>;

/// For requests that are answered together.
pub fn call(due: Vec<Due>, reply: impl Future<Output = Reply> + Send + 'static) -> Call {
    Box::pin(stream::once(async move { (due, reply.await) }))
}

/// For answers that are in the order of their requests.
pub fn in_order(answers: Vec<Result<Answer, FetchError>>) -> Reply {
    let mut answers = answers.into_iter();
    Box::new(move |request, _| answers.next().unwrap_or_else(|| Err(request.misrouted())))
}

pub trait Source: Send + Sync {
    /// Divides the requests that are due for one server among calls.
    fn calls(self: Arc<Self>, due: Vec<Due>, world: &World) -> Vec<Call>;

    /// Returns false if each request needs a call of its own. The hub then keeps those within a budget, and shares that
    /// fairly. Any other source gets all requests at once, and keeps a budget of its own.
    fn is_bulk(&self) -> bool {
        true
    }

    /// Ends when a request should be made again ahead of its time, or with `None` all of them. Most sources cannot tell.
    fn news(&self) -> BoxFuture<'_, Option<Request>> {
        Box::pin(std::future::pending())
    }
}

/// A source that needs one call for each request.
pub trait SingleCalls: Send + Sync + 'static {
    fn ask(&self, request: &Request, is_retry: bool) -> impl Future<Output = Result<Answer, FetchError>> + Send;

    /// As [`Source::news`].
    fn news(&self) -> BoxFuture<'_, Option<Request>> {
        Box::pin(std::future::pending())
    }
}

impl<T: SingleCalls> Source for T {
    fn is_bulk(&self) -> bool {
        false
    }

    fn news(&self) -> BoxFuture<'_, Option<Request>> {
        SingleCalls::news(self)
    }

    fn calls(self: Arc<Self>, due: Vec<Due>, _: &World) -> Vec<Call> {
        let one = |due: Due| {
            let source = self.clone();
            call(vec![due.clone()], async move { in_order(vec![source.ask(&due.request, due.is_retry).await]) })
        };
        due.into_iter().map(one).collect()
    }
}
