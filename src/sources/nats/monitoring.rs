//! The monitoring port. One reply covers an account, but is right only about the consumers that this server leads.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::time::Instant;

use futures_util::future::join_all;
use reqwest::{Client, Url};
use serde::Deserialize;

use super::{Counts, NO_CONSUMER, NO_STREAM, NOT_NATS, ServerConfig};
use crate::api::NatsConsumer;
use crate::engine::Queue;
use crate::lock::lock;
use crate::sources::access::{Certificates, CommonKeys, refuse};
use crate::sources::fault::{Fault, HANG_LASTS, in_time};
use crate::sources::web;

/// In MiB. A consumer takes about 1 kB.
const LARGEST_REPLY: usize = 32;
const GLOBAL_ACCOUNT: &str = "$G";
const NOT_LEADER: Fault = Fault::Queue(
    "no server in its address leads this consumer; check the names, and list every server or use a nats:// address",
);

pub struct Monitoring {
    config: ServerConfig,
    account: String,
    pages: Vec<(Url, Mutex<Option<Hang>>)>,
    client: Client,
}

/// A server's last timeout, and when that was.
type Hang = (Fault, Instant);

#[derive(Deserialize)]
struct Page {
    #[expect(dead_code, reason = "it tells this page from other JSON")]
    server_id: String,
    meta_cluster: Option<serde::de::IgnoredAny>,
    #[serde(default)]
    account_details: Vec<Account>,
}

#[derive(Deserialize)]
struct Account {
    name: String,
    id: String,
    #[serde(default)]
    stream_detail: Vec<Stream>,
}

#[derive(Deserialize)]
struct Stream {
    name: String,
    #[serde(default)]
    consumer_detail: Vec<Option<Consumer>>,
}

#[derive(Deserialize)]
struct Consumer {
    name: String,
    #[serde(flatten)]
    counts: Option<Counts>,
    cluster: Option<Raft>,
}

#[derive(Deserialize)]
struct Raft {
    #[serde(default)]
    leader: String,
    #[serde(default)]
    replicas: Vec<Peer>,
}

#[derive(Deserialize)]
struct Peer {
    name: String,
}

impl Raft {
    /// A server lists the other replicas, and never itself.
    fn is_led_here(&self) -> bool {
        !self.leader.is_empty() && self.replicas.iter().all(|peer| peer.name != self.leader)
    }
}

impl Monitoring {
    pub fn new(config: &ServerConfig, mut pages: Vec<Url>, certificates: &Certificates) -> Result<Self, String> {
        refuse([(config.credentials_file.is_some(), "credentialsFile needs a nats:// or tls:// address")])?;
        let account = config.account.as_deref().unwrap_or(GLOBAL_ACCOUNT);
        for page in &mut pages {
            page.set_path(&format!("{}/jsz", page.path().trim_end_matches('/')));
            page.query_pairs_mut().extend_pairs([("acc", account), ("consumers", "true")]);
        }
        let client = web::client(pages.first().ok_or("address must be set")?, certificates, &BTreeMap::new())?;
        let pages = pages.into_iter().map(|page| (page, Mutex::default())).collect();
        Ok(Self { config: config.clone(), account: account.into(), pages, client })
    }

    pub async fn check(&self) -> Result<(), Fault> {
        let pages = self.get_all().await.into_iter().collect::<Result<Vec<_>, _>>()?;
        let has_account = pages.iter().any(|page| !page.account_details.is_empty());
        has_account.then_some(()).ok_or("it has no such account with JetStream on; check account".into())
    }

    pub async fn read(&self, names: &[&NatsConsumer]) -> Result<Vec<Result<Queue, Fault>>, Fault> {
        let pages = self.get_all().await;
        let (mut streams, mut led) = (BTreeSet::new(), BTreeMap::new());
        for stream in pages.iter().flatten().flat_map(|page| &page.account_details).flat_map(|one| &one.stream_detail) {
            streams.insert(stream.name.as_str());
            let here = stream
                .consumer_detail
                .iter()
                .flatten()
                .filter(|one| one.cluster.as_ref().is_none_or(Raft::is_led_here));
            led.extend(here.filter_map(|one| Some(((stream.name.as_str(), one.name.as_str()), one.counts.as_ref()?))));
        }
        let failure = pages.iter().find_map(|page| page.as_ref().err());
        let is_cluster = pages.iter().flatten().any(|page| page.meta_cluster.is_some());
        let count = |name: &&NatsConsumer| match (led.get(&(name.stream.as_str(), name.consumer.as_str())), failure) {
            (Some(counts), _) => Ok(Queue::from(*counts)),
            (None, Some(fault)) => Err(fault.clone()),
            _ if is_cluster => Err(NOT_LEADER),
            _ => Err(if streams.contains(name.stream.as_str()) { NO_CONSUMER } else { NO_STREAM }),
        };
        Ok(names.iter().map(count).collect())
    }

    async fn get_all(&self) -> Vec<Result<Page, Fault>> {
        join_all(self.pages.iter().map(|(page, hang)| async move {
            if let Some((fault, _)) = lock(hang).clone().filter(|(_, since)| since.elapsed() < HANG_LASTS) {
                return Err(fault);
            }
            let result = in_time(self.config.timeout() / 2, self.get(page)).await;
            if let Err(fault @ Fault::Late(_)) = &result {
                *lock(hang) = Some((fault.clone(), Instant::now()));
            }
            result
        }))
        .await
    }

    async fn get(&self, page: &Url) -> Result<Page, Fault> {
        let request =
            web::with_login(self.client.get(page.clone()), &self.config.basic_auth, &self.config.bearer_token_file);
        match web::send(request.await?.0, LARGEST_REPLY).await? {
            (200, body) => {
                let mut page: Page = serde_json::from_slice(&body).map_err(|_| NOT_NATS)?;
                // Asked for an account that it lacks, a server answers with all of them.
                page.account_details.retain(|account| [&account.name, &account.id].contains(&&self.account));
                Ok(page)
            }
            (status, _) => Err(web::refusal(status)),
        }
    }
}
