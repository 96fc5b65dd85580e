//! The length of one queue, by plain commands that change nothing. Scripts are not used, since hosted servers ban them.

use std::collections::HashMap;

use redis::{Value, cmd, from_redis_value_ref};

use super::config::Connection;
use crate::api::RedisKey;
use crate::engine::{Flow, Queue};
use crate::sources::fault::Fault;

/// Counting a stream's entries means fetching them, so it stops here.
const MOST_COUNTED: usize = 1000;

pub async fn read(connection: &mut Connection, name: &RedisKey) -> Result<Queue, Fault> {
    let (key, group) = (name.key.as_str(), name.group.as_deref());
    let kind: String = connection.ask(cmd("TYPE").arg(key)).await?;
    let command = match (kind.as_str(), group) {
        ("stream", Some(group)) => match of_group(connection, name, group).await? {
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
    let queue = Queue { waiting: connection.ask::<u64>(cmd(command).arg(key)).await? as f64, ..Queue::default() };
    with_flow(connection, name, queue, None).await
}

/// `added` is the number of entries that the stream has ever had, if that is known already.
async fn with_flow(
    connection: &mut Connection,
    name: &RedisKey,
    queue: Queue,
    added: Option<u64>,
) -> Result<Queue, Fault> {
    let added = match added {
        _ if !name.counts_flow => return Ok(queue),
        Some(added) => added,
        None => {
            let stream: HashMap<String, Value> = connection.ask(cmd("XINFO").arg("STREAM").arg(&name.key)).await?;
            let added = stream.get("entries-added").and_then(|added| from_redis_value_ref(added).ok());
            added.ok_or(Fault::Queue("it does not count a stream's entries; Drain needs Redis 7 or later"))?
        }
    };
    let (arrived, backlog) = (added as f64, queue.waiting);
    let flow = Flow::shared(arrived, arrived - backlog - queue.in_hand.unwrap_or(0) as f64, backlog);
    Ok(Queue { flow: Some(flow), ..queue })
}

async fn of_group(connection: &mut Connection, stream: &RedisKey, name: &str) -> Result<Option<Queue>, Fault> {
    let key = &stream.key;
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
    if queue.partial.is_some() && stream.counts_flow {
        // Consumers that delete what they finish leave few entries behind them, so those can be counted instead.
        let range = cmd("XRANGE").arg(key).arg("-").arg(&last).arg("COUNT").arg(MOST_COUNTED + 1).clone();
        let behind = connection.ask::<Vec<(String, Value)>>(&range).await?.len();
        if behind <= MOST_COUNTED {
            let length: usize = connection.ask(cmd("XLEN").arg(key)).await?;
            (queue.waiting, queue.partial) = (length.saturating_sub(behind) as f64, None);
        }
    }
    let added = number("entries-read").zip(number("lag")).map(|(read, lag)| read.saturating_add(lag));
    with_flow(connection, stream, queue, added).await.map(Some)
}
