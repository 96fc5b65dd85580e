//! `trimtab sources`.

use std::path::PathBuf;

use super::output::print;
use crate::runtime::read_config;
use crate::sources::Configured;
use crate::text::clipped;

/// Work with the servers that the operator's config file names
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trimtab sources check --config config.yaml")]
pub struct Sources {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Try each server from here, with its credentials, and say what is wrong
    Check {
        /// The operator's config file
        #[arg(long, value_name = "FILE")]
        config: PathBuf,
    },
}

impl Sources {
    pub async fn execute(self) -> Result<(), String> {
        let Action::Check { config } = self.action;
        let results = read_config(&config, &Configured::default())?.check().await;
        for (name, result) in &results {
            print(&(clipped(&format!("{name}: {}", result.as_ref().err().map_or("ok", String::as_str)), 1000) + "\n"))?;
        }
        match results.iter().filter(|(_, result)| result.is_err()).count() {
            _ if results.is_empty() => Err(format!(
                "{} names no source; add one under prometheus, redis, kafka or another kind",
                config.display()
            )),
            0 => Ok(()),
            failed => Err(format!("{failed} of {} sources did not work", results.len())),
        }
    }
}
