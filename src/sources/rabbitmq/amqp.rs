//! AMQP, with a connection for each virtual host. A passive declare creates nothing, and tells only what waits.

use std::sync::Arc;
use std::time::Duration;

use lapin::options::QueueDeclareOptions;
use lapin::protocol::{AMQPErrorKind, AMQPHardError, AMQPSoftError};
use lapin::runtime::default_runtime;
use lapin::tcp::{OwnedIdentity, OwnedTLSConfig};
use lapin::uri::{AMQPScheme, AMQPUri, AMQPUserInfo, SASLMechanism};
use lapin::{AsyncTcpStream, Channel, Connection, ConnectionProperties, ErrorKind};
use reqwest::Url;
use tokio::sync::Mutex;

use super::{NO_QUEUE, NO_VHOST};
use crate::api::RabbitQueues;
use crate::engine::Queue;
use crate::sources::access::{BasicAuth, Certificates, refuse};
use crate::sources::fault::{Fault, WRONG_LOGIN, in_time};
use crate::sources::link::{Link, Recent};
use crate::sources::outside;

const UNUSED_LASTS: Duration = Duration::from_secs(300);

pub struct Amqp {
    uri: AMQPUri,
    tls: OwnedTLSConfig,
    login: Option<BasicAuth>,
    timeout: Duration,
    vhosts: Recent<String, Link<Arc<Session>>>,
}

struct Session {
    connection: Connection,
    /// The broker closes it at each refusal.
    channel: Mutex<Option<Channel>>,
}

impl Amqp {
    pub fn new(
        address: Url,
        certificates: &Certificates,
        login: Option<BasicAuth>,
        timeout: Duration,
    ) -> Result<Self, String> {
        refuse([
            (address.path().len() > 1, "an amqp address must have no path; each metric names its own vhost"),
            (certificates.are_given() && address.scheme() == "amqp", "certificates need an amqps:// address"),
            (
                login.is_none() && certificates.identity.is_none(),
                "set basicAuth, or a client certificate to log in with",
            ),
        ])?;
        if certificates.are_given() {
            certificates.client_config()?;
        }
        let mut uri: AMQPUri =
            address.as_str().parse().map_err(|_| "address must be amqp://HOST:PORT or amqps://HOST:PORT")?;
        uri.query.connection_timeout = u64::try_from(timeout.as_millis()).ok();
        uri.query.auth_mechanism = login.is_none().then_some(SASLMechanism::External);
        let identity =
            certificates.identity.clone().map(|pem| OwnedIdentity::PKCS8 { pem: pem.clone().into(), key: pem.into() });
        let tls = OwnedTLSConfig { identity, cert_chain: certificates.authority.clone() };
        Ok(Self { uri, tls, login, timeout, vhosts: Recent::new(UNUSED_LASTS) })
    }

    /// Being refused the default virtual host still shows that the login works.
    pub async fn check(&self) -> Result<(), Fault> {
        in_time(self.timeout, self.connect("/")).await.err().filter(|fault| *fault != NO_VHOST).map_or(Ok(()), Err)
    }

    pub async fn read(&self, vhost: &str, names: &[&RabbitQueues]) -> Result<Vec<Result<Queue, Fault>>, Fault> {
        let link = self.vhosts.get(vhost.to_owned());
        let is_open = |session: &Arc<Session>, _| session.connection.status().connected();
        let mut results = Vec::new();
        for name in names {
            let (since, session) = match link.get(is_open, in_time(self.timeout, self.connect(vhost))).await {
                Ok(link) => link,
                Err(fault) => {
                    results.resize(names.len(), Err(fault));
                    break;
                }
            };
            let result = in_time(self.timeout, session.count(name)).await;
            // One queue that hangs blocks its channel, so the others go on with a new connection.
            if matches!(result, Err(Fault::Server(_) | Fault::Late(_))) {
                link.discard(since);
            }
            results.push(result);
        }
        Ok(results)
    }

    async fn connect(&self, vhost: &str) -> Result<Arc<Session>, Fault> {
        let mut uri = AMQPUri { vhost: vhost.into(), ..self.uri.clone() };
        if let Some(login) = &self.login {
            let (username, password) = login.read().await?;
            uri.authority.userinfo = AMQPUserInfo { username: username.unwrap_or_default(), password };
        }
        let addresses = outside::resolve(uri.authority.host.trim_matches(['[', ']']), uri.authority.port).await;
        let (addresses, tls) = (addresses.map_err(|error| Fault::of_network(&error))?, self.tls.clone());
        let dial = async move |uri: AMQPUri, runtime| {
            let host = uri.authority.host.trim_matches(['[', ']']);
            let stream = AsyncTcpStream::connect(&runtime, addresses.clone()).await?;
            Ok(if uri.scheme == AMQPScheme::AMQPS { stream.into_tls(host, tls.as_ref()).await? } else { stream })
        };
        let properties = ConnectionProperties::default().with_connection_name("trimtab".into());
        let connection = Connection::connector(uri, default_runtime()?, dial, properties).await.map_err(|error| {
            match code(&error) {
                Some(AMQPErrorKind::Soft(AMQPSoftError::ACCESSREFUSED)) => WRONG_LOGIN.into(),
                Some(AMQPErrorKind::Hard(AMQPHardError::NOTALLOWED)) => NO_VHOST,
                _ => Fault::from(error),
            }
        })?;
        Ok(Arc::new(Session { connection, channel: Mutex::default() }))
    }
}

impl Session {
    async fn count(&self, wanted: &RabbitQueues) -> Result<Queue, Fault> {
        if wanted.combine.is_some() {
            return Err(Fault::Queue(
                "AMQP cannot list queues; for queuePattern, give the source the management API's address",
            ));
        }
        let mut place = self.channel.lock().await;
        let channel = match place.take() {
            Some(channel) => channel,
            None => self.connection.create_channel().await?,
        };
        let passive = QueueDeclareOptions { passive: true, ..QueueDeclareOptions::default() };
        let queue = channel.queue_declare(wanted.name.as_str().into(), passive, Default::default()).await?;
        *place = Some(channel);
        Ok(Queue { waiting: queue.message_count().into(), ..Queue::default() })
    }
}

fn code(error: &lapin::Error) -> Option<&AMQPErrorKind> {
    if let ErrorKind::ProtocolError(error) = error.kind() { Some(error.kind()) } else { None }
}

impl From<lapin::Error> for Fault {
    fn from(error: lapin::Error) -> Self {
        match code(&error) {
            Some(AMQPErrorKind::Soft(AMQPSoftError::NOTFOUND)) => NO_QUEUE,
            Some(AMQPErrorKind::Soft(AMQPSoftError::RESOURCELOCKED)) => {
                Self::Queue("the queue is exclusive to one consumer; give the source the management API's address")
            }
            Some(AMQPErrorKind::Soft(_)) => {
                Self::Queue("its user may not see this queue; give it a permission on the queue")
            }
            Some(AMQPErrorKind::Hard(_)) => "it closed the connection; check its health and its logs".into(),
            None => Self::of_network(&error),
        }
    }
}
