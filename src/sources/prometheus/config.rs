//! One server's entry in the config file, and the client and requests that follow from it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use reqwest::header::{AUTHORIZATION, CACHE_CONTROL, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Certificate, Client, Identity, RequestBuilder, Url, redirect};
use serde::Deserialize;

use crate::sources::access::{self, BasicAuth, Certificates, read_secret};
use crate::text::with_causes;

/// Proxies commonly refuse a request line of 8 kB.
const LONGEST_URL: usize = 7000;

/// No `Debug`: headers may hold credentials.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ServerConfig {
    address: String,
    ca_file: Option<PathBuf>,
    bearer_token_file: Option<PathBuf>,
    basic_auth: Option<BasicAuth>,
    client_cert_file: Option<PathBuf>,
    client_key_file: Option<PathBuf>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    #[serde(default)]
    query_parameters: BTreeMap<String, String>,
    timeout_seconds: Option<u16>,
    pub(super) namespaces: Option<Vec<String>>,
}

impl ServerConfig {
    pub(super) fn timeout(&self) -> Duration {
        access::timeout(self.timeout_seconds)
    }

    pub(super) fn certificates(&self) -> Result<Certificates, String> {
        Certificates::read(&self.ca_file, &self.client_cert_file, &self.client_key_file)
    }

    pub(super) fn client(&self, certificates: &Certificates) -> Result<Client, String> {
        access::check_timeout(self.timeout_seconds)?;
        if self.bearer_token_file.is_some() && self.basic_auth.is_some() {
            return Err("set bearerTokenFile or basicAuth, not both".into());
        }
        if self.basic_auth.as_ref().is_some_and(|auth| auth.usernames() != 1) {
            return Err("basicAuth needs exactly one of username and usernameFile".into());
        }
        // The URL of a query never changes, so a cache on the way could give the same answer for ever.
        let mut headers = HeaderMap::from_iter([(CACHE_CONTROL, HeaderValue::from_static("no-cache"))]);
        for (name, value) in &self.headers {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            let (name, mut value) = header.ok_or_else(|| format!("headers.{name} is not a valid HTTP header"))?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }

        let mut builder = Client::builder()
            .user_agent(concat!("trimtab/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .default_headers(headers);
        if let Some(pem) = &certificates.authority {
            let roots = Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|roots| !roots.is_empty());
            builder = builder.tls_certs_only(roots.ok_or("caFile holds no PEM certificate")?);
        }
        if self.url("query")?.scheme() == "http" && certificates.authority.is_none() {
            // Plain HTTP must work on a machine that has no CA roots.
            builder = builder.tls_certs_only([]);
        }
        if let Some(pem) = &certificates.identity {
            let identity = Identity::from_pem(pem.as_bytes());
            builder = builder.identity(identity.map_err(|_| "clientCertFile and clientKeyFile must hold PEM")?);
        }
        builder.build().map_err(|error| with_causes(&error))
    }

    fn url(&self, endpoint: &str) -> Result<Url, String> {
        let url = Url::parse(&self.address).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or("address must be an http or https URL, such as http://prometheus.monitoring:9090")?;
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
            return Err("address must hold no credentials and no query; use basicAuth or queryParameters".into());
        }
        url.set_path(&format!("{}/api/v1/{endpoint}", url.path().trim_end_matches('/')));
        if !self.query_parameters.is_empty() {
            url.query_pairs_mut().extend_pairs(&self.query_parameters);
        }
        Ok(url)
    }

    /// The request, and the texts in it that no message may repeat. Credentials are read each time, as they rotate.
    pub(super) async fn request(
        &self,
        client: &Client,
        endpoint: &str,
        form: &[(&str, &str)],
    ) -> Result<(RequestBuilder, Vec<String>), String> {
        let timeout = self.timeout().as_secs().to_string();
        let form = [form, &[("timeout", &timeout)]].concat();
        let mut url = self.url(endpoint)?;
        url.query_pairs_mut().extend_pairs(&form);
        // Some servers allow only GET, such as Thanos' port for tenants on OpenShift.
        let mut request = if url.as_str().len() <= LONGEST_URL {
            client.get(url)
        } else {
            client.post(self.url(endpoint)?).form(&form)
        };
        let mut secrets: Vec<String> = self.headers.values().cloned().collect();
        if let Some(path) = &self.bearer_token_file {
            request = request.bearer_auth(read_secret(path).await?);
        }
        if let Some(auth) = &self.basic_auth {
            let (username, password) = auth.read().await?;
            request = request.basic_auth(username.unwrap_or_default(), Some(&password));
            secrets.push(password);
        }
        let built = request.build().map_err(|_| "its credentials cannot be sent in a header; check their files")?;
        secrets.extend(built.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok()).map(str::to_owned));
        // In `Bearer abc`, the last word is the secret. Very short ones would only garble the message.
        let last_words: Vec<_> = secrets.iter().filter_map(|one| Some(one.rsplit_once(' ')?.1.to_owned())).collect();
        secrets.extend(last_words);
        secrets.retain(|secret| secret.len() >= 4);
        Ok((RequestBuilder::from_parts(client.clone(), built), secrets))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[tokio::test]
    #[expect(deprecated, reason = "ring is the provider that the binary uses")]
    async fn a_query_goes_by_get_unless_it_is_too_long() {
        let _ = rustls::crypto::ring::default_provider().install_default();
        let config = json!({"address": "http://thanos/x", "queryParameters": {"namespace": "shop"}});
        let config = ServerConfig::deserialize(config).unwrap();
        let client = config.client(&config.certificates().unwrap()).unwrap();
        let sent = async |query: &str| {
            let request = config.request(&client, "query", &[("query", query)]).await.unwrap().0.build().unwrap();
            let body = request.body().and_then(|body| body.as_bytes()).unwrap_or_default();
            format!("{} {} {}", request.method(), request.url(), String::from_utf8_lossy(body))
        };
        let url = "http://thanos/x/api/v1/query?namespace=shop";
        assert_eq!(sent("a + b&").await, format!("GET {url}&query=a+%2B+b%26&timeout=10 "));
        assert_eq!(sent(&"{".repeat(2400)).await, format!("POST {url} query={}&timeout=10", "%7B".repeat(2400)));
    }
}
