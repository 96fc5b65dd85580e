//! Whether one namespace's sources can harm another's: *nuisances* run beside quiet neighbours, whose surges are timed.

mod nuisances;

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use reqwest::Method;
use serde_json::{Value, json};

pub use self::nuisances::{NUISANCES, Nuisance};
use crate::apps::Apps;
use crate::brokers::{Postgres, RabbitMq, Valkey};
use crate::fixtures::{at_once, average, deployment, scrape};
use crate::line::{Fault, Line};
use crate::{Cluster, ClusterOptions, Operator, Process, Site, eventually, free_port, holds};

/// The neighbours' metrics. The last three share their servers with nuisances.
pub const KINDS: [&str; 4] = ["Scrape", "Redis", "Postgres", "RabbitMQ"];
/// Each neighbour's load doubles up to these counts.
const STEPS: [u32; 3] = [2, 4, 8];
/// A surge that is not answered by then counts as this long.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// A cluster, and the servers that everyone in it shares.
pub struct Street {
    valkey: Valkey,
    postgres: Postgres,
    rabbit: RabbitMq,
    cluster: Cluster,
}

#[derive(Debug)]
pub struct Outcome {
    /// For each of the [`KINDS`], from each doubling of load to the write that answered it.
    pub surges: [Vec<Duration>; 4],
    /// `None` if the operator died.
    pub peak_mib: Option<u64>,
    pub kept_the_lease: bool,
    /// The nuisances whose status did not say what it should, and what it said.
    pub untold: Vec<(&'static str, String)>,
}

impl Default for Street {
    fn default() -> Self {
        rlimit::increase_nofile_limit(u64::MAX).expect("room for a listener for each pod");
        let (cluster, postgres, rabbit) =
            (Cluster::start(ClusterOptions::default()), Postgres::default(), RabbitMq::default());
        cluster.install_with(&["--team-sources"]);
        postgres.run(
            "CREATE TABLE jobs (queue text); CREATE USER reader PASSWORD 'hunter2'; GRANT SELECT ON jobs TO reader",
        );
        rabbit.set_user("reader", "hunter2", "%2F");
        Self { valkey: Valkey::start("save ''"), postgres, rabbit, cluster }
    }
}

impl Street {
    /// Each call has new namespaces, and an operator for them alone, which may have 256 files open.
    pub fn measure(&self, binary: &Path, nuisances: &[&Nuisance]) -> Outcome {
        let quiet = self.cluster.site(&self.cluster.unique("quiet"));
        let sites: Vec<_> = nuisances.iter().map(|one| self.cluster.site(&self.cluster.unique(one.name))).collect();
        let _kept: Vec<_> = nuisances.iter().zip(&sites).map(|(one, site)| (one.start)(self, site)).collect();
        let apps = quiet.apps();
        KINDS.iter().for_each(|kind| self.move_in(&quiet, &apps, kind));

        // The first reply on each connection is Kafka's list of versions, which this gives 2^31 entries.
        let liar = Line::default();
        liar.spoil(Fault::Filters(|_| true, |reply| *reply = b"\0\0\0\x0a\0\0\0\x01\0\0\x7f\xff\xff\xff".into()));
        let any_server = crate::server::Server::http(axum::Router::new());
        let kafka = liar.to(any_server.port);
        let namespaces: Vec<_> = sites.iter().chain([&quiet]).map(|site| site.namespace.as_str()).collect();
        let mut operator = self.operator(binary, &namespaces, kafka.port);
        let lease =
            |operator: &mut Operator| operator.exit_status().is_none() && !operator.log().contains("lost the lease");

        let began = Instant::now();
        let status_if_untold = |(one, site): (&&Nuisance, &Site)| {
            let path = format!("/apis/trimtab.dev/v1/namespaces/{}/autoscalers", site.namespace);
            let statuses: Vec<_> = self.cluster.api.list(&path).iter().map(|one| one["status"].to_string()).collect();
            (!(one.is_told)(&statuses)).then(|| (one.name, statuses.concat()))
        };
        let untold = eventually("the nuisances to be told", || {
            let untold: Vec<_> = nuisances.iter().zip(&sites).filter_map(status_if_untold).collect();
            let is_over = untold.is_empty() || !lease(&mut operator) || began.elapsed() > 2 * PATIENCE;
            holds!(is_over, "{untold:?}").map(|()| untold)
        });
        let (quiet, apps) = (&quiet, &apps);
        let surges = std::thread::scope(|scope| {
            KINDS.map(|kind| scope.spawn(move || self.surges(quiet, apps, kind))).map(|one| one.join().expect("it ran"))
        });
        let peak_mib = operator.exit_status().is_none().then(|| operator.peak_mib_with_children());
        Outcome { surges, peak_mib, kept_the_lease: lease(&mut operator), untold }
    }

    fn operator(&self, binary: &Path, namespaces: &[&str], kafka: u16) -> Operator {
        let (scratch, address) = (&self.cluster.scratch, format!("127.0.0.1:{}", free_port()));
        let login = json!({"username": "reader", "passwordFile": scratch.write("password", "hunter2")});
        let entry = |address: String| json!({"default": {"address": address, "namespaces": namespaces}});
        let with_login = |address| crate::fixtures::merged(entry(address), json!({"default": {"basicAuth": login}}));
        let config = json!({
            "redis": entry(self.valkey.url()),
            "kafka": entry(format!("127.0.0.1:{kafka}")),
            "postgres": with_login(self.postgres.url()),
            "rabbitmq": with_login(self.rabbit.management.clone()),
            "teamSources": {"allow": ["127.0.0.1"]},
        });
        let _ = self.cluster.try_kubectl(&["delete", "leases", "--all", "-n", "trimtab-system"], "");
        let mut command = Command::new("sh");
        command.args(["-c", "ulimit -n 256 && exec \"$@\"", "sh"]).arg(binary);
        command.args(["run", "--leader-elect", "--listen", &address, "--namespaces", &namespaces.join(",")]);
        command.arg("--config").arg(scratch.write("config.yaml", config.to_string()));
        command.env("KUBECONFIG", self.cluster.operator_kubeconfig(&self.cluster.url));
        Operator::new(Process::start(&mut command, scratch.path(&self.cluster.unique("trimtab"))), &address)
    }

    fn move_in(&self, site: &Site, apps: &Apps, kind: &str) {
        let (name, queue) = (kind.to_lowercase(), &site.namespace);
        let block =
            |block: Value| json!({"type": kind, &name: crate::fixtures::merged(block, json!({"target": average(1)}))});
        let mut metric = match kind {
            "Scrape" => scrape("http_requests_total", 100),
            "Redis" => block(json!({"key": queue})),
            "Postgres" => block(json!({"query": format!("SELECT count(*) FROM jobs WHERE queue = '{queue}'")})),
            _ => {
                self.rabbit.call(Method::PUT, &format!("queues/%2F/{queue}"), json!({"durable": true}));
                block(json!({"queue": queue}))
            }
        };
        metric["pollSeconds"] = 1.into();
        self.raise(site, apps, kind, 0..1);
        site.create(apps.with_port(deployment(&name, 1, "100m")));
        site.autoscale(&name, json!({"metrics": [metric], "behavior": {"scaleUp": at_once()["scaleUp"]}}));
    }

    /// From the load for one count of pods to that for another.
    fn raise(&self, site: &Site, apps: &Apps, kind: &str, pods: std::ops::Range<u32>) {
        let (queue, more) = (&site.namespace, pods.end - pods.start);
        match kind {
            "Scrape" => apps.traffic("scrape", f64::from(pods.end) * 95.0),
            "Redis" => drop(self.valkey.run(&format!("RPUSH {queue}{}", " job".repeat(more as usize)))),
            "Postgres" => {
                drop(self.postgres.run(&format!("INSERT INTO jobs SELECT '{queue}' FROM generate_series(1, {more})")))
            }
            _ => self.rabbit.publish(queue, more),
        }
    }

    fn surges(&self, site: &Site, apps: &Apps, kind: &str) -> Vec<Duration> {
        let name = kind.to_lowercase();
        let surge = |pods: u32| {
            // Each surge comes out of calm, and at another moment between two polls.
            std::thread::sleep(Duration::from_millis(16_000 + 1000 * u64::from(pods.ilog2()) / STEPS.len() as u64));
            self.raise(site, apps, kind, pods / 2..pods);
            let began = Instant::now();
            eventually("an answer, or the end of patience", || {
                let answer = site.timeline(&name).into_iter().find(|(count, _)| *count >= pods.into());
                let took = answer.map(|(_, at)| at.duration_since(began));
                took.or((began.elapsed() > PATIENCE).then_some(PATIENCE)).ok_or_else(String::new)
            })
        };
        STEPS.map(surge).into()
    }
}
