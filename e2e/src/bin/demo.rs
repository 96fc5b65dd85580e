//! `cargo demo`: one autoscaling story on a real control plane, told through real kubectl.

use std::io::BufRead;
use std::time::{Duration, Instant};

use clap::Parser;
use e2e::apps::Apps;
use e2e::fixtures::deployment;
use e2e::{Cluster, ClusterOptions, Site, eventually, output, tool, trimtab, trimtab_binary};

const NAME: &str = "hpaweb";
const SHORTER_WINDOW: &str = r#"{"spec":{"behavior":{"scaleDown":{"stabilizationWindowSeconds":40}}}}"#;

/// Plays an autoscaling story on a real Kubernetes control plane
#[derive(Parser)]
#[command(name = "cargo demo", bin_name = "cargo demo")]
struct Arguments {
    /// Leave the cluster up afterwards, until Ctrl-C, and let you change the load
    #[arg(long)]
    keep: bool,
}

fn main() {
    let arguments = Arguments::parse();
    trimtab_binary();
    println!("Real:      etcd, kube-apiserver, kube-controller-manager, kubectl and trimtab, all on loopback.");
    println!(
        "Simulated: the nodes and the load. Pods are reported Ready, and long started, and serve only a metrics page."
    );
    println!("           A stand-in for metrics-server serves their usage through real API aggregation, every 15 s.");
    let cluster =
        Cluster::start(ClusterOptions { scrape_interval: Duration::from_secs(15), ..ClusterOptions::default() });
    let operator = cluster.operator(&[]);
    let site = Site { cluster: &cluster, namespace: "default".into() };
    play(&site);
    let apps = site.apps();
    surge(&site, &apps);
    say("Trimtab's log:");
    print!("{}", operator.log());
    if arguments.keep {
        keep(&site);
    }
}

fn say(text: &str) {
    println!("\n== {text}");
}

fn show(site: &Site, arguments: &[&str]) {
    let quoted =
        |argument: &&str| if argument.contains('{') { format!("'{argument}'") } else { (*argument).to_owned() };
    println!("\n$ kubectl {}", arguments.iter().map(quoted).collect::<Vec<_>>().join(" "));
    print!("{}", site.kubectl(arguments));
}

fn show_trimtab(site: &Site, arguments: &str) {
    println!("\n$ trimtab {arguments}");
    print!("{}", output(trimtab().args(arguments.split(' ')).env("KUBECONFIG", site.cluster.kubeconfig())));
}

fn show_when(site: &Site, replicas: i64, targets: &str) {
    site.await_status(NAME, targets, |status| status["currentReplicas"] == replicas && status["targets"] == targets);
    show(site, &["get", "autoscalers"]);
}

fn play(site: &Site) {
    say("The Deployment hpaweb requests 200m of CPU. Its Autoscaler aims at 50% of that, with 1 to 7 pods.");
    site.load(NAME, 0.0);
    site.run(deployment(NAME, 1, "200m"));
    show_trimtab(site, "autoscale deployment/hpaweb --min 1 --max 7 --cpu 50%");
    show_when(site, 1, "cpu: 0%/50%");

    say("406m of load arrives. That is worth 5 pods, but like the HPA, Trimtab goes to at most 4 in one step.");
    site.load(NAME, 406.0);
    site.await_history(NAME, &[1, 4]);
    show_when(site, 4, "cpu: 203%/50%");
    site.await_event(NAME, "New size: 4");
    show(site, &["events", "--for", "autoscaler/hpaweb"]);
    say("15 s after the first step, the second may follow.");
    site.await_history(NAME, &[1, 4, 5]);
    show_when(site, 5, "cpu: 41%/50%");

    say("The load ends. The default scale-down window holds the pods for five minutes.");
    site.load(NAME, 0.0);
    site.await_condition(NAME, "AbleToScale=True/ScaleDownStabilized");
    show(site, &["describe", "autoscaler", NAME]);
    show_trimtab(site, "explain hpaweb");

    say("We shorten the window, and it returns to 1.");
    show(site, &["patch", "autoscaler", NAME, "--type=merge", "-p", SHORTER_WINDOW]);
    site.await_history(NAME, &[1, 4, 5, 1]);
    show_when(site, 1, "cpu: 0%/50%");
    site.await_event(NAME, "New size: 1");
    show(site, &["events", "--for", "autoscaler/hpaweb"]);
}

fn surge(site: &Site, apps: &Apps) {
    say("CPU reaches any autoscaler tens of seconds late. The pods of shop count their own requests, so read those.");
    apps.traffic("shop", 270.0);
    site.run(apps.with_port(deployment("shop", 3, "200m")));
    show_trimtab(site, "autoscale deployment/shop --max 10 --scrape http_requests_total=100 --port http");
    site.await_condition("shop", "ScalingActive=True/ValidMetricFound");
    show(site, &["get", "autoscaler", "shop"]);

    say("A surge: 270 requests a second become 560.");
    apps.traffic("shop", 560.0);
    let began = Instant::now();
    site.await_history("shop", &[3, 6]);
    println!("Trimtab asked for 6 pods {:.1} s after the load arrived.", began.elapsed().as_secs_f64());
    apps.pods("shop", 6);
    site.await_status("shop", "all six to be counted", |status| {
        status["decision"]["metrics"][0]["pods"] == "6 counted"
    });
    show_trimtab(site, "explain shop");
}

fn keep(site: &Site) {
    let load_file = site.cluster.scratch.write("load", "0\n");
    say("The cluster stays up until Ctrl-C. In another terminal:");
    println!("  export KUBECONFIG={}", site.cluster.kubeconfig().display());
    println!("  {} get autoscalers --watch", tool("kubectl").display());
    println!("  {} explain {NAME} --watch", trimtab_binary().display());
    println!("To change the load, type a number of millicores here, or: echo 900 > {}", load_file.display());
    println!("Only pods labelled app={NAME}, or app=web as in examples/, have samples; each app gets that load.");
    println!("There are no custom, external or Prometheus metrics here.");
    site.load("web", 0.0);
    let typed_into = load_file.clone();
    std::thread::spawn(move || {
        std::io::stdin().lock().lines().map_while(Result::ok).try_for_each(|line| std::fs::write(&typed_into, line))
    });

    let mut last = "0".to_owned();
    loop {
        std::thread::sleep(Duration::from_millis(200));
        let text =
            eventually("the load file", || std::fs::read_to_string(&load_file).map_err(|error| error.to_string()));
        if text.trim().is_empty() || text.trim() == last {
            continue;
        }
        last = text.trim().to_owned();
        match last.trim_end_matches('m').parse::<u32>() {
            Ok(millicores) => {
                [NAME, "web"].iter().for_each(|app| site.load(app, millicores.into()));
                println!("The load is {millicores}m from the next scrape on.");
            }
            Err(_) => println!("{last:?} is not a whole number of millicores, such as 900."),
        }
    }
}
