//! No reply of Kafka's panics, in any version. libFuzzer's own limit catches one that reserves memory by a claim.

#![no_main]

use trimtab_fuzz::kafka::*;

fn decode<R: Reply>(bytes: &[u8], version: u8) -> Option<R> {
    R::decode([&[0; 4], bytes].concat().into(), (version % 14).into(), 0)
}

libfuzzer_sys::fuzz_target!(|input: (u8, &[u8])| {
    let (version, bytes) = input;
    decode::<Versions>(bytes, version);
    decode::<Handshake>(bytes, version);
    decode::<Challenge>(bytes, version);
    decode::<Coordinators>(bytes, version);
    decode::<Committed>(bytes, version);
    decode::<Metadata>(bytes, version);
    decode::<Listed>(bytes, version);
    decode::<Groups>(bytes, version);
    let topics = decode::<Fetched>(bytes, version).into_iter().flat_map(|fetched| fetched.0);
    let batches: usize = topics.flat_map(|(_, partitions)| partitions).map(|records| records.batches().count()).sum();
    assert!(batches <= bytes.len());
});
