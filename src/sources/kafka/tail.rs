//! A transaction leaves a marker in the log, and an aborted one its records too. No consumer is handed those, so a group
//! that has finished can still lag by a few. Reading the headers of that short tail tells them from real work.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use futures_util::future::join_all;
use kafka_protocol::messages::FetchRequest;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::protocol::StrBytes;

use super::calls::{Layout, Partition};
use super::cluster::Cluster;
use super::fault::{NO_LEADER, checked};
use super::replies::Records;

const BYTES_OF_A_TAIL: i32 = 16 << 10;
const TAILS_AT_ONCE: usize = 2000;
const READ_COMMITTED: i8 = 1;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tail {
    pub partition: Partition,
    pub from: i64,
    pub end: i64,
}

/// How many records of each tail are no work. A tail that is absent could not be read this time.
pub type Skipped = BTreeMap<Tail, i64>;

pub async fn skipped_records(cluster: &Cluster, layout: &Layout, tails: BTreeSet<Tail>) -> Skipped {
    // A call can name a partition only once, so groups that share one share a read from the earliest of their commits.
    let mut earliest = BTreeMap::new();
    for tail in tails.iter().take(TAILS_AT_ONCE) {
        earliest.entry(&tail.partition).or_insert(tail.from);
    }
    let wanted = earliest.iter().map(|(partition, from)| {
        let wanted = FetchPartition::default().with_partition(partition.1).with_fetch_offset(*from);
        (*partition, wanted.with_partition_max_bytes(BYTES_OF_A_TAIL))
    });
    let mut calls = Vec::new();
    for (broker, topics) in layout.by_leader(wanted) {
        let topics = topics.into_iter().map(|(name, all)| FetchTopic::default().with_topic(name).with_partitions(all));
        let request = FetchRequest::default().with_isolation_level(READ_COMMITTED).with_topics(topics.collect());
        calls.push(async move {
            cluster.ask_if_offered(broker, &request.with_max_bytes(BYTES_OF_A_TAIL * TAILS_AT_ONCE as i32)).await
        });
    }
    let mut read = BTreeMap::new();
    for (topic, partitions) in join_all(calls).await.into_iter().flatten().flat_map(|reply| reply.0) {
        let topic = StrBytes::from_string(topic);
        // A refusal is an answer too: without the right to read, every record counts as work.
        for data in partitions.iter().filter(|data| checked(data.error) != Err(NO_LEADER)) {
            read.insert((topic.clone(), data.partition), Log::of(data));
        }
    }
    let count = |tail: &Tail| {
        let log = read.get(&tail.partition)?;
        // If the shared read ended before this tail did, the tail gets a read of its own next time.
        if log.end < tail.end && earliest.get(&tail.partition) != Some(&tail.from) {
            return None;
        }
        let inside = |range: &Range<i64>| range.end.min(tail.end).saturating_sub(range.start.max(tail.from)).max(0);
        Some((tail.clone(), log.skipped.iter().map(inside).fold(0, i64::saturating_add)))
    };
    tails.iter().filter_map(count).collect()
}

/// What one read showed of a partition.
#[derive(Default)]
struct Log {
    skipped: Vec<Range<i64>>,
    end: i64,
}

impl Log {
    fn of(data: &Records) -> Self {
        let mut aborted = data.aborted.clone();
        aborted.sort_by_key(|(_, first)| *first);
        let (mut log, mut aborting, mut aborted) = (Self::default(), BTreeSet::new(), aborted.into_iter().peekable());
        for batch in data.batches() {
            log.end = batch.offsets.end;
            while let Some((producer, _)) = aborted.next_if(|(_, first)| *first < log.end) {
                aborting.insert(producer);
            }
            if batch.is_control || (batch.is_transactional && aborting.contains(&batch.producer)) {
                log.skipped.push(batch.offsets);
            }
            if batch.is_control {
                aborting.remove(&batch.producer);
            }
        }
        log
    }
}
