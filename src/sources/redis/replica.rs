//! A replica that is cut off from its master goes on answering, with what it last heard.

use std::collections::HashMap;

use redis::{Value, cmd, from_redis_value, from_redis_value_ref};

use super::nodes::Session;
use crate::sources::fault::Fault;

/// A master pings its replicas every 10 s, and a replica calls a silent link up for a minute.
const LONGEST_SILENCE: u64 = 25;
const CUT_OFF: &str = "it is a replica that does not hear from its master; mend that, or name the master";
const UNKNOWN: &str =
    "it is a replica, and its user may not ask whether it hears from its master; give its ACL INFO, or name the master";

/// Returns why this server's counts may be too low, if they may.
pub async fn check(session: Session<'_>) -> Result<Option<&'static str>, Fault> {
    // Since Redis 6, this tells the role and needs no permission.
    let hello = session.reply(cmd("HELLO").arg(2)).await?.ok();
    let hello: Option<HashMap<String, Value>> = hello.and_then(|hello| from_redis_value(hello.value).ok());
    let role = hello.and_then(|hello| from_redis_value_ref::<String>(hello.get("role")?).ok());
    if role.as_deref() == Some("master") {
        return Ok(None);
    }
    let info = session.reply(cmd("INFO").arg("replication")).await?.ok();
    let Some(info) = info.and_then(|info| from_redis_value::<String>(info.value).ok()) else {
        return Ok(role.map(|_| UNKNOWN));
    };
    let field = |name: &str| info.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    let silence = field("master_last_io_seconds_ago").and_then(|seconds| seconds.parse().ok()).unwrap_or(0);
    match field("master_link_status") {
        Some(status) if status != "up" || LONGEST_SILENCE < silence => Err(CUT_OFF.into()),
        _ => Ok(None),
    }
}
