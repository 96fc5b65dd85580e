//! `cargo contract`: every source under one operator with nothing but defaults, through rises, lulls, zero and faults.

use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use e2e::contract::{SUBJECTS, Timing, Trial};
use e2e::fixtures::merged;
use e2e::{Cluster, ClusterOptions};
use serde_json::json;

/// The install's own limit.
const MOST_MIB: u64 = 512;

/// Holds every source to the contract for half an hour, with every setting at its default
#[derive(Parser)]
#[command(name = "cargo contract", bin_name = "cargo contract")]
struct Arguments {
    /// No new round starts after this long
    #[arg(long, default_value_t = 30)]
    minutes: u64,
    /// All of them if none is given
    #[arg(value_parser = SUBJECTS.iter().map(|(name, _)| *name).collect::<Vec<_>>())]
    sources: Vec<String>,
}

fn main() -> ExitCode {
    let Arguments { minutes, sources } = Arguments::parse();
    let cluster = &*Box::leak(Box::new(Cluster::start(ClusterOptions::with_metrics_server())));
    let names = SUBJECTS
        .iter()
        .map(|(name, _)| *name)
        .filter(|name| sources.is_empty() || sources.iter().any(|one| one == name));
    let trials: Vec<_> = names.map(|name| Trial::prepare(cluster, name, Timing::DEFAULT)).collect();
    let config =
        cluster.scratch.write("config.yaml", trials.iter().map(Trial::config).fold(json!({}), merged).to_string());
    let mut operator = cluster.operator(&["--leader-elect", "--config", &config.to_string_lossy()]);

    let began = Instant::now();
    let soak = |trial: &Trial| {
        let rounds = [Trial::run_clauses, Trial::run_outage].into_iter().cycle();
        let results = rounds.take_while(|_| began.elapsed().as_secs() < minutes * 60).flat_map(|round| round(trial));
        let report = |(clause, result): (&str, Result<(), String>)| {
            let verdict = result.as_ref().map_or_else(|why| format!("BREACHED: {why}"), |()| "kept".into());
            println!("{:>4} s  {}/{clause}: {verdict}", began.elapsed().as_secs(), trial.site.namespace);
            result.is_ok()
        };
        results.map(report).collect::<Vec<_>>()
    };
    let results: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = trials.iter().map(|trial| scope.spawn(|| soak(trial))).collect();
        threads.into_iter().flat_map(|thread| thread.join().expect("breaches are caught")).collect()
    });

    assert!(operator.exit_status().is_none(), "the operator exited");
    let (breaches, peak) = (results.iter().filter(|is_kept| !**is_kept).count(), operator.memory_kib("VmHWM") >> 10);
    println!(
        "{} clauses run in {} minutes, {breaches} breached; peak memory {peak} MiB",
        results.len(),
        began.elapsed().as_secs() / 60
    );
    if breaches == 0 && peak < MOST_MIB && operator.is_leader() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
