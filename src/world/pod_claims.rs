//! Which pods each active Autoscaler counts: the index behind `AmbiguousSelector`.

use std::sync::Arc;

use foldhash::HashMap;

use super::change::Id;
use super::pods::{Labels, label_key};
use crate::api::selector::Selector;

#[derive(Clone, PartialEq)]
pub struct PodClaim {
    pub namespace: Arc<str>,
    pub selector: Arc<Selector>,
    pub target_uid: Arc<str>,
}

/// A namespace, and a label that the selector requires, if it requires any.
type Bucket = (Arc<str>, Option<u64>);

/// Each claim is kept under one label, so that finding those that match a pod does not scan the namespace.
#[derive(Default)]
pub struct PodClaims {
    claims: HashMap<Id, (PodClaim, Bucket)>,
    buckets: HashMap<Bucket, Vec<Id>>,
}

impl PodClaims {
    pub fn set(&mut self, id: Id, claim: Option<PodClaim>) {
        if self.claims.get(&id).map(|(known, _)| known) == claim.as_ref() {
            return;
        }
        if let Some((_, bucket)) = self.claims.remove(&id) {
            let others = self.buckets.entry(bucket.clone()).or_default();
            others.retain(|other| *other != id);
            if others.is_empty() {
                self.buckets.remove(&bucket);
            }
        }
        let Some(claim) = claim else { return };
        let buckets = claim.selector.required_labels().map(|label| (claim.namespace.clone(), Some(label_key(label))));
        let emptiest = buckets.min_by_key(|bucket| self.buckets.get(bucket).map_or(0, Vec::len));
        let bucket = emptiest.unwrap_or_else(|| (claim.namespace.clone(), None));
        self.buckets.entry(bucket.clone()).or_default().push(id);
        self.claims.insert(id, (claim, bucket));
    }

    pub fn matching(&self, namespace: &Arc<str>, labels: &Labels) -> impl Iterator<Item = (Id, &PodClaim)> {
        let keys = labels.keys().map(Some).chain([None]);
        let ids = keys.filter_map(|key| self.buckets.get(&(namespace.clone(), key))).flatten();
        ids.filter_map(|id| Some((*id, &self.claims.get(id)?.0))).filter(|(_, claim)| labels.satisfy(&claim.selector))
    }
}
