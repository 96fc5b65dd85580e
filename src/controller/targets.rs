//! The scale of every target. A built-in kind is watched whole. For any other kind, a watch of the metadata says when
//! to read `/scale` again. A kind that we may not watch is polled.

use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use serde::de::IgnoredAny;
use tokio::task::JoinSet;
use tracing::info;

use super::claims::covers;
use super::entry::TargetKey;
use super::fleet::{Context, Message, WatchHealth};
use crate::api::{GroupKind, TargetRef};
use crate::cluster::{Change, Health, Meta, Object, Scale, Scope, Update, Watch, WorkloadObject, built_in, is_older};

pub type MetadataObject = Object<IgnoredAny, IgnoredAny>;

const POLL_PERIOD: Duration = Duration::from_secs(10);
/// While a watch reports every change, polling is only a safety net.
const WATCHED_POLL_PERIOD: Duration = Duration::from_secs(300);
const FORBIDDEN_RETRY: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Targets {
    kinds: HashMap<GroupKind, Kind>,
}

/// With the epoch in which each was seen.
type ScalesByName = HashMap<Box<str>, (Scale, u32)>;

struct Kind {
    is_built_in: bool,
    health: WatchHealth,
    /// By namespace.
    scales: HashMap<Box<str>, ScalesByName>,
    /// The UID of each object's controller, by its own UID.
    controllers: HashMap<Arc<str>, Arc<str>>,
    _watches: JoinSet<()>,
}

pub enum Lookup<'a> {
    Pending,
    Absent,
    Found(&'a Scale),
    Poll(Duration),
}

/// What an update means for the Autoscalers.
pub enum Affected {
    Nobody,
    Target(TargetKey),
    WholeKind,
}

pub fn replica_sets() -> GroupKind {
    GroupKind::new("apps", "ReplicaSet")
}

impl Targets {
    pub fn follow(&mut self, kind: &GroupKind, context: &Arc<Context>) {
        if self.kinds.contains_key(kind) {
            return;
        }
        let mut watches = JoinSet::new();
        for scope in &context.scopes {
            watches.spawn(follow(kind.clone(), scope.clone(), context.clone()));
        }
        let (scales, controllers, health) = Default::default();
        let is_built_in = built_in(kind).is_some();
        self.kinds.insert(kind.clone(), Kind { is_built_in, health, scales, controllers, _watches: watches });
    }

    pub fn keep_only(&mut self, wanted: &HashSet<GroupKind>) {
        self.kinds.retain(|kind, _| wanted.contains(kind));
    }

    pub fn lookup(&self, key: &TargetKey) -> Lookup<'_> {
        let Some(kind) = self.kinds.get(&key.target.kind) else { return Lookup::Pending };
        match (kind.is_built_in, kind.health.of(&key.namespace)) {
            (true, Health::Synced) => kind.get(key).map_or(Lookup::Absent, Lookup::Found),
            (true, Health::Broken(error)) if error.code() == Some(403) => Lookup::Poll(POLL_PERIOD),
            (true, _) => Lookup::Pending,
            (false, Health::Synced) => Lookup::Poll(WATCHED_POLL_PERIOD),
            (false, _) => Lookup::Poll(POLL_PERIOD),
        }
    }

    /// False while the targets of some built-in kind can be neither watched nor polled.
    pub fn are_in_sync(&self, namespace: &str) -> bool {
        self.kinds.values().filter(|kind| kind.is_built_in).all(|kind| match kind.health.of(namespace) {
            Health::Broken(error) => error.code() == Some(403),
            health => *health == Health::Synced,
        })
    }

    /// Which object controls each ReplicaSet, or the state of the watch that would tell.
    pub fn replica_set_owners(&self, namespace: &str) -> Result<&HashMap<Arc<str>, Arc<str>>, Health> {
        let kind = self.kinds.get(&replica_sets()).ok_or(Health::Starting)?;
        match kind.health.of(namespace) {
            Health::Synced => Ok(&kind.controllers),
            other => Err(other.clone()),
        }
    }

    /// Takes in what `/scale` itself answered, which may be ahead of the watch.
    pub fn learn(&mut self, key: &TargetKey, fresh: &Scale) {
        let kind = self.kinds.get_mut(&key.target.kind);
        let known = kind.and_then(|kind| kind.scales.get_mut(&*key.namespace)?.get_mut(key.target.name.as_str()));
        if let Some((known, _)) = known.filter(|(known, _)| !is_older(&fresh.version, &known.version)) {
            let Scale { uid, version, replicas, observed, selector, .. } = fresh.clone();
            *known = Scale { uid, version, replicas, observed, selector, ..known.clone() };
        }
    }

    pub fn apply(&mut self, name: &GroupKind, update: Update<WorkloadObject>) -> Affected {
        let Some(kind) = self.kinds.get_mut(name) else { return Affected::Nobody };
        match update.change {
            Change::Put(object) => {
                let key = key_of(name, &object.metadata);
                if kind.put(&key, object.into_scale(name), update.epoch) {
                    Affected::Target(key)
                } else {
                    Affected::Nobody
                }
            }
            Change::Gone(object) => {
                let key = key_of(name, &object.metadata);
                kind.remove(&key);
                Affected::Target(key)
            }
            Change::Listed => {
                kind.sweep(&update.scope, update.epoch);
                Affected::Nobody
            }
            Change::Health(health) => kind.set_health(update.scope, health),
        }
    }

    pub fn apply_metadata(&mut self, name: &GroupKind, update: Update<MetadataObject>) -> Affected {
        match (update.change, self.kinds.get_mut(name)) {
            (Change::Put(object) | Change::Gone(object), _) => Affected::Target(key_of(name, &object.metadata)),
            (Change::Health(health), Some(kind)) => kind.set_health(update.scope, health),
            _ => Affected::Nobody,
        }
    }
}

fn key_of(kind: &GroupKind, meta: &Meta) -> TargetKey {
    let target = TargetRef { kind: kind.clone(), name: meta.name.clone() };
    TargetKey { namespace: meta.namespace.as_str().into(), target }
}

impl Kind {
    fn get(&self, key: &TargetKey) -> Option<&Scale> {
        self.scales.get(&*key.namespace)?.get(key.target.name.as_str()).map(|(scale, _)| scale)
    }

    fn set_health(&mut self, scope: Scope, health: Health) -> Affected {
        if self.health.set(scope, health) { Affected::WholeKind } else { Affected::Nobody }
    }

    /// Whether the change can alter a decision. Pods coming and going alone cannot.
    fn put(&mut self, key: &TargetKey, scale: Scale, epoch: u32) -> bool {
        let scales = self.scales.entry((&*key.namespace).into()).or_default();
        let old = scales.get(key.target.name.as_str());
        // A list is the truth even if its versions are lower, as they are after etcd was restored.
        if old.is_some_and(|(old, seen)| *seen == epoch && is_older(&scale.version, &old.version)) {
            return false;
        }
        let matters = old.is_none_or(|(old, _)| {
            (&old.uid, old.replicas, &old.selector, old.rolling_out, &old.create_failure)
                != (&scale.uid, scale.replicas, &scale.selector, scale.rolling_out, &scale.create_failure)
        });
        old.and_then(|(old, _)| self.controllers.remove(&old.uid));
        self.controllers.extend(scale.controller.clone().map(|controller| (scale.uid.clone(), controller)));
        scales.insert(key.target.name.as_str().into(), (scale, epoch));
        matters
    }

    fn remove(&mut self, key: &TargetKey) {
        let Some(scales) = self.scales.get_mut(&*key.namespace) else { return };
        scales.remove(key.target.name.as_str()).and_then(|(gone, _)| self.controllers.remove(&gone.uid));
        if scales.is_empty() {
            self.scales.remove(&*key.namespace);
        }
    }

    fn sweep(&mut self, scope: &Scope, epoch: u32) {
        for (_, scales) in self.scales.iter_mut().filter(|(namespace, _)| covers(scope, namespace)) {
            for (_, (gone, _)) in scales.extract_if(|_, (_, seen)| *seen != epoch) {
                self.controllers.remove(&gone.uid);
            }
        }
        self.scales.retain(|_, scales| !scales.is_empty());
    }
}

async fn follow(kind: GroupKind, scope: Scope, context: Arc<Context>) {
    let (api, sender, name) = (context.api.clone(), context.sender.clone(), Arc::new(kind.clone()));
    if built_in(&kind).is_some() {
        let watch = Watch::new(api, scope, sender, move |update| Message::Workload(name.clone(), update));
        keep_watching(watch, &kind, &context).await;
    } else {
        let watch = Watch::new(api, scope, sender, move |update| Message::CustomTarget(name.clone(), update));
        keep_watching(watch.metadata_only(), &kind, &context).await;
    }
}

async fn keep_watching<Spec, Status>(
    mut watch: Watch<Object<Spec, Status>, Message>,
    kind: &GroupKind,
    context: &Context,
) where
    Spec: serde::de::DeserializeOwned + Send,
    Status: serde::de::DeserializeOwned + Send,
{
    let mut said_so = false;
    loop {
        // Each Autoscaler's own poll reports a kind that is not served.
        let Ok(collection) = context.discovery.find(kind, true).await else {
            tokio::time::sleep(POLL_PERIOD).await;
            continue;
        };
        let error = watch.until_failure(&collection).await;
        match error.code() {
            Some(403 | 405) => {
                if !std::mem::replace(&mut said_so, true) {
                    info!("may not list and watch {kind}, so each target's /scale is polled instead");
                }
                tokio::time::sleep(FORBIDDEN_RETRY).await;
            }
            Some(404) => context.discovery.doubt(&kind.group).await,
            _ => watch.complain(&collection, &error),
        }
        watch.back_off(&error).await;
    }
}
