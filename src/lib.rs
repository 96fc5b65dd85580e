//! Trimtab, a horizontal autoscaler for Kubernetes. Its interface is the `trimtab` command and the `Autoscaler`
//! resource; `docs/architecture.md` describes the inside.

#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod api;
mod backoff;
mod cli;
mod clock;
mod cluster;
mod controller;
mod convert;
mod engine;
mod explain;
mod lanes;
mod manifest;
mod simulate;
mod sources;
#[cfg(test)]
mod testing;
mod text;

pub use cli::main;
