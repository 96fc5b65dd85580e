//! One number from a query to PostgreSQL, which can change nothing.

mod fault;

use std::sync::Mutex;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_postgres::config::SslMode;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Config, NoTls, SimpleQueryMessage};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::access::{self, BasicAuth, Certificates, CommonKeys, refuse, server_config};
use super::broker::{SingleBroker, amount};
use super::fault::{Fault, in_time};
use super::{outside, servers};
use crate::api::QueueName;
use crate::engine::Queue;
use crate::lanes::Missed;
use crate::lock::lock;

const CONNECTIONS: usize = 4;
/// Queries that have failed slowly may take only this many of them.
const CONNECTIONS_FOR_RETRIES: usize = 2;
/// A connection ends when it has carried this many bytes, so that no query can fill the operator's memory.
const MOST_READ: u64 = 16 << 20;
/// The server cancels a query at the timeout, and gets this much longer to say so.
const GRACE: Duration = Duration::from_secs(2);

server_config! {
    pub struct ServerConfig {
        address: String,
        #[serde(default)]
        tls: bool,
    }
}

pub struct Server {
    config: ServerConfig,
    address: (String, u16),
    database: String,
    tls: Option<MakeRustlsConnect>,
    idle: Mutex<Vec<Session>>,
    places: Semaphore,
    places_for_retries: Semaphore,
}

/// A connection, and the task that drives it.
struct Session(Client, JoinHandle<()>);

impl Drop for Session {
    fn drop(&mut self) {
        self.1.abort();
    }
}

impl servers::Server for Server {
    type Config = ServerConfig;
    const KEY: &str = "postgres";
    const TITLE: &str = "Postgres";

    fn new(config: &ServerConfig, certificates: &Certificates) -> Result<Self, String> {
        let wanted = "a postgres:// URL with a database, such as postgres://db.shop:5432/shop";
        let url = access::url(&config.address, &["postgres", "postgresql"], wanted)?;
        let database = percent_encoding::percent_decode_str(url.path().trim_start_matches('/')).decode_utf8_lossy();
        BasicAuth::needs_username(&config.basic_auth)?;
        refuse([
            (database.is_empty(), &format!("address must be {wanted}")),
            (
                config.basic_auth.is_none(),
                "basicAuth must be set; with a client certificate, its passwordFile may be /dev/null",
            ),
            (config.namespaces.is_none(), "namespaces must be set, since those can run any SELECT as this user"),
        ])?;
        Ok(Self {
            config: config.clone(),
            address: (access::host(&url), url.port().unwrap_or(5432)),
            database: database.into_owned(),
            tls: certificates.client_config_if(config.tls)?.map(MakeRustlsConnect::new),
            idle: Mutex::default(),
            places: Semaphore::new(CONNECTIONS),
            places_for_retries: Semaphore::new(CONNECTIONS_FOR_RETRIES),
        })
    }

    async fn check(&self) -> Result<(), String> {
        Ok(self.read(&"SELECT 1".into(), false).await.map(drop)?)
    }
}

impl SingleBroker for Server {
    type Name = String;

    fn name(name: &QueueName) -> Option<&String> {
        if let QueueName::Postgres(query) = name { Some(query) } else { None }
    }

    async fn read(&self, query: &String, is_retry: bool) -> Result<Queue, Fault> {
        let limit = self.config.timeout();
        let _aside = if is_retry { self.places_for_retries.acquire().await.ok() } else { None };
        let _place = timeout(limit * 3, self.places.acquire()).await.map_err(|_| Missed::Turn(limit * 3))?;
        loop {
            let old = lock(&self.idle).pop();
            let is_old = old.is_some();
            let session = match old {
                Some(session) => session,
                None => in_time(limit, self.connect()).await?,
            };
            let run = timeout(limit + GRACE, self.run(&session.0, query)).await;
            match run.map_err(|_| Missed::Deadline(limit))? {
                Ok(number) => {
                    lock(&self.idle).push(session);
                    return Ok(Queue { waiting: number?, ..Queue::default() });
                }
                // The server may merely have closed an old connection, so a new one gets a try before anyone is told.
                Err(_) if is_old => {}
                Err(fault) => return Err(fault),
            }
        }
    }
}

impl Server {
    async fn connect(&self) -> Result<Session, Fault> {
        let mut config = Config::new();
        if let Some(auth) = &self.config.basic_auth {
            let (username, password) = auth.read().await?;
            config.user(username.unwrap_or_default()).password(password);
        }
        config.dbname(&self.database).application_name("trimtab");
        let socket =
            outside::connect(&self.address.0, self.address.1).await.map_err(|error| Fault::of_network(&error))?;
        let (reader, writer) = socket.into_split();
        let socket = tokio::io::join(reader.take(MOST_READ), writer);
        Ok(match self.tls.clone() {
            Some(mut tls) => {
                let Ok(tls) = MakeTlsConnect::<TcpStream>::make_tls_connect(&mut tls, &self.address.0);
                let (client, connection) = config.ssl_mode(SslMode::Require).connect_raw(socket, tls).await?;
                Session(client, tokio::spawn(async { _ = connection.await }))
            }
            None => {
                let (client, connection) = config.ssl_mode(SslMode::Disable).connect_raw(socket, NoTls).await?;
                Session(client, tokio::spawn(async { _ = connection.await }))
            }
        })
    }

    /// After an outer error the connection is of no further use.
    async fn run(&self, client: &Client, query: &str) -> Result<Result<f64, Fault>, Fault> {
        let limit = self.config.timeout().as_millis();
        client.batch_execute(&format!("START TRANSACTION READ ONLY; SET LOCAL statement_timeout = {limit}")).await?;
        let result = first_rows(client, query).await;
        // Advisory locks would outlive the transaction.
        let end = client.batch_execute("ROLLBACK; SELECT pg_advisory_unlock_all()").await;
        end.map_err(
            |_| "the connection broke during the query; check the server's health, and that the result is small",
        )?;
        Ok(result.map_err(fault::of_query).and_then(|rows| number(&rows)))
    }
}

/// A cursor takes only a SELECT, and gives rows as text and a few at a time. `execute` takes only one statement.
async fn first_rows(client: &Client, query: &str) -> Result<Vec<SimpleQueryMessage>, tokio_postgres::Error> {
    client.execute(&format!("DECLARE result NO SCROLL CURSOR FOR {query}"), &[]).await?;
    client.simple_query("FETCH 1 FROM result").await
}

fn number(reply: &[SimpleQueryMessage]) -> Result<f64, Fault> {
    let row =
        reply.iter().find_map(|message| if let SimpleQueryMessage::Row(row) = message { Some(row) } else { None });
    let row =
        row.ok_or(Fault::Queue("the query gave no row, and unknown is not zero; use an aggregate such as count(*)"))?;
    let text =
        row.try_get(0).ok().filter(|_| row.len() == 1).ok_or(Fault::Queue("the query must give exactly one column"))?;
    let text = text
        .ok_or(Fault::Queue("the query gave NULL, and unknown is not zero; use COALESCE(..., 0) if it means none"))?;
    amount(
        text.trim()
            .parse()
            .map_err(|_| Fault::Queue("the result is not a number; for an interval, use extract(epoch FROM ...)"))?,
    )
}
