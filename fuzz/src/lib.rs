//! The pure parts of the product, included from its source files, so that its library need not make them public.

#[path = "../../src/engine/mod.rs"]
pub mod engine;
#[path = "../../src/simulate/mod.rs"]
pub mod simulate;
#[path = "../../src/text.rs"]
pub mod text;

#[path = "../../src/api"]
pub mod api {
    pub mod quantity;
    pub mod selector;

    /// The real one comes with the whole Kubernetes client.
    pub struct Page {
        pub port: u16,
        pub path: String,
        pub names: Vec<String>,
        pub labels: Vec<(String, String)>,
    }
}

#[path = "../../src/sources/scrape"]
pub mod scrape {
    pub mod exposition;
    pub mod fault;
}

#[path = "../../src/sources/kafka/replies.rs"]
pub mod kafka;
#[path = "../../src/sources/nats/protocol.rs"]
pub mod nats;
#[path = "../../src/sources/prometheus/reply.rs"]
pub mod prometheus;
