//! The length of one queue, by plain commands that change nothing. Scripts are not used, since hosted servers ban them.

use std::collections::HashMap;

use redis::{Value, cmd, from_redis_value_ref};

use super::config::Connection;
use crate::engine::Queue;
use crate::sources::fault::Fault;

/// Counting a stream's entries means fetching them, so it stops here.
const MOST_COUNTED: usize = 1000;

pub async fn read(connection: &mut Connection, key: &str, group: Option<&str>) -> Result<Queue, Fault> {
    let kind: String = connection.ask(cmd("TYPE").arg(key)).await?;
    let command = match (kind.as_str(), group) {
        ("stream", Some(group)) => match of_group(connection, key, group).await? {
            Some(queue) => return Ok(queue),
            // Consumers make their group as they start, so at zero replicas there may be none yet.
            None => "XLEN",
        },
        // A stream stays when it is empty, so this is no empty queue.
        ("none", Some(_)) => {
            return Err(Fault::Queue("there is no such stream; check the key and the database, or create it"));
        }
        (_, Some(_)) => return Err(Fault::Queue("the key is not a stream; remove group, or correct the key")),
        // Redis removes any other collection with its last item.
        ("none", None) => return Ok(Queue::default()),
        ("list", None) => "LLEN",
        ("set", None) => "SCARD",
        ("zset", None) => "ZCARD",
        ("hash", None) => "HLEN",
        ("stream", None) => "XLEN",
        _ => return Err(Fault::Queue("the key is not a list, set, sorted set, hash or stream; correct it")),
    };
    Ok(Queue { waiting: connection.ask::<u64>(cmd(command).arg(key)).await? as f64, ..Queue::default() })
}

async fn of_group(connection: &mut Connection, key: &str, name: &str) -> Result<Option<Queue>, Fault> {
    let groups: Vec<HashMap<String, Value>> = connection.ask(cmd("XINFO").arg("GROUPS").arg(key)).await?;
    let text = |group: &HashMap<String, Value>, field| from_redis_value_ref::<String>(group.get(field)?).ok();
    let Some(group) = groups.iter().find(|group| text(group, "name").as_deref() == Some(name)) else { return Ok(None) };
    let number = |field| text(group, field)?.parse::<u64>().ok();
    let (pending, last) = (number("pending").zip(text(group, "last-delivered-id")))
        .ok_or(Fault::Queue("it does not say how far the group has got; check that it is Redis 5 or later"))?;
    let mut queue = Queue { in_hand: Some(pending), ..Queue::default() };
    match number("lag") {
        Some(lag) => queue.waiting = lag as f64,
        // Redis has no lag before version 7, and loses it when an unread entry is deleted.
        None => {
            let range = cmd("XRANGE").arg(key).arg(&last).arg("+").arg("COUNT").arg(MOST_COUNTED + 1).clone();
            let entries: Vec<(String, Value)> = connection.ask(&range).await?;
            queue.waiting = entries.iter().filter(|(id, _)| *id != last).take(MOST_COUNTED).count() as f64;
            queue.partial = (entries.len() > MOST_COUNTED).then_some("more messages wait than could be counted");
        }
    }
    Ok(Some(queue))
}
