//! The block of a metric that names a queue becomes what to ask its server.

use percent_encoding::percent_decode;

use super::Checking;
use crate::api::spec::{
    Combine, Count, JsonValue, KafkaQueue, NatsQueue, NewGroup, PostgresQuery, RabbitQueue, RedisQueue, SqsQueue,
};
use crate::api::{JsonPlace, KafkaGroup, NatsConsumer, QueueName, RabbitQueues, RedisKey, SqsName};
use crate::engine::QueueRules;

pub trait Block {
    fn name(&self) -> Checking<QueueName>;

    /// What events call this type of metric, and what they and status call this one.
    fn words(&self) -> (&'static str, String);

    fn rules(&self) -> QueueRules {
        QueueRules::default()
    }
}

fn counting(count: Option<Count>) -> QueueRules {
    QueueRules { counts_waiting_only: count == Some(Count::Waiting), ..QueueRules::default() }
}

impl Block for RedisQueue {
    fn name(&self) -> Checking<QueueName> {
        Ok(QueueName::Redis(RedisKey { key: self.key.clone(), group: self.group.clone(), counts_flow: false }))
    }

    fn words(&self) -> (&'static str, String) {
        ("redis key", self.group.iter().fold(self.key.clone(), |key, group| format!("{key}, group {group}")))
    }

    fn rules(&self) -> QueueRules {
        counting(self.count)
    }
}

impl Block for KafkaQueue {
    fn name(&self) -> Checking<QueueName> {
        Ok(QueueName::Kafka(KafkaGroup {
            group: self.group.clone(),
            topics: self.topics.clone(),
            partitions: self.partitions.clone(),
            starts_at_earliest: self.new_group == Some(NewGroup::Earliest),
            ignores_stuck: self.ignore_stuck == Some(true),
        }))
    }

    fn words(&self) -> (&'static str, String) {
        ("lag of kafka group", self.group.clone())
    }

    fn rules(&self) -> QueueRules {
        QueueRules {
            caps_at_partitions: self.cap_at_partitions != Some(false),
            spreads_evenly: self.spread_evenly == Some(true),
            ..QueueRules::default()
        }
    }
}

impl Block for RabbitQueue {
    fn name(&self) -> Checking<QueueName> {
        let (name, combine) = match (&self.queue, &self.queue_pattern) {
            (Some(_), None) if self.combine.is_some() => return Err("combine: needs queuePattern; remove it".into()),
            (Some(name), None) => (name, None),
            (None, Some(pattern)) => {
                RabbitQueues::pattern(pattern).map_err(|error| {
                    let error = error.to_string();
                    let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
                    format!("queuePattern: is not a regular expression that can be used: {cause}")
                })?;
                (pattern, Some(self.combine.unwrap_or(Combine::Sum)))
            }
            _ => return Err("queue: set exactly one of queue and queuePattern".into()),
        };
        let vhost = self.vhost.clone().unwrap_or_else(|| "/".into());
        // In a URL the first three would lead to the list of all virtual hosts. AMQP has 255 bytes for a name.
        if ["", ".", ".."].contains(&vhost.as_str()) || vhost.len() > 255 {
            return Err("vhost: must be a name of 1 to 255 bytes, other than . and ..".into());
        }
        if combine.is_none() && !(1..=255).contains(&name.len()) {
            return Err("queue: must be a name of 1 to 255 bytes".into());
        }
        Ok(QueueName::Rabbit(RabbitQueues { vhost, name: name.clone(), combine, counts_flow: false }))
    }

    fn words(&self) -> (&'static str, String) {
        match &self.queue {
            Some(name) => ("rabbitmq queue", name.clone()),
            None => ("rabbitmq queues matching", self.queue_pattern.clone().unwrap_or_default()),
        }
    }

    fn rules(&self) -> QueueRules {
        counting(self.count)
    }
}

impl Block for SqsQueue {
    fn name(&self) -> Checking<QueueName> {
        let (queue, account) = (self.queue.clone(), self.account.clone());
        Ok(QueueName::Sqs(SqsName { queue, account, counts_delayed: self.count_delayed == Some(true) }))
    }

    fn words(&self) -> (&'static str, String) {
        ("sqs queue", self.queue.clone())
    }

    fn rules(&self) -> QueueRules {
        counting(self.count)
    }
}

impl Block for NatsQueue {
    fn name(&self) -> Checking<QueueName> {
        let is_special = |one: char| one.is_whitespace() || one.is_control() || ".*>".contains(one);
        for (field, name) in [("stream", &self.stream), ("consumer", &self.consumer)] {
            if name.is_empty() || name.contains(is_special) {
                return Err(format!("{field}: must be a name with no space, dot, * or >"));
            }
        }
        Ok(QueueName::Nats(NatsConsumer { stream: self.stream.clone(), consumer: self.consumer.clone() }))
    }

    fn words(&self) -> (&'static str, String) {
        ("nats consumer", format!("{} of {}", self.consumer, self.stream))
    }

    fn rules(&self) -> QueueRules {
        counting(self.count)
    }
}

impl Block for PostgresQuery {
    fn name(&self) -> Checking<QueueName> {
        Ok(QueueName::Postgres(self.query.clone()))
    }

    fn words(&self) -> (&'static str, String) {
        ("postgres query", self.query.clone())
    }
}

impl Block for JsonValue {
    fn name(&self) -> Checking<QueueName> {
        let path = self.path.clone().unwrap_or_default();
        let is_odd = |one: char| one.is_whitespace() || one.is_control() || one == '#';
        if !(path.is_empty() || path.starts_with(['/', '?'])) || path.contains(is_odd) {
            return Err("path: must start with / or ?, and hold no space or #".into());
        }
        // A proxy and the server behind it may each decode the path.
        let before_query = path.split('?').next().unwrap_or_default().as_bytes().to_vec();
        let decoded = (0..3).fold(before_query, |bytes, _| percent_decode(&bytes).collect());
        if decoded.windows(2).any(|pair| pair == b"..") {
            return Err("path: must not hold .., which could lead above the source's address".into());
        }
        Ok(QueueName::Http(JsonPlace { path, steps: steps(&self.value_at) }))
    }

    fn words(&self) -> (&'static str, String) {
        ("http value", self.value_at.clone())
    }
}

fn steps(dotted: &str) -> Vec<String> {
    let (mut steps, mut step, mut rest) = (Vec::new(), String::new(), dotted.chars());
    while let Some(one) = rest.next() {
        match one {
            '\\' => step.extend(rest.next()),
            '.' => steps.push(std::mem::take(&mut step)),
            _ => step.push(one),
        }
    }
    steps.push(step);
    steps
}
