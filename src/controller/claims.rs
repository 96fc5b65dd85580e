//! Who claims which target and which pods: the indexes behind `ConflictingAutoscaler` and `AmbiguousSelector`.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::entry::{Id, TargetKey};
use crate::api::selector::Selector;
use crate::api::spec::ObjectReference;
use crate::cluster::{Labels, Object, Scope, label_key};

pub type HpaObject = Object<HpaSpec, IgnoredAny>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HpaSpec {
    scale_target_ref: ObjectReference,
}

#[derive(Default)]
pub struct Claimants {
    pub autoscalers: Vec<Id>,
    pub hpas: BTreeSet<String>,
}

#[derive(Default)]
pub struct TargetClaims {
    by_target: HashMap<Arc<TargetKey>, Claimants>,
    /// By namespace and name, with the epoch in which each was seen.
    hpas: HashMap<(String, String), (Arc<TargetKey>, u32)>,
}

impl TargetClaims {
    pub fn of(&self, target: &TargetKey) -> Option<&Claimants> {
        self.by_target.get(target)
    }

    pub fn autoscalers_of(&self, target: &TargetKey) -> Vec<Id> {
        self.of(target).map(|claimants| claimants.autoscalers.clone()).unwrap_or_default()
    }

    /// Each change returns the Autoscalers that it affects.
    pub fn change(&mut self, target: &Arc<TargetKey>, change: impl FnOnce(&mut Claimants)) -> Vec<Id> {
        let claimants = self.by_target.entry(target.clone()).or_default();
        change(claimants);
        if claimants.autoscalers.is_empty() && claimants.hpas.is_empty() {
            self.by_target.remove(target);
        }
        self.autoscalers_of(target)
    }

    pub fn put_hpa(&mut self, hpa: HpaObject, epoch: u32) -> Vec<Id> {
        let (meta, Some(spec)) = (hpa.metadata, hpa.spec) else { return Vec::new() };
        let target = TargetKey { namespace: meta.namespace.as_str().into(), target: (&spec.scale_target_ref).into() };
        let key = (meta.namespace, meta.name);
        if let Some(known) = self.hpas.get_mut(&key).filter(|(known, _)| **known == target) {
            known.1 = epoch;
            return Vec::new();
        }
        let (target, mut affected) = (Arc::new(target), self.remove_hpa(&key));
        affected.extend(self.change(&target, |claimants| claimants.hpas.extend([key.1.clone()])));
        self.hpas.insert(key, (target, epoch));
        affected
    }

    pub fn remove_hpa(&mut self, key: &(String, String)) -> Vec<Id> {
        let Some((target, _)) = self.hpas.remove(key) else { return Vec::new() };
        self.change(&target, |claimants| claimants.hpas.retain(|name| *name != key.1))
    }

    pub fn sweep_hpas(&mut self, scope: &Scope, epoch: u32) -> Vec<Id> {
        let stale = self.hpas.iter().filter(|(key, (_, seen))| *seen != epoch && covers(scope, &key.0));
        let stale: Vec<_> = stale.map(|(key, _)| key.clone()).collect();
        stale.iter().flat_map(|key| self.remove_hpa(key)).collect()
    }
}

pub fn covers(scope: &Scope, namespace: &str) -> bool {
    scope.as_deref().is_none_or(|scope| scope == namespace)
}

/// The selectors of the active Autoscalers. Each is filed under one label that it requires, so that finding those that
/// match a pod does not scan the namespace.
#[derive(Default)]
pub struct PodClaims {
    filed: HashMap<Drawer, Vec<(Id, Arc<Selector>)>>,
    drawers: HashMap<Id, Drawer>,
}

/// A namespace, and a label; or none, for selectors that require no particular one.
type Drawer = (Arc<str>, Option<u64>);

impl PodClaims {
    pub fn put(&mut self, id: Id, namespace: &Arc<str>, selector: Arc<Selector>) {
        self.remove(id);
        let drawers = selector.required_labels().map(|label| (namespace.clone(), Some(label_key(label))));
        let emptiest = drawers.min_by_key(|drawer| self.filed.get(drawer).map_or(0, Vec::len));
        let drawer = emptiest.unwrap_or_else(|| (namespace.clone(), None));
        self.filed.entry(drawer.clone()).or_default().push((id, selector));
        self.drawers.insert(id, drawer);
    }

    pub fn remove(&mut self, id: Id) {
        let Some(drawer) = self.drawers.remove(&id) else { return };
        let Some(claims) = self.filed.get_mut(&drawer) else { return };
        claims.retain(|(other, _)| *other != id);
        if claims.is_empty() {
            self.filed.remove(&drawer);
        }
    }

    pub fn matching<'a>(&'a self, namespace: &'a Arc<str>, labels: &'a Labels) -> impl Iterator<Item = Id> + 'a {
        let drawers = labels.keys().map(Some).chain([None]).filter_map(|key| self.filed.get(&(namespace.clone(), key)));
        drawers.flatten().filter(|(_, selector)| labels.satisfy(selector)).map(|(id, _)| *id)
    }
}
