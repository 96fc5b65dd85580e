//! An informer cache: an index of one collection, and whether that index is in sync with the cluster.

use foldhash::HashMap;

use super::change::Change;
use crate::cluster::{ApiError, Scope, covers};

/// Counts the lists of one watch. After a list, whatever was not put in its epoch has been deleted.
pub type Epoch = u32;

/// What a watch reports.
pub enum Update<T> {
    ListStarted,
    Put(Box<T>),
    Deleted { namespace: String, name: String },
    ListEnded,
    Health(Health),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Health {
    #[default]
    Starting,
    Synced,
    Broken(ApiError),
}

impl Health {
    pub fn is_forbidden(&self) -> bool {
        matches!(self, Self::Broken(error) if matches!(error.code(), Some(403 | 405)))
    }
}

/// Keeps what is needed of one kind of object, and says in `changes` whom an update concerns.
pub trait Index {
    type Object;

    fn put(&mut self, object: Self::Object, epoch: Epoch, changes: &mut Vec<Change>);
    fn remove(&mut self, namespace: &str, name: &str, changes: &mut Vec<Change>);
    /// The namespace and name of each object, and the epoch in which it was last put.
    fn entries(&self) -> impl Iterator<Item = (&str, &str, Epoch)>;
}

pub struct Cache<I> {
    index: I,
    /// One watch for the whole cluster, or one for each namespace.
    watches: HashMap<Scope, (Health, Epoch)>,
}

impl<I: Index> Cache<I> {
    pub fn new(index: I) -> Self {
        Self { index, watches: HashMap::default() }
    }

    /// Returns true if the health changed.
    pub fn apply(&mut self, scope: &Scope, update: Update<I::Object>, changes: &mut Vec<Change>) -> bool {
        let (health, epoch) = self.watches.entry(scope.clone()).or_default();
        match update {
            Update::ListStarted => {
                *epoch = epoch.wrapping_add(1);
                if *health == Health::Synced {
                    *health = Health::Starting;
                }
            }
            Update::Put(object) => self.index.put(*object, *epoch, changes),
            Update::Deleted { namespace, name } => self.index.remove(&namespace, &name, changes),
            Update::ListEnded => {
                let unseen =
                    self.index.entries().filter(|(namespace, _, seen)| seen != epoch && covers(scope, namespace));
                let unseen: Vec<_> =
                    unseen.map(|(namespace, name, _)| (namespace.to_owned(), name.to_owned())).collect();
                unseen.iter().for_each(|(namespace, name)| self.index.remove(namespace, name, changes));
            }
            Update::Health(new) => return std::mem::replace(health, new) != *health,
        }
        false
    }

    /// The index if it is in sync for this namespace, and otherwise the state of its watch.
    pub fn synced(&self, namespace: &str) -> Result<&I, &Health> {
        match self.watches.get(&None).or_else(|| self.watches.get(&Some(namespace.into()))) {
            Some((Health::Synced, _)) => Ok(&self.index),
            Some((health, _)) => Err(health),
            None => Err(&Health::Starting),
        }
    }

    /// For bookkeeping only: no decision may rest on this.
    pub fn possibly_stale(&self) -> &I {
        &self.index
    }

    /// For what the replies to our own calls tell us ahead of the watch.
    pub fn index_mut(&mut self) -> &mut I {
        &mut self.index
    }
}
