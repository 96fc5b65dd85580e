//! `cargo neighbours`.

use std::time::Duration;

use clap::Parser;
use e2e::neighbours::{KINDS, NUISANCES, Nuisance, Street};

/// Times quiet neighbours' surges on a release build: alone, and beside namespaces that ask for all that they may
#[derive(Parser)]
#[command(name = "cargo neighbours", bin_name = "cargo neighbours")]
struct Arguments {
    /// Each of these is tried by itself. With none, all run at once
    #[arg(value_parser = NUISANCES.iter().map(|one| one.name).collect::<Vec<_>>())]
    nuisances: Vec<String>,
}

fn main() {
    let (named, binary, street) = (Arguments::parse().nuisances, e2e::release_binary(), Street::default());
    let alone =
        NUISANCES.iter().filter(|one| named.iter().any(|name| name == one.name)).map(|one| (one.name, vec![one]));
    let together = named.is_empty().then(|| ("all at once", NUISANCES.iter().collect()));
    println!("| Beside | {} | Peak memory | Kept the Lease | Not told |", KINDS.join(" | "));
    println!("|{}", " --- |".repeat(KINDS.len() + 4));
    for (name, nuisances) in [("nothing", Vec::<&Nuisance>::new())].into_iter().chain(alone).chain(together) {
        let outcome = street.measure(&binary, &nuisances);
        let mean = |times: Vec<Duration>| {
            format!("{:.1} s", times.iter().sum::<Duration>().as_secs_f64() / times.len() as f64)
        };
        let (surges, peak) =
            (outcome.surges.map(mean).join(" | "), outcome.peak_mib.map_or("died".into(), |mib| format!("{mib} MiB")));
        let untold: Vec<_> = outcome.untold.iter().map(|(name, _)| *name).collect();
        println!("| {name} | {surges} | {peak} | {} | {} |", outcome.kept_the_lease, untold.join(", "));
    }
}
