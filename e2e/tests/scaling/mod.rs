//! What users do with Autoscalers. All of these share one cluster and one operator under the shipped RBAC, each in a
//! namespace of its own, so every fault that one test causes is also a test that it disturbs no other autoscaler.

mod adapters;
mod basics;
mod blocked;
mod busy;
mod cures;
mod prometheus;
mod rivals;
mod scrape;
mod targets;
mod validation;

use std::ops::Deref;
use std::sync::LazyLock;

use e2e::{Cluster, ClusterOptions, Operator, Site};
use serde_json::Value;

struct World {
    operator: Operator,
    cluster: Cluster,
}

static WORLD: LazyLock<World> = LazyLock::new(|| {
    let cluster = Cluster::start(ClusterOptions::default());
    let config = cluster.scratch.write("config.yaml", "");
    World { operator: cluster.operator(&["--config", &config.to_string_lossy(), "--log-format=json"]), cluster }
});

/// A test's namespace. Its Autoscalers go when the test ends, or their polls would slow every test that follows.
struct Tenant(Site<'static>);

impl Deref for Tenant {
    type Target = Site<'static>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl Drop for Tenant {
    fn drop(&mut self) {
        let autoscalers = format!("/apis/trimtab.dev/v1/namespaces/{}/autoscalers", self.namespace);
        let _ = self.cluster.api.call(reqwest::Method::DELETE, &autoscalers, None);
    }
}

fn site(namespace: &str) -> Tenant {
    Tenant(WORLD.cluster.site(namespace))
}

/// What the command prints, or its error.
fn run_trimtab(site: &Site, arguments: &str) -> Result<String, String> {
    let mut command = e2e::trimtab();
    command.args(arguments.split(' ')).args(["-n", &site.namespace]).env("KUBECONFIG", site.cluster.kubeconfig());
    e2e::try_output(&mut command, "")
}

/// Applies a file from `examples/`, with changes that spare the test a wait.
fn example(site: &Site, name: &str, changes: Value) {
    let text = std::fs::read_to_string(e2e::repository().join(format!("examples/{name}.yaml"))).unwrap();
    site.create(e2e::fixtures::merged(serde_saphyr::from_str(&text).unwrap(), serde_json::json!({"spec": changes})));
}
