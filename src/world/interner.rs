//! Shares equal values, and frees those that nobody holds any more: names and templates churn with every rollout.

use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashSet;

#[derive(Debug)]
pub struct Interner<T: ?Sized> {
    values: HashSet<Arc<T>>,
    sweep_at: usize,
}

impl<T: ?Sized> Default for Interner<T> {
    fn default() -> Self {
        Self { values: HashSet::default(), sweep_at: 0 }
    }
}

impl<T: ?Sized + Hash + Eq> Interner<T> {
    pub fn share(&mut self, value: &T, own: impl FnOnce(&T) -> Arc<T>) -> Arc<T> {
        if let Some(shared) = self.values.get(value) {
            return shared.clone();
        }
        if self.values.len() >= self.sweep_at {
            self.values.retain(|value| Arc::strong_count(value) > 1);
            self.sweep_at = (self.values.len() * 2).max(64);
        }
        let shared = own(value);
        self.values.insert(shared.clone());
        shared
    }
}

impl Interner<str> {
    pub fn word(&mut self, text: &str) -> Arc<str> {
        self.share(text, |text| text.into())
    }
}
