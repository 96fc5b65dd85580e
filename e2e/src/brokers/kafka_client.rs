//! What producers, consumers and administrators do to Kafka. Its own tools would take seconds to start for each step.

use std::io::{Read, Write};
use std::net::TcpStream;

use bytes::{Bytes, BytesMut};
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, StrBytes};
use kafka_protocol::records::{
    Compression, Record, RecordBatchDecoder, RecordBatchEncoder, RecordEncodeOptions, TimestampType,
};

use super::Kafka;
use crate::{eventually, holds};

trait Request: Encodable + HeaderVersion {
    const KEY: ApiKey;
    type Response: Decodable + HeaderVersion;
}

macro_rules! requests {
    ($($key:ident: $request:ty => $response:ty,)*) => {$(
        impl Request for $request {
            const KEY: ApiKey = ApiKey::$key;
            type Response = $response;
        }
    )*};
}

requests! {
    CreateTopics: CreateTopicsRequest => CreateTopicsResponse,
    Metadata: MetadataRequest => MetadataResponse,
    Produce: ProduceRequest => ProduceResponse,
    InitProducerId: InitProducerIdRequest => InitProducerIdResponse,
    AddPartitionsToTxn: AddPartitionsToTxnRequest => AddPartitionsToTxnResponse,
    EndTxn: EndTxnRequest => EndTxnResponse,
    FindCoordinator: FindCoordinatorRequest => FindCoordinatorResponse,
    OffsetCommit: OffsetCommitRequest => OffsetCommitResponse,
    DeleteRecords: DeleteRecordsRequest => DeleteRecordsResponse,
    ListOffsets: ListOffsetsRequest => ListOffsetsResponse,
    Fetch: FetchRequest => FetchResponse,
    CreateAcls: CreateAclsRequest => CreateAclsResponse,
    AlterUserScramCredentials: AlterUserScramCredentialsRequest => AlterUserScramCredentialsResponse,
    ShareGroupHeartbeat: ShareGroupHeartbeatRequest => ShareGroupHeartbeatResponse,
}

fn text<T: From<StrBytes>>(text: &str) -> T {
    StrBytes::from_string(text.into()).into()
}

fn call<R: Request>(port: u16, version: i16, request: &R) -> anyhow::Result<R::Response> {
    let (mut socket, mut message) = (TcpStream::connect(("127.0.0.1", port))?, BytesMut::new());
    let header = RequestHeader::default().with_request_api_key(R::KEY as i16).with_request_api_version(version);
    header.encode(&mut message, R::header_version(version))?;
    request.encode(&mut message, version)?;
    socket.write_all(&[&(message.len() as u32).to_be_bytes()[..], &message].concat())?;
    let mut length = [0; 4];
    socket.read_exact(&mut length)?;
    let mut reply = vec![0; u32::from_be_bytes(length) as usize];
    socket.read_exact(&mut reply)?;
    let mut reply = Bytes::from(reply);
    ResponseHeader::decode(&mut reply, R::Response::header_version(version))?;
    R::Response::decode(&mut reply, version)
}

impl Kafka {
    /// Tries each broker in turn, until the one in charge takes it.
    #[track_caller]
    fn ask<R: Request>(&self, version: i16, request: &R, code: impl Fn(&R::Response) -> i16) -> R::Response {
        eventually(std::any::type_name::<R>(), || {
            let mut faults = Vec::new();
            for broker in &self.brokers {
                match call(broker.open, version, request) {
                    Ok(reply) if code(&reply) == 0 => return Ok(reply),
                    other => faults.push(format!("{:?}", other.map(|reply| code(&reply)))),
                }
            }
            Err(faults.join(", "))
        })
    }

    /// With the ids of the brokers that hold each partition, its leader first.
    pub fn create_topic(&self, name: &str, partitions: &[&[i32]]) {
        use create_topics_request::{CreatableReplicaAssignment, CreatableTopic};
        let place = |(number, ids): (i32, &&[i32])| {
            CreatableReplicaAssignment::default()
                .with_partition_index(number)
                .with_broker_ids(ids.iter().map(|id| BrokerId(*id)).collect())
        };
        let topic = CreatableTopic::default().with_name(text(name)).with_num_partitions(-1).with_replication_factor(-1);
        let topic = topic.with_assignments((0..).zip(partitions).map(place).collect());
        self.ask(5, &CreateTopicsRequest::default().with_topics(vec![topic]).with_timeout_ms(60_000), |reply| {
            reply.topics[0].error_code
        });
    }

    pub fn topics(&self) -> Vec<String> {
        let reply = self.ask(9, &MetadataRequest::default().with_topics(None), |_| 0);
        reply.topics.into_iter().filter_map(|topic| Some(topic.name?.to_string())).collect()
    }

    pub fn produce(&self, topic: &str, partition: i32, count: i32) {
        self.produce_as(None, topic, &[(partition, count)]);
    }

    /// Takes partitions that have one leader, each with its number of records.
    pub fn produce_to_many(&self, topic: &str, counts: &[(i32, i32)]) {
        self.produce_as(None, topic, counts);
    }

    fn produce_as(&self, transaction: Option<(&str, i64, i16)>, topic: &str, counts: &[(i32, i32)]) {
        use produce_request::{PartitionProduceData, TopicProduceData};
        let (producer_id, producer_epoch) = transaction.map_or((-1, -1), |(_, id, epoch)| (id, epoch));
        let record = |number: i32| Record {
            transactional: transaction.is_some(),
            control: false,
            delete_horizon: false,
            partition_leader_epoch: -1,
            producer_id,
            producer_epoch,
            timestamp_type: TimestampType::Creation,
            offset: number.into(),
            sequence: number,
            timestamp: jiff::Timestamp::now().as_millisecond(),
            key: None,
            value: Some("job".into()),
            headers: Default::default(),
        };
        let data = |(partition, count): &(i32, i32)| {
            let (mut batch, options) =
                (BytesMut::new(), RecordEncodeOptions { version: 2, compression: Compression::None });
            RecordBatchEncoder::encode(&mut batch, &(0..*count).map(record).collect::<Vec<_>>(), &options)
                .expect("a batch");
            PartitionProduceData::default().with_index(*partition).with_records(Some(batch.freeze()))
        };
        let data =
            TopicProduceData::default().with_name(text(topic)).with_partition_data(counts.iter().map(data).collect());
        let request = ProduceRequest::default().with_acks(-1).with_timeout_ms(60_000).with_topic_data(vec![data]);
        let request = request.with_transactional_id(transaction.map(|(name, ..)| text(name)));
        self.ask(9, &request, |reply| reply.responses[0].partition_responses[0].error_code);
    }

    /// Writes records to partition 0 in a transaction, and then commits or aborts it. Either leaves a marker.
    pub fn transact(&self, topic: &str, count: i32, commits: bool) {
        self.find_coordinator(topic, 1);
        let begin = InitProducerIdRequest::default()
            .with_transactional_id(Some(text(topic)))
            .with_transaction_timeout_ms(600_000);
        let InitProducerIdResponse { producer_id: id, producer_epoch: epoch, .. } =
            self.ask(3, &begin, |reply| reply.error_code);
        let partition = add_partitions_to_txn_request::AddPartitionsToTxnTopic::default()
            .with_name(text(topic))
            .with_partitions(vec![0]);
        let add = AddPartitionsToTxnRequest::default()
            .with_v3_and_below_transactional_id(text(topic))
            .with_v3_and_below_producer_id(id)
            .with_v3_and_below_producer_epoch(epoch)
            .with_v3_and_below_topics(vec![partition]);
        self.ask(3, &add, |reply| reply.results_by_topic_v3_and_below[0].results_by_partition[0].partition_error_code);
        self.produce_as(Some((topic, id.0, epoch)), topic, &[(0, count)]);
        let end =
            EndTxnRequest::default().with_transactional_id(text(topic)).with_producer_id(id).with_producer_epoch(epoch);
        self.ask(3, &end.with_committed(commits), |reply| reply.error_code);
    }

    /// The first such call makes the brokers create their own topic for that kind of coordinator.
    fn find_coordinator(&self, key: &str, kind: i8) {
        self.ask(3, &FindCoordinatorRequest::default().with_key(text(key)).with_key_type(kind), |reply| {
            reply.error_code
        });
    }

    /// An offset for each partition, from the first.
    pub fn commit(&self, group: &str, topic: &str, offsets: &[i64]) {
        use offset_commit_request::{OffsetCommitRequestPartition, OffsetCommitRequestTopic};
        self.find_coordinator(group, 0);
        let one = |(number, offset): (i32, &i64)| {
            OffsetCommitRequestPartition::default().with_partition_index(number).with_committed_offset(*offset)
        };
        let topic = OffsetCommitRequestTopic::default()
            .with_name(text(topic))
            .with_partitions((0..).zip(offsets).map(one).collect());
        let request = OffsetCommitRequest::default().with_group_id(text(group)).with_topics(vec![topic]);
        self.ask(8, &request, |reply| reply.topics[0].partitions[0].error_code);
    }

    /// Takes partitions that have one leader, each with an offset. Returns how many records it got from each.
    pub fn fetch(&self, topic: &str, positions: &[(i32, i64)]) -> Vec<i64> {
        use fetch_request::{FetchPartition, FetchTopic};
        let one = |(partition, offset): &(i32, i64)| {
            FetchPartition::default()
                .with_partition(*partition)
                .with_fetch_offset(*offset)
                .with_partition_max_bytes(512)
        };
        let topic = FetchTopic::default().with_topic(text(topic)).with_partitions(positions.iter().map(one).collect());
        let request = FetchRequest::default().with_topics(vec![topic]).with_max_bytes(1 << 20);
        let mut reply = self.ask(11, &request, |reply| reply.responses[0].partitions[0].error_code);
        let count = |(partition, offset): &(i32, i64)| {
            let data = reply.responses[0].partitions.iter_mut().find(|one| one.partition_index == *partition);
            let mut bytes = data.and_then(|data| data.records.take()).unwrap_or_default();
            // The last batch may be cut short.
            let records =
                std::iter::from_fn(|| RecordBatchDecoder::decode(&mut bytes).ok()).flat_map(|batch| batch.records);
            records.filter(|record| record.offset >= *offset).count() as i64
        };
        positions.iter().map(count).collect()
    }

    /// Removes the records of partition 0 before this offset, as retention does.
    pub fn expire(&self, topic: &str, offset: i64) {
        use delete_records_request::{DeleteRecordsPartition, DeleteRecordsTopic};
        let topic = DeleteRecordsTopic::default()
            .with_name(text(topic))
            .with_partitions(vec![DeleteRecordsPartition::default().with_offset(offset)]);
        let request = DeleteRecordsRequest::default().with_topics(vec![topic]).with_timeout_ms(60_000);
        self.ask(2, &request, |reply| reply.topics[0].partitions[0].error_code);
    }

    pub fn await_end(&self, topic: &str, end: i64) {
        use list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
        let topic = ListOffsetsTopic::default()
            .with_name(text(topic))
            .with_partitions(vec![ListOffsetsPartition::default().with_timestamp(-1)]);
        let request = ListOffsetsRequest::default()
            .with_replica_id(BrokerId(-1))
            .with_isolation_level(1)
            .with_topics(vec![topic]);
        eventually("the log to end there", || {
            let offset =
                self.ask(6, &request, |reply| reply.topics[0].partitions[0].error_code).topics[0].partitions[0].offset;
            holds!(offset == end, "{offset}")
        });
    }

    /// Makes a share group, whose consumers take single records and commit no offsets.
    pub fn join_share_group(&self, group: &str, topic: &str) {
        self.find_coordinator(group, 0);
        let request = ShareGroupHeartbeatRequest::default().with_group_id(text(group)).with_member_id(text("member"));
        self.ask(1, &request.with_subscribed_topic_names(Some(vec![text(topic)])), |reply| reply.error_code);
    }

    /// Of the user `reader`, for SCRAM-SHA-256.
    pub fn set_password(&self, password: &str) {
        let (mut salted, salt, rounds) = ([0; 32], b"salt", std::num::NonZero::new(4096).expect("not zero"));
        ring::pbkdf2::derive(ring::pbkdf2::PBKDF2_HMAC_SHA256, rounds, salt, password.as_bytes(), &mut salted);
        let user = alter_user_scram_credentials_request::ScramCredentialUpsertion::default()
            .with_name(text("reader"))
            .with_mechanism(1)
            .with_iterations(4096)
            .with_salt(salt[..].into())
            .with_salted_password(salted.to_vec().into());
        let request = AlterUserScramCredentialsRequest::default().with_upsertions(vec![user]);
        self.ask(0, &request, |reply| reply.results[0].error_code);
    }

    /// Lets the user `reader` describe the topics and groups whose names start like this, or all for `*`, and do nothing else.
    pub fn allow_describing(&self, prefix: &str) {
        let ([topic, group], prefixed, describe, allow) = ([2, 3], if prefix == "*" { 3 } else { 4 }, 8, 3);
        let rule = |kind| {
            let rule =
                create_acls_request::AclCreation::default().with_resource_type(kind).with_resource_name(text(prefix));
            let rule =
                rule.with_resource_pattern_type(prefixed).with_principal(text("User:reader")).with_host(text("*"));
            rule.with_operation(describe).with_permission_type(allow)
        };
        self.ask(2, &CreateAclsRequest::default().with_creations([topic, group].map(rule).into()), |reply| {
            reply.results[0].error_code
        });
    }
}
