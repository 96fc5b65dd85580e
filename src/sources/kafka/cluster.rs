//! A connection to each broker, and the choice of a broker for calls that any of them can answer.

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;

use super::connection::{Address, Connection, Dialer};
use super::requests::Call;
use crate::lock::lock;
use crate::sources::fault::{Fault, HANG_LASTS, in_time};
use crate::sources::link::Recent;

/// After a failure, calls to that broker fail at once for this long.
const FAILURE_LASTS: Duration = Duration::from_secs(1);
const UNUSED_LASTS: Duration = Duration::from_secs(300);

pub struct Cluster {
    /// The addresses in the config file, with the one that answered last in front.
    seeds: Mutex<Vec<Address>>,
    /// Those that the cluster named last, for when no seed answers.
    known: Mutex<Vec<Address>>,
    dialer: Dialer,
    timeout: Duration,
    brokers: Recent<Address, tokio::sync::Mutex<Broker>>,
}

#[derive(Default)]
struct Broker {
    connection: Option<Connection>,
    /// And until when it stands.
    failure: Option<(Fault, Instant)>,
}

impl Cluster {
    pub fn new(seeds: Vec<Address>, dialer: Dialer, timeout: Duration) -> Self {
        Self { seeds: seeds.into(), known: Mutex::default(), dialer, timeout, brokers: Recent::new(UNUSED_LASTS) }
    }

    pub fn remember(&self, brokers: Vec<Address>) {
        *lock(&self.known) = brokers;
    }

    pub async fn ask<R: Call>(&self, address: &Address, request: &R) -> Result<R::Response, Fault> {
        let broker = self.brokers.get(address.clone());
        let mut broker = broker.lock().await;
        if let Some((fault, _)) = broker.failure.as_ref().filter(|(_, until)| Instant::now() < *until) {
            return Err(fault.clone());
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
            let lasts = if matches!(fault, Fault::Late(_)) { HANG_LASTS } else { FAILURE_LASTS };
            broker.failure = Some((fault.clone(), Instant::now() + lasts));
        })?;
        broker.connection = Some(connection);
        Ok(reply)
    }

    /// If none answers, the fault is that of the first.
    pub async fn ask_any<R: Call>(&self, request: &R) -> Result<R::Response, Fault> {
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
