//! What to do for one Autoscaler. [`reconcile`] takes its state, the world, the readings and the time, and returns
//! effects for the runtime to carry out. Nothing here does I/O or reads a clock.

mod blocked;
mod effects;
mod model_sync;
mod observe;
mod reconcile;
mod removal;
mod report;
mod rescale;
mod shadow;
mod status_writer;
mod urgency;
mod warnings;

pub use effects::{Priority, Rescaled, Turn, Write, WriteReply};
pub use model_sync::{ModelCall, ModelReply, ModelTurn};
pub use reconcile::{State, Trigger, reconcile};
pub use rescale::{Attempt, ScaleOutcome};
pub use warnings::Event;
#[cfg(test)]
pub use warnings::{Notice, Series};
