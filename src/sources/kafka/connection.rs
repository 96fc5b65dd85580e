//! One connection to one broker, with one call on it at a time.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::{BufMut, Bytes, BytesMut};
use kafka_protocol::messages::{
    ApiVersionsRequest, RequestHeader, ResponseHeader, SaslAuthenticateRequest, SaslHandshakeRequest,
};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, StrBytes};
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio_rustls::TlsConnector;

use super::fault::{NOT_KAFKA, checked};
use super::login::Login;
use super::requests::Call;
use crate::sources::fault::Fault;
use crate::sources::outside;

const LARGEST_REPLY: u32 = 64 << 20;

/// A host and a port.
pub type Address = (String, u16);

trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

pub struct Dialer {
    tls: Option<TlsConnector>,
    login: Option<Login>,
}

pub struct Connection {
    socket: Box<dyn Socket>,
    last_call: i32,
    /// The versions that the broker takes, by the key of the request.
    versions: BTreeMap<i16, std::ops::RangeInclusive<i16>>,
}

fn broken(error: std::io::Error) -> Fault {
    match error.kind() {
        // This is how a broker refuses a client that has not logged in.
        std::io::ErrorKind::UnexpectedEof => "it closed the connection; check its health, tls and sasl".into(),
        _ => Fault::of_network(&error),
    }
}

impl Dialer {
    pub fn new(tls: Option<rustls::ClientConfig>, login: Option<Login>) -> Self {
        Self { tls: tls.map(|config| Arc::new(config).into()), login }
    }

    pub async fn connect(&self, (host, port): &Address) -> Result<Connection, Fault> {
        let plain = outside::connect(host, *port).await.map_err(broken)?;
        let socket: Box<dyn Socket> = match &self.tls {
            Some(tls) => {
                let name =
                    ServerName::try_from(host.clone()).map_err(|_| "a broker's host name is invalid; check it")?;
                Box::new(tls.connect(name, plain).await.map_err(broken)?)
            }
            None => Box::new(plain),
        };
        let mut connection = Connection { socket, last_call: 0, versions: BTreeMap::new() };
        let offered = connection.exchange(&ApiVersionsRequest::default()).await?.api_keys;
        connection.versions = offered.iter().map(|key| (key.api_key, key.min_version..=key.max_version)).collect();
        if let Some(login) = &self.login {
            connection.log_in(login).await.inspect_err(|_| login.doubt())?;
        }
        Ok(connection)
    }
}

impl Connection {
    async fn log_in(&mut self, login: &Login) -> Result<(), Fault> {
        let mechanism = StrBytes::from_static_str(login.mechanism());
        checked(self.call(&SaslHandshakeRequest::default().with_mechanism(mechanism)).await?.error_code)?;
        let (mut session, mut challenge) = (login.start().await?, None);
        while let Some(words) = session.answer(challenge.as_deref())? {
            let reply = self.call(&SaslAuthenticateRequest::default().with_auth_bytes(words.into())).await?;
            checked(reply.error_code)?;
            challenge = Some(reply.auth_bytes);
        }
        Ok(())
    }

    pub async fn call<R: Call>(&mut self, request: &R) -> Result<R::Response, Fault> {
        if !self.versions.get(&R::KEY).is_some_and(|offered| offered.contains(&R::VERSION)) {
            return Err(
                "it lacks a request that Trimtab needs; it must speak the protocol of Kafka 3.0 or later".into()
            );
        }
        self.exchange(request).await
    }

    async fn exchange<R: Call>(&mut self, request: &R) -> Result<R::Response, Fault> {
        self.last_call = self.last_call.wrapping_add(1);
        let header = RequestHeader::default()
            .with_request_api_key(R::KEY)
            .with_request_api_version(R::VERSION)
            .with_correlation_id(self.last_call)
            .with_client_id(Some(StrBytes::from_static_str("trimtab")));
        let mut message = BytesMut::new();
        (header
            .encode(&mut message, R::header_version(R::VERSION))
            .and_then(|()| request.encode(&mut message, R::VERSION)))
        .map_err(|_| "a request could not be written; please report this bug")?;
        let mut frame = Vec::with_capacity(message.len() + 4);
        frame.put_u32(u32::try_from(message.len()).unwrap_or(u32::MAX));
        frame.put(message);
        self.socket.write_all(&frame).await.map_err(broken)?;
        self.socket.flush().await.map_err(broken)?;

        let length = self.socket.read_u32().await.map_err(broken)?;
        if length > LARGEST_REPLY {
            return Err(NOT_KAFKA.into());
        }
        let mut reply = vec![0; length as usize];
        self.socket.read_exact(&mut reply).await.map_err(broken)?;
        let mut reply = Bytes::from(reply);
        let header = ResponseHeader::decode(&mut reply, R::Response::header_version(R::VERSION)).ok();
        let header = header.filter(|header| header.correlation_id == self.last_call);
        Ok(header.and_then(|_| R::Response::decode(&mut reply, R::VERSION).ok()).ok_or(NOT_KAFKA)?)
    }
}
