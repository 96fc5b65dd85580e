//! `cargo playground`: the cluster of `docs/tutorial.md`.

use std::path::PathBuf;

use clap::Parser;
use e2e::playground::{Playground, picture};
use e2e::{repository, trimtab_binary};

/// Keeps an empty Kubernetes cluster up, with simulated nodes, until Ctrl-C
#[derive(Parser)]
#[command(name = "cargo playground", bin_name = "cargo playground")]
struct Arguments {
    /// Follow the tutorial instead, and draw its first explanation into this SVG file
    #[arg(long, value_name = "FILE")]
    picture: Option<PathBuf>,
}

fn main() -> std::io::Result<()> {
    let arguments = Arguments::parse();
    trimtab_binary();
    let playground = Playground::start();
    if let Some(file) = arguments.picture {
        let steps = playground.follow_tutorial();
        let explained = steps.iter().find(|step| step.commands.starts_with("trimtab explain"));
        return std::fs::write(file, picture(explained.as_slice()));
    }
    std::fs::create_dir_all(repository().join("target"))?;
    std::fs::write(repository().join("target/playground.env"), playground.environment())?;
    println!("The cluster is up until Ctrl-C. In another terminal, run: source target/playground.env");
    loop {
        std::thread::park();
    }
}
