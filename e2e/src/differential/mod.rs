//! The stock HPA and Trimtab decide the same seeded random workloads on one cluster, and must agree.

mod case;
mod single;
pub mod stories;

pub use single::{Outcome, compare};
