//! A real Prometheus, scraping on loopback every second.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::{Process, Scratch, eventually, free_port, holds, http, tool};

pub struct Prometheus {
    pub url: String,
    _process: Process,
    _scratch: Scratch,
}

impl Prometheus {
    /// `target` is the URL of a server that has `/metrics`.
    pub fn scraping(target: &str, rule_files: &[&Path]) -> Self {
        let (scratch, address) = (Scratch::default(), format!("127.0.0.1:{}", free_port()));
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": rule_files,
            "scrape_configs": [{"job_name": "e2e", "static_configs": [{"targets": [target.trim_start_matches("http://")]}]}],
        });
        let mut command = Command::new(tool("prometheus"));
        command.arg("--config.file").arg(scratch.write("prometheus.yml", config.to_string()));
        command.arg("--storage.tsdb.path").arg(scratch.path("data")).args(["--web.listen-address", &address]);
        let process = Process::start(&mut command, scratch.path("prometheus.log"));
        let prometheus = Self { url: format!("http://{address}"), _process: process, _scratch: scratch };
        prometheus.await_series("up == 1");
        prometheus
    }

    /// Waits until the query gives at least one series, and returns them.
    #[track_caller]
    pub fn await_series(&self, query: &str) -> Vec<Value> {
        eventually(query, || {
            let reply = http().post(format!("{}/api/v1/query", self.url)).form(&[("query", query)]).send();
            let text = reply.and_then(|reply| reply.text()).map_err(|error| error.to_string())?;
            let reply: Value = serde_json::from_str(&text).map_err(|_| text.clone())?;
            let series = reply["data"]["result"].as_array().cloned().unwrap_or_default();
            holds!(!series.is_empty(), "{text}").map(|()| series)
        })
    }
}
