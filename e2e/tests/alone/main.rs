//! Tests that need the machine to themselves: those that are timed, and those that keep both cores busy.

mod busy;
mod deadlines;
mod differential;
mod neighbours;

static ALONE: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
