//! Finds out whether an operator serves an Autoscaler. A stored status looks the same whether or not one does.

use std::time::Duration;

use kube::api::{GetParams, Patch, PatchParams};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::output::tell;
use crate::api::PING;
use crate::cluster::{Api, autoscalers, calls};

const PATIENCE: Duration = Duration::from_secs(5);
const POLL_PERIOD: Duration = Duration::from_millis(100);

pub enum Answer {
    /// With the object as the operator left it.
    Served(Value),
    Silent,
    /// The user may not annotate the object.
    NotAsked,
}

/// Sets the ping annotation, waits for the status to repeat it, and removes it again. It warns if no answer comes.
pub async fn ask_operator(api: &Api, object: &Value) -> Answer {
    let [namespace, name] = ["namespace", "name"].map(|field| object["metadata"][field].as_str().unwrap_or_default());
    let (calls, ping) = (calls(&autoscalers(), Some(namespace)), format!("{:08x}", fastrand::u32(..)));
    let params = PatchParams { field_manager: Some("kubectl-trimtab".into()), ..PatchParams::default() };
    let annotate = async |value: Option<&str>| {
        let patch = Patch::Merge(json!({"metadata": {"annotations": {PING: value}}}));
        api.call::<Value>(calls.patch(name, &params, &patch)).await
    };
    let Ok(pinged) = annotate(Some(&ping)).await else { return Answer::NotAsked };
    let answer = async {
        loop {
            sleep(POLL_PERIOD).await;
            // Any new status will do: someone else's ping may have replaced ours.
            let latest = api.call::<Value>(calls.get(name, &GetParams::default())).await;
            if let Some(latest) = latest.ok().filter(|latest| latest["status"] != pinged["status"]) {
                return latest;
            }
        }
    };
    let answer = timeout(PATIENCE, answer).await;
    let tidied = annotate(None).await;
    let Ok(answer) = answer else {
        let advice = "so nothing may be scaling it; check that Trimtab is running and up to date, and serves this namespace and these labels";
        tell(
            "warning",
            &format!("no operator answered for {namespace}/{name} within {} s, {advice}", PATIENCE.as_secs()),
        );
        return Answer::Silent;
    };
    Answer::Served(tidied.unwrap_or(answer))
}
