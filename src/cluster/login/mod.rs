//! The user's current credential, and when to get the next. kube would run a plugin three times for each client that
//! it builds, on the thread that does everything else, so it is handed only the result.

mod credential;
mod oidc;
mod plugin;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use kube::config::{AuthInfo, ExecAuthCluster};
use tracing::warn;

pub use self::credential::Credential;
use self::oidc::Oidc;
use self::plugin::Plugin;
use crate::clock::now;
use crate::lock::lock;

/// A server that refuses every credential must not make a plugin run for each request.
const PAUSE: Duration = Duration::from_secs(2);
/// A credential is renewed this long before it ends, or halfway through a shorter life.
const LEAD: Duration = Duration::from_secs(30);
/// The kubelet replaces a pod's token minutes before it ends.
const FILE_PERIOD: Duration = Duration::from_secs(50);

enum Issuer {
    /// Whatever the kubeconfig holds, as it is.
    Kubeconfig,
    TokenFile(String),
    Plugin(Box<Plugin>),
    Oidc(Oidc),
}

pub struct Login {
    issuer: Issuer,
    state: Mutex<State>,
}

struct State {
    credential: Arc<Credential>,
    is_refused: bool,
    /// When the last attempt to get one ended.
    tried: Instant,
    /// From `tried` until the next attempt, if one is needed.
    rest: Option<Duration>,
    renewal: Option<Shared<BoxFuture<'static, ()>>>,
    fault: Option<String>,
}

impl Issuer {
    /// Takes out of `user` whatever kube must not act on.
    fn take(user: &mut AuthInfo, cluster: ExecAuthCluster, files: Vec<PathBuf>) -> Self {
        let has_own = user.token.is_some()
            || user.username.is_some()
            || user.client_certificate.is_some()
            || user.client_certificate_data.is_some();
        let oidc = user.auth_provider.take_if(|provider| provider.name == "oidc");
        match (oidc, user.token_file.take(), user.exec.take()) {
            (Some(provider), ..) => Self::Oidc(Oidc::new(provider.config, files)),
            (_, Some(path), _) => Self::TokenFile(path),
            (.., Some(config)) if !has_own => Self::Plugin(Box::new(Plugin { config, cluster })),
            _ => Self::Kubeconfig,
        }
    }

    async fn issue(&self) -> Result<Credential, String> {
        match self {
            Self::Kubeconfig => Ok(Credential::default()),
            Self::TokenFile(path) => match tokio::fs::read_to_string(path).await {
                Ok(token) => Ok(Credential { token: Some(token), ..Credential::default() }),
                Err(error) => Err(format!("cannot read the token in {path}: {error}; check that the file is there")),
            },
            Self::Plugin(plugin) => plugin.run().await,
            Self::Oidc(oidc) => oidc.credential().await,
        }
    }

    fn rest(&self, credential: &Credential) -> Option<Duration> {
        let life = credential.end().map(|end| end.since(now()));
        life.map(|life| life - LEAD.min(life / 2)).or(matches!(self, Self::TokenFile(_)).then_some(FILE_PERIOD))
    }
}

impl Login {
    pub async fn start(
        user: &mut AuthInfo,
        cluster: ExecAuthCluster,
        files: Vec<PathBuf>,
    ) -> Result<Arc<Self>, String> {
        let issuer = Issuer::take(user, cluster, files);
        let credential = Arc::new(issuer.issue().await?);
        let rest = issuer.rest(&credential);
        let state = State { credential, is_refused: false, tried: Instant::now(), rest, renewal: None, fault: None };
        Ok(Arc::new(Self { issuer, state: Mutex::new(state) }))
    }

    pub fn latest(&self) -> Arc<Credential> {
        lock(&self.state).credential.clone()
    }

    /// Waits for a renewal only if the credential at hand is of no more use.
    pub async fn current(self: &Arc<Self>) -> Result<Arc<Credential>, String> {
        let awaited = {
            let mut state = lock(&self.state);
            let rest = if state.is_refused { Some(PAUSE) } else { state.rest };
            if state.renewal.is_none() && rest.is_some_and(|rest| state.tried.elapsed() >= rest.max(PAUSE)) {
                // As a task of its own, so that it outlives the deadline of the request that began it.
                state.renewal = Some(tokio::spawn(self.clone().renew()).map(drop).boxed().shared());
            }
            state.renewal.clone().filter(|_| state.is_spent())
        };
        if let Some(renewal) = awaited {
            renewal.await;
        }
        let state = lock(&self.state);
        state.fault.clone().filter(|_| state.is_spent()).map_or_else(|| Ok(state.credential.clone()), Err)
    }

    /// The server answered 401 to this credential.
    pub fn refused(&self, credential: &Arc<Credential>) {
        let mut state = lock(&self.state);
        state.is_refused |= Arc::ptr_eq(&state.credential, credential);
    }

    async fn renew(self: Arc<Self>) {
        let issued = self.issuer.issue().await;
        let mut state = lock(&self.state);
        (state.renewal, state.tried) = (None, Instant::now());
        match issued {
            Ok(credential) => {
                state.rest = self.issuer.rest(&credential);
                // A new one makes new connections, which read the kubeconfig's certificate files again.
                if state.is_refused || credential != *state.credential {
                    state.credential = Arc::new(credential);
                }
                (state.is_refused, state.fault) = (false, None);
            }
            Err(fault) => {
                if state.fault.as_ref() != Some(&fault) {
                    warn!("{fault}");
                }
                // One stray 401 must not end the use of a credential that cannot be replaced.
                (state.is_refused, state.rest, state.fault) = (false, Some(PAUSE), Some(fault));
            }
        }
    }
}

impl State {
    fn is_spent(&self) -> bool {
        self.is_refused || self.credential.end().is_some_and(|end| end <= now())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Its plugin gives the shell's process id as the token, so that each run gives another.
    async fn login() -> Arc<Login> {
        let script = r#"echo "{\"status\": {\"token\": \"$$\", \"expirationTimestamp\": \"2999-01-01T00:00:00Z\"}}""#;
        let mut user = serde_json::from_value(json!({"exec": {"command": "sh", "args": ["-c", script]}})).unwrap();
        let login = Login::start(&mut user, ExecAuthCluster::default(), Vec::new()).await.unwrap();
        assert!(user.exec.is_none());
        lock(&login.state).tried -= PAUSE;
        login
    }

    #[tokio::test]
    async fn requests_that_were_refused_share_one_renewal() {
        let login = login().await;
        let first = login.current().await.unwrap();
        assert_eq!(login.current().await.unwrap().token, first.token);
        login.refused(&first);
        let (one, other) = tokio::join!(login.current(), login.current());
        let (one, other) = (one.unwrap(), other.unwrap());
        assert!(one.token != first.token && one.token == other.token);
        login.refused(&first);
        assert!(!lock(&login.state).is_refused);
    }

    #[tokio::test]
    async fn no_request_waits_for_a_renewal_while_the_old_credential_lasts() {
        let login = login().await;
        let first = login.latest();
        lock(&login.state).rest = Some(Duration::ZERO);
        assert_eq!(login.current().now_or_never().unwrap().unwrap().token, first.token);
        let renewal = lock(&login.state).renewal.clone().unwrap();
        renewal.await;
        assert_ne!(login.current().await.unwrap().token, first.token);
    }
}
