//! Queues in real brokers. Those are installed from conda-forge, so these have a command of their own:
//! `cargo test-brokers`.

mod redis;

use std::sync::LazyLock;

use e2e::{Cluster, ClusterOptions, Operator, Site, trimtab, try_output};
use serde_json::Value;

static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| Cluster::start(ClusterOptions::default()));

/// A namespace with an operator of its own, which has this config.
fn site(namespace: &str, config: &Value) -> (Site<'static>, Operator) {
    let file = CLUSTER.scratch.write(&format!("{namespace}.yaml"), config.to_string());
    (CLUSTER.site(namespace), CLUSTER.operator(&["--namespaces", namespace, "--config", &file.to_string_lossy()]))
}

/// What `trimtab sources check` prints for this config, and whether it succeeded.
fn check(config: &Value) -> (String, bool) {
    let scratch = e2e::Scratch::default();
    let file = scratch.write("config.yaml", config.to_string());
    let output = trimtab().args(["sources", "check", "--config"]).arg(file).output().unwrap();
    (String::from_utf8([output.stdout, output.stderr].concat()).unwrap(), output.status.success())
}

fn convert(input: &str) -> String {
    try_output(trimtab().args(["convert", "-f", "-"]), input).unwrap()
}
