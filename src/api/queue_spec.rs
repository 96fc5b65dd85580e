//! The blocks that name a queue in a broker. Doc comments here become what `kubectl explain` prints.

use schemars::JsonSchema;
use serde::Deserialize;

use super::common::DNS_LABEL;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct RedisQueue {
    /// The name of a server in the operator's config file. The default is "default".
    #[schemars(length(max = 63), pattern(DNS_LABEL))]
    pub source: Option<String>,
    /// The key of a list, set, sorted set, hash or stream. Its length is the value.
    #[schemars(length(min = 1, max = 1024))]
    pub key: String,
    /// For a stream: a consumer group. The value then is the entries that it has not read, plus those that it has read
    /// and not acknowledged.
    #[schemars(length(min = 1, max = 1024))]
    pub group: Option<String>,
    /// All (the default) counts work that waits and work in hand. Waiting leaves out the latter, though that still
    /// keeps the last pod.
    pub count: Option<Count>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
pub enum Count {
    All,
    Waiting,
}
