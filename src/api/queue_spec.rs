//! The blocks that name a queue in a broker, or another number that the operator reads from a server itself. Doc
//! comments here become what `kubectl explain` prints.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Anything else would let a name reach another subject.
const NATS_NAME: &str = r"^[^.*>\s]+$";

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct RedisQueue {
    /// The key of a list, set, sorted set, hash or stream. Its length is the value.
    #[schemars(length(min = 1, max = 1024))]
    pub key: String,
    /// For a stream: a consumer group. The value then is the entries that it has not read, plus those that it has read
    /// and not acknowledged.
    #[schemars(length(min = 1, max = 1024))]
    pub group: Option<String>,
    pub count: Option<Count>,
}

/// All (the default) counts work that waits and work in hand. Waiting leaves out the latter, though that still keeps
/// the last pod.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
pub enum Count {
    All,
    Waiting,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KafkaQueue {
    /// The consumer group. The value is its lag: the records after its committed offsets.
    #[schemars(length(min = 1, max = 1024))]
    pub group: String,
    /// The topics that it reads. By default, all in which it has committed an offset. At most 64.
    #[serde(default)]
    #[schemars(length(max = 64), inner(length(max = 249), pattern("^[-._a-zA-Z0-9]+$")))]
    pub topics: Vec<String>,
    /// Only the partitions with these numbers, in each topic. By default, all. At most 4096.
    #[serde(default)]
    #[schemars(length(max = 4096), inner(range(min = 0)))]
    pub partitions: Vec<i32>,
    /// Where its consumers start in a partition with no commit: their auto.offset.reset. Earliest counts all of that
    /// partition. Latest (the default) counts none of it, and keeps one pod, since a new one would skip what woke it.
    pub new_group: Option<NewGroup>,
    /// Whether to ask for no more pods than there are partitions, since the others would be idle. The default is true.
    pub cap_at_partitions: Option<bool>,
    /// Whether to round the count up until each pod has equally many partitions. The default is false.
    pub spread_evenly: Option<bool>,
    /// Whether to leave out a partition that has lag and whose commit has not moved for a minute. It still keeps one
    /// pod. The default is false.
    pub ignore_stuck: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
pub enum NewGroup {
    Latest,
    Earliest,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RabbitQueue {
    /// The queue's name. Set this or queuePattern.
    #[schemars(length(min = 1, max = 255))]
    pub queue: Option<String>,
    /// A regular expression. Each queue in whose name it is found is counted. It needs the management API.
    #[schemars(length(min = 1, max = 1024))]
    pub queue_pattern: Option<String>,
    /// How the queues of a pattern become one value. The default is Sum.
    pub combine: Option<Combine>,
    /// The virtual host. The default is /.
    #[schemars(length(min = 1, max = 255))]
    pub vhost: Option<String>,
    pub count: Option<Count>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum Combine {
    Sum,
    Average,
    Max,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SqsQueue {
    /// The queue's name, not its URL.
    #[schemars(length(max = 80), pattern(r"^[-_a-zA-Z0-9]+(\.fifo)?$"))]
    pub queue: String,
    /// The 12 digits of the AWS account that owns it, in quotes. The default is that of the source's credentials.
    #[schemars(length(max = 12), pattern("^[0-9]{12}$"))]
    pub account: Option<String>,
    /// Whether messages that are not due yet count as waiting. The default is false.
    pub count_delayed: Option<bool>,
    pub count: Option<Count>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct NatsQueue {
    /// The JetStream stream.
    #[schemars(length(max = 255), pattern(NATS_NAME))]
    pub stream: String,
    /// One of its durable consumers. The value is the messages that it has not been sent or has not acknowledged.
    #[schemars(length(max = 255), pattern(NATS_NAME))]
    pub consumer: String,
    pub count: Option<Count>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct PostgresQuery {
    /// One SELECT that gives one row with one number. It runs read-only. At most 16384 characters.
    #[schemars(length(min = 1, max = 16384))]
    pub query: String,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JsonValue {
    /// What to add to the source's address, such as /stats?queue=mail. By default, nothing.
    #[schemars(length(max = 2048), pattern(r"^[/?][^\s#]*$"))]
    pub path: Option<String>,
    /// Where the number is in the reply, such as queues.0.depth. A last step of # is a list's length, and \. is a dot
    /// inside a key.
    #[schemars(length(min = 1, max = 1024))]
    pub value_at: String,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct ScalerCall {
    /// Settings for the scaler, sent with the Autoscaler's name and namespace. At most 64.
    #[serde(default)]
    #[schemars(extend("maxProperties" = 64))]
    pub metadata: BTreeMap<String, String>,
    /// Whether to listen on StreamIsActive too, so that the scaler can wake the workload at once. The default is false.
    pub push: Option<bool>,
}
