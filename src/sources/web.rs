//! The HTTP client of the sources that speak HTTP.

use std::collections::BTreeMap;

use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use reqwest::header::{CACHE_CONTROL, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Certificate, Client, Identity, RequestBuilder, Url, redirect};

use super::access::{BasicAuth, Certificates, read_secret};
use super::fault::Fault;
use super::outside::Resolver;
use crate::text::with_causes;

pub fn header(name: &str, value: &str) -> Option<(HeaderName, HeaderValue)> {
    let (name, mut value) = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok())?;
    value.set_sensitive(true);
    Some((name, value))
}

/// It follows no redirect, so that credentials go nowhere but to the address.
pub fn client(
    address: &Url,
    certificates: &Certificates,
    headers: &BTreeMap<String, String>,
) -> Result<Client, String> {
    // The URL of a request never changes, so a cache on the way could give the same answer for ever.
    let mut all = HeaderMap::from_iter([(CACHE_CONTROL, HeaderValue::from_static("no-cache"))]);
    for (name, value) in headers {
        let (name, value) = header(name, value).ok_or_else(|| format!("headers.{name} is not a valid HTTP header"))?;
        all.insert(name, value);
    }
    let mut builder = Client::builder()
        .user_agent(concat!("trimtab/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .default_headers(all)
        .dns_resolver(Resolver::default());
    if let Some(pem) = &certificates.authority {
        let roots = Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|roots| !roots.is_empty());
        builder = builder.tls_certs_only(roots.ok_or("caFile holds no PEM certificate")?);
    } else if address.scheme() == "http" {
        // Plain HTTP must work on a machine that has no CA roots.
        builder = builder.tls_certs_only([]);
    }
    if let Some(pem) = &certificates.identity {
        let identity = Identity::from_pem(pem.as_bytes());
        builder = builder.identity(identity.map_err(|_| "clientCertFile and clientKeyFile must hold PEM")?);
    }
    builder.build().map_err(|error| with_causes(&error))
}

/// Also returns the password that it sends. The files are read each time, as they rotate.
pub async fn with_login(
    mut request: RequestBuilder,
    basic_auth: &Option<BasicAuth>,
    bearer_token_file: &Option<std::path::PathBuf>,
) -> Result<(RequestBuilder, Option<String>), String> {
    if let Some(path) = bearer_token_file {
        request = request.bearer_auth(read_secret(path).await?);
    }
    let Some(auth) = basic_auth else { return Ok((request, None)) };
    let (username, password) = auth.read().await?;
    Ok((request.basic_auth(username.unwrap_or_default(), Some(&password)), Some(password)))
}

pub fn check_login(
    basic_auth: &Option<BasicAuth>,
    bearer_token_file: &Option<std::path::PathBuf>,
) -> Result<(), String> {
    if bearer_token_file.is_some() && basic_auth.is_some() {
        return Err("set bearerTokenFile or basicAuth, not both".into());
    }
    BasicAuth::needs_username(basic_auth)
}

/// The status and the body, which may have this many MiB.
pub async fn send(request: RequestBuilder, largest: usize) -> Result<(u16, Bytes), Fault> {
    let response = request.send().await.map_err(|error| match error.is_builder() {
        true => "its credentials cannot be sent in a header; check their files".into(),
        false => Fault::of_network(&error.without_url()),
    })?;
    let status = response.status().as_u16();
    match Limited::new(reqwest::Body::from(response), largest << 20).collect().await {
        Ok(body) => Ok((status, body.to_bytes())),
        Err(error) if error.is::<LengthLimitError>() => {
            Err(format!("its reply is larger than the limit of {largest} MiB; make it report less").into())
        }
        Err(error) => Err(Fault::of_network(&*error)),
    }
}

/// For a status that the caller has no better words for.
pub fn refusal(status: u16) -> Fault {
    let remedy = match status {
        300..=399 => "redirects are not followed, so give the final address",
        401 | 403 => return format!("it refuses the credentials (HTTP {status}); check them and their rights").into(),
        400..=428 => "check the address",
        _ => "check its health and its logs",
    };
    format!("it answered HTTP {status}; {remedy}").into()
}
