//! Scores the forecast against the HPA's own frontier, on one trace and one kind of pod. `docs/forecasting.md` has the
//! method.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};

use crate::fixtures::{as_hpa, autoscaler, cpu};
use crate::try_output;

/// Start-up time and CPU limit, for a request of 1.
pub const PLANTS: [(&str, &str); 4] = [("60s", "1"), ("60s", "2.5"), ("180s", "1"), ("180s", "2.5")];
const ANCHOR_SHARE: f64 = 0.01;
/// A share of 0 has no logarithm. This is less than one step of a year.
const LEAST_SHARE: f64 = 1e-7;

#[derive(Clone, Copy, Debug)]
pub struct Point {
    pub setting: f64,
    pub under_provisioned: f64,
    pub unserved: f64,
    pub cost: f64,
    pub actions: f64,
}

/// The forecast's figures over the anchor's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ratios {
    /// At equal cost.
    pub under_provisioned: f64,
    /// At equal unserved demand.
    pub cost: f64,
    /// At equal cost.
    pub actions: f64,
}

pub fn traces_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let files = std::fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let mut traces: Vec<_> = files.flatten().map(|file| file.path()).collect();
    traces.retain(|path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv")));
    traces.sort();
    ensure!(!traces.is_empty(), "{} holds no .csv file", folder.display());
    Ok(traces)
}

/// The HPA's points and the forecast's, each from the most frugal setting on.
pub fn sweep(binary: &Path, trace: &Path, (startup, limit): (&str, &str)) -> Result<[Vec<Point>; 2]> {
    let spec = |target, forecast| json!({"minReplicas": 2, "maxReplicas": 200, "metrics": [cpu(target)], "forecast": forecast});
    let specs = [
        as_hpa(autoscaler("hpa", spec(70, json!(null)))),
        autoscaler("forecast", spec(100, json!({"mode": "Active"}))),
    ];
    let mut command = Command::new(binary);
    command.args("simulate -f - --sweep --peak-pods 40 --skip 48h -o json".split(' '));
    command.args(["--startup", startup, "--limit", limit, "--trace"]).arg(trace);
    let printed =
        try_output(&mut command, &format!("{}\n---\n{}", specs[0], specs[1])).map_err(|error| anyhow!(error))?;
    let figures: Value = serde_json::from_str(&printed)?;
    let points = |position: usize, knob: &str| {
        let point = |one: &Value| {
            let [setting, under_provisioned, unserved, cost, actions] =
                [knob, "underProvisionedShare", "unservedShare", "replicaHours", "actions"]
                    .map(|name| one[name].as_f64());
            Some(Point {
                setting: setting?,
                under_provisioned: under_provisioned?,
                unserved: unserved?,
                cost: cost?,
                actions: actions?,
            })
        };
        figures[position]["sweep"]
            .as_array()
            .and_then(|all| all.iter().map(point).collect())
            .context("a sweep is missing")
    };
    Ok([points(0, "averageUtilization")?, points(1, "confidence")?])
}

/// The highest target that is under-provisioned for at most 1% of the time, or else the lowest.
pub fn anchor(hpa: &[Point]) -> Option<Point> {
    hpa.iter().find(|point| point.under_provisioned <= ANCHOR_SHARE).or(hpa.last()).copied()
}

/// Nothing is extrapolated: past the end of the sweep its last point counts, and where no point serves, the worst ratio.
pub fn ratios(anchor: &Point, forecast: &[Point]) -> Ratios {
    let mut points = forecast.to_vec();
    points.sort_by(|a, b| a.cost.total_cmp(&b.cost));
    let log = |share: f64| share.max(LEAST_SHARE).ln();
    let between = |from: f64, to: f64, part: f64| from + (to - from) * part;

    let affordable = points.iter().rposition(|point| point.cost <= anchor.cost);
    let (under_provisioned, actions) = match affordable.map(|at| (points[at], points.get(at + 1))) {
        Some((below, Some(above))) => {
            let part = (anchor.cost - below.cost) / (above.cost - below.cost);
            (
                between(log(below.under_provisioned), log(above.under_provisioned), part),
                between(below.actions, above.actions, part),
            )
        }
        Some((last, None)) => (log(last.under_provisioned), last.actions),
        None => (f64::INFINITY, points.first().map_or(0.0, |first| first.actions)),
    };
    let cost = match points.iter().position(|point| point.unserved <= anchor.unserved) {
        Some(0) => points[0].cost,
        Some(at) => {
            let (short, enough) = (points[at - 1], points[at]);
            let part = (log(anchor.unserved) - log(short.unserved)) / (log(enough.unserved) - log(short.unserved));
            between(short.cost, enough.cost, if part.is_finite() { part } else { 1.0 })
        }
        None => f64::INFINITY,
    };
    Ratios {
        under_provisioned: (under_provisioned - log(anchor.under_provisioned)).exp().clamp(0.05, 2.0),
        cost: (cost / anchor.cost).clamp(0.05, 2.0),
        actions: actions.max(1.0) / anchor.actions.max(1.0),
    }
}

impl Ratios {
    pub fn geometric_mean(all: &[Self]) -> Self {
        let mean = |of: fn(&Self) -> f64| (all.iter().map(|one| of(one).ln()).sum::<f64>() / all.len() as f64).exp();
        Self {
            under_provisioned: mean(|one| one.under_provisioned),
            cost: mean(|one| one.cost),
            actions: mean(|one| one.actions),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn point(cost: f64, share: f64) -> Point {
        Point { setting: 0.0, under_provisioned: share, unserved: share, cost, actions: cost }
    }

    #[test]
    fn interpolates_the_logarithm_and_extrapolates_nothing() {
        let forecast = [point(100.0, 0.1), point(200.0, 0.001)];
        let rounded = |anchor| {
            let ratios = ratios(&anchor, &forecast);
            [ratios.under_provisioned, ratios.cost].map(|ratio| (ratio * 1000.0).round() / 1000.0)
        };
        assert_eq!(rounded(point(150.0, 0.1)), [0.1, 0.667]);
        assert_eq!(rounded(point(300.0, 0.01)), [0.1, 0.5]);
        assert_eq!(rounded(point(50.0, 0.0001)), [2.0, 2.0]);
    }
}
