//! The stock HPA and Trimtab decide the same seeded random workloads on one cluster, and must agree.

mod case;
mod differences;
mod single;
pub mod stories;

pub use differences::DIFFERENCES;
pub use single::{Outcome, compare};
