//! KEDA and Trimtab, in turn, on the same ScaledObjects and Redis lists. Half of the workloads are at zero.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{PATIENCE, keda, kinds_of, peak_mib};
use crate::brokers::{Kafka, Valkey};
use crate::download::announce;
use crate::fixtures::deployment;
use crate::{Cluster, ClusterOptions, HPA_USER, OPERATOR_USER, Process, Site, eventually_within, holds, try_output};

const PER_NAMESPACE: usize = 50;
const PER_POD: usize = 10;
/// So many workloads surge, of each half, this far apart. That meets every phase of the 15 s and 30 s loops.
const SURGES: usize = 20;
const STAGGER: Duration = Duration::from_millis(3100);
const COLUMNS: &str = "| | First pod, s | Four pods from zero, s | Four from two, s | Requests a minute | CPU a minute, s | \
                       Peak memory, MiB | Connections |\n| --- | --- | --- | --- | --- | --- | --- | --- |\n";

fn name(number: usize) -> String {
    format!("app-{number}")
}

fn site(cluster: &Cluster, number: usize) -> Site<'_> {
    Site { cluster, namespace: format!("team-{}", number / PER_NAMESPACE) }
}

/// The even ones are at zero, and the odd ones at two.
fn usual_pods(number: usize) -> usize {
    number % 2 * 2
}

fn cluster_with(workloads: usize) -> Cluster {
    let cluster = Cluster::start(ClusterOptions { small: false, ..ClusterOptions::default() });
    (0..workloads.div_ceil(PER_NAMESPACE)).for_each(|number| drop(cluster.site(&format!("team-{number}"))));
    for number in 0..workloads {
        site(&cluster, number).create(deployment(&name(number), usual_pods(number) as i64, "100m"));
    }
    cluster
}

fn scaled_objects(cluster: &Cluster, workloads: usize, trigger: impl Fn(String) -> Value) -> Vec<Value> {
    let object = |number| {
        json!({
            "apiVersion": "keda.sh/v1alpha1",
            "kind": "ScaledObject",
            "metadata": {"name": name(number), "namespace": site(cluster, number).namespace},
            "spec": {"scaleTargetRef": {"name": name(number)}, "triggers": [trigger(name(number))]},
        })
    };
    (0..workloads).map(object).collect()
}

/// On what `trimtab convert` makes of the ScaledObjects, with the config that it prints.
fn start_trimtab(cluster: &Cluster, objects: &[Value]) -> Process {
    let (binary, list) = (crate::release_binary(), json!({"apiVersion": "v1", "kind": "List", "items": objects}));
    let file = cluster.scratch.write("objects.json", list.to_string());
    let converted = Command::new(&binary).args(["convert", "-f"]).arg(file).output().expect("it starts");
    let [autoscalers, said] = [converted.stdout, converted.stderr].map(|bytes| String::from_utf8(bytes).expect("text"));
    let config = cluster.scratch.write("config.yaml", said.split_once("`config` value:\n").expect("a config").1);
    try_output(cluster.client("kubectl").args(["create", "-f", "-"]), &autoscalers).expect("they are valid");
    let mut command = Command::new(binary);
    command
        .args(["run", "--leader-elect", "--listen", &format!("127.0.0.1:{}", crate::free_port()), "--config"])
        .arg(config);
    Process::start(
        command.env("KUBECONFIG", cluster.operator_kubeconfig(&cluster.url)),
        cluster.scratch.path("trimtab.log"),
    )
}

/// Until the workloads that have pods all have a reading, and then until every first window has passed.
fn await_readings(cluster: &Cluster, path: &str, workloads: usize) {
    announce("waiting for a reading on each");
    eventually_within(PATIENCE, "a reading on each", || {
        sleep(Duration::from_secs(5));
        let has_reading = |object: &Value| {
            object["status"]["currentReplicas"] == 2
                && !crate::api::text(object, "/status/currentMetrics/0/type").is_empty()
        };
        let read = cluster.api.list(path).iter().filter(|object| has_reading(object)).count();
        holds!(read >= workloads / 2, "{read}")
    });
    sleep(Duration::from_secs(45));
}

/// Sets lengths on a connection of its own, since starting `valkey-cli` would take CPU from the contenders.
struct Lists(BufReader<TcpStream>);

impl Lists {
    fn set(&mut self, lengths: impl Iterator<Item = (usize, usize)>) {
        let set = |(number, length): (usize, usize)| {
            format!("DEL {0}\r\nRPUSH {0}{1}\r\n", name(number), " job".repeat(length))
        };
        let commands: String = lengths.filter(|(_, length)| *length > 0).map(set).collect();
        self.0
            .get_mut()
            .write_all(format!("MULTI\r\n{commands}EXEC\r\nECHO done\r\n").as_bytes())
            .expect("Valkey listens");
        (&mut self.0).lines().map_while(Result::ok).find(|line| line == "done").expect("Valkey answers");
    }
}

fn measure(workloads: usize, is_keda: bool) -> [f64; 7] {
    let (cluster, valkey) = (cluster_with(workloads), Valkey::start(""));
    let mut lists = Lists(BufReader::new(TcpStream::connect(("127.0.0.1", valkey.port)).expect("Valkey listens")));
    lists.set((0..workloads).map(|number| (number, usual_pods(number) * PER_POD)));
    let address = format!("127.0.0.1:{}", valkey.port);
    let trigger = |list| json!({"type": "redis", "metadata": {"address": address, "listName": list, "listLength": PER_POD.to_string()}});
    let objects = scaled_objects(&cluster, workloads, trigger);
    let (processes, user, path) = if is_keda {
        keda::install(&cluster);
        objects.iter().for_each(|object| drop(cluster.create(object)));
        (keda::start(&cluster), HPA_USER, "/apis/autoscaling/v2/horizontalpodautoscalers")
    } else {
        (vec![start_trimtab(&cluster, &objects)], OPERATOR_USER, "/apis/trimtab.dev/v1/autoscalers")
    };
    await_readings(&cluster, path, workloads);

    announce("measuring");
    let cpu = || processes.iter().map(Process::cpu_seconds).sum::<f64>();
    let (began, mark, cpu_before) = (Instant::now(), cluster.audit_mark(), cpu());
    let mut surged: Vec<(usize, Instant)> = Vec::new();
    for turn in 0..2 * SURGES {
        let number = turn / 2 * (workloads / 2 / SURGES) * 2 + turn % 2;
        assert_eq!(
            site(&cluster, number).history(&name(number)),
            [usual_pods(number) as i64],
            "it moved before its load did"
        );
        surged.push((number, Instant::now()));
        // Busy lists wobble by 5%, which is inside the tolerance.
        let length = |number| match surged.iter().any(|(other, _)| *other == number) {
            true => 4 * PER_POD,
            false => usual_pods(number) / 2 * fastrand::usize(19..=21),
        };
        lists.set((0..workloads).map(|number| (number, length(number))));
        sleep(STAGGER);
    }
    let (minutes, cpu, requests) =
        (began.elapsed().as_secs_f64() / 60.0, cpu() - cpu_before, cluster.audit_since(mark, user));
    announce(&format!("in {minutes:.1} minutes its requests were {:?}", kinds_of(&requests)));

    let median = |from: usize, to: i64| {
        let seconds = |(number, since): &(usize, Instant)| {
            crate::scraping::seconds_until(&site(&cluster, *number), &name(*number), to, *since)
        };
        crate::scraping::median_and_slowest(
            surged.iter().filter(|(number, _)| usual_pods(*number) == from).map(seconds).collect(),
        )[0]
    };
    let [first, from_zero, from_two] = [median(0, 1), median(0, 4), median(2, 4)];
    // One is our own, and one is the client that asks.
    let connections = valkey.run("CLIENT LIST").lines().count() - 2;
    [
        first,
        from_zero,
        from_two,
        requests.len() as f64 / minutes,
        cpu / minutes,
        processes.iter().map(peak_mib).sum(),
        connections as f64,
    ]
}

pub fn on_redis(workloads: usize) -> String {
    let row = |title: &str, cells: [String; 7]| format!("| {title} | {} |\n", cells.join(" | "));
    let text = |figure: f64| {
        if figure < 10.0 && figure.fract() != 0.0 { format!("{figure:.2}") } else { format!("{figure:.0}") }
    };
    let (theirs, ours) = (keda::folder().map(|_| measure(workloads, true)), measure(workloads, false));
    let Some(theirs) = theirs else { return COLUMNS.to_owned() + &row("Trimtab", ours.map(text)) };
    let ratios = std::array::from_fn(|column| format!("1/{:.1}", theirs[column] / ours[column]));
    [COLUMNS.into(), row("KEDA", theirs.map(text)), row("Trimtab", ours.map(text)), row("Trimtab over KEDA", ratios)]
        .concat()
}

/// Trimtab alone, with a group and a topic of three partitions for each workload.
pub fn on_kafka(workloads: usize) -> String {
    const LENGTH: Duration = Duration::from_secs(60);
    let kafka = Kafka::start(true);
    announce("creating the topics and groups");
    for number in 0..workloads {
        kafka.create_topic(&name(number), &[&[1], &[2], &[3]]);
    }
    for number in 0..workloads {
        kafka.commit(&name(number), &name(number), &[0; 3]);
        (0..usual_pods(number)).for_each(|partition| kafka.produce(&name(number), partition as i32, PER_POD as i32));
    }
    let cluster = cluster_with(workloads);
    let trigger =
        |group| json!({"type": "kafka", "metadata": {"bootstrapServers": kafka.address(), "consumerGroup": group}});
    let process = start_trimtab(&cluster, &scaled_objects(&cluster, workloads, trigger));
    await_readings(&cluster, "/apis/trimtab.dev/v1/autoscalers", workloads);
    let calls = || {
        kafka
            .brokers
            .iter()
            .map(|broker| broker.process.log().matches(r#""clientId":"trimtab""#).count())
            .sum::<usize>()
    };
    let (before, began, cpu) = (calls(), Instant::now(), process.cpu_seconds());
    sleep(LENGTH);
    let (cpu, calls, seconds) = (process.cpu_seconds() - cpu, calls() - before, began.elapsed().as_secs_f64());
    format!(
        "For {workloads} groups, the three brokers together see {:.1} calls a second. Trimtab takes {cpu:.2} s of CPU a minute, and {:.0} MiB.\n",
        calls as f64 / seconds,
        peak_mib(&process)
    )
}
