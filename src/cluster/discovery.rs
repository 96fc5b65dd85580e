//! Which versions and resources a group serves. Answers are cached and shared; a miss is asked again soon, so that a
//! CRD or an adapter that is installed later is found.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Deserialize;
use tokio::sync::Mutex;

use super::path::root;
use super::{Api, ApiError, Call, Collection, built_in, escape};
use crate::api::GroupKind;

const HIT_LASTS: Duration = Duration::from_secs(120);
const MISS_LASTS: Duration = Duration::from_secs(3);

/// An `APIGroup` or an `APIResourceList`.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Document {
    preferred_version: Option<Version>,
    versions: Vec<Version>,
    resources: Vec<Resource>,
}

#[derive(Deserialize)]
struct Version {
    version: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resource {
    name: String,
    kind: String,
    namespaced: bool,
}

type Cached = Option<(Instant, Result<Arc<Document>, ApiError>)>;

pub struct Discovery {
    api: Api,
    /// A lock for each path, so that a group that hangs delays no other.
    documents: Mutex<HashMap<String, Arc<Mutex<Cached>>>>,
}

impl Discovery {
    pub fn new(api: Api) -> Self {
        Self { api, documents: Mutex::default() }
    }

    /// The group's versions, the preferred one first.
    pub async fn versions(&self, group: &str) -> Result<Vec<String>, ApiError> {
        self.versions_within(group, HIT_LASTS).await
    }

    /// Where the kind is served. With `scalable`, only a namespaced resource that has `/scale` will do.
    pub async fn find(&self, kind: &GroupKind, scalable: bool) -> Result<Collection, String> {
        if let Some(collection) = built_in(kind) {
            return Ok(collection);
        }
        match self.find_within(kind, scalable, HIT_LASTS).await {
            Err(_) => self.find_within(kind, scalable, MISS_LASTS).await,
            found => found,
        }
    }

    /// Call on a 404 for something that was found here: its version may have gone.
    pub async fn doubt(&self, group: &str) {
        let prefix = format!("/apis/{}", escape(group));
        self.documents.lock().await.retain(|path, cached| {
            let is_recent = |cached: &Cached| cached.as_ref().is_none_or(|(at, _)| at.elapsed() < 3 * MISS_LASTS);
            !path.starts_with(&prefix) || cached.try_lock().map_or(true, |cached| is_recent(&cached))
        });
    }

    async fn versions_within(&self, group: &str, max_age: Duration) -> Result<Vec<String>, ApiError> {
        if group.is_empty() {
            return Ok(vec!["v1".into()]);
        }
        let document = self.document(format!("/apis/{}", escape(group)), max_age).await?;
        Ok(document.preferred_version.iter().chain(&document.versions).map(|one| one.version.clone()).collect())
    }

    async fn find_within(&self, kind: &GroupKind, scalable: bool, max_age: Duration) -> Result<Collection, String> {
        let mut fault = format!("the cluster serves no kind {kind}; check apiVersion and kind, or install its CRD");
        let unreadable = |error| format!("cannot discover {kind}: {error}");
        let versions = match self.versions_within(&kind.group, max_age).await {
            Err(error) if error.code() == Some(404) => Vec::new(),
            other => other.map_err(unreadable)?,
        };
        for version in versions {
            let document = match self.document(root(&kind.group, &version), max_age).await {
                Ok(document) => document,
                Err(error) => {
                    fault = unreadable(error);
                    continue;
                }
            };
            for resource in document.resources.iter().filter(|one| one.kind == kind.kind && !one.name.contains('/')) {
                let scale = format!("{}/scale", resource.name);
                if !scalable || (resource.namespaced && document.resources.iter().any(|other| other.name == scale)) {
                    return Ok(Collection::new(&kind.group, &version, &resource.name));
                }
                fault = format!("{kind} has no namespaced /scale subresource, so it cannot be a target");
            }
        }
        Err(fault)
    }

    async fn document(&self, path: String, max_age: Duration) -> Result<Arc<Document>, ApiError> {
        let slot = self.documents.lock().await.entry(path.clone()).or_default().clone();
        let mut cached = slot.lock().await;
        match &*cached {
            Some((at, result)) if at.elapsed() < if result.is_ok() { max_age } else { MISS_LASTS } => result.clone(),
            _ => {
                let result = self.api.call(Call::get(path)).await.map(Arc::new);
                *cached = Some((Instant::now(), result.clone()));
                result
            }
        }
    }
}
