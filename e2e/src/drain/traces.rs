//! `Drain` against the backlog target that has the shortest wait on a trace.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow};
use serde_json::{Value, json};

use crate::fixtures::autoscaler;
use crate::try_output;

pub struct Comparison {
    /// That of the best backlog target.
    pub average_value: String,
    /// The 99th-percentile wait, the replica-hours and the rescales.
    pub backlog: [f64; 3],
    pub drain: [f64; 3],
}

pub fn compare(binary: &Path, trace: &Path, startup: &str) -> Result<Comparison> {
    let metric = json!({"type": "Kafka", "kafka": {"group": "g", "target": {"type": "Drain", "seconds": 30}}});
    let spec = autoscaler("workers", json!({"maxReplicas": 200, "metrics": [metric]}));
    let mut command = Command::new(binary);
    command.args("simulate -f - --sweep --pod-rate 10 --mean-pods 20 --skip 1h -o json".split(' '));
    let printed = try_output(command.args(["--startup", startup, "--trace"]).arg(trace), &spec.to_string());
    let figures = serde_json::from_str::<Value>(&printed.map_err(|error| anyhow!(error))?)?[0].take();
    let scores = |point: &Value| {
        ["p99WaitSeconds", "replicaHours", "actions"].map(|name| point[name].as_f64().unwrap_or(f64::NAN))
    };
    let backlogs = figures["sweep"].as_array().into_iter().flatten().filter(|point| point["averageValue"].is_string());
    let best = backlogs.min_by(|a, b| scores(a)[0].total_cmp(&scores(b)[0])).context("the sweep is empty")?;
    let average_value = best["averageValue"].as_str().unwrap_or_default().into();
    Ok(Comparison { average_value, backlog: scores(best), drain: scores(&figures) })
}
