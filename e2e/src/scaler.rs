//! A server of KEDA's external scaler protocol. It writes gRPC and protobuf by hand, so it shares no mistake with the client.

use std::convert::Infallible;
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, HeaderName, HeaderValue, Uri};
use futures_util::stream;
use http_body::Frame;
use http_body_util::StreamBody;
use parking_lot::Mutex;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

#[derive(Default)]
pub struct Scaler {
    /// Each metric's name, its target and its values.
    pub metrics: Vec<(&'static str, f64, Vec<f64>)>,
    pub is_active: bool,
    /// The method that fails.
    pub broken: &'static str,
    pub streams: Vec<UnboundedSender<Frame<Bytes>>>,
    pub last_reference: Bytes,
}

/// A field of text or with a message, under 128 bytes long.
pub fn nested(field: u8, bytes: &[u8]) -> Vec<u8> {
    [&[field << 3 | 2, bytes.len() as u8], bytes].concat()
}

/// Small whole numbers go in field 2, as from older scalers, and others in field 3.
fn amount(name: &str, number: f64) -> Vec<u8> {
    let is_small = number.fract() == 0.0 && (0.0..128.0).contains(&number);
    let number =
        if is_small { vec![2 << 3, number as u8] } else { [&[3 << 3 | 1][..], &number.to_le_bytes()].concat() };
    nested(1, &[nested(1, name.as_bytes()), number].concat())
}

pub fn framed(message: &[u8]) -> Frame<Bytes> {
    Frame::data([&[0][..], &(message.len() as u32).to_be_bytes(), message].concat().into())
}

pub fn routes(scaler: &Arc<Mutex<Scaler>>) -> Router {
    let scaler = scaler.clone();
    routes_by_request(move |_| scaler.clone())
}

/// For a server that answers differently for each object.
pub fn routes_by_request(choose: impl Fn(&[u8]) -> Arc<Mutex<Scaler>> + Clone + Send + Sync + 'static) -> Router {
    Router::new().fallback(async move |uri: Uri, body: Bytes| {
        let scaler = choose(&body);
        let (mut scaler, (frames, mut sent)) = (scaler.lock(), unbounded_channel());
        let method = uri.path().strip_prefix("/externalscaler.ExternalScaler/").expect("a method");
        let reply: Option<Vec<u8>> = match method {
            "GetMetricSpec" => {
                Some(scaler.metrics.iter().flat_map(|(name, target, _)| amount(name, *target)).collect())
            }
            "GetMetrics" => (scaler.metrics.iter().find(|(name, ..)| body.ends_with(&nested(2, name.as_bytes()))))
                .map(|(name, _, values)| values.iter().flat_map(|value| amount(name, *value)).collect()),
            "IsActive" => {
                scaler.last_reference = body.slice(5..);
                Some(vec![1 << 3, scaler.is_active.into()])
            }
            _ => None,
        };
        if method == "StreamIsActive" {
            scaler.streams.push(frames);
        } else {
            let reply = reply.filter(|_| method != scaler.broken);
            let end = [("grpc-status", if reply.is_some() { "0" } else { "13" }), ("grpc-message", "hunter2")];
            let end = HeaderMap::from_iter(
                end.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value))),
            );
            reply
                .iter()
                .map(|reply| framed(reply))
                .chain([Frame::trailers(end)])
                .for_each(|frame| frames.send(frame).expect("we hold the other end"));
        }
        let frames =
            stream::poll_fn(move |context| sent.poll_recv(context).map(|frame| frame.map(Ok::<_, Infallible>)));
        ([("content-type", "application/grpc")], Body::new(StreamBody::new(frames)))
    })
}
