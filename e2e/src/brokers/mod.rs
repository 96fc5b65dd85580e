//! Real brokers and databases, each on loopback.

mod kafka;
mod kafka_client;
mod moto;
mod nats;
mod postgres;
mod rabbitmq;
mod valkey;

pub use kafka::Kafka;
pub use moto::Moto;
pub use nats::Nats;
pub use postgres::Postgres;
pub use rabbitmq::RabbitMq;
pub use valkey::Valkey;
