//! Finds out whether an operator serves an Autoscaler. A stored status looks the same whether or not one does.

use std::time::Duration;

use kube::api::{GetParams, Patch, PatchParams};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::output::tell;
use crate::api::PING;
use crate::cluster::{Api, autoscalers, calls};

const PATIENCE: Duration = Duration::from_secs(5);
/// Each question costs three writes, and a few are enough to tell whether an operator is running.
pub const MOST_ASKED: usize = 5;
const POLL_PERIOD: Duration = Duration::from_millis(100);

pub enum Answer {
    /// With the object as the operator left it.
    Served(Value),
    Silent,
    /// The user may not annotate the object.
    NotAsked,
    /// The ping could not be written for another reason, which has been told.
    Failed,
}

/// Sets the ping annotation, waits for the status to repeat it, and removes it again. It warns if no answer comes.
pub async fn ask_operator(api: &Api, object: &Value) -> Answer {
    ask_until(api, object, |_| true).await
}

/// Like [`ask_operator`], but spends the rest of its patience waiting for an answer that `is_final`.
pub async fn ask_until(api: &Api, object: &Value, is_final: impl Fn(&Value) -> bool) -> Answer {
    let [namespace, name] = ["namespace", "name"].map(|field| object["metadata"][field].as_str().unwrap_or_default());
    let (calls, ping) = (calls(&autoscalers(), Some(namespace)), format!("{:08x}", fastrand::u32(..)));
    let params = PatchParams { field_manager: Some("kubectl-trimtab".into()), ..PatchParams::default() };
    let annotate = async |value: Option<&str>| {
        let patch = Patch::Merge(json!({"metadata": {"annotations": {PING: value}}}));
        api.call::<Value>(calls.patch(name, &params, &patch)).await
    };
    let pinged = match annotate(Some(&ping)).await {
        Ok(pinged) => pinged,
        Err(error) if error.code() == Some(403) => return Answer::NotAsked,
        Err(error) => {
            tell("warning", &format!("cannot check that an operator serves {namespace}/{name}: {error}; try again"));
            return Answer::Failed;
        }
    };
    // Any newly repeated ping will do, because someone else's may have replaced ours.
    let is_answer = |latest: &Value| {
        let repeated = &latest["status"]["observedPing"];
        repeated.is_string() && *repeated != pinged["status"]["observedPing"]
    };
    let mut answer = None;
    let waiting = async {
        while !answer.as_ref().is_some_and(&is_final) {
            sleep(POLL_PERIOD).await;
            let latest = api.call::<Value>(calls.get(name, &GetParams::default())).await;
            answer = latest.ok().filter(is_answer).or(answer.take());
        }
    };
    let _ = timeout(PATIENCE, waiting).await;
    let tidied = annotate(None).await;
    let Some(answer) = answer else {
        let advice = "so nothing may be scaling it; check that Trimtab is running and up to date, and serves this namespace and these labels";
        tell(
            "warning",
            &format!("no operator answered for {namespace}/{name} within {} s, {advice}", PATIENCE.as_secs()),
        );
        return Answer::Silent;
    };
    Answer::Served(tidied.unwrap_or(answer))
}
