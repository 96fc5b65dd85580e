//! Keeps the fleet's Autoscalers, and their claims on targets, in step with the watch.

use std::sync::Arc;

use super::claims::covers;
use super::entry::{AutoscalerObject, Entry, Id, TargetKey, fingerprint, parse_status};
use super::fleet::Fleet;
use super::report::Urgency;
use super::targets::replica_sets;
use crate::api::{GroupKind, check};
use crate::cluster::{Scope, is_older};
use crate::engine::Time;

impl Fleet {
    pub(super) fn sweep_autoscalers(&mut self, scope: &Scope, epoch: u32) {
        let stale = self.entries.iter().filter(|(_, entry)| entry.epoch != epoch && covers(scope, &entry.namespace));
        for id in stale.map(|(id, _)| *id).collect::<Vec<_>>() {
            self.remove_autoscaler(id);
        }
    }

    /// `epoch` is `None` for an object that was read outside the watch.
    pub(super) fn put_autoscaler(&mut self, object: AutoscalerObject, epoch: Option<u32>) {
        let meta = &object.metadata;
        let key = (self.words.word(&meta.namespace), Arc::<str>::from(meta.name.as_str()));
        let known = self.ids.get(&key).and_then(|id| Some((*id, self.entries.get_mut(id)?)));
        let (id, old_epoch) = match known {
            Some((id, entry)) if entry.uid == meta.uid && meta.deletion_timestamp.is_none() => {
                let old_epoch = entry.epoch;
                entry.epoch = epoch.unwrap_or(old_epoch);
                // Our own writes come back as events, sometimes after a later write has been answered.
                let is_echo = entry.epoch == old_epoch && is_older(&meta.resource_version, &entry.version);
                if is_echo || entry.version == meta.resource_version {
                    return;
                }
                (id, old_epoch)
            }
            _ if epoch.is_none() => return,
            _ => {
                self.remove_autoscaler_named(&meta.namespace, &meta.name);
                if meta.deletion_timestamp.is_some() {
                    return;
                }
                self.last_id += 1;
                (self.last_id, 0)
            }
        };

        let old = self.entries.remove(&id);
        self.withdraw_claim(id, old.as_deref());
        let (old_checked, old_status) = old.map(|old| (old.checked, old.status)).unzip();
        let mut checked =
            old_checked.filter(|checked| checked.policy.revision == meta.generation).unwrap_or_else(|| {
                check(object.spec.as_deref().map_or("null", |spec| spec.get()), meta.generation, &self.settings)
            });
        checked.policy.pause = meta.annotations.pause();
        let served = self.selector.matches(|key| meta.labels.get(key).map(String::as_str));

        // The leader's status is ahead of the stored one, unless another leader has written since.
        let stored = parse_status(object.status.as_deref());
        let run = self
            .runs
            .get_mut(&id)
            .filter(|run| served && run.writes.known_memories.contains(&fingerprint(&stored.memory)));
        let status = match (run, old_status) {
            (Some(run), Some(ours)) => {
                if stored.conditions.is_empty() && !ours.conditions.is_empty() && run.writes.in_flight.is_none() {
                    run.writes.owed = Some(Urgency::AtOnce);
                }
                ours
            }
            _ => {
                self.end_run(id);
                stored
            }
        };
        let entry = Entry {
            target: checked.target.clone().map(|target| Arc::new(TargetKey { namespace: key.0.clone(), target })),
            namespace: key.0.clone(),
            name: key.1.clone(),
            uid: meta.uid.clone(),
            created: meta.creation_timestamp.map(Time::from).unwrap_or_default(),
            version: meta.resource_version.clone(),
            epoch: epoch.unwrap_or(old_epoch),
            served,
            checked,
            status,
            unstored: false,
        };
        kinds_to_follow(&entry).for_each(|kind| self.targets.follow(&kind, &self.context));
        if let Some(target) = &entry.target {
            self.dirty.extend(self.target_claims.change(target, |claimants| claimants.autoscalers.push(id)));
        }
        self.dirty.insert(id);
        self.ids.insert(key, id);
        self.entries.insert(id, Box::new(entry));
    }

    fn withdraw_claim(&mut self, id: Id, entry: Option<&Entry>) {
        if let Some(target) = entry.and_then(|entry| entry.target.as_ref()) {
            self.dirty.extend(
                self.target_claims.change(target, |claimants| claimants.autoscalers.retain(|other| *other != id)),
            );
        }
    }

    pub(super) fn remove_autoscaler_named(&mut self, namespace: &str, name: &str) {
        if let Some(id) = self.ids.get(&(namespace.into(), name.into())) {
            self.remove_autoscaler(*id);
        }
    }

    fn remove_autoscaler(&mut self, id: Id) {
        self.end_run(id);
        let Some(entry) = self.entries.remove(&id) else { return };
        self.withdraw_claim(id, Some(&entry));
        self.ids.remove(&(entry.namespace, entry.name));
    }

    pub(super) fn end_run(&mut self, id: Id) {
        let Some(mut run) = self.runs.remove(&id) else { return };
        if let Some(entry) = self.entries.get_mut(&id) {
            entry.unstored = run.writes.owed == Some(Urgency::AtOnce);
        }
        self.unbind(id, &mut run);
        self.set_timer(id, &mut run, None);
        self.queue.remove(id);
    }
}

pub fn kinds_to_follow(entry: &Entry) -> impl Iterator<Item = GroupKind> {
    let target = entry.target.as_ref().map(|key| key.target.kind.clone());
    target.into_iter().chain(entry.counts_owned_pods_only().then(replica_sets)).filter(|_| entry.served)
}
