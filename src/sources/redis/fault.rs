//! What went wrong, in our own words: a server's reply may repeat what it was sent, so none is ever quoted.

use redis::{ErrorKind, RedisError};

#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    /// The server is well, and only this key cannot be read.
    Key(&'static str),
    /// The connection is of no further use.
    Server(String),
}

pub const NOT_ALLOWED: Fault = Fault::Key(
    "its user may not read this key; give its ACL the key, and TYPE, LLEN, SCARD, ZCARD, HLEN, XLEN, XINFO and XRANGE",
);

impl From<RedisError> for Fault {
    fn from(error: RedisError) -> Self {
        // The cluster and sentinel clients keep only the text of the error behind theirs.
        let text = error.to_string().to_lowercase();
        let says = |words: &[&str]| words.iter().any(|word| text.contains(word));
        Self::Server(String::from(match (error.code(), error.kind()) {
            (Some("NOPERM"), _) => return NOT_ALLOWED,
            (Some("WRONGTYPE"), _) => return Self::Key("the key changed its type while it was read; check the key"),
            (Some("MOVED" | "ASK"), _) => "it is a node of a cluster; set cluster: true",
            (Some("LOADING"), _) => "it is still loading its data; wait for that",
            (Some("BUSY"), _) => "it is busy with a script; check what blocks it",
            (Some("CLUSTERDOWN" | "TRYAGAIN" | "MASTERDOWN"), _) | (_, ErrorKind::ClusterConnectionNotFound) => {
                return Self::Key("the node that has this key is down or changing; check the cluster's health");
            }
            _ if says(&["authentication", "noauth", "wrongpass"]) => {
                "it refuses the credentials; check basicAuth and its files"
            }
            (_, ErrorKind::MasterNameNotFoundBySentinel) => {
                "the sentinels name no working master; check sentinel.master, basicAuth and the master's health"
            }
            _ if says(&["db index", "switch database"]) => {
                "it has no such database; check the number that ends the address"
            }
            _ if says(&["cluster support disabled"]) => "it is not a cluster; remove cluster: true",
            _ if says(&["certificate"]) => {
                "the TLS handshake failed; check caFile, the host's name and the client certificate"
            }
            _ if says(&["failed to lookup address"]) => "its host name does not resolve; check the address",
            _ if says(&["connection refused"]) => {
                "it refused the connection; check the address, and that it is running"
            }
            (_, ErrorKind::InvalidClientConfig) => "its certificates or addresses cannot be used; check its entry",
            (_, ErrorKind::Io) => "the connection broke; check its health, and whether it needs redis:// or rediss://",
            _ => "its reply was not what Redis would send; check the address, and its logs",
        }))
    }
}
