//! `trimtab pause` and `trimtab resume`.

use jiff::{Span, Timestamp, tz::TimeZone};
use kube::api::Patch;
use serde_json::{Value, json};

use super::cluster::{ClusterFlags, object_name};
use super::output::{ChangeFlags, DryRun, tell};
use super::ping::{Answer, ask_until};
use crate::api::{PAUSED, PAUSED_REASON, PAUSED_UNTIL};
use crate::clock;
use crate::cluster::{autoscalers, calls};

/// Freeze the count, pin it, or block one direction; it replaces any earlier pause
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  trimtab pause web\n  trimtab pause web --replicas 60 --for 2h --reason incident-1234"
)]
pub struct Pause {
    /// The Autoscaler
    #[arg(value_parser = object_name)]
    name: String,
    /// Pin this count at once, whatever the bounds
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i32).range(0..))]
    replicas: Option<i32>,
    /// Block only this direction
    #[arg(long, value_parser = ["scale-up", "scale-down"], conflicts_with = "replicas")]
    direction: Option<String>,
    /// End the pause after this long, such as 90m, 2h or 1d
    #[arg(long = "for", value_name = "DURATION", value_parser = after)]
    lasting: Option<Timestamp>,
    /// End the pause at this time, such as 2027-01-31T18:00:00Z
    #[arg(long, value_name = "TIME", value_parser = at, conflicts_with = "lasting")]
    until: Option<Timestamp>,
    /// Why; shown in the condition and by explain
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    #[command(flatten)]
    change: ChangeFlags,
}

/// End a pause
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trimtab resume web")]
pub struct Resume {
    /// The Autoscaler
    #[arg(value_parser = object_name)]
    name: String,
    #[command(flatten)]
    change: ChangeFlags,
}

impl Pause {
    pub async fn execute(self, flags: ClusterFlags) -> Result<(), String> {
        let (value, what) = match (self.replicas, self.direction) {
            (Some(replicas), _) => (replicas.to_string(), format!("pinned at {replicas}")),
            (_, Some(direction)) => (direction.clone(), format!("paused for {direction}")),
            _ => ("true".into(), "paused".into()),
        };
        let until = self.lasting.or(self.until).map(|until| format!(" until {until}")).unwrap_or_default();
        // The end goes inside the pause's own annotation, and an earlier pause's end and reason are removed.
        let values = [Some(value + &until), None, self.reason];
        annotate(&flags, &self.name, values, self.replicas, &self.change, &(what + &until)).await
    }
}

impl Resume {
    pub async fn execute(self, flags: ClusterFlags) -> Result<(), String> {
        annotate(&flags, &self.name, [None, None, None], None, &self.change, "resumed").await
    }
}

async fn annotate(
    flags: &ClusterFlags,
    name: &str,
    values: [Option<String>; 3],
    pin: Option<i32>,
    change: &ChangeFlags,
    what: &str,
) -> Result<(), String> {
    let cluster = flags.connect().await?;
    let changes: serde_json::Map<_, _> =
        [PAUSED, PAUSED_UNTIL, PAUSED_REASON].map(String::from).into_iter().zip(values.map(Value::from)).collect();
    if change.dry_run == DryRun::Client {
        let mut object = cluster.autoscaler(name).await?;
        let mut annotations = object["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
        annotations.extend(changes);
        annotations.retain(|_, value| !value.is_null());
        object
            .get_mut("metadata")
            .and_then(Value::as_object_mut)
            .map(|metadata| metadata.insert("annotations".into(), annotations.into()));
        return change.report(object, what);
    }
    let patch = Patch::Merge(json!({"metadata": {"annotations": changes}}));
    let call = calls(&autoscalers(), Some(&cluster.namespace)).patch(name, &change.patch_params(), &patch);
    let object: Value = cluster.api.call(call).await.map_err(|error| cluster.explain(&error))?;
    // The operator answers before it writes the scale, so a pin also waits to hear how that went.
    let is_final = |latest: &Value| {
        pin.is_none_or(|pin| latest["status"]["desiredReplicas"] == pin)
            || is_bystander(latest)
            || fault(latest).is_some()
    };
    let answer = if change.dry_run == DryRun::None {
        ask_until(&cluster.api, &object, is_final).await
    } else {
        Answer::NotAsked
    };
    let pause = changes[PAUSED].as_str();
    let object = match answer {
        Answer::Served(latest) => latest,
        Answer::Silent => {
            if pause.is_some_and(|pause| pause.contains(" until ")) {
                let lasting = format!("until it is upgraded or you run trimtab resume {name}");
                tell("warning", &format!("given a pause with an end, an older operator freezes the count {lasting}"));
            }
            return change.report(object, &format!("annotated, and will be {what} once an operator serves it"));
        }
        Answer::NotAsked | Answer::Failed => object,
    };
    if let Some(fault) = pause.and(fault(&object)) {
        tell("warning", &format!("the pause cannot set the count for now: {fault}"));
    }
    if is_bystander(&object) && pause.is_some() {
        tell(
            "warning",
            "this Autoscaler is a shadow or waits for another, so the pause does not hold the count; see trimtab explain",
        );
    }
    change.report(object, what)
}

fn condition<'a>(object: &'a Value, reason: &str) -> Option<&'a Value> {
    object["status"]["conditions"].as_array()?.iter().find(|one| one["reason"] == reason)
}

fn is_bystander(object: &Value) -> bool {
    object["spec"]["mode"] == "Shadow" || condition(object, "ConflictingAutoscaler").is_some()
}

/// Why the target's scale cannot be read or written.
fn fault(object: &Value) -> Option<&str> {
    condition(object, "FailedGetScale").or(condition(object, "FailedUpdateScale"))?["message"].as_str()
}

fn after(text: &str) -> Result<Timestamp, String> {
    let end = |span: Span| clock::now().whole_seconds().to_zoned(TimeZone::UTC).checked_add(span).ok();
    let end = text.parse::<Span>().ok().filter(|span| span.is_positive()).and_then(end);
    end.map(|end| end.timestamp()).ok_or_else(|| "write a duration with its unit, such as 90m, 2h or 1d".into())
}

fn at(text: &str) -> Result<Timestamp, String> {
    let time: Timestamp =
        text.parse().map_err(|_| "write an RFC 3339 time with its offset, such as 2027-01-31T18:00:00Z")?;
    if time > clock::now().timestamp() { Ok(time) } else { Err("that time has passed".into()) }
}
