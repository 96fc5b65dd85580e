//! The namespaces that a cache of the whole cluster holds, and how far the list of each has got.
//!
//! One watch reports every change in the cluster. A namespace is listed only once it is wanted, while that watch runs.
//! An object that the watch has reported since the list began is skipped in the list, which may be older.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::cache::Epoch;

/// With two, the API server prepares one page while we read another.
const LISTS_AT_ONCE: usize = 2;

/// One list of one namespace.
#[derive(Clone, Debug, PartialEq)]
pub struct Listing {
    pub namespace: Arc<str>,
    pub epoch: Epoch,
}

enum Stage {
    Waiting,
    /// With the names that the watch has reported meanwhile.
    UnderWay(Epoch, HashSet<String>),
    Listed(Epoch),
}

#[derive(Default)]
pub struct Listings {
    stages: HashMap<Arc<str>, Stage>,
    waiting: VecDeque<Arc<str>>,
    /// Lists that have become worthless count too, until they end.
    under_way: usize,
}

impl Listings {
    pub fn want(&mut self, namespace: &Arc<str>) {
        if !self.stages.contains_key(namespace) {
            self.wait(namespace.clone());
        }
    }

    fn wait(&mut self, namespace: Arc<str>) {
        self.stages.insert(namespace.clone(), Stage::Waiting);
        self.waiting.push_back(namespace);
    }

    /// Forgets the namespaces that are not wanted, and returns them.
    pub fn keep(&mut self, is_wanted: impl Fn(&str) -> bool) -> Vec<Arc<str>> {
        self.waiting.retain(|namespace| is_wanted(namespace));
        self.stages.extract_if(|namespace, _| !is_wanted(namespace)).map(|(namespace, _)| namespace).collect()
    }

    /// Call when the watch starts from a new position, since it has missed whatever came before.
    pub fn restart(&mut self) {
        let begun = self.stages.iter().filter(|(_, stage)| !matches!(stage, Stage::Waiting));
        begun.map(|(namespace, _)| namespace.clone()).collect::<Vec<_>>().into_iter().for_each(|one| self.wait(one));
    }

    /// The next list to make, which must be [ended](Self::end). It takes the epoch after `last_epoch`.
    pub fn next(&mut self, last_epoch: &mut Epoch) -> Option<Listing> {
        let namespace = self.waiting.pop_front_if(|_| self.under_way < LISTS_AT_ONCE)?;
        (*last_epoch, self.under_way) = (last_epoch.wrapping_add(1), self.under_way + 1);
        self.stages.insert(namespace.clone(), Stage::UnderWay(*last_epoch, HashSet::default()));
        Some(Listing { namespace, epoch: *last_epoch })
    }

    /// For a change that the watch reports: the epoch to keep it in, or `None` if it is to be ignored.
    pub fn note_change(&mut self, namespace: &str, name: &str) -> Option<Epoch> {
        match self.stages.get_mut(namespace)? {
            Stage::Waiting => None,
            Stage::UnderWay(epoch, reported) => {
                reported.insert(name.into());
                Some(*epoch)
            }
            Stage::Listed(epoch) => Some(*epoch),
        }
    }

    fn reported_during(&self, listing: &Listing) -> Option<&HashSet<String>> {
        match self.stages.get(&listing.namespace)? {
            Stage::UnderWay(epoch, reported) if *epoch == listing.epoch => Some(reported),
            _ => None,
        }
    }

    /// Returns true if this list's word on the object is the latest that we have.
    pub fn is_news(&self, listing: &Listing, name: &str) -> bool {
        self.reported_during(listing).is_some_and(|reported| !reported.contains(name))
    }

    /// Returns true if the namespace is now listed. One whose list failed goes to the back, and holds up no other.
    pub fn end(&mut self, listing: &Listing, is_whole: bool) -> bool {
        self.under_way = self.under_way.saturating_sub(1);
        let is_current = self.reported_during(listing).is_some();
        if is_current && is_whole {
            self.stages.insert(listing.namespace.clone(), Stage::Listed(listing.epoch));
        } else if is_current {
            self.wait(listing.namespace.clone());
        }
        is_current && is_whole
    }

    pub fn is_listed(&self, namespace: &str) -> bool {
        matches!(self.stages.get(namespace), Some(Stage::Listed(_)))
    }

    pub fn is_done(&self) -> bool {
        self.waiting.is_empty() && self.under_way == 0
    }
}
