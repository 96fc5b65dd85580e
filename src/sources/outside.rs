//! The only way in which a configured server reaches the network or a credential. The operator's own process may reach
//! anything. A team's reader is [confined](confine) for its whole life, to an allow list and to the secrets that it is handed.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use tokio::net::TcpStream;

use super::allow::AllowList;
use crate::lock::lock;

static ALLOW_LIST: OnceLock<AllowList> = OnceLock::new();
/// By the name that stands in a config in place of a file's.
static SECRETS: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());
/// The latest of the allow list's refusals, newest first.
static REFUSALS: Mutex<VecDeque<String>> = Mutex::new(VecDeque::new());
const REFUSALS_KEPT: usize = 64;

pub fn confine(allow_list: AllowList) {
    ALLOW_LIST.get_or_init(|| allow_list);
}

pub fn is_confined() -> bool {
    ALLOW_LIST.get().is_some()
}

pub fn hand_over(secrets: BTreeMap<String, String>) {
    lock(&SECRETS).extend(secrets);
}

pub fn read_file(path: &Path) -> Result<String, String> {
    match is_confined() {
        true => path
            .to_str()
            .and_then(|name| lock(&SECRETS).get(name).cloned())
            .ok_or("a secret is missing; please report this bug".into()),
        false => std::fs::read_to_string(path)
            .map_err(|error| format!("cannot read {}: {error}; check that the file is mounted", path.display())),
    }
}

fn check(host: &str, address: IpAddr) -> Result<(), String> {
    ALLOW_LIST.get().map_or(Ok(()), |list| list.check(host, address)).inspect_err(|refusal| {
        let mut refusals = lock(&REFUSALS);
        refusals.retain(|other| other != refusal);
        refusals.push_front(refusal.clone());
        refusals.truncate(REFUSALS_KEPT);
    })
}

/// Finds one of our refusals again in the error that a client library made of it. A server's imitation is none.
pub fn refusal_in(text: &str) -> Option<String> {
    lock(&REFUSALS).iter().find(|refusal| text.contains(*refusal)).cloned()
}

/// Clients ask no resolver about a host that is an IP address, so such a host is checked here.
pub fn check_host(host: &str) -> Result<(), String> {
    host.parse().map_or(Ok(()), |address| check(host, address))
}

/// The addresses that may be dialled. Callers dial exactly these, so no second lookup can give another answer.
pub async fn resolve(host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    let (mut addresses, mut refusal) = (Vec::new(), None);
    for address in tokio::net::lookup_host((host, port)).await? {
        match check(host, address.ip()) {
            Ok(()) => addresses.push(address),
            Err(why) => refusal = refusal.or(Some(why)),
        }
    }
    refusal.filter(|_| addresses.is_empty()).map_or(Ok(addresses), |why| Err(io::Error::other(why)))
}

pub async fn connect(host: &str, port: u16) -> io::Result<TcpStream> {
    let socket = TcpStream::connect(&resolve(host, port).await?[..]).await?;
    let _ = socket.set_nodelay(true);
    Ok(socket)
}

/// [`resolve`], for the client libraries that take a resolver.
#[derive(Clone, Default)]
pub struct Resolver {
    /// Redis' cluster client swallows the errors of the nodes that it discovers, so the last refusal is kept for its user.
    pub refusal: Arc<Mutex<Option<String>>>,
}

impl reqwest::dns::Resolve for Resolver {
    fn resolve(&self, name: reqwest::dns::Name) -> reqwest::dns::Resolving {
        Box::pin(async move { Ok(Box::new(resolve(name.as_str(), 0).await?.into_iter()) as _) })
    }
}

impl redis::io::AsyncDNSResolver for Resolver {
    fn resolve<'a, 'b: 'a>(
        &'a self,
        host: &'b str,
        port: u16,
    ) -> redis::RedisFuture<'a, Box<dyn Iterator<Item = SocketAddr> + Send + 'a>> {
        let note = |error: &io::Error| *lock(&self.refusal) = refusal_in(&error.to_string());
        Box::pin(async move { Ok(Box::new(resolve(host, port).await.inspect_err(note)?.into_iter()) as _) })
    }
}
