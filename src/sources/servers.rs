//! The servers of one kind that the config file names, and who may use each.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::access::{Certificates, CommonKeys, refuse};

/// A server that the config file names.
pub trait Server: Sized + Send + Sync + 'static {
    type Config: CommonKeys + Send + Sync;
    /// Its key in the config file, and its name in messages.
    const KEY: &str;
    const TITLE: &str;

    /// Returns true if it shows each namespace only what is its own, so that it may be open to all.
    fn keeps_namespaces_apart(&self) -> bool {
        false
    }

    /// It makes no connection yet.
    fn new(config: &Self::Config, certificates: &Certificates) -> Result<Self, String>;
    /// Tries it, for `trimtab sources check`.
    fn check(&self) -> impl Future<Output = Result<(), String>> + Send;
}

/// In `namespaces`, it stands for all of them.
const EVERY_NAMESPACE: &str = "*";

pub fn lists(namespaces: &[String], namespace: &str) -> bool {
    namespaces.iter().any(|one| one == namespace || one == EVERY_NAMESPACE)
}

/// The servers of one kind, by name.
pub struct Servers<S: Server>(Arc<BTreeMap<String, Arc<Entry<S>>>>);

struct Entry<S: Server> {
    config: S::Config,
    /// To notice when they rotate.
    certificates: Certificates,
    server: S,
}

impl<S: Server> Entry<S> {
    fn is_open_to(&self, namespace: &str) -> bool {
        self.config.namespaces().map_or(self.server.keeps_namespaces_apart(), |allowed| lists(allowed, namespace))
    }

    /// What to add, if it does not say who may use it.
    fn missing_grant(&self, namespace: &str) -> Option<String> {
        let other_way = if S::KEY == "prometheus" { ", or `enforceNamespaceLabel: namespace`" } else { "" };
        (self.config.namespaces().is_none() && !self.server.keeps_namespaces_apart()).then(|| {
            format!(
                "it serves nobody, since it does not say who may use it; add `namespaces: [{namespace}]` to its entry in the \
                 operator's config, or `namespaces: [\"*\"]` for all{other_way}"
            )
        })
    }
}

impl<S: Server> Default for Servers<S> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<S: Server> Clone for Servers<S> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<S: Server> Servers<S> {
    /// Builds all of the servers or none. Those that are the same as in `self` are kept, connections and all.
    pub fn updated(&self, configs: BTreeMap<String, S::Config>) -> Result<Self, String> {
        let entry = |(name, config): (String, S::Config)| {
            let in_server = |fault| format!("{}.{name}: {fault}", S::KEY);
            let is_in_range = (1..=120).contains(&config.timeout().as_secs());
            refuse([(!is_in_range, "timeoutSeconds must be from 1 to 120")]).map_err(in_server)?;
            let certificates = config.certificates().map_err(in_server)?;
            let entry = match self.0.get(&name) {
                Some(old) if old.config == config && old.certificates == certificates => old.clone(),
                _ => {
                    Arc::new(Entry { server: S::new(&config, &certificates).map_err(in_server)?, config, certificates })
                }
            };
            Ok((name, entry))
        };
        configs.into_iter().map(entry).collect::<Result<_, String>>().map(|entries| Self(Arc::new(entries)))
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.0.keys().eq(other.0.keys()) && self.0.values().zip(other.0.values()).all(|(a, b)| Arc::ptr_eq(a, b))
    }

    /// Tries each. A result comes with its place in the file, such as `redis.default`.
    pub fn checks(&self) -> impl Iterator<Item = BoxFuture<'_, (String, Result<(), String>)>> {
        let check =
            async |entry: &Entry<S>| entry.server.check().await.and(entry.missing_grant("NAME").map_or(Ok(()), Err));
        self.0
            .iter()
            .map(move |(name, entry)| async move { (format!("{}.{name}", S::KEY), check(entry).await) }.boxed())
    }

    /// The place in the file of each that serves nobody, and the remedy.
    pub fn ungranted(&self) -> impl Iterator<Item = (String, String)> {
        self.0.iter().filter_map(|(name, entry)| Some((format!("{}.{name}", S::KEY), entry.missing_grant("NAME")?)))
    }

    /// `None` if there is no such server.
    pub fn is_open_to(&self, name: &str, namespace: &str) -> Option<bool> {
        self.0.get(name).map(|entry| entry.is_open_to(namespace))
    }

    pub fn get(&self, name: &str) -> Option<&S> {
        self.0.get(name).map(|entry| &entry.server)
    }

    /// `Redis source "default"`.
    pub fn title(name: &str) -> String {
        format!("{} source {name:?}", S::TITLE)
    }

    /// The server, if Autoscalers in this namespace may use it.
    pub fn open_to(&self, name: &str, namespace: &str) -> Result<&S, String> {
        let Some(entry) = self.0.get(name) else {
            let (title, key) = (Self::title(name), S::KEY);
            return Err(format!("{title} is not in the operator's config; add it under `{key}`, or name another"));
        };
        if let Some(remedy) = entry.missing_grant(namespace) {
            return Err(format!("{}: {remedy}", Self::title(name)));
        }
        if !entry.is_open_to(namespace) {
            return Err(format!(
                "{} is not open to namespace {namespace}; add that to its `namespaces` in the operator's config",
                Self::title(name)
            ));
        }
        Ok(&entry.server)
    }
}
