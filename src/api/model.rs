//! The `ForecastModel` resource as it is on the wire. Doc comments here become what `kubectl explain` prints.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::status::Timestamp;

pub const MODEL_KIND: &str = "ForecastModel";
pub const MODEL_PLURAL: &str = "forecastmodels";

/// What the forecast has learned. Only the operator writes it.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ModelSpec {
    /// The format of record.
    pub format_version: i64,
    /// A week of history, the weights and the errors. Opaque.
    pub record: String,
    /// How many seconds of load it has learned from.
    pub learned_seconds: i64,
    /// When it was last saved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saved_at: Option<Timestamp>,
    /// The last record that the operator could not read, kept as it was until the new one is trained.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub set_aside: Option<SetAside>,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SetAside {
    /// Its format.
    pub format_version: i64,
    /// The record.
    pub record: String,
}
