//! `spec.metrics` as it is on the wire. Doc comments here become what `kubectl explain` prints.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::common::{DNS_LABEL, NonNegative, ObjectReference, PATH_SEGMENT, Positive, Quantity, rule};
use super::page_spec::PageSpec;
use super::queue_spec::{
    JsonValue, KafkaQueue, NatsQueue, PostgresQuery, RabbitQueue, RedisQueue, ScalerCall, SqsQueue,
};
use super::selector::LabelSelector;

/// One metric and its target. Set type, and the one block that it names.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = metric_rules(), "not" = {
    "required": ["activation"],
    "anyOf": [
        {"required": ["resource"]}, {"required": ["containerResource"]}, {"required": ["pods"]}, {"required": ["scrape"]},
        {"required": ["scaler"]},
    ],
}))]
pub struct MetricSpec {
    /// Where the metric comes from, and so which block describes it.
    #[serde(rename = "type")]
    pub kind: MetricKind,
    /// CPU or memory of whole pods, from metrics-server.
    pub resource: Option<ResourceMetric>,
    /// CPU or memory of one container in each pod, from metrics-server.
    pub container_resource: Option<ContainerResourceMetric>,
    /// A custom metric that each pod reports, from the custom metrics API.
    pub pods: Option<PodsMetric>,
    /// A custom metric of one other object, such as an Ingress, from the custom metrics API.
    pub object: Option<ObjectMetric>,
    /// A metric from outside the cluster, from the external metrics API. All matching series are added up.
    pub external: Option<ExternalMetric>,
    /// An instant query that the operator sends to Prometheus itself, treated as an External metric.
    pub prometheus: Option<PrometheusMetric>,
    /// Series that the operator reads from each pod's own metrics page, treated as a Pods metric.
    pub scrape: Option<ScrapeMetric>,
    /// The length of a queue in Redis or Valkey, which the operator reads itself, treated as an External metric.
    pub redis: Option<QueueMetric<RedisQueue>>,
    /// The lag of a Kafka consumer group, read like a Redis metric.
    pub kafka: Option<QueueMetric<KafkaQueue>>,
    /// The messages in RabbitMQ queues, read like a Redis metric.
    #[schemars(extend("oneOf" = requiring(["queue", "queuePattern"])))]
    pub rabbitmq: Option<QueueMetric<RabbitQueue>>,
    /// The messages in an Amazon SQS queue, read like a Redis metric.
    pub sqs: Option<QueueMetric<SqsQueue>>,
    /// The messages of a NATS JetStream consumer, read like a Redis metric.
    pub nats: Option<QueueMetric<NatsQueue>>,
    /// The result of a PostgreSQL query, read like a Redis metric.
    pub postgres: Option<QueueMetric<PostgresQuery>>,
    /// A number in the JSON that an HTTP server gives, read like a Redis metric.
    pub http: Option<QueueMetric<JsonValue>>,
    /// What a server that speaks KEDA's external scaler protocol reports, read like a Redis metric.
    pub scaler: Option<ScalerMetric>,
    /// Both (the default) grows and shrinks. ScaleUpOnly grows above the tolerance, holds inside it and abstains
    /// below it, which suits memory that a runtime never gives back.
    pub role: Option<Role>,
    /// With a minimum of 0: a value that is not above this proposes 0, and one above it at least 1. The default is 0.
    /// Not for metrics that have a value for each pod, nor for a Scaler, which says itself whether there is work.
    #[schemars(with = "Option<NonNegative>")]
    pub activation: Option<Quantity>,
    /// How often the metric is read. The default is 1 for Scrape, Redis, Kafka and NATS, 5 for RabbitMQ, SQS, HTTP and
    /// Scaler, and else 15. Not for CPU and memory.
    #[schemars(range(min = 1))]
    pub poll_seconds: Option<i32>,
    /// A sample older than this counts as missing. By default no sample is too old.
    #[schemars(range(min = 1))]
    pub max_age_seconds: Option<i32>,
    /// What to do when this metric keeps failing. By default it blocks every shrink until it recovers.
    pub on_failure: Option<OnFailure>,
}

pub const NO_DRAIN: &str = "Drain needs a count of arrivals, which this queue lacks; use AverageValue";

fn metric_rules() -> Vec<Value> {
    let blocks = [
        ("Resource", "resource"),
        ("ContainerResource", "containerResource"),
        ("Pods", "pods"),
        ("Object", "object"),
        ("External", "external"),
        ("Prometheus", "prometheus"),
        ("Scrape", "scrape"),
        ("Redis", "redis"),
        ("Kafka", "kafka"),
        ("RabbitMQ", "rabbitmq"),
        ("SQS", "sqs"),
        ("NATS", "nats"),
        ("Postgres", "postgres"),
        ("HTTP", "http"),
        ("Scaler", "scaler"),
    ];
    let of_block = |(kind, block): (&str, &str)| {
        let path = format!(".{block}");
        let present = format!("self.type != '{kind}' || has(self.{block})");
        let alone = format!("self.type == '{kind}' || !has(self.{block})");
        [
            rule(&present, &path, "must populate information for the given metric source"),
            rule(&alone, &path, "must populate the given metric source only"),
        ]
    };
    let polled = rule(
        "!has(self.pollSeconds) || !(self.type in ['Resource', 'ContainerResource'])",
        ".pollSeconds",
        "does not apply to resource metrics, which are read at each scrape; remove it",
    );
    let no_drain = |block: &str, unless: &str, message| {
        let condition = format!("!has(self.{block}) || !has(self.{block}.target.seconds){unless}");
        rule(&condition, &format!(".{block}.target"), message)
    };
    let uncounted = ["sqs", "postgres", "http"].map(|block| no_drain(block, "", NO_DRAIN));
    let no_group = no_drain("redis", " || has(self.redis.group)", "Drain needs a stream and its group; set group");
    blocks.into_iter().flat_map(of_block).chain([polled, no_group]).chain(uncounted).collect()
}

/// CEL cannot see a field that has no type, so rules on quantities are written as `oneOf` or `anyOf` these.
fn requiring<const N: usize>(fields: [&str; N]) -> [Value; N] {
    fields.map(|field| json!({"required": [field]}))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[expect(clippy::upper_case_acronyms, reason = "these are the names on the wire")]
pub enum MetricKind {
    Resource,
    ContainerResource,
    Pods,
    Object,
    External,
    Prometheus,
    Scrape,
    Redis,
    Kafka,
    RabbitMQ,
    SQS,
    NATS,
    Postgres,
    HTTP,
    Scaler,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
pub enum Role {
    Both,
    ScaleUpOnly,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ResourceMetric {
    /// cpu or memory.
    #[schemars(length(min = 1, max = 320))]
    pub name: String,
    /// The level to hold. Set exactly one of averageUtilization and averageValue.
    #[schemars(extend("oneOf" = requiring(["averageUtilization", "averageValue"])))]
    pub target: MetricTarget,
    /// What averageUtilization is a percentage of: Requests (the default), or Limits, for pods that burst.
    pub relative_to: Option<RelativeTo>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ContainerResourceMetric {
    /// cpu or memory.
    #[schemars(length(max = 320), pattern("^(cpu|memory|ephemeral-storage|hugepages-.+|[^/]+/[^/]+)$"))]
    pub name: String,
    /// The name of the container, or of a native sidecar.
    #[schemars(length(max = 63), pattern(DNS_LABEL))]
    pub container: String,
    /// The level to hold. Set exactly one of averageUtilization and averageValue.
    #[schemars(extend("oneOf" = requiring(["averageUtilization", "averageValue"])))]
    pub target: MetricTarget,
    /// What averageUtilization is a percentage of: Requests (the default), or Limits, for pods that burst.
    pub relative_to: Option<RelativeTo>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
pub enum RelativeTo {
    Requests,
    Limits,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct PodsMetric {
    /// Which metric to read.
    pub metric: MetricIdentifier,
    /// The level to hold. Set averageValue.
    #[schemars(extend("required" = ["type", "averageValue"]))]
    pub target: MetricTarget,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ObjectMetric {
    /// The object that the metric describes.
    pub described_object: ObjectReference,
    /// Which metric to read.
    pub metric: MetricIdentifier,
    /// The level to hold. Set value or averageValue, and the type that goes with it.
    #[schemars(extend("anyOf" = requiring(["value", "averageValue"])))]
    pub target: MetricTarget,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct ExternalMetric {
    /// Which metric to read.
    pub metric: MetricIdentifier,
    /// The level to hold. Set exactly one of value and averageValue.
    #[schemars(extend("oneOf" = requiring(["value", "averageValue"])))]
    pub target: MetricTarget,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PrometheusMetric {
    /// The name of a server in the operator's config file, or of a MetricSource. The default is "default".
    #[schemars(length(max = 63), pattern(DNS_LABEL))]
    pub source: Option<String>,
    /// PromQL that gives one series or a scalar. At most 16384 characters.
    #[schemars(length(min = 1, max = 16384))]
    pub query: String,
    /// What an empty result means. Unknown (the default) fails the metric. Zero suits a series that exists only while
    /// there is work, but then a lost exporter also reads as no work.
    pub empty_result: Option<EmptyResult>,
    /// The level to hold. Set exactly one of value and averageValue.
    #[schemars(extend("oneOf" = requiring(["value", "averageValue"])))]
    pub target: MetricTarget,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct ScrapeMetric {
    #[serde(flatten)]
    pub page: PageSpec,
    /// The level to hold. Set averageValue.
    #[schemars(extend("required" = ["type", "averageValue"]))]
    pub target: MetricTarget,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct QueueMetric<T> {
    /// The name of a server in the operator's config file, or of a MetricSource. The default is "default".
    #[schemars(length(max = 63), pattern(DNS_LABEL))]
    pub source: Option<String>,
    #[serde(flatten)]
    pub queue: T,
    /// The level to hold. Set exactly one of value, averageValue and seconds.
    #[schemars(extend("oneOf" = requiring(["value", "averageValue", "seconds"])))]
    pub target: QueueTarget,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [rule(
    "has(self.seconds) == (self.type == 'Drain')",
    ".seconds",
    "must be set with type: Drain, and only then",
)]))]
pub struct QueueTarget {
    /// Drain asks for enough pods to keep up with arrivals, and to clear the backlog in time. It is for Kafka, NATS,
    /// a Redis stream's group, and RabbitMQ's management API.
    #[serde(rename = "type")]
    pub kind: QueueTargetKind,
    /// The messages for each pod, as a quantity above zero.
    #[schemars(with = "Option<Positive>")]
    pub average_value: Option<Quantity>,
    /// The level of the metric itself. The count is multiplied by the reading over this.
    #[schemars(with = "Option<Positive>")]
    pub value: Option<Quantity>,
    /// For Drain: the time in which to clear a backlog.
    #[schemars(range(min = 1, max = 86_400))]
    pub seconds: Option<i32>,
    /// For Drain: a first guess at the messages that one pod finishes in a second.
    #[schemars(with = "Option<Positive>")]
    pub pod_rate: Option<Quantity>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
pub enum QueueTargetKind {
    Value,
    AverageValue,
    Drain,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct ScalerMetric {
    /// The name of a server in the operator's config file, or of a MetricSource. The default is "default".
    #[schemars(length(max = 63), pattern(DNS_LABEL))]
    pub source: Option<String>,
    #[serde(flatten)]
    pub call: ScalerCall,
    /// The level to hold. Without it, the scaler's own target is the amount for each pod, and readings are shown as
    /// numbers of pods.
    #[schemars(extend("oneOf" = requiring(["value", "averageValue"])))]
    pub target: Option<MetricTarget>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
pub enum EmptyResult {
    Unknown,
    Zero,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MetricIdentifier {
    /// The metric's name in the metrics API.
    #[schemars(length(max = 2048), pattern(PATH_SEGMENT))]
    pub name: String,
    /// Narrows the metric to the series with these labels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<LabelSelector>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MetricTarget {
    /// Which of the other fields is set.
    #[serde(rename = "type")]
    pub kind: TargetKind,
    /// The pods' usage as a percentage of their requests. It may be above 100.
    #[schemars(range(min = 1))]
    pub average_utilization: Option<i32>,
    /// The amount for each pod, as a quantity above zero: 500m, 0.5, 30 or 512Mi.
    #[schemars(with = "Option<Positive>")]
    pub average_value: Option<Quantity>,
    /// The level of the metric itself, as a quantity above zero. The count is multiplied by the reading over this.
    #[schemars(with = "Option<Positive>")]
    pub value: Option<Quantity>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
pub enum TargetKind {
    Utilization,
    Value,
    AverageValue,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [rule(
    "has(self.replicas) == (has(self.action) && self.action == 'Fallback')",
    ".replicas",
    "must be set with action: Fallback, and only then",
)]))]
pub struct OnFailure {
    /// Hold (the default) blocks shrinking. Ignore drops the metric, so the others decide. Fallback proposes replicas,
    /// or the current count if that is higher. Healthy metrics can always raise the count.
    pub action: Option<FailureAction>,
    /// How long the metric must have failed without a break before the action applies. The default is 60.
    #[schemars(range(min = 0))]
    pub after_seconds: Option<i32>,
    /// The count that Fallback proposes.
    #[schemars(range(min = 0))]
    pub replicas: Option<i32>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
pub enum FailureAction {
    Hold,
    Ignore,
    Fallback,
}
