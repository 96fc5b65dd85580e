//! One GET of one pod's page: with no credentials, no proxy and no redirects.

use std::error::Error;
use std::io::{self, Write};
use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, Instant};

use bytes::Bytes;
use flate2::write::MultiGzDecoder;
use http::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_ENCODING, USER_AGENT};
use http::{HeaderValue, Request, StatusCode, Uri};
use http_body_util::{BodyExt, Empty};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::ConfigExt;

use super::exposition::{Exposition, Figures};
use super::fault::{Fault, LARGEST_PAGE};
use crate::api::Page;

const DEADLINE: Duration = Duration::from_secs(5);
/// Each open connection keeps its buffer. Left to itself, that grows to the size of a page, for each of thousands of pods.
const READ_BUFFER: usize = 16 << 10;
/// Shorter than the 5 s after which Node.js and uvicorn close a connection, so that we never write to one as it closes.
const LONGEST_IDLE: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub struct Client(hyper_util::client::legacy::Client<HttpsConnector<HttpConnector>, Empty<Bytes>>);

/// Link-local addresses are where clouds serve a node's credentials, and no pod has one.
pub fn url(page: &Page, ip: IpAddr, port: u16) -> Option<Uri> {
    let is_link_local = match ip {
        IpAddr::V4(ip) => ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_unicast_link_local(),
    };
    let url = Uri::builder().scheme(if page.is_https { "https" } else { "http" });
    let url = url.authority(SocketAddr::new(ip, port).to_string()).path_and_query(&page.path);
    url.build().ok().filter(|_| !is_link_local && !ip.is_multicast())
}

impl Client {
    pub fn new() -> Result<Self, kube::Error> {
        // A pod's certificate does not name its IP. Nothing secret is sent, so like a kubelet's probe we check none.
        let mut unverified = kube::Config::new(Uri::default());
        (unverified.accept_invalid_certs, unverified.root_cert) = (true, Some(Vec::new()));
        let mut builder = hyper_util::client::legacy::Client::builder(TokioExecutor::new());
        builder.http1_max_buf_size(READ_BUFFER).pool_timer(TokioTimer::new()).pool_idle_timeout(LONGEST_IDLE);
        Ok(Self(builder.build(unverified.rustls_https_connector()?)))
    }

    /// Returns the figures, and when the reply began.
    pub async fn read(&self, url: Uri, page: &Page) -> Result<(Figures, Instant), Fault> {
        tokio::time::timeout(DEADLINE, self.get(url, page)).await.unwrap_or(Err(Fault::TimedOut))
    }

    async fn get(&self, url: Uri, page: &Page) -> Result<(Figures, Instant), Fault> {
        let mut request = Request::new(Empty::new());
        *request.uri_mut() = url;
        let headers = [
            (ACCEPT, "text/plain;version=0.0.4,application/openmetrics-text;version=1.0.0;q=0.5,*/*;q=0.1"),
            (ACCEPT_ENCODING, "gzip"),
            (USER_AGENT, concat!("trimtab/", env!("CARGO_PKG_VERSION"))),
        ];
        request.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
        let response = self.0.request(request).await.map_err(|error| fault_of(&error))?;
        if response.status() != StatusCode::OK {
            return Err(Fault::Status(response.status().as_u16()));
        }
        let (began, mut exposition) = (Instant::now(), Exposition::new(page));
        let is_gzip = response.headers().get(CONTENT_ENCODING).is_some_and(|encoding| encoding == "gzip");
        let copied = if is_gzip {
            let mut decoder = MultiGzDecoder::new(&mut exposition);
            copy(response.into_body(), &mut decoder).await.and_then(|()| decoder.try_finish())
        } else {
            copy(response.into_body(), &mut exposition).await
        };
        copied.map_err(|_| exposition.fault().unwrap_or(Fault::Broken))?;
        Ok((exposition.finish()?, began))
    }
}

async fn copy(mut body: impl BodyExt<Data = Bytes> + Unpin, to: &mut impl Write) -> io::Result<()> {
    let mut received = 0;
    // Compressed data can go on for ever and yield nothing, so it has a limit of its own.
    while received <= LARGEST_PAGE {
        let Some(frame) = body.frame().await else { return Ok(()) };
        let data = frame.ok().ok_or(io::ErrorKind::UnexpectedEof)?.into_data().unwrap_or_default();
        received += data.len();
        to.write_all(&data)?;
    }
    Err(io::ErrorKind::FileTooLarge.into())
}

fn fault_of(error: &hyper_util::client::legacy::Error) -> Fault {
    let mut causes = std::iter::successors(error.source(), |cause| (*cause).source());
    match causes.find_map(|cause| cause.downcast_ref::<io::Error>()).map(io::Error::kind) {
        Some(io::ErrorKind::ConnectionRefused) => Fault::Refused,
        Some(io::ErrorKind::HostUnreachable | io::ErrorKind::NetworkUnreachable | io::ErrorKind::PermissionDenied) => {
            Fault::Unreachable
        }
        _ => Fault::Broken,
    }
}
