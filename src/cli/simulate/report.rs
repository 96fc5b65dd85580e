//! What `simulate` prints.

use serde_json::{Value, json};

use crate::api::quantity::format_decimal;
use crate::cli::output::tell;
use crate::engine::{TRAINING, UNTRAINED_UTILIZATION};
use crate::simulate::plot::{hours, percent, terminal};
use crate::simulate::{Candidate, Demand, Frontier, Knob, Plant, Replay, Score};
use crate::text::span;

/// Says what would make the figures mislead.
pub fn warn(candidate: &Candidate, label: &str, demand: &Demand, plant: &Plant) {
    let max = candidate.rules.bounds.max;
    let most = plant.capacity(1) * f64::from(max);
    let beyond = demand.scored().iter().filter(|value| **value > most).count() as f64 / demand.scored().len() as f64;
    if beyond > 0.01 && candidate.rules.schedules.is_empty() {
        let remedy = "check --request, or pass --peak-pods if the trace is not in cores";
        tell(
            "note",
            &format!("{label}: even maxReplicas, {max}, is too few for {} of the time; {remedy}", percent(beyond)),
        );
    }
    if demand.scored().iter().all(|value| *value < plant.capacity(1) / 10.0) {
        tell(
            "note",
            &format!("{label}: the load never fills a tenth of one pod; check --request, and the trace's unit"),
        );
    }
    if candidate.rules.forecast.is_some_and(|one| one.active)
        && demand.time(demand.scored_from) < demand.start + TRAINING
    {
        let training = span(TRAINING.as_secs());
        let why = format!(
            "for its first {training} the forecast is untrained, and a target counts as at most {UNTRAINED_UTILIZATION}%"
        );
        tell("note", &format!("{label}: {why}; --skip 48h leaves its learning out of the scores"));
    }
}

fn joined(mut first: Value, second: Value) -> Value {
    if let (Some(first), Value::Object(second)) = (first.as_object_mut(), second) {
        first.extend(second);
    }
    first
}

pub fn figures(candidates: &[Candidate], replays: &[Replay]) -> Vec<Value> {
    candidates.iter().zip(replays).map(|(one, replay)| joined(json!({"name": one.name}), json!(replay.score))).collect()
}

pub fn add_sweeps(figures: &mut [Value], frontiers: &[Frontier], allowed: f64) {
    let point = |(knob, score): &(Knob, Score)| joined(json!(knob), json!(score));
    for (figures, frontier) in figures.iter_mut().zip(frontiers) {
        figures["sweep"] = frontier.points.iter().map(point).collect();
        figures["recommended"] = frontier.recommendation(allowed).map(point).into();
    }
}

fn table<'a>(first: &str, rows: impl Iterator<Item = (String, &'a Score)>) -> String {
    let cells = |(name, score): (String, &Score)| {
        [
            name,
            hours(score),
            percent(score.under_provisioned_share),
            percent(score.unserved_share),
            score.actions.to_string(),
        ]
    };
    let heading = [first, "REPLICA-HOURS", "UNDER-PROVISIONED", "UNSERVED", "ACTIONS"].map(String::from);
    let rows: Vec<_> = std::iter::once(heading).chain(rows.map(cells)).collect();
    let width = rows.iter().map(|row| row[0].chars().count()).max().unwrap_or(0);
    let line = |[name, cost, short, unserved, actions]: [String; 5]| {
        format!("{name:width$} {cost:>15} {short:>19} {unserved:>10} {actions:>9}\n")
    };
    rows.into_iter().map(line).collect()
}

pub fn summary(demand: &Demand, replays: &[(&str, &Replay)], plant: &Plant) -> String {
    let (from, to) = (demand.time(demand.scored_from), demand.time(demand.values.len() - 1));
    let scores = table("NAME", replays.iter().map(|(name, replay)| (name.to_string(), &replay.score)));
    let (length, from, startup) = (span(to.since(from).as_secs()), from.whole_seconds(), span(plant.startup.as_secs()));
    let (request, limit) = (format_decimal(plant.request), plant.limit.map_or("none".into(), format_decimal));
    format!(
        "Scored over {length}, from {from}\nEach pod: request {request}, limit {limit}, start-up {startup}\n\n{scores}"
    )
}

pub fn sweeps(frontiers: &[Frontier], goal: f64, allowed: f64) -> String {
    let mut text = String::new();
    for frontier in frontiers {
        let rows = frontier.points.iter().map(|(knob, score)| (knob.setting(), score));
        text += &format!("\n{}\n{}", frontier.name, table(frontier.knob_name(), rows));
    }
    text += &format!(
        "\n{}\nThe cheapest with enough capacity for {goal}% of the time:\n",
        terminal::frontiers(frontiers, allowed)
    );
    for frontier in frontiers {
        let advice = match frontier.recommendation(allowed) {
            Some((knob, score)) => format!("{}: {}, for {} replica-hours", knob.field(), knob.setting(), hours(score)),
            None => "no setting is enough; raise minReplicas or maxReplicas, shorten start-up, or lower --goal".into(),
        };
        text += &format!("  {}: {advice}\n", frontier.name);
    }
    text
}
