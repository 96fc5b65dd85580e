//! The API server: calls with deadlines, watches folded into compact indexes, discovery, and the scale subresource.

mod client;
mod discovery;
mod interner;
mod list;
mod object;
mod path;
mod pod_index;
mod pod_wire;
pub mod scale;
mod watch;
mod workload;

pub use client::{Api, ApiError, Call, Connection, RequestCounts, retry_after};
pub use discovery::Discovery;
pub use interner::Interner;
pub use list::{ListParser, next_value};
pub use object::{Meta, Object, is_older};
pub use path::{Collection, Scope, autoscalers, escape, hpas, with_query};
pub use pod_index::{Labels, PodIndex, PodRecord, label_key};
pub use pod_wire::{PodObject, Trouble};
pub use scale::Scale;
pub use watch::{Change, Health, Update, Watch};
pub use workload::{WorkloadObject, built_in};
