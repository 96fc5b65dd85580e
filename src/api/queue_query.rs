//! Checked names of what the operator reads from brokers and other servers itself.

use serde::{Deserialize, Serialize};

use super::queue_spec::Combine;

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct QueueQuery {
    /// The server's name in the config file, or a MetricSource's.
    pub source: String,
    pub name: QueueName,
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum QueueName {
    Redis(RedisKey),
    Kafka(KafkaGroup),
    Rabbit(RabbitQueues),
    Sqs(SqsName),
    Nats(NatsConsumer),
    Postgres(String),
    Http(JsonPlace),
    Scaler(ScaledObject),
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RedisKey {
    pub key: String,
    pub group: Option<String>,
    /// Whether arrivals are wanted too, which can cost more commands.
    pub counts_flow: bool,
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KafkaGroup {
    pub group: String,
    /// Each of these two means all when it is empty.
    pub topics: Vec<String>,
    pub partitions: Vec<i32>,
    pub starts_at_earliest: bool,
    pub ignores_stuck: bool,
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RabbitQueues {
    pub vhost: String,
    pub name: String,
    /// Set if the name is a pattern.
    pub combine: Option<Combine>,
    /// Whether arrivals are wanted too, which takes the broker's statistics.
    pub counts_flow: bool,
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SqsName {
    pub queue: String,
    pub account: Option<String>,
    pub counts_delayed: bool,
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NatsConsumer {
    pub stream: String,
    pub consumer: String,
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct JsonPlace {
    /// It cannot lead above the source's address.
    pub path: String,
    pub steps: Vec<String>,
}

/// What an external scaler is told about the Autoscaler that asks, apart from its namespace.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ScaledObject {
    pub name: String,
    pub metadata: Vec<(String, String)>,
    pub is_push: bool,
    /// True if the metric has no target, so that the value is to be divided by the scaler's own.
    pub is_in_pods: bool,
}

impl QueueName {
    /// Its key in the config file.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Redis(_) => "redis",
            Self::Kafka(_) => "kafka",
            Self::Rabbit(_) => "rabbitmq",
            Self::Sqs(_) => "sqs",
            Self::Nats(_) => "nats",
            Self::Postgres(_) => "postgres",
            Self::Http(_) => "http",
            Self::Scaler(_) => "scaler",
        }
    }

    /// The same queue, to be read with its counts of arrivals and completions. `None` if it can have none.
    pub fn with_flow(self) -> Option<Self> {
        match self {
            Self::Redis(key) => key.group.is_some().then_some(Self::Redis(RedisKey { counts_flow: true, ..key })),
            Self::Rabbit(RabbitQueues { combine: Some(Combine::Average | Combine::Max), .. }) => None,
            Self::Rabbit(queues) => Some(Self::Rabbit(RabbitQueues { counts_flow: true, ..queues })),
            Self::Kafka(_) | Self::Nats(_) => Some(self),
            Self::Sqs(_) | Self::Postgres(_) | Self::Http(_) | Self::Scaler(_) => None,
        }
    }

    /// In seconds.
    pub fn usual_poll(&self) -> i32 {
        match self {
            Self::Redis(_) | Self::Kafka(_) | Self::Nats(_) => 1,
            Self::Rabbit(_) | Self::Sqs(_) | Self::Http(_) | Self::Scaler(_) => 5,
            Self::Postgres(_) => 15,
        }
    }

    /// Returns true if it can share a call with others that are due at the same moment.
    pub fn shares_calls(&self) -> bool {
        !matches!(self, Self::Sqs(_) | Self::Postgres(_) | Self::Scaler(_))
    }
}

impl RabbitQueues {
    /// Case is ignored, as by RabbitMQ's own search, which KEDA uses. The limit keeps one Autoscaler from taking much memory or time.
    pub fn pattern(text: &str) -> Result<regex::Regex, regex::Error> {
        regex::RegexBuilder::new(text).case_insensitive(true).size_limit(1 << 20).build()
    }
}
