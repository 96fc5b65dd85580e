//! `cargo differential`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use e2e::differential::{compare, stories};

/// Gives the stock HPA and Trimtab the same seeded random workloads, and reports where they disagree
#[derive(Parser)]
#[command(name = "cargo differential", bin_name = "cargo differential")]
struct Arguments {
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How many cases or stories to run [default: 300 cases, or 30 stories]
    #[arg(long)]
    count: Option<usize>,
    /// The number of the first case, to run one again
    #[arg(long, default_value_t = 0, conflicts_with = "stories")]
    first: usize,
    /// Play load stories of several minutes, in place of single decisions
    #[arg(long)]
    stories: bool,
    /// Write the stories and the HPA's counts to this file, as JSON, for the unit tests to replay
    #[arg(long, value_name = "FILE", requires = "stories")]
    record: Option<PathBuf>,
}

fn main() -> ExitCode {
    let Arguments { seed, count, first, stories, record } = Arguments::parse();
    let count = count.unwrap_or(if stories { 30 } else { 300 });
    let disagreements = if stories { play_stories(seed, count, record) } else { decide_cases(seed, first, count) };
    disagreements.iter().for_each(|disagreement| println!("\n{disagreement}"));
    println!(
        "\n{} of {count} agree or differ as the docs say, on Kubernetes 1.{}",
        count - disagreements.len(),
        e2e::kubernetes_minor()
    );
    if disagreements.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn decide_cases(seed: u64, first: usize, count: usize) -> Vec<String> {
    let outcome = compare(seed, first..first + count, |so_far| {
        eprintln!(
            "{} of {count} done, {} disagree",
            so_far.agreed + so_far.differences.values().sum::<usize>() + so_far.disagreements.len(),
            so_far.disagreements.len()
        );
    });
    println!("What the HPA decided:");
    outcome.coverage.iter().for_each(|(what, times)| println!("{times:>6}  {what}"));
    println!("Where Trimtab differed on purpose:");
    outcome.differences.iter().for_each(|(name, times)| println!("{times:>6}  {name}"));
    outcome.disagreements
}

fn play_stories(seed: u64, count: usize, record: Option<PathBuf>) -> Vec<String> {
    eprintln!("playing {count} stories side by side, which takes about seven minutes");
    let mut outcome = stories::play(seed, count);
    outcome.lines.iter().for_each(|line| println!("{line}"));
    if let Some(path) = record {
        std::fs::write(&path, outcome.recording())
            .unwrap_or_else(|error| panic!("cannot write {}: {error}", path.display()));
    }
    outcome.leads.sort_by(f64::total_cmp);
    if let [least, .., most] = outcome.leads[..] {
        let (steps, median) = (outcome.leads.len(), outcome.leads[outcome.leads.len() / 2]);
        println!(
            "In {steps} steps of growth without a window, Trimtab led by {least:.1} to {most:.1} s, median {median:.1} s"
        );
    }
    outcome.disagreements
}
