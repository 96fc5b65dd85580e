//! All the servers that the config file names.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::join_all;
use serde::Deserialize;
use tokio::sync::watch;

use super::broker::{Bulk, Single};
use super::servers::{Server, Servers};
use super::source::Source;
use super::{http, kafka, nats, postgres, prometheus, rabbitmq, redis, scaler, sqs};

/// Each kind has a key in the file, a folder of the same name, and a `Source` that follows its servers.
macro_rules! kinds {
    ($($kind:ident: $source:expr,)*) => {
        #[derive(Default, Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct Config {
            $(pub $kind: Option<BTreeMap<String, $kind::ServerConfig>>,)*
        }

        #[derive(Clone, Default)]
        pub struct Configured {
            $(pub $kind: Servers<$kind::Server>,)*
        }

        /// The servers in force, as each source follows them.
        #[derive(Default)]
        pub struct InForce {
            $($kind: watch::Sender<Servers<$kind::Server>>,)*
        }

        impl InForce {
            pub fn get(&self) -> Configured {
                Configured { $($kind: self.$kind.borrow().clone(),)* }
            }

            pub fn set(&self, servers: Configured) {
                $(self.$kind.send_replace(servers.$kind);)*
            }

            pub(super) fn sources(&self) -> Vec<(&'static str, Arc<dyn Source>)> {
                vec![$((<$kind::Server as Server>::KEY, Arc::new($source(self.$kind.subscribe()))),)*]
            }
        }

        impl Configured {
            pub fn updated(&self, config: Config) -> Result<Self, String> {
                Ok(Self { $($kind: self.$kind.updated(config.$kind.unwrap_or_default())?,)* })
            }

            pub fn is_same(&self, other: &Self) -> bool {
                $(self.$kind.is_same(&other.$kind))&&*
            }

            /// Tries every server.
            pub async fn check(&self) -> Vec<(String, Result<(), String>)> {
                join_all(std::iter::empty()$(.chain(self.$kind.checks()))*).await
            }
        }
    };
}

kinds! {
    prometheus: prometheus::Prometheus,
    redis: Bulk,
    kafka: Bulk,
    rabbitmq: Bulk,
    nats: Bulk,
    sqs: Single,
    postgres: Single,
    http: Single,
    scaler: scaler::Scalers::new,
}
