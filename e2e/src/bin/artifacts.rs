//! `cargo artifacts`.

use clap::Parser;

fn main() -> anyhow::Result<()> {
    e2e::artifacts::Artifacts::parse().make()
}
