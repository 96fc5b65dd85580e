//! `cargo image`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Parser;
use e2e::image::Image;

/// Builds the operator's image as an archive, with no Docker daemon
#[derive(Parser)]
#[command(name = "cargo image", bin_name = "cargo image")]
struct Arguments {
    /// The image's name [default: the one that trimtab manifests expects]
    #[arg(long, value_name = "REF")]
    name: Option<String>,
    /// Where to write the archive [default: target/trimtab-image.tar]
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The CA roots to include [default: this machine's]
    #[arg(long, value_name = "FILE")]
    ca_roots: Option<PathBuf>,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let image = Image::build(arguments.name, arguments.ca_roots.as_deref())?;
    let path = arguments.output.unwrap_or_else(|| e2e::repository().join("target/trimtab-image.tar"));
    path.parent().map(std::fs::create_dir_all).transpose()?;
    std::fs::write(&path, &image.archive).with_context(|| format!("cannot write {}", path.display()))?;
    println!("{} is in {} ({:.1} MB)", image.name, path.display(), image.archive.len() as f64 / 1e6);
    Ok(())
}
