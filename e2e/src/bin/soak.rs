//! `cargo soak`: random load and every kind of fault on a fleet, judged from the API server's audit log.

use std::collections::HashMap;
use std::process::ExitCode;
use std::thread::sleep;
use std::time::{Duration, Instant};

use clap::Parser;
use e2e::fixtures::{cpu, deployment, text};
use e2e::proxy::{Fault, Proxy};
use e2e::{Cluster, ClusterOptions, OPERATOR_USER, Operator, Site, eventually, holds};
use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

const MIN: i64 = 2;
const MAX: i64 = 7;
/// The most pods, and the period in seconds.
const UP: (i64, i64) = (2, 20);
const DOWN: (i64, i64) = (1, 30);
/// After a crash, a change is dated up to this much later than it landed, and counts for that much longer.
const DATING: SignedDuration = SignedDuration::from_secs(35);
const FAULT_LASTS: Duration = Duration::from_secs(18);
const MEMORY_GROWTH: f64 = 1.2;

/// Runs two operators under random load and faults, and checks every write
#[derive(Parser)]
#[command(name = "cargo soak", bin_name = "cargo soak")]
struct Arguments {
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..))]
    minutes: u64,
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u16).range(1..))]
    autoscalers: u16,
}

struct Soak<'a> {
    cluster: &'a Cluster,
    site: Site<'a>,
    proxy: Proxy,
    /// Never restarted, so that its memory can be followed.
    veteran: Operator,
    recruit: Operator,
    names: Vec<String>,
    rng: Rng,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let cluster =
        Cluster::start(ClusterOptions { scrape_interval: Duration::from_secs(5), ..ClusterOptions::default() });
    let (site, proxy) = (cluster.site("soak"), Proxy::to(&cluster));
    let names: Vec<_> = (0..arguments.autoscalers).map(|number| format!("web-{number}")).collect();
    let rules = |(pods, period), window| json!({"stabilizationWindowSeconds": window, "policies": [{"type": "Pods", "value": pods, "periodSeconds": period}]});
    for name in &names {
        site.load(name, 100.0);
        site.create(deployment(name, MIN, "100m"));
        let behavior = json!({"scaleUp": rules(UP, 0), "scaleDown": rules(DOWN, 10)});
        site.autoscale(
            name,
            json!({"minReplicas": MIN, "maxReplicas": MAX, "metrics": [cpu(50)], "behavior": behavior}),
        );
    }
    let kubeconfig = cluster.rotate_token("soak", &proxy.url());
    let [veteran, recruit] = [(); 2].map(|()| cluster.launch(&kubeconfig, &["--leader-elect"]).ready());
    let mut soak =
        Soak { cluster: &cluster, site, proxy, veteran, recruit, names, rng: Rng::with_seed(arguments.seed) };

    let (began, mut memory) = (Instant::now(), Vec::new());
    for fault in FAULTS.iter().cycle().take_while(|_| began.elapsed().as_secs() < arguments.minutes * 60) {
        eprintln!("{:>4} s  {}", began.elapsed().as_secs(), fault.0);
        fault.1(&mut soak);
        soak.proxy.heal();
        soak.stir();
        memory.push(soak.veteran.memory_kib("VmRSS"));
    }
    eprintln!("{:>4} s  calm: every workload must return to its minimum", began.elapsed().as_secs());
    soak.names.iter().for_each(|name| soak.site.load(name, 10.0));
    e2e::eventually_within(Duration::from_secs(300), "every workload to settle", || {
        let unsettled = soak.names.iter().filter(|name| soak.site.history(name).last() != Some(&MIN)).count();
        holds!(unsettled == 0, "{unsettled} have not")
    });

    let (writes, mut breaches) = judge_writes(&cluster);
    let peak = |samples: &[u64]| samples.iter().copied().max().unwrap_or(0) as f64 / 1024.0;
    let (early, late) = (peak(&memory[..memory.len().div_ceil(2)]), peak(&memory[memory.len() / 2..]));
    breaches.extend((late > early * MEMORY_GROWTH).then(|| "memory is not flat".to_owned()));
    breaches.extend((writes < soak.names.len()).then(|| "too few writes to prove anything".to_owned()));
    breaches.extend(
        [&mut soak.veteran, &mut soak.recruit]
            .into_iter()
            .filter_map(|one| Some(format!("an operator exited: {}", one.exit_status()?))),
    );
    breaches.iter().for_each(|breach| println!("{breach}"));
    println!(
        "{writes} scale writes, {} breaches; peak memory {early:.1} MiB in the first half, {late:.1} MiB in the second",
        breaches.len()
    );
    if breaches.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

type Mishap = (&'static str, fn(&mut Soak));

const FAULTS: [Mishap; 10] = [
    ("writes meet 409, 429 and 500", |soak| {
        soak.spoil_writes(&[Fault::Refuse(409), Fault::Refuse(429), Fault::Refuse(500)])
    }),
    ("the watches expire", |soak| {
        soak.proxy.inject(|call| call.is_watch().then_some(Fault::Expire));
        soak.proxy.cut_watches();
        soak.stir();
    }),
    ("the leader is frozen", |soak| soak.depose_veteran()),
    ("the leader gets SIGKILL", |soak| soak.replace_recruit("KILL")),
    ("the metrics API is down", |soak| {
        soak.cluster.metrics.set_down(true);
        soak.stir();
        soak.cluster.metrics.set_down(false);
    }),
    ("the token rotates", |soak| drop(soak.cluster.rotate_token("soak", &soak.proxy.url()))),
    ("writes land, but their replies are lost", |soak| soak.spoil_writes(&[Fault::FailAfter(504), Fault::LoseReply])),
    ("the API server restarts", |soak| soak.cluster.restart_api_server()),
    ("the leader is frozen", |soak| soak.depose_veteran()),
    ("the leader gets SIGTERM", |soak| soak.replace_recruit("TERM")),
];

impl Soak<'_> {
    /// Gives a share of the workloads a new load, some of it beyond the bounds, and lets that act.
    fn stir(&mut self) {
        for _ in 0..self.names.len().div_ceil(8) {
            self.site.load(&self.names[self.rng.usize(..self.names.len())], self.rng.f64() * 500.0);
        }
        sleep(FAULT_LASTS);
    }

    fn spoil_writes(&mut self, faults: &'static [Fault]) {
        let mut rng = self.rng.fork();
        self.proxy.inject(move |call| (call.is_write() && rng.u8(..10) < 3).then(|| faults[rng.usize(..faults.len())]));
        self.stir();
    }

    fn depose_veteran(&mut self) {
        self.veteran.signal("STOP");
        eventually("the other to lead", || holds!(self.recruit.is_leader(), "{}", self.recruit.log_tail()));
        self.veteran.signal("CONT");
    }

    fn replace_recruit(&mut self, signal: &str) {
        self.recruit.signal(signal);
        self.recruit.await_exit();
        eventually("the other to lead", || holds!(self.veteran.is_leader(), "{}", self.veteran.log_tail()));
        self.recruit = self.cluster.launch(&self.cluster.scratch.path("soak"), &["--leader-elect"]).ready();
    }
}

/// The number of scale writes that landed, and those that left their bounds or broke a rate policy.
fn judge_writes(cluster: &Cluster) -> (usize, Vec<String>) {
    let mut audit = cluster.audit(OPERATOR_USER);
    audit.retain(|entry| {
        entry["verb"] == "update"
            && entry["objectRef"]["subresource"] == "scale"
            && entry["responseStatus"]["code"] == 200
    });
    let (mut counts, mut breaches) = (HashMap::<&str, Vec<(Timestamp, i64)>>::new(), Vec::new());
    for entry in &audit {
        let at: Timestamp = text(entry, "/requestReceivedTimestamp").parse().expect("a time");
        let (name, to) =
            (text(entry, "/objectRef/name"), entry["requestObject"]["spec"]["replicas"].as_i64().unwrap_or(0));
        let past = counts.entry(name).or_insert_with(|| vec![(Timestamp::MIN, MIN)]);
        let at_start_of = |seconds| {
            let position = |time| past.iter().rposition(|(since, _)| *since <= time).unwrap_or(0);
            let start = at - SignedDuration::from_secs(seconds);
            past[position(start - DATING)..=position(start)].iter().map(|(_, count)| *count)
        };
        let is_allowed = match past.last().is_some_and(|(_, from)| to > *from) {
            true => to <= MAX && at_start_of(UP.1).any(|base| to <= base + UP.0),
            false => to >= MIN && at_start_of(DOWN.1).any(|base| to >= base - DOWN.0),
        };
        breaches.extend((!is_allowed).then(|| format!("{name} went to {to} at {at}, after {:?}", &past[1..])));
        past.push((at, to));
    }
    (audit.len(), breaches)
}
