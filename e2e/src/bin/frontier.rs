//! `cargo frontier`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use e2e::frontier::{PLANTS, Ratios, anchor, ratios, sweep, traces_in};

/// Scores spec.forecast against the HPA on every CSV trace in a folder, and fails if it misses the goal
#[derive(Parser)]
#[command(name = "cargo frontier", bin_name = "cargo frontier")]
struct Arguments {
    /// A folder of traces, each longer than the 48 hours that are left unscored
    folder: PathBuf,
}

fn main() -> Result<()> {
    let traces = traces_in(&Arguments::parse().folder)?;
    let binary = e2e::release_binary();

    println!("| Trace | The HPA's targets | Under-provisioned time | Replica-hours | Actions | Worst plant |");
    println!("| --- | --- | --- | --- | --- | --- |");
    let row = |name: &str, targets: &str, all: &[Ratios]| {
        let worst = all.iter().map(|one| one.under_provisioned.max(one.cost)).fold(0.0, f64::max);
        let Ratios { under_provisioned, cost, actions } = Ratios::geometric_mean(all);
        println!("| {name} | {targets} | {under_provisioned:.2} | {cost:.2} | {actions:.2} | {worst:.2} |");
    };
    let mut by_trace = Vec::new();
    for trace in &traces {
        let (name, mut targets, mut all) =
            (trace.file_stem().unwrap_or_default().to_string_lossy(), Vec::new(), Vec::new());
        for plant in PLANTS {
            eprintln!("{name}: start-up {}, limit {} ...", plant.0, plant.1);
            let [hpa, forecast] = sweep(&binary, trace, plant)?;
            let anchor = anchor(&hpa).context("the sweep is empty")?;
            targets.push(anchor.setting.to_string());
            all.push(ratios(&anchor, &forecast));
        }
        row(&name, &targets.join(", "), &all);
        by_trace.push((name, all));
    }

    let all: Vec<_> = by_trace.iter().flat_map(|(_, all)| all.iter().copied()).collect();
    row("All", "", &all);
    let means = by_trace.iter().map(|(name, all)| (name, Ratios::geometric_mean(all)));
    let worst =
        means.map(|(name, mean)| (name, mean.under_provisioned.max(mean.cost))).max_by(|a, b| a.1.total_cmp(&b.1));
    let ((worst_name, worst), mean) = (worst.context("there is no trace")?, Ratios::geometric_mean(&all));
    let (less_time, saving) = (1.0 / mean.under_provisioned, 100.0 * (1.0 - mean.cost));
    println!("\n{less_time:.1}x less under-provisioned time at equal cost (the goal is 4x)");
    println!("{saving:.1}% fewer replica-hours at equal unserved demand (15%)");
    println!("{:.2}x the actions (at most 1.75x)", mean.actions);
    println!("The worst ratio of a trace is {worst:.2}, on {worst_name} (at most 1.25)");
    ensure!(less_time >= 4.0 && saving >= 15.0 && mean.actions <= 1.75 && worst <= 1.25, "the goal is missed");
    Ok(())
}
