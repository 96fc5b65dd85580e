//! Locking without a panic.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic ends the process, so a poisoned lock is seen only in tests.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
