//! Queues in the Redis or Valkey servers that the operator's config names. Each server has one connection, on which the
//! commands for all queues that are due go out together.

mod config;
mod fault;
mod length;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

pub use config::ServerConfig;
use foldhash::HashMap;
use futures_util::{FutureExt, StreamExt, stream};
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, sleep, timeout_at};

use self::config::{Connection, Dialer};
use self::fault::{Fault, NOT_ALLOWED};
use super::access::{self, Certificates};
use super::error::FetchError;
use super::source::{Answer, Call, Due, Reply, Request, Source, Subject};
use crate::api::Query;
use crate::budget::Budget;
use crate::clock;
use crate::engine::{Queue, Samples};
use crate::world::{PodIndex, World};

const QUEUES_PER_SECOND: f64 = 5000.0;
const QUEUES_AT_ONCE: usize = 256;
/// After a failure to connect, calls fail alike for this long, so that they do not each try.
const FAILURE_LASTS: Duration = Duration::from_secs(1);
/// A master that is cut off from its sentinels never hears that it was replaced, so they are asked again this often.
const MASTER_LASTS: Duration = Duration::from_secs(15);

pub type Servers = access::Servers<Server>;

/// With the servers of the config file that is in force.
pub struct Redis(pub watch::Receiver<Servers>);

pub struct Server {
    dialer: Dialer,
    /// The last attempt to connect, and when it ended.
    link: Mutex<Option<(Instant, Result<Connection, Fault>)>>,
    /// Calls wait for it in turn.
    budget: Mutex<Budget>,
}

/// A key, and for a stream perhaps a group.
type Name<'a> = (&'a str, Option<&'a str>);

impl access::Server for Server {
    type Config = ServerConfig;
    const KEY: &str = "redis";
    const TITLE: &str = "Redis";

    fn certificates(config: &ServerConfig) -> Result<Certificates, String> {
        config.certificates()
    }

    fn namespaces(config: &ServerConfig) -> Option<&[String]> {
        config.namespaces.as_deref()
    }

    fn new(config: &ServerConfig, certificates: &Certificates) -> Result<Self, String> {
        let budget = Budget::new(QUEUES_PER_SECOND, QUEUES_PER_SECOND).into();
        Ok(Self { dialer: Dialer::new(config, certificates)?, link: Mutex::default(), budget })
    }
}

impl Source for Redis {
    fn calls(self: Arc<Self>, due: Vec<Due>, _: &World) -> Vec<Call> {
        let (servers, requests) =
            (self.0.borrow().clone(), due.iter().map(|due| due.request.clone()).collect::<Vec<_>>());
        let reply = async move {
            let answers = answer(&servers, &requests).await;
            Box::new(move |request: &Request, _: &PodIndex| {
                answers.get(request).cloned().unwrap_or_else(|| Err(request.misrouted()))
            }) as Reply
        };
        vec![Call { due, reply: Box::pin(reply) }]
    }
}

/// The requests are all for one server.
async fn answer(servers: &Servers, requests: &[Arc<Request>]) -> HashMap<Arc<Request>, Result<Answer, FetchError>> {
    let (mut answers, mut allowed, mut names, mut server) = (HashMap::default(), Vec::new(), Vec::new(), None);
    for request in requests {
        let Subject::Metric(Query::Redis { source, key, group }, _) = &request.subject else { continue };
        match servers.open_to(source, &request.namespace) {
            Ok(open) => {
                server = Some((source, open));
                allowed.push(request.clone());
                names.push((key.as_str(), group.as_deref()));
            }
            Err(refusal) => drop(answers.insert(request.clone(), Err(refusal.into()))),
        }
    }
    let Some((source, server)) = server else { return answers };
    let (results, time) = (server.read(&names).await, clock::now());
    let failure = |why: &str, answered| FetchError { answered, ..format!("{}: {why}", Servers::title(source)).into() };
    let answer = |result| match result {
        Ok(queue) => Ok(Answer::Samples(Samples::Queue(Queue { time, ..queue }))),
        Err(Fault::Key(why)) => Err(failure(why, true)),
        Err(Fault::Server(why)) => Err(failure(&why, false)),
    };
    answers.extend(allowed.into_iter().zip(results.into_iter().map(answer)));
    answers
}

impl Server {
    /// Asks for a key that nobody has. Being refused that key still shows that the login works.
    pub async fn check(&self) -> Result<(), String> {
        match self.read(&[("trimtab:check", None)]).await.pop() {
            Some(Err(Fault::Server(why))) => Err(why),
            Some(Err(fault @ Fault::Key(why))) if fault != NOT_ALLOWED => Err(why.into()),
            _ => Ok(()),
        }
    }

    /// One result for each name.
    async fn read(&self, names: &[Name<'_>]) -> Vec<Result<Queue, Fault>> {
        let mut budget = self.budget.lock().await;
        let wait = budget.wait(clock::now());
        if !wait.is_zero() {
            sleep(wait).await;
        }
        budget.spend(u32::try_from(names.len()).unwrap_or(u32::MAX), clock::now());
        drop(budget);

        let (began, deadline) = (Instant::now(), Instant::now() + self.dialer.timeout());
        loop {
            let (since, connection) = match self.in_time(deadline, self.connection()).await {
                Ok(link) => link,
                Err(fault) => return vec![Err(fault); names.len()],
            };
            let read = |&(key, group): &Name<'_>| {
                let (mut connection, key, group) = (connection.clone(), key.to_owned(), group.map(str::to_owned));
                self.in_time(deadline, async move { length::read(&mut connection, &key, group.as_deref()).await })
            };
            // In any order, so that keys on a node that hangs keep no other key from being asked for.
            let reads: Vec<_> =
                names.iter().enumerate().map(|(at, name)| read(name).map(move |result| (at, result))).collect();
            let results: BTreeMap<_, _> = stream::iter(reads).buffer_unordered(QUEUES_AT_ONCE).collect().await;
            let results: Vec<_> = results.into_values().collect();
            // A cluster's client mends its own connections, and one node that is down says nothing of the others.
            let is_broken = |result: &Result<_, _>| matches!(result, Err(Fault::Server(_)));
            let is_useless = match connection {
                Connection::Single(_) => results.iter().any(is_broken),
                Connection::Cluster(_) => results.iter().all(is_broken),
            };
            if is_useless && let Ok(mut link) = self.link.try_lock() {
                link.take_if(|(current, _)| *current == since);
                // The server may merely have closed an old connection, so a new one gets a try before anyone is told.
                if since < began && Instant::now() < deadline {
                    continue;
                }
            }
            return results;
        }
    }

    async fn in_time<T>(&self, deadline: Instant, call: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
        timeout_at(deadline, call).await.unwrap_or_else(|_| {
            let seconds = self.dialer.timeout().as_secs();
            Err(Fault::Server(format!("it did not answer within {seconds} s; check its health, and any NetworkPolicy")))
        })
    }

    /// With the time at which it was made.
    async fn connection(&self) -> Result<(Instant, Connection), Fault> {
        let mut link = self.link.lock().await;
        link.take_if(|(since, attempt)| match attempt {
            Ok(_) => self.dialer.has_sentinels() && since.elapsed() > MASTER_LASTS,
            Err(_) => since.elapsed() > FAILURE_LASTS,
        });
        let (since, attempt) = match link.take() {
            Some(known) => known,
            None => {
                let attempt = self.dialer.connect().await.map_err(Fault::while_connecting);
                (Instant::now(), attempt)
            }
        };
        *link = Some((since, attempt.clone()));
        attempt.map(|connection| (since, connection))
    }
}
