//! `cargo scrape-benchmark`.

use std::time::Duration;

use clap::{Parser, ValueEnum};
use e2e::scraping::{busy, cost, noise, surge};
use e2e::{Cluster, ClusterOptions};

/// Measures the Scrape metric and pods.busy on a release build, with the clock starting at the load
#[derive(Parser)]
#[command(name = "cargo scrape-benchmark", bin_name = "cargo scrape-benchmark")]
struct Arguments {
    #[arg(value_enum, default_values = ["surge", "noise", "cost", "busy"])]
    parts: Vec<Part>,
    /// How long the noisy load lasts
    #[arg(long, default_value_t = 8, value_parser = clap::value_parser!(u64).range(1..=600))]
    minutes: u64,
    /// How many workloads of 5 pods the cost is measured on
    #[arg(long, default_value_t = 500, value_parser = clap::value_parser!(u16).range(40..))]
    workloads: u16,
    /// More flags for trimtab run, after --
    #[arg(last = true)]
    flags: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// From a doubling of load to enough pods, beside the HPA and on a real metrics-server
    Surge,
    /// Replica-hours and rescales on steady, noisy load
    Noise,
    /// CPU and memory for many pods
    Cost,
    /// 200 scale-downs among pods with jobs
    Busy,
}

fn main() {
    let (arguments, binary) = (Arguments::parse(), e2e::release_binary());
    rlimit::increase_nofile_limit(u64::MAX).expect("room for a listener and a connection for each pod");
    let flags: Vec<_> = arguments.flags.iter().map(String::as_str).collect();
    for part in arguments.parts {
        let is_surge = matches!(part, Part::Surge);
        let cluster =
            Cluster::start(if is_surge { ClusterOptions::with_metrics_server() } else { ClusterOptions::default() });
        let start = || cluster.launch_binary(&binary, &cluster.operator_kubeconfig(&cluster.url), &flags).ready();
        let _operator = (!matches!(part, Part::Cost)).then(start);
        let report = match part {
            Part::Surge => surge::run(&cluster),
            Part::Noise => noise::run(&cluster, Duration::from_secs(60 * arguments.minutes)),
            Part::Cost => cost::run(&cluster, arguments.workloads.into(), start),
            Part::Busy => {
                let busy::Outcome { scale_downs, removed, busy_at_last_look, busy_at_deletion, busy_share, .. } =
                    busy::run(&cluster.site("busy"), 200);
                format!(
                    "{scale_downs} scale-downs removed {removed} pods, while {:.0}% of all answers were \"busy\". \
                     {busy_at_last_look} had been busy at the last look, and {busy_at_deletion} were when deleted.\n",
                    busy_share * 100.0
                )
            }
        };
        println!("{report}");
    }
}
