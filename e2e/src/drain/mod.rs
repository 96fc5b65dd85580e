//! `Drain` beside backlog targets: on traces, and live.

pub mod live;
pub mod traces;
pub mod workers;
