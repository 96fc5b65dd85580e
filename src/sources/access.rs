//! The keys that every kind of server has in the config file: credentials, certificates, a timeout and namespaces.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;

#[derive(Clone, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct BasicAuth {
    username: Option<String>,
    username_file: Option<PathBuf>,
    password_file: PathBuf,
}

impl BasicAuth {
    /// How many of `username` and `usernameFile` are set.
    pub fn usernames(&self) -> usize {
        usize::from(self.username.is_some()) + usize::from(self.username_file.is_some())
    }

    /// The username, if there is one, and the password. They are read each time, as they rotate.
    pub async fn read(&self) -> Result<(Option<String>, String), String> {
        let username = match &self.username_file {
            Some(path) => Some(read_secret(path).await?),
            None => self.username.clone(),
        };
        Ok((username, read_secret(&self.password_file).await?))
    }
}

/// In PEM.
#[derive(PartialEq)]
pub struct Certificates {
    pub authority: Option<String>,
    /// A client's certificate, and then its key.
    pub identity: Option<String>,
}

impl Certificates {
    pub fn read(
        ca_file: &Option<PathBuf>,
        cert_file: &Option<PathBuf>,
        key_file: &Option<PathBuf>,
    ) -> Result<Self, String> {
        let read = |path: &PathBuf| std::fs::read_to_string(path).map_err(|error| unreadable(path, &error));
        let identity = match (cert_file, key_file) {
            (Some(certificate), Some(key)) => Some(format!("{}\n{}", read(certificate)?, read(key)?)),
            (None, None) => None,
            _ => return Err("set both clientCertFile and clientKeyFile, or neither".into()),
        };
        Ok(Self { authority: ca_file.as_ref().map(read).transpose()?, identity })
    }
}

pub fn timeout(seconds: Option<u16>) -> Duration {
    Duration::from_secs(seconds.unwrap_or(10).into())
}

pub fn check_timeout(seconds: Option<u16>) -> Result<(), String> {
    (1..=120).contains(&timeout(seconds).as_secs()).then_some(()).ok_or("timeoutSeconds must be from 1 to 120".into())
}

pub async fn read_secret(path: &Path) -> Result<String, String> {
    let text = tokio::fs::read_to_string(path).await.map_err(|error| unreadable(path, &error))?;
    Ok(text.trim_start_matches('\u{feff}').trim().to_owned())
}

fn unreadable(path: &Path, error: &std::io::Error) -> String {
    format!("cannot read {}: {error}; check that the file is mounted", path.display())
}

/// A server that the config file names.
pub trait Server: Sized {
    type Config: PartialEq;
    /// Its key in the config file, and its name in messages.
    const KEY: &str;
    const TITLE: &str;

    fn certificates(config: &Self::Config) -> Result<Certificates, String>;
    fn namespaces(config: &Self::Config) -> Option<&[String]>;
    /// It makes no connection yet.
    fn new(config: &Self::Config, certificates: &Certificates) -> Result<Self, String>;
}

/// The servers of one kind, by name.
pub struct Servers<S: Server>(Arc<BTreeMap<String, Arc<Entry<S>>>>);

struct Entry<S: Server> {
    config: S::Config,
    /// To notice when they rotate.
    certificates: Certificates,
    server: S,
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
            let certificates = S::certificates(&config).map_err(in_server)?;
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

    pub fn all(&self) -> impl Iterator<Item = (&str, &S)> {
        self.0.iter().map(|(name, entry)| (name.as_str(), &entry.server))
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
        if S::namespaces(&entry.config).is_some_and(|allowed| allowed.iter().all(|one| one != namespace)) {
            return Err(format!(
                "{} is not open to namespace {namespace}; add that to its `namespaces` in the operator's config",
                Self::title(name)
            ));
        }
        Ok(&entry.server)
    }
}
