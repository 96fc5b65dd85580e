//! The operator. One task, the [`fleet`], owns all state and decides; watches, fetches and writes run as tasks of
//! their own and tell it what happened. So a pass never waits for I/O, and nothing needs a lock.

mod act;
mod blocked;
mod claims;
mod config;
mod entry;
mod events;
mod fleet;
mod leader;
mod models;
mod observe;
mod pass;
mod plan;
mod polls;
mod queue;
mod report;
mod roster;
mod scrapes;
mod shares;
mod targets;
mod telemetry;
mod write;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tracing::info;

use self::config::ConfigFile;
pub use self::config::read as read_config;
use self::fleet::{Context, Fleet, Message};
use self::leader::{Election, Mandate};
use crate::api::selector::Selector;

use crate::cluster::{Api, Collection, Connection, Discovery, RequestCounts, Scope, Watch, autoscalers, hpas};
use crate::engine::Settings;
use crate::lanes::Lanes;
use crate::sources::Sources;

pub struct Options {
    pub connection: Connection,
    /// Addresses to try in turn.
    pub listen: Option<Vec<SocketAddr>>,
    pub config: Option<PathBuf>,
    /// The Lease to hold, if any: its namespace, unless that is the connection's, and its name.
    pub lease: Option<(Option<String>, String)>,
    /// Empty means all.
    pub namespaces: Vec<String>,
    pub selector: Selector,
    pub settings: Settings,
    pub writes_per_second: u32,
    pub reading_writes_per_second: u32,
}

pub struct Signals {
    terminate: Signal,
    interrupt: Signal,
    hangup: Signal,
}

impl Signals {
    pub fn catch() -> std::io::Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            hangup: signal(SignalKind::hangup())?,
            interrupt: signal(SignalKind::interrupt())?,
        })
    }
}

/// Runs until SIGTERM or SIGINT. An error is a fault of the set-up, or the end of a vital task.
pub async fn run(options: Options, signals: Signals) -> Result<(), String> {
    let Signals { mut terminate, mut interrupt, hangup } = signals;
    let (config, servers) = ConfigFile::load(options.config.clone())?;
    let cluster = options.connection.load().await?;
    let requests = RequestCounts::default();
    let api = Api::new(cluster.clone(), requests.clone())?;
    let (sender, inbox) = mpsc::channel(1024);
    let mut vital = JoinSet::new();

    let election = match &options.lease {
        // With a client of its own, so that a renewal never queues behind other work.
        Some((namespace, name)) => {
            let namespace = namespace.as_ref().unwrap_or(&cluster.default_namespace);
            Some(Election::new(Api::new(cluster.clone(), requests.clone())?, namespace, name))
        }
        None => None,
    };
    let mandate = election.as_ref().map_or_else(Mandate::unconditional, Election::mandate);
    if let Some(addresses @ [.., address]) = options.listen.as_deref() {
        let listener = tokio::net::TcpListener::bind(addresses).await;
        let listener = listener.map_err(|error| format!("cannot listen on {address}: {error}; change --listen"))?;
        vital.spawn(telemetry::serve(listener, sender.clone(), mandate.clone(), requests));
    }

    let scopes: Vec<Scope> = match options.namespaces.as_slice() {
        [] => vec![None],
        some => some.iter().map(|namespace| Some(namespace.as_str().into())).collect(),
    };
    for scope in &scopes {
        let pods = Collection::new("", "v1", "pods");
        vital.spawn(Watch::new(api.clone(), scope.clone(), sender.clone(), Message::Autoscaler).run(autoscalers()));
        vital.spawn(Watch::new(api.clone(), scope.clone(), sender.clone(), Message::Hpa).run(hpas()));
        vital.spawn(Watch::new(api.clone(), scope.clone(), sender.clone(), Message::Pod).run(pods));
    }
    vital.spawn(config.follow(hangup));
    let (recorder, sending) = events::recorder(api.clone(), mandate.clone());
    vital.spawn(sending);

    info!(version = env!("CARGO_PKG_VERSION"), server = api.server(), "starting");
    let discovery = Arc::new(Discovery::new(api.clone()));
    let sources = Sources::new(api.clone(), discovery.clone(), servers);
    let context = Arc::new(Context {
        api,
        discovery,
        sources,
        scale_reads: Lanes::new(16),
        mandate,
        scopes,
        sender: sender.clone(),
    });
    let mut fleet = Fleet::new(context, recorder, &options, inbox);
    let campaign = async {
        match &election {
            Some(election) => election.campaign(sender).await,
            None => std::future::pending().await,
        }
    };

    let outcome = tokio::select! {
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
        () = fleet.run() => Err("the controller stopped".to_owned()),
        () = campaign => Err("the leader election stopped".to_owned()),
        ended = vital.join_next() => Err(format!("a vital task stopped: {ended:?}")),
    };
    fleet.wind_down().await;
    if let Some(election) = &election {
        election.resign().await;
    }
    info!("stopped");
    outcome
}
