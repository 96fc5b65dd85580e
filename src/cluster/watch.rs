//! List and watch one collection, for ever.
//!
//! kube-runtime's watcher cannot say when a broken watch is whole again, and its lists have no deadline. A decision
//! must never rest on an index that is out of sync, so this loop reports exactly that.

use std::time::{Duration, Instant};

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;
use tokio::sync::mpsc::Sender;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::client::{Refusal, Reply};
use super::{Api, ApiError, Call, Collection, ListParser, Object, Scope, next_value, with_query};
use crate::backoff::Backoff;

const RETRY: Backoff = Backoff { first: Duration::from_millis(500), cap: Duration::from_secs(8) };
const PAGE_SIZE: &str = "500";
const PAGE_DEADLINE: Duration = Duration::from_secs(70);
const CONNECT_DEADLINE: Duration = Duration::from_secs(5);
/// The server is asked to end each watch after this many seconds, so a longer silence is a dead connection.
const WATCH_SECONDS: &str = "20";
const LONGEST_SILENCE: Duration = Duration::from_secs(24);
/// A new watch has caught up when it falls silent for a moment, or at the latest after the longer time.
const CAUGHT_UP: (Duration, Duration) = (Duration::from_millis(250), Duration::from_secs(3));
const COMPLAINT_PERIOD: Duration = Duration::from_secs(60);

pub struct Update<T> {
    pub scope: Scope,
    /// Counts the lists. After one, whatever was not put in this epoch is gone.
    pub epoch: u32,
    pub change: Change<T>,
}

pub enum Change<T> {
    Put(Box<T>),
    Gone(Box<T>),
    Listed,
    Health(Health),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Health {
    #[default]
    Starting,
    Synced,
    Broken(ApiError),
}

pub struct Watch<T, M> {
    api: Api,
    scope: Scope,
    metadata_only: bool,
    wrap: Box<dyn Fn(Update<T>) -> M + Send + Sync>,
    out: Sender<M>,
    epoch: u32,
    /// Where to resume, if a list is not needed.
    version: Option<String>,
    synced: bool,
    failures: u32,
    complained: Option<(Instant, Option<u16>)>,
}

impl<Spec, Status, M> Watch<Object<Spec, Status>, M>
where
    Spec: DeserializeOwned + Send,
    Status: DeserializeOwned + Send,
    M: Send,
{
    pub fn new(
        api: Api,
        scope: Scope,
        out: Sender<M>,
        wrap: impl Fn(Update<Object<Spec, Status>>) -> M + Send + Sync + 'static,
    ) -> Self {
        let (wrap, version, complained) = (Box::new(wrap), None, None);
        Self { api, scope, metadata_only: false, wrap, out, epoch: 0, version, synced: false, failures: 0, complained }
    }

    pub fn metadata_only(self) -> Self {
        Self { metadata_only: true, ..self }
    }

    /// For a collection that the operator cannot work without.
    pub async fn run(mut self, collection: Collection) {
        loop {
            let error = self.until_failure(&collection).await;
            self.complain(&collection, &error);
            self.back_off(&error).await;
        }
    }

    /// Follows the collection until something breaks, and reports that before it returns.
    pub async fn until_failure(&mut self, collection: &Collection) -> ApiError {
        let path = collection.path(self.scope.as_deref());
        let error = loop {
            if let Err(error) = self.list_and_watch(&path).await {
                break error;
            }
        };
        // 410: our version is too old. 504 and 400: it is too new, after etcd was restored. 404: the CRD went.
        if matches!(error.code(), Some(400 | 404 | 410 | 504)) {
            self.version = None;
        }
        self.synced = false;
        self.send(Change::Health(Health::Broken(error.clone()))).await;
        error
    }

    pub async fn back_off(&mut self, error: &ApiError) {
        self.failures += 1;
        sleep(RETRY.delay(self.failures).max(error.retry_after().unwrap_or_default())).await;
    }

    pub fn complain(&mut self, collection: &Collection, error: &ApiError) {
        let code = error.code();
        let is_repeat = self.complained.is_some_and(|(at, last)| last == code && at.elapsed() < COMPLAINT_PERIOD);
        if is_repeat || code == Some(410) {
            return;
        }
        self.complained = Some((Instant::now(), code));
        let plural = &collection.plural;
        let remedy = match code {
            Some(404) if plural == crate::api::PLURAL => {
                "the CRD is not installed; run: trimtab manifests --crds-only | kubectl apply -f -".into()
            }
            Some(401) => "the API server refuses our credentials; check the kubeconfig or the token".into(),
            Some(403) => format!("grant this account list and watch on {plural}, as trimtab manifests does"),
            None => format!("check that the API server at {} is running and can be reached", self.api.server()),
            Some(_) => "check the API server's health".into(),
        };
        warn!(namespace = self.scope.as_deref(), "cannot watch {plural}: {error}; {remedy} (retrying)");
    }

    async fn send(&self, change: Change<Object<Spec, Status>>) {
        // The receiver is gone only while the process exits.
        let _ = self.out.send((self.wrap)(Update { scope: self.scope.clone(), epoch: self.epoch, change })).await;
    }

    async fn list_and_watch(&mut self, path: &str) -> Result<(), ApiError> {
        let version = match self.version.clone() {
            Some(version) => version,
            None => self.list(path).await?,
        };
        let query = [
            ("watch", "1"),
            ("allowWatchBookmarks", "true"),
            ("timeoutSeconds", WATCH_SECONDS),
            ("resourceVersion", &version),
        ];
        let call = Call::get(with_query(path.to_owned(), &query));
        self.version = Some(version);
        let opening = self.api.open(if self.metadata_only { call.metadata_only() } else { call });
        let reply = timeout(CONNECT_DEADLINE, opening).await.map_err(|_| ApiError::Timeout(CONNECT_DEADLINE))??;

        let opened = Instant::now();
        self.stream(reply, path, opened).await?;
        if opened.elapsed() < Duration::from_secs(1) {
            return Err(ApiError::Transport("the server closed the watch at once".into()));
        }
        Ok(())
    }

    async fn report_synced(&mut self, path: &str) {
        self.synced = true;
        if self.complained.take().is_some() {
            info!("watching {path} again");
        }
        self.send(Change::Health(Health::Synced)).await;
    }

    async fn list(&mut self, path: &str) -> Result<String, ApiError> {
        self.epoch = self.epoch.wrapping_add(1);
        let mut next_page = String::new();
        loop {
            let call = Call::get(with_query(path.to_owned(), &[("limit", PAGE_SIZE), ("continue", &next_page)]));
            let call = if self.metadata_only { call.metadata_list_only() } else { call };
            let mut objects = Vec::new();
            let keep = |bytes: &[u8]| {
                let Some((object, length)) = next_value(bytes)? else { return Ok(None) };
                objects.push(Box::new(object));
                Ok(Some(length))
            };
            let page = async { ListParser::read(self.api.open(call).await?, usize::MAX, keep).await };
            let page = timeout(PAGE_DEADLINE, page).await.map_err(|_| ApiError::Timeout(PAGE_DEADLINE))??;
            for object in objects {
                self.send(Change::Put(object)).await;
            }
            if page.next_page.is_empty() {
                self.send(Change::Listed).await;
                return Ok(page.resource_version);
            }
            next_page = page.next_page;
        }
    }

    async fn stream(&mut self, mut reply: Reply, path: &str, opened: Instant) -> Result<(), ApiError> {
        let mut unread = Vec::new();
        loop {
            let next = timeout(if self.synced { LONGEST_SILENCE } else { CAUGHT_UP.0 }, reply.chunk()).await;
            if opened.elapsed() > CAUGHT_UP.1 {
                self.failures = 0;
            }
            let chunk = match next {
                Ok(chunk) => chunk?,
                Err(_) if self.synced => return Err(ApiError::Timeout(LONGEST_SILENCE)),
                Err(_) => {
                    self.report_synced(path).await;
                    continue;
                }
            };
            let Some(chunk) = chunk else { return Ok(()) };
            let mut rest = &chunk[..];
            while let Some(end) = memchr::memchr(b'\n', rest) {
                unread.extend_from_slice(&rest[..end]);
                rest = &rest[end + 1..];
                if let Some(change) = self.parse_event(&unread)? {
                    self.send(change).await;
                }
                unread.clear();
            }
            unread.extend_from_slice(rest);
            if !self.synced && opened.elapsed() > CAUGHT_UP.1 {
                self.report_synced(path).await;
            }
        }
    }

    fn parse_event(&mut self, line: &[u8]) -> Result<Option<Change<Object<Spec, Status>>>, ApiError> {
        #[derive(Deserialize)]
        struct Event<'a> {
            r#type: &'a str,
            #[serde(borrow)]
            object: &'a RawValue,
        }
        fn read<T: DeserializeOwned>(json: &RawValue) -> Result<T, ApiError> {
            serde_json::from_str(json.get()).map_err(ApiError::malformed)
        }
        let event: Event = serde_json::from_slice(line).map_err(ApiError::malformed)?;
        match event.r#type {
            "ERROR" => {
                let Refusal { code, message } = read(event.object)?;
                Err(ApiError::Refused { code, message, retry_after: None })
            }
            "BOOKMARK" => {
                self.version = Some(read::<Object<IgnoredAny, IgnoredAny>>(event.object)?.metadata.resource_version);
                Ok(None)
            }
            kind => {
                let object: Box<Object<Spec, Status>> = read(event.object)?;
                self.version = Some(object.metadata.resource_version.clone());
                Ok(Some(if kind == "DELETED" { Change::Gone(object) } else { Change::Put(object) }))
            }
        }
    }
}
