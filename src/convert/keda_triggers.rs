//! KEDA's triggers, and of them cpu, memory, prometheus and cron.

use jiff::tz::TimeZone;
use serde_json::{Map, Value, json};

use super::fields::Place;
use super::keda_settings::Surroundings;
use super::{Conversion, keda_redis, tidied};
use crate::engine::{Recurrence, Time};

const PROMETHEUS_FIELDS: &str = "serverAddress query threshold activationThreshold namespace queryParameters customHeaders \
                                 ignoreNullValues unsafeSsl timeout authModes authMode awsRegion identityOwner metricName cortexOrgID";

#[derive(Default)]
pub struct Triggers<'a> {
    pub metrics: Vec<Value>,
    pub crons: Vec<Cron<'a>>,
    /// True if some trigger is of a type that we lack.
    pub is_partial: bool,
}

pub struct Cron<'a> {
    pub name: String,
    pub start: String,
    pub end: String,
    pub zone: String,
    pub replicas: i32,
    /// Of `desiredReplicas`.
    pub place: Place<'a>,
}

impl<'a> Triggers<'a> {
    pub fn read(given: &Place<'a>, polling: i32, around: &mut Surroundings, out: &mut Conversion) -> Self {
        let (mut triggers, all) = (Self::default(), given.items(out));
        out.faults.extend(all.is_empty().then(|| given.remark("must hold at least one trigger")));
        for trigger in all {
            let trigger = trigger.only("type name metadata metricType authenticationRef useCachedMetrics", out);
            let kind = trigger.get("type").required(out);
            let unread: &[&str] = match kind.as_deref() {
                Some("cpu" | "memory") => &["authenticationRef", "useCachedMetrics"],
                Some("cron") => &["authenticationRef", "useCachedMetrics", "metricType"],
                Some(kind) if keda_redis::KINDS.contains(&kind) => &["useCachedMetrics"],
                _ => &[],
            };
            let unread = unread.iter().map(|key| trigger.get(key)).filter(Place::is_set);
            out.notes.extend(unread.map(|place| place.remark("left out, since this type of trigger needs none here")));
            match kind.as_deref() {
                Some(name @ ("cpu" | "memory")) => triggers.metrics.extend(resource(&trigger, name, out)),
                Some("prometheus") => triggers.metrics.extend(prometheus(&trigger, polling, around, out)),
                Some("cron") => triggers.crons.extend(cron(&trigger, triggers.crons.len() + 1, out)),
                Some(kind) if keda_redis::KINDS.contains(&kind) => {
                    triggers.metrics.extend(keda_redis::metric(&trigger, kind, around, out));
                }
                Some(other) => {
                    triggers.is_partial = true;
                    out.losses.push(trigger.get("type").remark(format!(
                        "there is no {other} trigger, so it is left out; KEDA can stay for this one workload, or a \
                         Prometheus metric can read an exporter (docs/recipes.md shows Kafka, RabbitMQ and SQS)"
                    )));
                }
                None => {}
            }
        }
        triggers
    }
}

fn resource(trigger: &Place, name: &str, out: &mut Conversion) -> Option<Value> {
    let settings = trigger.get("metadata").only("type value containerName", out);
    // KEDA has removed `metadata.type`, but most manifests still have it.
    let kind = [trigger.get("metricType"), settings.get("type")]
        .into_iter()
        .find(Place::is_set)
        .unwrap_or(trigger.get("metricType"));
    let value = settings.get("value");
    value.required(out)?;
    let target = match kind.text().as_deref() {
        Some("Utilization") => json!({"type": "Utilization", "averageUtilization": value.count(out)?}),
        Some("AverageValue") => json!({"type": "AverageValue", "averageValue": value.quantity(1, out)}),
        _ => {
            out.faults.push(kind.remark("must be Utilization or AverageValue"));
            return None;
        }
    };
    Some(match settings.get("containerName").text() {
        Some(container) => {
            json!({"type": "ContainerResource", "containerResource": {"name": name, "container": container, "target": target}})
        }
        None => json!({"type": "Resource", "resource": {"name": name, "target": target}}),
    })
}

fn cron<'a>(trigger: &Place<'a>, number: usize, out: &mut Conversion) -> Option<Cron<'a>> {
    let settings = trigger.get("metadata").only("start end timezone desiredReplicas", out);
    let [start, end, zone, replicas] =
        ["start", "end", "timezone", "desiredReplicas"].map(|name| settings.get(name).required(out));
    let [opens, closes] = [("start", &start), ("end", &end)].map(|(name, text)| {
        let text = text.as_ref()?;
        let refuse =
            |why| out.faults.push(settings.get(name).remark(format!("{text:?} is not a cron expression: {why}")));
        Recurrence::parse(text, TimeZone::UTC).map_err(refuse).ok()
    });
    // Any moment would do to start from. A fixed one keeps the output the same from day to day.
    let monday = Time(1_799_020_800_000);
    if let Some((at, is_open)) =
        opens.zip(closes).and_then(|(opens, closes)| Recurrence::differs_in_keda(&opens, &closes, monday))
    {
        let (theirs, ours) = if is_open { ("open", "closed") } else { ("closed", "open") };
        let at = at.timestamp().strftime("%A %-d %B at %H:%M");
        out.notes.push(settings.remark(format!(
            "start and end do not alternate, so KEDA's window differs from this schedule's, which is open from each start to \
             the next end: from {at}, for one, KEDA's is {theirs} and this one is {ours}"
        )));
    }
    if let Some(zone) = zone.as_ref().filter(|zone| TimeZone::get(zone).is_err()) {
        out.faults.push(
            settings.get("timezone").remark(format!("{zone:?} is not an IANA time zone, such as Europe/Stockholm")),
        );
    }
    let name = trigger.get("name").text().filter(|name| name.len() <= 55).unwrap_or(format!("cron-{number}"));
    Some(Cron {
        name,
        start: start?,
        end: end?,
        zone: zone?,
        replicas: replicas.and(settings.get("desiredReplicas").count(out))?,
        place: settings.get("desiredReplicas"),
    })
}

fn prometheus(trigger: &Place, polling: i32, around: &mut Surroundings, out: &mut Conversion) -> Option<Value> {
    let settings = trigger.get("metadata").only(PROMETHEUS_FIELDS, out);
    let [address, query, _] = ["serverAddress", "query", "threshold"].map(|name| settings.get(name).required(out));
    let target = trigger.total_target(settings.get("threshold").quantity(1, out), out)?;
    let empty_is_zero = settings.get("ignoreNullValues").flag(out).unwrap_or(true);
    if empty_is_zero {
        out.notes.push(settings.remark(
            "emptyResult: Zero keeps KEDA's default. Its risk is that a lost exporter or a wrong label reads as no load, \
             and shrinks the workload; remove it if the series always exists. Unlike in KEDA, NaN and Inf are not zero",
        ));
    }
    if settings.get("metricName").is_set() {
        out.notes.push(settings.get("metricName").remark("left out, since KEDA no longer reads it either"));
    }
    // Unless it is cached, the HPA reads the metric every 15 s whatever KEDA's own interval is.
    let is_cached = trigger.get("useCachedMetrics").flag(out) == Some(true);
    let entry = source(trigger, &settings, out);
    let source = around.add_source("prometheus", &address?, entry.clone(), &entry.to_string());
    Some(json!({
        "type": "Prometheus",
        "prometheus": {"source": source, "query": query, "emptyResult": empty_is_zero.then_some("Zero"), "target": target},
        "activation": settings.get("activationThreshold").quantity(0, out),
        "pollSeconds": (is_cached || polling < 15).then_some(polling),
    }))
}

/// The entry for the operator's config. Its files are placeholders, since Secrets are never read.
fn source(trigger: &Place, settings: &Place, out: &mut Conversion) -> Value {
    let mut pairs = |name: &str, extra: (&str, &str)| {
        let mut pairs = Map::new();
        for pair in settings.get(name).text().iter().flat_map(|text| text.split(',')) {
            match pair.split_once('=') {
                Some((key, value)) => drop(pairs.insert(key.trim().into(), value.trim().into())),
                None => out.faults.push(settings.get(name).remark("must be key=value pairs, separated by commas")),
            }
        }
        pairs.extend(settings.get(extra.1).text().map(|value| (extra.0.to_owned(), value.into())));
        (!pairs.is_empty()).then_some(pairs)
    };
    let (headers, parameters) = (
        pairs("customHeaders", ("X-Scope-OrgID", "cortexOrgID")),
        pairs("queryParameters", ("namespace", "namespace")),
    );

    let modes = settings.get("authModes").text().or(settings.get("authMode").text()).unwrap_or_default();
    let uses = |mode| modes.split(',').any(|one| one.trim() == mode);
    let (reference, secret) = (trigger.get("authenticationRef"), trigger.get("authenticationRef").get("name").text());
    let file = |key| format!("/etc/trimtab-secrets/{}/{key}", secret.as_deref().unwrap_or("prometheus"));
    if reference.is_set() || !modes.is_empty() {
        let note =
            "credentials are not converted; give them to the operator, as files or headers in the source entry below";
        out.notes.push(reference.remark(note));
    }
    if settings.get("unsafeSsl").flag(out) == Some(true) {
        out.notes.push(
            settings
                .get("unsafeSsl")
                .remark("certificates are always checked; add the server's CA to its source entry as caFile"),
        );
    }
    for cloud in ["awsRegion", "identityOwner"].map(|name| settings.get(name)).iter().filter(|place| place.is_set()) {
        out.losses
            .push(cloud.remark("requests are not signed; put a signing proxy in front of the server, and name that"));
    }
    // In milliseconds, or with a unit.
    let timeout = settings.get("timeout").text().and_then(|text| {
        let milliseconds =
            text.parse::<f64>().ok().or_else(|| Some(text.parse::<jiff::SignedDuration>().ok()?.as_millis_f64()));
        out.faults
            .extend(milliseconds.is_none().then(|| settings.get("timeout").remark("must be a number of milliseconds")));
        Some(((milliseconds? / 1000.0).ceil() as i64).clamp(1, 120))
    });
    tidied(json!({
        "address": settings.get("serverAddress").text(),
        "bearerTokenFile": uses("bearer").then(|| file("token")),
        "basicAuth": (uses("basic") && !uses("bearer")).then(|| json!({"usernameFile": file("username"), "passwordFile": file("password")})),
        "clientCertFile": uses("tls").then(|| file("tls.crt")),
        "clientKeyFile": uses("tls").then(|| file("tls.key")),
        "headers": headers,
        "queryParameters": parameters,
        "timeoutSeconds": timeout,
    }))
}
