//! Every request that Trimtab sends to Kafka. None of them changes a topic or a group.

use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion};

pub trait Call: Encodable + HeaderVersion + Sync {
    const KEY: i16;
    /// The one version that we send. Kafka has had each of those since 3.0.
    const VERSION: i16;
    type Response: Decodable + HeaderVersion;
}

// kafka-protocol has such a trait too, but only together with all the code that a broker needs.
macro_rules! calls {
    ($($key:ident $version:literal: $request:ty => $response:ty,)*) => {$(
        impl Call for $request {
            const KEY: i16 = ApiKey::$key as i16;
            const VERSION: i16 = $version;
            type Response = $response;
        }
    )*};
}

calls! {
    ApiVersions 0: ApiVersionsRequest => ApiVersionsResponse,
    SaslHandshake 1: SaslHandshakeRequest => SaslHandshakeResponse,
    SaslAuthenticate 1: SaslAuthenticateRequest => SaslAuthenticateResponse,
    FindCoordinator 4: FindCoordinatorRequest => FindCoordinatorResponse,
    OffsetFetch 8: OffsetFetchRequest => OffsetFetchResponse,
    Metadata 9: MetadataRequest => MetadataResponse,
    ListOffsets 6: ListOffsetsRequest => ListOffsetsResponse,
    Fetch 12: FetchRequest => FetchResponse,
}
