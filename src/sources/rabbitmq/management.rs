//! The management API. One list of a virtual host answers for all of its queues, and tells what is in hand.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::time::Duration;

use bytes::Bytes;
use regex::Regex;
use reqwest::{Client, Url};
use serde::Deserialize;

use super::{NO_QUEUE, NO_VHOST};
use crate::api::RabbitQueues;
use crate::api::spec::Combine;
use crate::engine::{Flow, Queue};
use crate::sources::access::{BasicAuth, Certificates};
use crate::sources::fault::{Fault, in_time};
use crate::sources::link::Recent;
use crate::sources::web;

/// In MiB. A queue takes about 100 bytes.
const LARGEST_REPLY: usize = 32;
const PATTERN_LASTS: Duration = Duration::from_secs(300);
/// Totals come from the queues themselves, where statistics would be seconds old. With no page asked for, all are listed.
const TOTALS: &str = "disable_stats=true&enable_queue_totals=true&columns=name,state,messages,messages_ready";
const STATISTICS: &str = "columns=name,consumers,message_stats.publish,message_stats.ack,message_stats.deliver_no_ack,message_stats.get_no_ack";
/// With no prefetch limit, a backlog waits inside the consumers. What each holds beyond this is taken to be waiting.
const MOST_IN_HAND: f64 = 500.0;
const NOT_RABBITMQ: &str = "its reply was not what RabbitMQ's management API would send; check the address";
const NO_COUNT: Fault = Fault::Queue("the queue has no count, and unknown is not zero; it is new, or its node is down");

pub struct Management {
    address: Url,
    client: Client,
    login: Option<BasicAuth>,
    timeout: Duration,
    patterns: Recent<String, OnceLock<Option<Regex>>>,
}

#[derive(Deserialize)]
struct Listed {
    name: String,
    state: Option<String>,
    #[serde(default)]
    messages: serde_json::Value,
    #[serde(default)]
    messages_ready: serde_json::Value,
    #[serde(default)]
    consumers: serde_json::Value,
    /// A count is absent until it is above zero.
    #[serde(default)]
    message_stats: serde_json::Value,
}

/// What waits and what is in hand, by the queue's name.
type Counts = BTreeMap<String, Option<(u64, u64)>>;

impl Management {
    pub fn new(
        address: Url,
        certificates: &Certificates,
        login: Option<BasicAuth>,
        timeout: Duration,
    ) -> Result<Self, String> {
        let (client, patterns) = (web::client(&address, certificates, &BTreeMap::new())?, Recent::new(PATTERN_LASTS));
        Ok(Self { client, address, login, timeout, patterns })
    }

    pub async fn check(&self) -> Result<(), Fault> {
        match self.get(&["whoami"], None).await? {
            (200, body) if serde_json::from_slice::<Listed>(&body).is_ok() => Ok(()),
            (200 | 404, _) => Err(NOT_RABBITMQ.into()),
            (status, _) => Err(refusal(status)),
        }
    }

    pub async fn read(&self, vhost: &str, names: &[&RabbitQueues]) -> Result<Vec<Result<Queue, Fault>>, Fault> {
        let listed = self.list(vhost, TOTALS).await?;
        let count = |one: Listed| {
            // A quorum queue that cannot be reached is listed as empty.
            let is_up = one.state.as_deref().is_none_or(|state| ["running", "idle", "flow", "live"].contains(&state));
            let counts = one.messages_ready.as_u64().zip(one.messages.as_u64()).filter(|_| is_up);
            (one.name, counts.map(|(ready, all)| (ready, all.saturating_sub(ready))))
        };
        let counts: Counts = listed.into_iter().map(count).collect();
        let statistics = match names.iter().any(|name| name.counts_flow) {
            true => self.list(vhost, STATISTICS).await,
            false => Ok(Vec::new()),
        };
        let read = |wanted: &&RabbitQueues| {
            let compiled = wanted.combine.map(|_| self.patterns.get(wanted.name.clone()));
            let pattern = compiled.as_ref().map(|one| one.get_or_init(|| RabbitQueues::pattern(&wanted.name).ok()));
            let is_meant =
                |name: &str| pattern.map_or(name == wanted.name, |one| one.iter().any(|one| one.is_match(name)));
            let mut queue = queue(wanted, is_meant, &counts)?;
            if wanted.counts_flow {
                let meant = statistics.as_ref().map_err(Fault::clone)?.iter().filter(|one| is_meant(&one.name));
                queue.flow = Some(flow(meant.collect(), &queue));
            }
            Ok(queue)
        };
        Ok(names.iter().map(read).collect())
    }

    async fn list(&self, vhost: &str, query: &str) -> Result<Vec<Listed>, Fault> {
        match self.get(&["queues", vhost], Some(query)).await? {
            (200, body) => Ok(serde_json::from_slice(&body).map_err(|_| NOT_RABBITMQ)?),
            // Both also stand for a wrong address or password, which asking about the user tells apart.
            (401 | 404, _) => Err(self.check().await.err().unwrap_or(NO_VHOST)),
            (status, _) => Err(refusal(status)),
        }
    }

    async fn get(&self, segments: &[&str], query: Option<&str>) -> Result<(u16, Bytes), Fault> {
        let mut url = self.address.clone();
        url.path_segments_mut().map_err(|()| NOT_RABBITMQ)?.pop_if_empty().push("api").extend(segments);
        url.set_query(query);
        let (request, _) = web::with_login(self.client.get(url), &self.login, &None).await?;
        in_time(self.timeout, web::send(request, LARGEST_REPLY)).await
    }
}

fn refusal(status: u16) -> Fault {
    match status {
        401 => {
            "it refuses the credentials; check basicAuth and its files, and that the user has the tag management".into()
        }
        _ => web::refusal(status),
    }
}

fn flow(queues: Vec<&Listed>, queue: &Queue) -> Flow {
    let consumers: f64 = queues.iter().filter_map(|one| one.consumers.as_f64()).sum();
    let held = queue.in_hand.unwrap_or(0) as f64 - MOST_IN_HAND * consumers.max(1.0);
    let backlog = queue.waiting + held.max(0.0);
    let sum = |counter: &str| queues.iter().filter_map(|one| one.message_stats[counter].as_f64()).sum::<f64>();
    let finished = sum("ack") + sum("deliver_no_ack") + sum("get_no_ack");
    // Messages that come by dead-lettering are not counted as published.
    let arrived = Some(sum("publish")).filter(|published| *published > 0.9 * finished).unwrap_or(finished + backlog);
    Flow::shared(arrived, finished, backlog)
}

fn queue(wanted: &RabbitQueues, is_meant: impl Fn(&str) -> bool, counts: &Counts) -> Result<Queue, Fault> {
    let Some(combine) = wanted.combine else {
        let (waiting, in_hand) = counts.get(&wanted.name).ok_or(NO_QUEUE)?.ok_or(NO_COUNT)?;
        return Ok(Queue { waiting: waiting as f64, in_hand: Some(in_hand), ..Queue::default() });
    };
    let matching: Vec<_> = counts.iter().filter(|(name, _)| is_meant(name)).map(|(_, counts)| *counts).collect();
    if matching.is_empty() {
        return Err(Fault::Queue("no queue matches, and unknown is not zero; check queuePattern and vhost"));
    }
    let known = || matching.iter().flatten().copied();
    let sum = known().reduce(|a, b| (a.0.saturating_add(b.0), a.1.saturating_add(b.1))).ok_or(NO_COUNT)?;
    let count = known().count() as u64;
    let (waiting, in_hand) = match combine {
        Combine::Sum => (sum.0 as f64, sum.1),
        Combine::Average => (sum.0 as f64 / count as f64, sum.1.div_ceil(count)),
        // Each by itself, so that work in hand in any queue keeps the last pod.
        Combine::Max => {
            let most = |amount: fn((u64, u64)) -> u64| known().map(amount).max().unwrap_or(0);
            let waiting = most(|(waiting, _)| waiting);
            (waiting as f64, (most(|(waiting, in_hand)| waiting.saturating_add(in_hand)) - waiting).max(sum.1.min(1)))
        }
    };
    let partial = matching.contains(&None).then_some("some queues have no count; they are new, or their node is down");
    Ok(Queue { waiting, in_hand: Some(in_hand), partial, ..Queue::default() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dead_letters_arrive_too_and_what_consumers_hoard_is_backlog() {
        let read = |published: u64, in_hand| {
            let stats =
                serde_json::json!({"name": "q", "consumers": 2, "message_stats": {"publish": published, "ack": 900}});
            let queue = Queue { waiting: 10.0, in_hand: Some(in_hand), ..Queue::default() };
            let flow = flow(vec![&serde_json::from_value(stats).unwrap()], &queue);
            (flow.arrived, flow.backlog)
        };
        assert_eq!([read(950, 40), read(1, 40), read(6000, 5090)], [(950.0, 10.0), (910.0, 10.0), (6000.0, 4100.0)]);
    }

    #[test]
    fn a_queue_with_no_count_is_never_zero() {
        let counts = Counts::from([("a".into(), Some((9, 0))), ("b".into(), Some((4, 7))), ("new".into(), None)]);
        let read = |name: &str, combine| {
            let wanted = RabbitQueues { vhost: "/".into(), name: name.into(), combine, counts_flow: false };
            let queue = queue(&wanted, |other| RabbitQueues::pattern(name).unwrap().is_match(other), &counts)?;
            Ok((queue.waiting, queue.in_hand.unwrap(), queue.partial.is_some()))
        };
        assert_eq!([read("new", None), read("new", Some(Combine::Sum))], [Err(NO_COUNT), Err(NO_COUNT)]);
        assert_eq!(read(".", Some(Combine::Sum)), Ok((13.0, 7, true)));
        assert_eq!(read("^.$", Some(Combine::Average)), Ok((6.5, 4, false)));
        assert_eq!(read("^.$", Some(Combine::Max)), Ok((9.0, 2, false)));
    }
}
