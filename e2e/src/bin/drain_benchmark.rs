//! `cargo drain-benchmark`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Parser;
use e2e::drain::live;
use e2e::drain::traces::{Comparison, compare};

/// Sets a Drain target beside backlog targets, and fails if it misses its goal
#[derive(Parser)]
#[command(name = "cargo drain-benchmark", bin_name = "cargo drain-benchmark")]
enum Part {
    /// Simulated, on every CSV trace in a folder
    Traces { folder: PathBuf },
    /// With real brokers, through a doubling and a halving
    Live,
}

fn main() -> Result<()> {
    match Part::parse() {
        Part::Traces { folder } => on_traces(&folder),
        Part::Live => on_brokers(),
    }
}

fn on_traces(folder: &Path) -> Result<()> {
    let (traces, binary, mut ratios) = (e2e::frontier::traces_in(folder)?, e2e::release_binary(), Vec::new());
    println!("| Trace | Start-up | Best backlog target | Its wait | Wait with `Drain` | Replica-hours | Rescales |");
    println!("| --- | --- | --- | --- | --- | --- | --- |");
    for (trace, startup) in traces.iter().flat_map(|trace| ["30s", "120s"].map(|startup| (trace, startup))) {
        let Comparison { average_value, backlog, drain } = compare(&binary, trace, startup)?;
        let (name, ratio) =
            (trace.file_stem().unwrap_or_default().display(), [0, 1, 2].map(|at| drain[at] / backlog[at]));
        let ([theirs, ..], [ours, ..], [_, cost, rescales]) = (backlog, drain, ratio);
        println!("| {name} | {startup} | {average_value} | {theirs:.0} s | {ours:.1} s | {cost:.2} | {rescales:.2} |");
        ratios.push(ratio);
    }
    let sorted = |at: usize| {
        let mut column: Vec<_> = ratios.iter().map(|ratio| ratio[at]).collect();
        column.sort_by(f64::total_cmp);
        column
    };
    let [wait, cost, rescales] = [0, 1, 2].map(sorted).map(|all| all[all.len() / 2].midpoint(all[(all.len() - 1) / 2]));
    let worst = sorted(0).pop().unwrap_or(f64::NAN);
    println!(
        "\nMedians: {wait:.2} of the wait (the goal is 0.25), {cost:.2} of the replica-hours (1.15), {rescales:.2} of the rescales (1)"
    );
    println!("The worst ratio of waits is {worst:.2} (1.1)");
    ensure!(wait <= 0.25 && cost <= 1.15 && rescales <= 1.0 && worst <= 1.1, "the goal is missed");
    Ok(())
}

fn on_brokers() -> Result<()> {
    let outcomes = live::run();
    let rates = live::RATES.map(|rate| format!("Pods at {rate} a second"));
    println!("| | {} | Rescales |\n| --- | --- | --- | --- | --- |", rates.join(" | "));
    for outcome in &outcomes {
        let counts: Vec<_> = outcome.counts.iter().map(|(low, high)| format!("{low} to {high}")).collect();
        println!("| {} | {} | {} |", outcome.name, counts.join(" | "), outcome.history.len() - 1);
    }
    outcomes
        .iter()
        .for_each(|outcome| println!("{} needs {:?}, and had {:?}", outcome.name, outcome.needs, outcome.history));
    let mut with_drain = outcomes.iter().filter(|outcome| outcome.name.ends_with("drain"));
    ensure!(with_drain.all(live::Outcome::stays_near_the_need), "a count strayed more than 25% from the need");
    Ok(())
}
