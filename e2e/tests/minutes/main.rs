//! Tests that need several minutes of real time, and so run side by side.

mod deadlines;
mod differential;
mod windows;

/// For the tests that are timed, and those that keep both cores busy.
static ALONE: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
