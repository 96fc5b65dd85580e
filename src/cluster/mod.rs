//! The API server: calls with deadlines, the few fields of its objects that we read, discovery, and `/scale`.

mod client;
mod connection;
mod discovery;
mod error;
mod list;
mod login;
mod object;
mod path;
mod pod_wire;
mod proxy;
mod remedy;
pub mod scale;
mod workload;

pub use client::{Api, Reply, RequestCounts};
pub use connection::Connection;
pub use discovery::{Discovery, METRICS_GROUP};
pub use error::{ApiError, retry_after};
pub use list::{ListParser, next_item};
pub use object::{MetadataObject, Object, is_older};
pub use path::{
    Scope, autoscalers, calls, covers, escape, forecast_models, hpas, metric_sources, pods, resource, scaled_objects,
    with_query,
};
pub use pod_wire::{PodObject, Trouble};
pub use scale::Scale;
pub use workload::{WorkloadObject, built_in};
