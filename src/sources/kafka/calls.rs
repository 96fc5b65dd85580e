//! The calls that tell where groups have got to, who leads each partition, and where its log starts and ends.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use futures_util::future::join_all;
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestGroup;
use kafka_protocol::messages::offset_fetch_response::OffsetFetchResponseGroup;
use kafka_protocol::messages::{
    BrokerId, FindCoordinatorRequest, GroupId, ListOffsetsRequest, MetadataRequest, OffsetFetchRequest, TopicName,
};
use kafka_protocol::protocol::StrBytes;

use super::cluster::Cluster;
use super::connection::Address;
use super::fault::{NO_LEADER, UNANSWERED, checked};
use crate::sources::fault::Fault;

/// In place of a time, these ask for a log's end and its start.
pub const LATEST: i64 = -1;
pub const EARLIEST: i64 = -2;

/// A topic and a number.
pub type Partition = (StrBytes, i32);
pub type Commits = HashMap<Partition, i64>;
pub type Offsets = HashMap<Partition, Result<i64, Fault>>;

#[derive(Default)]
pub struct Layout {
    brokers: BTreeMap<BrokerId, Address>,
    /// The leader of each partition, by topic and then by number.
    topics: HashMap<StrBytes, Result<BTreeMap<i32, BrokerId>, Fault>>,
}

fn address(host: &StrBytes, port: i32) -> Address {
    (host.to_string(), u16::try_from(port).unwrap_or(0))
}

/// A broker's address came from the cluster, so one that cannot be reached may be advertised wrongly.
fn of_broker(fault: Fault) -> Fault {
    format!("a broker that it advertises cannot be used: {}", String::from(fault)).into()
}

/// By group.
pub async fn commits(
    cluster: &Cluster,
    groups: BTreeSet<&str>,
) -> Result<HashMap<String, Result<Commits, Fault>>, Fault> {
    let keys = groups.into_iter().map(|group| StrBytes::from_string(group.into())).collect();
    let found = cluster.ask_any(&FindCoordinatorRequest::default().with_coordinator_keys(keys)).await?;
    let (mut commits, mut by_broker) = (HashMap::default(), BTreeMap::<_, Vec<_>>::new());
    for coordinator in found.coordinators {
        match checked(coordinator.error_code) {
            Ok(()) => by_broker.entry(address(&coordinator.host, coordinator.port)).or_default().push(coordinator.key),
            Err(fault) => drop(commits.insert(coordinator.key.to_string(), Err(fault))),
        }
    }
    let fetch = async |(broker, groups): (Address, Vec<StrBytes>)| -> Vec<_> {
        let all_topics = |group: &StrBytes| {
            OffsetFetchRequestGroup::default().with_group_id(GroupId(group.clone())).with_topics(None)
        };
        match cluster
            .ask(&broker, &OffsetFetchRequest::default().with_groups(groups.iter().map(all_topics).collect()))
            .await
        {
            Ok(reply) => {
                reply.groups.into_iter().map(|group| (group.group_id.to_string(), commits_in(group))).collect()
            }
            Err(fault) => groups.iter().map(|group| (group.to_string(), Err(of_broker(fault.clone())))).collect(),
        }
    };
    commits.extend(join_all(by_broker.into_iter().map(fetch)).await.into_iter().flatten());
    Ok(commits)
}

fn commits_in(group: OffsetFetchResponseGroup) -> Result<Commits, Fault> {
    checked(group.error_code)?;
    let mut commits = Commits::default();
    for topic in group.topics {
        for partition in topic.partitions {
            checked(partition.error_code)?;
            let offset = partition.committed_offset;
            commits.extend((offset >= 0).then(|| ((topic.name.0.clone(), partition.partition_index), offset)));
        }
    }
    Ok(commits)
}

pub async fn layout(cluster: &Cluster, topics: BTreeSet<StrBytes>) -> Result<Layout, Fault> {
    let topics = topics.into_iter().map(|name| MetadataRequestTopic::default().with_name(Some(TopicName(name))));
    // By default, asking about a topic creates it.
    let request = MetadataRequest::default().with_topics(Some(topics.collect())).with_allow_auto_topic_creation(false);
    let reply = cluster.ask_any(&request).await?;
    let brokers = reply.brokers.iter().map(|broker| (broker.node_id, address(&broker.host, broker.port)));
    let topics = reply.topics.into_iter().filter_map(|topic| {
        let leaders = topic.partitions.iter().map(|partition| (partition.partition_index, partition.leader_id));
        Some((topic.name?.0, checked(topic.error_code).map(|()| leaders.collect())))
    });
    let layout = Layout { brokers: brokers.collect(), topics: topics.collect() };
    cluster.remember(layout.brokers.values().cloned().collect());
    Ok(layout)
}

pub async fn reach_every_broker(cluster: &Cluster) -> Result<(), String> {
    let request = FindCoordinatorRequest::default();
    for (id, address) in layout(cluster, BTreeSet::new()).await?.brokers {
        let remedy = |fault| {
            format!("broker {} cannot be used at the address that it advertises: {}", id.0, String::from(fault))
        };
        cluster.ask(&address, &request).await.map_err(remedy)?;
    }
    Ok(())
}

impl Layout {
    /// Those of the topics, or of them those with these numbers.
    pub fn partitions(&self, topics: BTreeSet<StrBytes>, numbers: &[i32]) -> Result<Vec<Partition>, Fault> {
        let has_topics = !topics.is_empty();
        let mut partitions = Vec::new();
        for topic in topics {
            let leaders = self.topics.get(&topic).ok_or(UNANSWERED)?.as_ref().map_err(Fault::clone)?;
            let wanted = leaders.keys().filter(|number| numbers.is_empty() || numbers.contains(number));
            partitions.extend(wanted.map(|number| (topic.clone(), *number)));
        }
        if partitions.is_empty() && has_topics {
            return Err(Fault::Queue("its topics have no such partition; check partitions"));
        }
        Ok(partitions)
    }

    /// Sorts things by the leader of their partition, and then by topic. Those with no leader are left out.
    pub fn by_leader<'a, T>(
        &self,
        things: impl IntoIterator<Item = (&'a Partition, T)>,
    ) -> BTreeMap<&Address, BTreeMap<TopicName, Vec<T>>> {
        let mut sorted = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
        for ((topic, number), thing) in things {
            let leader = self.topics.get(topic).and_then(|leaders| leaders.as_ref().ok()?.get(number));
            if let Some(address) = leader.and_then(|leader| self.brokers.get(leader)) {
                sorted.entry(address).or_default().entry(TopicName(topic.clone())).or_default().push(thing);
            }
        }
        sorted
    }
}

/// It has an entry for each partition.
pub async fn offsets(cluster: &Cluster, layout: &Layout, partitions: &BTreeSet<&Partition>, time: i64) -> Offsets {
    let wanted = |number| ListOffsetsPartition::default().with_partition_index(number).with_timestamp(time);
    let mut calls = Vec::new();
    for (broker, topics) in layout.by_leader(partitions.iter().map(|partition| (*partition, wanted(partition.1)))) {
        let topics =
            topics.into_iter().map(|(name, all)| ListOffsetsTopic::default().with_name(name).with_partitions(all));
        let request = ListOffsetsRequest::default().with_replica_id(BrokerId(-1)).with_topics(topics.collect());
        calls.push(async move { (cluster.ask(broker, &request).await, request) });
    }
    let mut offsets: Offsets = partitions.iter().map(|partition| ((*partition).clone(), Err(NO_LEADER))).collect();
    for (reply, request) in join_all(calls).await {
        match reply {
            Ok(reply) => offsets.extend(reply.topics.iter().flat_map(|topic| {
                topic.partitions.iter().map(|one| {
                    let offset =
                        checked(one.error_code).and(if one.offset < 0 { Err(UNANSWERED) } else { Ok(one.offset) });
                    ((topic.name.0.clone(), one.partition_index), offset)
                })
            })),
            Err(fault) => offsets.extend(request.topics.iter().flat_map(|topic| {
                topic
                    .partitions
                    .iter()
                    .map(|one| ((topic.name.0.clone(), one.partition_index), Err(of_broker(fault.clone()))))
            })),
        }
    }
    offsets
}
