//! A connection to each broker, and the choice of a broker for calls that any of them can answer.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;

use super::connection::{Address, Connection, Dialer};
use super::requests::Call;
use crate::lock::lock;
use crate::sources::fault::{Fault, in_time};
use crate::sources::link::Recent;

/// After a failure, calls to that broker fail at once for this long.
const FAILURE_LASTS: Duration = Duration::from_secs(1);
const UNUSED_LASTS: Duration = Duration::from_secs(300);

pub struct Cluster {
    /// The addresses in the config file, with the one that answered last in front.
    seeds: Mutex<Vec<Address>>,
    /// Those that the cluster named last, for when no seed answers.
    known: Mutex<Vec<Address>>,
    dialer: Arc<Dialer>,
    timeout: Duration,
    brokers: Recent<Address, tokio::sync::Mutex<Broker>>,
}

#[derive(Default)]
struct Broker {
    connection: Option<Connection>,
    /// And until when it stands.
    failure: Option<(Fault, Instant)>,
}

async fn revive(broker: Arc<tokio::sync::Mutex<Broker>>, dialer: Arc<Dialer>, address: Address, timeout: Duration) {
    match in_time(timeout, dialer.connect(&address)).await {
        Err(Fault::Late(_)) => {}
        attempt => *broker.lock().await = Broker { connection: attempt.ok(), failure: None },
    }
}

impl Cluster {
    pub fn new(seeds: Vec<Address>, dialer: Dialer, timeout: Duration) -> Self {
        Self {
            seeds: seeds.into(),
            known: Mutex::default(),
            dialer: dialer.into(),
            timeout,
            brokers: Recent::new(UNUSED_LASTS),
        }
    }

    pub fn remember(&self, brokers: Vec<Address>) {
        *lock(&self.known) = brokers;
    }

    pub async fn ask<R: Call>(&self, address: &Address, request: &R) -> Result<R::Reply, Fault> {
        let shared = self.brokers.get(address.clone());
        let mut broker = shared.lock().await;
        match &mut broker.failure {
            Some((fault, until)) if Instant::now() < *until => return Err(fault.clone()),
            // Every group would wait for a broker that still hangs, so it is tried again in the background.
            Some((fault @ Fault::Late(_), until)) => {
                *until = Instant::now() + self.timeout;
                tokio::spawn(revive(shared.clone(), self.dialer.clone(), address.clone(), self.timeout));
                return Err(fault.clone());
            }
            _ => broker.failure = None,
        }
        let old = broker.connection.take();
        let attempts = async {
            // A broker closes a connection that is idle or whose login has expired, so a new one gets a try too.
            if let Some(mut old) = old
                && let Ok(reply) = old.call(request).await
            {
                return Ok((reply, old));
            }
            let mut new = self.dialer.connect(address).await?;
            Ok((new.call(request).await?, new))
        };
        let (reply, connection) = in_time(self.timeout, attempts).await.inspect_err(|fault| {
            broker.failure = Some((fault.clone(), Instant::now() + FAILURE_LASTS));
        })?;
        broker.connection = Some(connection);
        Ok(reply)
    }

    /// For a call that a read can do without. A broker that lacks it has not failed.
    pub async fn ask_if_offered<R: Call>(&self, address: &Address, request: &R) -> Option<R::Reply> {
        let lacks_it = |connection: &Connection| connection.version::<R>().is_err();
        if self.brokers.get(address.clone()).lock().await.connection.as_ref().is_some_and(lacks_it) {
            return None;
        }
        self.ask(address, request).await.ok()
    }

    /// If none answers, the fault is that of the first.
    pub async fn ask_any<R: Call>(&self, request: &R) -> Result<R::Reply, Fault> {
        let (seeds, known) = (lock(&self.seeds).clone(), lock(&self.known).clone());
        let mut first_fault = None;
        for address in seeds.iter().chain(known.iter().filter(|address| !seeds.contains(address))) {
            match self.ask(address, request).await {
                Ok(reply) => {
                    lock(&self.seeds).sort_by_key(|seed| seed != address);
                    return Ok(reply);
                }
                Err(fault) => _ = first_fault.get_or_insert(fault),
            }
        }
        Err(first_fault.unwrap_or_else(|| "it has no address; set one".into()))
    }
}
