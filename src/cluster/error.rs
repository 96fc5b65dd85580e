//! How a call to the API server can fail.

use std::error::Error;
use std::time::Duration;

use http::{HeaderMap, header};
use kube::core::Status;

use super::remedy::with_remedy;
use crate::text::{clipped, with_causes};

const LONGEST_MESSAGE: usize = 600;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ApiError {
    #[error("{message} (HTTP {code})")]
    Refused { code: u16, message: String, retry_after: Option<Duration> },
    #[error("{0}")]
    Transport(String),
    #[error("no answer within {} s", .0.as_secs())]
    Timeout(Duration),
    #[error("the reply is malformed: {0}")]
    Malformed(String),
    #[error("the reply is larger than the limit of {} MiB", .0 >> 20)]
    TooLarge(usize),
}

impl ApiError {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            _ => None,
        }
    }

    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Refused { retry_after, .. } => *retry_after,
            _ => None,
        }
    }

    pub fn is_timeout(&self) -> bool {
        matches!(self, Self::Timeout(_))
    }

    pub fn malformed(error: impl ToString) -> Self {
        Self::Malformed(clipped(&error.to_string(), LONGEST_MESSAGE))
    }

    pub fn refused(code: u16, message: &str, retry_after: Option<Duration>) -> Self {
        Self::Refused { code, message: clipped(message, LONGEST_MESSAGE), retry_after }
    }
}

impl From<&Status> for ApiError {
    fn from(status: &Status) -> Self {
        Self::refused(status.code, &status.message, None)
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        // kube wraps the errors of our own transport, which already say what happened.
        let mut causes = std::iter::successors(error.source(), |cause| (*cause).source());
        match (causes.find_map(|cause| cause.downcast_ref::<Self>()), &error) {
            (Some(ours), _) => ours.clone(),
            (_, kube::Error::Api(status)) => (&**status).into(),
            (_, kube::Error::SerdeError(cause)) => Self::malformed(cause),
            _ => Self::Transport(with_remedy(clipped(&with_causes(error.source().unwrap_or(&error)), LONGEST_MESSAGE))),
        }
    }
}

/// The wait that a `Retry-After` header asks for, capped so that one reply cannot silence a source for long.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(header::RETRY_AFTER)?.to_str().ok()?.trim();
    let until_date = || Some(crate::engine::Time::from(jiff::fmt::rfc2822::parse(text).ok()?.timestamp()));
    let wait = text.parse().ok().map(Duration::from_secs).or_else(|| Some(until_date()?.since(crate::clock::now())))?;
    Some(wait.min(Duration::from_secs(120)))
}
