//! What the sources of queues have in common: finding the server, and turning its results into answers.

use std::sync::Arc;

use foldhash::HashMap;
use tokio::sync::{Mutex, watch};

use super::error::FetchError;
use super::fault::Fault;
use super::servers::{Server, Servers};
use super::source::{Answer, Call, Due, Reply, Request, SingleCalls, Source};
use crate::api::QueueName;
use crate::budget::Budget;
use crate::clock;
use crate::engine::{Queue, Samples};
use crate::world::{PodIndex, World};

/// A server that is asked about many queues at once.
pub trait BulkBroker: Server {
    type Name: Sync;

    /// `None` for the name of a queue in some other kind of server.
    fn name(name: &QueueName) -> Option<&Self::Name>;

    /// One result for each name. It must end, so it needs a deadline.
    fn read(&self, names: &[&Self::Name]) -> impl Future<Output = Vec<Result<Queue, Fault>>> + Send;
}

/// A server that needs a call for each queue. The hub keeps those within a budget.
pub trait SingleBroker: Server {
    type Name: Sync;

    fn name(name: &QueueName) -> Option<&Self::Name>;

    fn read(&self, name: &Self::Name, is_retry: bool) -> impl Future<Output = Result<Queue, Fault>> + Send;
}

/// Each of these has the servers of the config file that is in force.
pub struct Bulk<B: Server>(pub watch::Receiver<Servers<B>>);
pub struct Single<B: Server>(pub watch::Receiver<Servers<B>>);

pub fn answer<B: Server>(source: &str, result: Result<Queue, Fault>) -> Result<Answer, FetchError> {
    result.map(|queue| Answer::Samples(Samples::Queue(Queue { time: clock::now(), ..queue }))).map_err(|fault| {
        let answered = matches!(fault, Fault::Queue(_));
        let timed_out = matches!(fault, Fault::Late(_));
        FetchError { answered, timed_out, ..format!("{}: {}", Servers::<B>::title(source), String::from(fault)).into() }
    })
}

/// A number that did not come from counting. The limit is that of a quantity.
pub fn amount(number: f64) -> Result<f64, Fault> {
    let is_usable = (0.0..9e15).contains(&number);
    is_usable
        .then_some(number)
        .ok_or(Fault::Queue("the value is negative, NaN or too large; it must be from 0 to 9e15"))
}

impl<B: BulkBroker> Source for Bulk<B> {
    fn calls(self: Arc<Self>, due: Vec<Due>, _: &World) -> Vec<Call> {
        let (servers, requests) =
            (self.0.borrow().clone(), due.iter().map(|due| due.request.clone()).collect::<Vec<_>>());
        let reply = async move {
            let mut answers = answers(&servers, &requests).await;
            Box::new(move |request: &Request, _: &PodIndex| {
                answers.remove(request).unwrap_or_else(|| Err(request.misrouted()))
            }) as Reply
        };
        vec![Call { due, reply: Box::pin(reply) }]
    }
}

/// The requests are all for one server.
async fn answers<B: BulkBroker>(
    servers: &Servers<B>,
    requests: &[Arc<Request>],
) -> HashMap<Arc<Request>, Result<Answer, FetchError>> {
    let (mut answers, mut allowed, mut names, mut server) = (HashMap::default(), Vec::new(), Vec::new(), None);
    for request in requests {
        let Some((source, name)) = request.queue().and_then(|queue| Some((&queue.source, B::name(&queue.name)?)))
        else {
            continue;
        };
        match servers.open_to(source, &request.namespace) {
            Ok(open) => {
                server = Some((source, open));
                allowed.push(request.clone());
                names.push(name);
            }
            Err(refusal) => drop(answers.insert(request.clone(), Err(refusal.into()))),
        }
    }
    let Some((source, server)) = server else { return answers };
    let results = server.read(&names).await;
    answers.extend(allowed.into_iter().zip(results.into_iter().map(|result| answer::<B>(source, result))));
    answers
}

impl<B: SingleBroker> SingleCalls for Single<B> {
    async fn ask(&self, request: &Request, is_retry: bool) -> Result<Answer, FetchError> {
        let queue = request.queue().ok_or_else(|| request.misrouted())?;
        let (servers, name) = (self.0.borrow().clone(), B::name(&queue.name).ok_or_else(|| request.misrouted())?);
        let server = servers.open_to(&queue.source, &request.namespace)?;
        answer::<B>(&queue.source, server.read(name, is_retry).await)
    }
}

/// Keeps a server that is asked in bulk to so many queues a second.
pub struct Pace(Mutex<Budget>);

impl Pace {
    pub fn new(per_second: f64) -> Self {
        Self(Budget::new(per_second, per_second).into())
    }

    pub async fn wait_for(&self, queues: usize) {
        let mut budget = self.0.lock().await;
        let wait = budget.wait(clock::now());
        if !wait.is_zero() {
            tokio::time::sleep(wait).await;
        }
        budget.spend(u32::try_from(queues).unwrap_or(u32::MAX), clock::now());
    }
}
