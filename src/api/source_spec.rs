//! `MetricSource` as it is on the wire. Its keys are the config file's, with Secrets in place of files. Doc comments
//! here become what `kubectl explain` prints.

use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::status::Condition;

pub const SOURCE_KIND: &str = "MetricSource";
pub const SOURCE_PLURAL: &str = "metricsources";

/// One server. Set exactly one of the fields.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("minProperties" = 1, "maxProperties" = 1))]
pub struct SourceSpec {
    /// A Prometheus server.
    prometheus: Option<Prometheus>,
    /// Redis or Valkey.
    redis: Option<Redis>,
    /// A Kafka cluster.
    kafka: Option<Kafka>,
    /// RabbitMQ, through its management API or over AMQP.
    rabbitmq: Option<Plain>,
    /// NATS with JetStream.
    nats: Option<Nats>,
    /// Amazon SQS.
    sqs: Option<Sqs>,
    /// A PostgreSQL database.
    postgres: Option<Postgres>,
    /// A server that answers with JSON.
    http: Option<Http>,
    /// A server that speaks KEDA's external scaler protocol.
    scaler: Option<WithTls>,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(description = "What the operator last found.")]
pub struct SourceStatus {
    /// The metadata.generation that this status answers.
    pub observed_generation: i64,
    /// Ready says whether the source works, and if not, what is missing.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct FromSecret {
    /// A key of a Secret in this namespace. A Role must let the operator get that Secret.
    secret_key_ref: SecretKey,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct SecretKey {
    /// The Secret's name.
    #[schemars(length(max = 253), pattern("^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))]
    pub name: String,
    /// The key in its data.
    #[schemars(length(max = 253), pattern("^[-._a-zA-Z0-9]+$"))]
    pub key: String,
}

/// A CRD's schema has no type for a string or an object.
#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "a string, or an object with secretKeyRef")]
enum Text {
    Written(String),
    Secret(FromSecret),
}

impl JsonSchema for Text {
    fn schema_name() -> Cow<'static, str> {
        "Text".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"x-kubernetes-preserve-unknown-fields": true, "maxLength": 4096})
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
struct BasicAuth {
    /// The user's name, or an object with secretKeyRef.
    username: Option<Text>,
    /// The password. By default it is empty.
    password: Option<FromSecret>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Common {
    /// The login.
    basic_auth: Option<BasicAuth>,
    /// The only certificate authorities to trust, in PEM. The default is the operator's own.
    ca: Option<FromSecret>,
    /// A client certificate, in PEM.
    client_cert: Option<FromSecret>,
    /// That certificate's key, in PEM.
    client_key: Option<FromSecret>,
    /// How long to wait for an answer. The default is 10.
    #[schemars(range(min = 1, max = 30))]
    timeout_seconds: Option<i32>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
struct Plain {
    /// Where it is, as in the operator's config file. The operator's allow list must cover it.
    #[schemars(length(min = 1, max = 2048))]
    address: String,
    #[serde(flatten)]
    common: Common,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
struct WithTls {
    #[serde(flatten)]
    plain: Plain,
    /// Whether to use TLS. The default is false.
    tls: Option<bool>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Postgres {
    #[serde(flatten)]
    server: WithTls,
    /// Whether a certificate that names hosts must name this one. The default is true. False needs ca, and is libpq's verify-ca.
    verify_host: Option<bool>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Aws {
    /// The region, such as eu-west-1.
    #[schemars(length(max = 63))]
    region: String,
    /// A role to assume. With no access key, the operator's teamSources.awsRoles must give it to this namespace.
    #[schemars(length(max = 2048))]
    role_arn: Option<String>,
    /// The ID of an access key.
    access_key_id: Option<FromSecret>,
    /// That key's secret.
    secret_access_key: Option<FromSecret>,
    /// That key's session token, if it has one.
    session_token: Option<FromSecret>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Prometheus {
    #[serde(flatten)]
    plain: Plain,
    /// A token, in place of basicAuth.
    bearer_token: Option<FromSecret>,
    /// Signs queries for Amazon's managed Prometheus.
    aws: Option<Aws>,
    /// Sent with each query.
    #[schemars(extend("maxProperties" = 16))]
    headers: Option<BTreeMap<String, String>>,
    /// Added to each query's URL.
    #[schemars(extend("maxProperties" = 16))]
    query_parameters: Option<BTreeMap<String, String>>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
struct Redis {
    #[serde(flatten)]
    plain: Plain,
    /// Whether it is a Redis Cluster. The default is false.
    cluster: Option<bool>,
    /// Set this if the address lists sentinels.
    sentinel: Option<Sentinel>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Sentinel {
    /// The master's name.
    #[schemars(length(max = 255))]
    master: String,
    /// The login of the sentinels themselves.
    basic_auth: Option<BasicAuth>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
struct Kafka {
    #[serde(flatten)]
    server: WithTls,
    /// How to log in: with basicAuth, or for AwsMskIam with aws.
    sasl: Option<Sasl>,
    /// The identity for AwsMskIam.
    aws: Option<Aws>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Sasl {
    Plain,
    ScramSha256,
    ScramSha512,
    AwsMskIam,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Nats {
    #[serde(flatten)]
    plain: Plain,
    /// For the monitoring port: the account. The default is $G.
    #[schemars(length(max = 255))]
    account: Option<String>,
    /// A token, in place of basicAuth.
    bearer_token: Option<FromSecret>,
    /// A .creds file, in place of basicAuth.
    credentials: Option<FromSecret>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
struct Sqs {
    /// The identity.
    aws: Aws,
    /// Another endpoint than the region's. The operator's allow list must cover whichever is used.
    #[schemars(length(min = 1, max = 2048))]
    address: Option<String>,
    #[serde(flatten)]
    common: Common,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Http {
    #[serde(flatten)]
    plain: Plain,
    /// A token, in place of basicAuth.
    bearer_token: Option<FromSecret>,
    /// Sent with each request. A value is a string, or an object with secretKeyRef.
    #[schemars(extend("maxProperties" = 16))]
    headers: Option<BTreeMap<String, Text>>,
}
