//! The stock HPA and Trimtab, in turn, in front of one large fleet.

mod fleet;
mod keda;
pub mod queues;

use std::collections::BTreeMap;
use std::process::Command;
use std::time::{Duration, Instant};

pub use fleet::Shape;

use self::fleet::Fleet;
use crate::api::text;
use crate::download::announce;
use crate::{Cluster, ClusterOptions, HPA_USER, OPERATOR_USER, Process, eventually_within, holds};

/// Scrapes 15 s apart would lock to the HPA's own loop, and show one lucky or unlucky phase. The 80 ms keep them
/// from locking to Trimtab's probe in the same way.
const SCRAPE: Duration = Duration::from_millis(18_080);
const SCRAPES: usize = 5;
const SURGE: usize = 1000;
const PATIENCE: Duration = Duration::from_secs(1800);
const TUNED: [&str; 3] =
    ["--concurrent-horizontal-pod-autoscaler-syncs=100", "--kube-api-qps=2000", "--kube-api-burst=2000"];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Contender {
    DefaultHpa,
    TunedHpa,
    /// The released build, to compare this one with.
    Released,
    Trimtab,
}

/// In the order of `COLUMNS`.
pub type Figures = [f64; 5];
pub const COLUMNS: [&str; 5] =
    ["Median reaction, s", "Slowest reaction, s", "Requests a minute", "CPU a minute, s", "Peak memory, MiB"];

pub struct Outcome {
    pub figures: Vec<(Contender, Figures)>,
    /// What was measured of Trimtab alone.
    pub remarks: Vec<String>,
}

pub fn run(shape: Shape, contenders: &[Contender]) -> Outcome {
    let binary = crate::release_binary();
    let released = contenders.contains(&Contender::Released).then(crate::released::released_binary);
    let cluster = Cluster::start(ClusterOptions {
        node: false,
        workload_controllers: false,
        install: true,
        metrics_server: false,
        small: false,
        scrape_interval: SCRAPE,
    });
    let fleet = Fleet::create(&cluster, shape);
    let mut outcome = Outcome { figures: Vec::new(), remarks: Vec::new() };
    for &contender in contenders {
        announce(&format!("{}: creating its autoscalers", contender.name()));
        if !outcome.figures.is_empty() {
            fleet.reset();
        }
        let is_ours = matches!(contender, Contender::Trimtab | Contender::Released);
        fleet.autoscale(is_ours);
        let start = || match contender {
            Contender::DefaultHpa => cluster.start_hpa(&[]),
            Contender::TunedHpa => cluster.start_hpa(&TUNED),
            Contender::Released | Contender::Trimtab => {
                let mut command =
                    Command::new(released.as_ref().filter(|_| contender == Contender::Released).unwrap_or(&binary));
                command.args(["run", "--leader-elect"]).env("KUBECONFIG", cluster.operator_kubeconfig(&cluster.url));
                Process::start(&mut command, cluster.scratch.path(&format!("{}.log", cluster.unique("trimtab"))))
            }
        };
        let user = if is_ours { OPERATOR_USER } else { HPA_USER };
        let (mark, process) = (cluster.audit_mark(), start());
        announce("waiting for a first status on each");
        await_first_statuses(&cluster, mark, user, shape.autoscalers);
        let (figures, mix) = measure(&fleet, &process, user);
        announce(&format!("{}: {figures:.2?}", contender.name()));
        outcome.figures.push((contender, figures));
        if contender == Contender::Trimtab {
            announce(&mix);
            outcome.remarks = [vec![mix], stress(&fleet, process, &start)].concat();
        }
    }
    outcome
}

impl Contender {
    pub fn name(self) -> &'static str {
        match self {
            Self::DefaultHpa => "HPA, default",
            Self::TunedHpa => "HPA, tuned",
            Self::Released => "Trimtab, as released",
            Self::Trimtab => "Trimtab",
        }
    }
}

fn status_writes(cluster: &Cluster, mark: u64, user: &str) -> usize {
    cluster.audit_since(mark, user).iter().filter(|line| line.contains(r#""subresource":"status""#)).count()
}

fn await_first_statuses(cluster: &Cluster, mut mark: u64, user: &str, autoscalers: usize) {
    let mut written = 0;
    eventually_within(PATIENCE, "a first status on each autoscaler", || {
        // Reading the log takes the same cores as the contender, so not too often.
        std::thread::sleep(Duration::from_secs(2));
        let next = cluster.audit_mark();
        written += status_writes(cluster, std::mem::replace(&mut mark, next), user);
        holds!(written >= autoscalers, "{written}")
    });
}

/// At each scrape, another hundredth of the fleet shows a doubled load. Also says what the requests were.
fn measure(fleet: &Fleet, process: &Process, user: &str) -> (Figures, String) {
    announce("measuring");
    let (cluster, total) = (fleet.cluster, fleet.shape.autoscalers);
    let each = total.div_ceil(100);
    fleet.next_scrape();
    let (began, mark, cpu) = (Instant::now(), cluster.audit_mark(), process.cpu_seconds());
    let served = cluster.metrics.samples_served();
    let mut doubled = Vec::new();
    for round in 0..SCRAPES {
        let numbers: Vec<_> = (0..each).map(|at| (at * SCRAPES + round) * total / (each * SCRAPES)).collect();
        numbers.iter().for_each(|number| fleet.set_load(*number, 2.0));
        let scraped = fleet.next_scrape();
        doubled.extend(numbers.into_iter().map(|number| (number, scraped)));
    }
    let minutes = began.elapsed().as_secs_f64() / 60.0;
    let (cpu, served) = (process.cpu_seconds() - cpu, cluster.metrics.samples_served() - served);
    let requests = cluster.audit_since(mark, user);

    let mut reactions: Vec<_> =
        doubled.iter().map(|(number, scraped)| fleet.growth_after(*number, *scraped).as_secs_f64()).collect();
    reactions.sort_by(f64::total_cmp);
    let (median, slowest) = (reactions[reactions.len() / 2], reactions[reactions.len() - 1]);
    let figures = [median, slowest, requests.len() as f64 / minutes, cpu / minutes, peak_mib(process)];
    let mix = kinds_of(&requests).into_iter().map(|(kind, count)| format!("{:.0} {kind}", count as f64 / minutes));
    let mix = mix.collect::<Vec<_>>().join(", ");
    (figures, format!("Each minute it reads {:.0} pod samples, and its requests are: {mix}", served as f64 / minutes))
}

/// Counts audit entries by verb and resource.
fn kinds_of(requests: &[String]) -> BTreeMap<String, usize> {
    let mut kinds = BTreeMap::new();
    for entry in requests.iter().filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok()) {
        let [verb, group, resource, part] =
            ["/verb", "/objectRef/apiGroup", "/objectRef/resource", "/objectRef/subresource"]
                .map(|at| text(&entry, at));
        let resource = match group {
            "metrics.k8s.io" => "pod metrics",
            "external.metrics.k8s.io" => "external metrics",
            _ => resource,
        };
        *kinds.entry(format!("{verb} {resource}/{part}").trim_end_matches('/').to_owned()).or_default() += 1;
    }
    kinds
}

fn peak_mib(process: &Process) -> f64 {
    process.memory_kib("VmHWM") as f64 / 1024.0
}

/// A restart, a surge and a full relist.
fn stress(fleet: &Fleet, mut process: Process, start: &dyn Fn() -> Process) -> Vec<String> {
    let (cluster, mut remarks) = (fleet.cluster, Vec::new());
    let mut say = |remark: String| {
        announce(&remark);
        remarks.push(remark);
    };
    let mut calm: Vec<_> = (0..fleet.shape.autoscalers).filter(|number| !fleet.has_grown(*number)).collect();
    let witness = calm.pop().expect("most of the fleet was left alone");
    process.signal("TERM");
    process.await_exit();
    fleet.set_load(witness, 2.0);
    fleet.next_scrape();
    let (began, mark, process) = (Instant::now(), cluster.audit_mark(), start());
    let first = fleet.growth_after(witness, began);
    (0..2).for_each(|_| _ = fleet.next_scrape());
    let (writes, seconds) = (status_writes(cluster, mark, OPERATOR_USER), began.elapsed().as_secs());
    let rescales = cluster
        .audit_since(mark, OPERATOR_USER)
        .iter()
        .filter(|line| line.contains(r#""subresource":"scale""#))
        .count();
    say(format!(
        "After a restart, the first decision is written after {first:.1?}; in {seconds} s it makes {rescales} rescales, \
         and writes {writes} statuses with theirs"
    ));

    calm.truncate(SURGE);
    fleet.next_scrape();
    calm.iter().for_each(|number| fleet.set_load(*number, 2.0));
    let scraped = fleet.next_scrape();
    let last = calm.iter().map(|number| fleet.growth_after(*number, scraped)).max().unwrap_or_default();
    say(format!("When {} workloads surge at one scrape, the last is written after {last:.1?}", calm.len()));

    // A write that the API server missed leaves it without the history that a watch needs to resume.
    let (syncs, mark) = (process.log().matches("in sync").count(), cluster.audit_mark());
    process.signal("STOP");
    cluster.stop_api_server();
    fleet.store_pods(0..1);
    cluster.restart_api_server();
    process.signal("CONT");
    eventually_within(PATIENCE, "the relist", || {
        holds!(process.log().matches("in sync").count() > syncs, "{}", process.log_tail())
    });
    (0..2).for_each(|_| _ = fleet.next_scrape());
    assert!(
        cluster
            .audit_since(mark, OPERATOR_USER)
            .iter()
            .any(|line| line.contains("/api/v1/pods?") && line.contains("limit=")),
        "there was no relist"
    );
    say(format!("Peak memory through that restart, the surge and a full relist is {:.0} MiB", peak_mib(&process)));

    remarks
}
