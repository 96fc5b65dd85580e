//! How a fetch can fail.

use std::time::Duration;

use crate::cluster::ApiError;
use crate::lanes::Missed;

#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct FetchError {
    /// The cause and the remedy.
    pub message: String,
    /// Whether the next attempt belongs in the lane for retries.
    pub timed_out: bool,
    pub retry_after: Option<Duration>,
    /// The source is well, and only this result is unusable, so it is asked again at the usual time.
    pub answered: bool,
    /// The source has another way to get it, so this is no answer at all and the request is made again at once.
    pub ask_again: bool,
}

impl From<String> for FetchError {
    fn from(message: String) -> Self {
        Self { message, ..Self::default() }
    }
}

impl FetchError {
    pub(super) fn missed(source: &str, missed: Missed) -> Self {
        let message = format!("{source} {missed}; check its health and load");
        Self { message, timed_out: matches!(missed, Missed::Deadline(_)), ..Self::default() }
    }

    /// `install` is the remedy if nothing serves the API.
    pub(super) fn of_api(group: &str, error: &ApiError, install: &str) -> Self {
        let remedy = match error.code() {
            Some(404 | 503) => install.to_owned(),
            Some(403) => format!("grant the operator's account get and list on {group}"),
            _ => "check the logs of the server behind that API".into(),
        };
        Self { message: format!("{group}: {error}; {remedy}"), retry_after: error.retry_after(), ..Self::default() }
    }
}
