//! Redis' errors in our own words.

use redis::{ErrorKind, RedisError};

use crate::sources::fault::{Fault, WRONG_LOGIN};

pub const NOT_ALLOWED: Fault = Fault::Queue(
    "its user may not read this key; give its ACL the key, and TYPE, LLEN, SCARD, ZCARD, HLEN, XLEN, XINFO and XRANGE",
);

pub const NO_CONNECTION: &str = "no connection to the node with this key works; check the cluster's health";

/// What goes wrong while connecting is never the fault of one key.
pub fn while_connecting(fault: Fault) -> Fault {
    match fault {
        _ if fault == NOT_ALLOWED => CANNOT_SET_UP.into(),
        Fault::Queue(why) => why.into(),
        other => other,
    }
}

const CANNOT_SET_UP: &str =
    "its user may not set up a connection; give its ACL SELECT, for a cluster CLUSTER SLOTS, and behind sentinels ROLE";

impl From<RedisError> for Fault {
    fn from(error: RedisError) -> Self {
        // The cluster client keeps only the text of the error behind its own.
        let text = error.to_string().to_lowercase();
        let says = |words: &[&str]| words.iter().any(|word| text.contains(word));
        Self::Server(String::from(match (error.code(), error.kind()) {
            _ if says(&["teamsources.allow"]) => return Self::of_network(&error),
            (Some("NOPERM"), _) => return NOT_ALLOWED,
            (Some("WRONGTYPE"), _) => return Self::Queue("the key changed its type while it was read; check the key"),
            (Some("MOVED" | "ASK"), _) => "it is a node of a cluster; set cluster: true",
            (Some("LOADING"), _) => "it is still loading its data; wait for that",
            (Some("BUSY"), _) => "it is busy with a script; check what blocks it",
            (Some("CLUSTERDOWN" | "TRYAGAIN" | "MASTERDOWN"), _) => {
                return Self::Queue("the node that has this key is down or changing; check the cluster's health");
            }
            _ if says(&["authentication", "noauth", "wrongpass"]) => WRONG_LOGIN,
            (_, ErrorKind::ClusterConnectionNotFound) => NO_CONNECTION,
            _ if error.is_timeout() => {
                "one of its nodes did not answer in time; check its health, and any NetworkPolicy"
            }
            _ if says(&["noperm", "no permissions"]) => CANNOT_SET_UP,
            _ if says(&["db index", "switch database"]) => {
                "it has no such database; check the number that ends the address"
            }
            _ if says(&["cluster support disabled"]) => "it is not a cluster; remove cluster: true",
            _ if says(&["certificate", "failed to lookup address", "connection refused"]) => {
                return Self::of_network(&error);
            }
            (_, ErrorKind::InvalidClientConfig) => "its certificates or addresses cannot be used; check its entry",
            (_, ErrorKind::Io) => "the connection broke; check its health, and whether it needs redis:// or rediss://",
            _ => "its reply was not what Redis would send; check the address, and its logs",
        }))
    }
}
