//! The keys that every kind of server has in the config file: credentials, certificates, a timeout and namespaces.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use reqwest::Url;
use rustls::ClientConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls_platform_verifier::BuilderVerifierExt;
use serde::Deserialize;

use super::outside;
use super::trust::{Hosts, Verifier};

/// Declares a server's entry: the keys that are given, and those that every entry has. serde's `flatten` would do that
/// too, but it cannot refuse unknown keys. There is no `Debug`, since an entry may hold credentials.
macro_rules! server_config {
    (pub struct $name:ident { $($own:tt)* }) => {
        #[derive(Clone, PartialEq, serde::Deserialize)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        pub struct $name {
            $($own)*
            ca_file: Option<std::path::PathBuf>,
            basic_auth: Option<$crate::sources::access::BasicAuth>,
            client_cert_file: Option<std::path::PathBuf>,
            client_key_file: Option<std::path::PathBuf>,
            timeout_seconds: Option<u16>,
            namespaces: Option<Vec<String>>,
        }

        impl $crate::sources::access::CommonKeys for $name {
            fn certificates(&self) -> Result<$crate::sources::access::Certificates, String> {
                $crate::sources::access::Certificates::read(&self.ca_file, &self.client_cert_file, &self.client_key_file)
            }

            fn timeout(&self) -> std::time::Duration {
                std::time::Duration::from_secs(self.timeout_seconds.unwrap_or(10).into())
            }

            fn namespaces(&self) -> Option<&[String]> {
                self.namespaces.as_deref()
            }
        }
    };
}
pub(super) use server_config;

pub trait CommonKeys: PartialEq {
    fn certificates(&self) -> Result<Certificates, String>;
    fn timeout(&self) -> Duration;
    fn namespaces(&self) -> Option<&[String]>;
}

/// The first of the faults that applies.
pub fn refuse<const N: usize>(faults: [(bool, &str); N]) -> Result<(), String> {
    faults.into_iter().find(|(applies, _)| *applies).map_or(Ok(()), |(_, fault)| Err(fault.into()))
}

/// An address with one of these schemes and a host. `wanted` says what it should look like.
pub fn url(address: &str, schemes: &[&str], wanted: &str) -> Result<Url, String> {
    let url = Url::parse(address.trim()).ok().filter(|url| schemes.contains(&url.scheme()) && url.has_host());
    let url = url.ok_or_else(|| format!("address must be {wanted}"))?;
    let has_more = !url.username().is_empty() || url.password().or(url.query()).or(url.fragment()).is_some();
    refuse([(has_more, "address must hold no credentials, query or fragment; use basicAuth")])?;
    outside::check_host(&host(&url))?;
    Ok(url)
}

/// As a resolver takes it: an IPv6 address has no brackets.
pub fn host(url: &Url) -> String {
    url.host_str().unwrap_or_default().trim_matches(['[', ']']).to_owned()
}

/// For an address that has no scheme.
pub fn host_and_port(address: &str) -> Result<(String, u16), String> {
    const WANTED: &str = "HOST:PORT, with no scheme";
    let url = url(&format!("tcp://{}", address.trim()), &["tcp"], WANTED)?;
    let port = url.port().filter(|_| url.path().is_empty()).ok_or(format!("address must be {WANTED}"))?;
    Ok((host(&url), port))
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct BasicAuth {
    username: Option<String>,
    username_file: Option<PathBuf>,
    password_file: PathBuf,
}

impl BasicAuth {
    /// How many of `username` and `usernameFile` are set.
    pub fn usernames(&self) -> usize {
        usize::from(self.username.is_some()) + usize::from(self.username_file.is_some())
    }

    pub fn needs_username(auth: &Option<Self>) -> Result<(), String> {
        let is_wrong = auth.as_ref().is_some_and(|auth| auth.usernames() != 1);
        refuse([(is_wrong, "basicAuth needs exactly one of username and usernameFile")])
    }

    /// The username, if there is one, and the password. They are read each time, as they rotate.
    pub async fn read(&self) -> Result<(Option<String>, String), String> {
        let username = match &self.username_file {
            Some(path) => Some(read_secret(path).await?),
            None => self.username.clone(),
        };
        Ok((username, read_secret(&self.password_file).await?))
    }
}

/// In PEM.
#[derive(Clone, PartialEq)]
pub struct Certificates {
    pub authority: Option<String>,
    /// A client's certificate, and then its key.
    pub identity: Option<String>,
}

impl Certificates {
    pub fn read(
        ca_file: &Option<PathBuf>,
        cert_file: &Option<PathBuf>,
        key_file: &Option<PathBuf>,
    ) -> Result<Self, String> {
        let read = |path: &PathBuf| outside::read_file(path);
        let identity = match (cert_file, key_file) {
            (Some(certificate), Some(key)) => Some(format!("{}\n{}", read(certificate)?, read(key)?)),
            (None, None) => None,
            _ => return Err("set both clientCertFile and clientKeyFile, or neither".into()),
        };
        Ok(Self { authority: ca_file.as_ref().map(read).transpose()?, identity })
    }

    pub fn are_given(&self) -> bool {
        self.authority.is_some() || self.identity.is_some()
    }

    /// With `caFile` it trusts that alone, and otherwise the machine's own authorities.
    pub fn client_config(&self) -> Result<ClientConfig, String> {
        self.client_config_for(Hosts::Dialled)
    }

    /// `hosts` matters only with `caFile`.
    pub fn client_config_for(&self, hosts: Hosts) -> Result<ClientConfig, String> {
        let chain = |pem: &str| {
            let chain = CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>().ok();
            chain.filter(|chain| !chain.is_empty()).ok_or("caFile and clientCertFile must hold a PEM certificate")
        };
        let provider = CryptoProvider::get_default().ok_or("no cryptography is set up; please report this bug")?;
        let builder = ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions();
        let builder = builder.map_err(|error| error.to_string())?;
        let builder = match &self.authority {
            Some(pem) => {
                let verifier =
                    Verifier::new(chain(pem)?, hosts, provider).ok_or("caFile holds no usable certificate")?;
                builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier))
            }
            None => builder
                .with_platform_verifier()
                .map_err(|_| "this machine trusts no certificate authority; set caFile")?,
        };
        let Some(pem) = &self.identity else { return Ok(builder.with_no_client_auth()) };
        let key = PrivateKeyDer::from_pem_slice(pem.as_bytes())
            .map_err(|_| "clientKeyFile must hold a PEM key that has no password")?;
        builder
            .with_client_auth_cert(chain(pem)?, key)
            .map_err(|_| "clientKeyFile must be the key of clientCertFile, and that must be of X.509 version 3".into())
    }

    /// For a server whose address cannot say whether to use TLS, so that it has the key `tls`.
    pub fn client_config_if(&self, is_tls: bool) -> Result<Option<ClientConfig>, String> {
        refuse([(self.are_given() && !is_tls, "certificates need tls: true")])?;
        is_tls.then(|| self.client_config()).transpose()
    }
}

pub async fn read_secret(path: &Path) -> Result<String, String> {
    let path = path.to_owned();
    // A team's reader has its secrets in memory, and no room for a thread for each.
    let text = match outside::is_confined() {
        true => outside::read_file(&path)?,
        false => tokio::task::spawn_blocking(move || outside::read_file(&path))
            .await
            .map_err(|error| error.to_string())??,
    };
    Ok(text.trim_start_matches('\u{feff}').trim().to_owned())
}
