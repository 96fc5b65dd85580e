//! Sequences. Each story runs twice on one cluster, once under each autoscaler, with real workload controllers, real
//! time and the same load. Both must take the count through the same values, and Trimtab must grow no later.

use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::binaries::{reference_hpa, version_of};
use crate::fixtures::{as_hpa, autoscaler, average, cpu, deployment, merged};
use crate::metrics::Answer;
use crate::{Cluster, ClusterOptions, Site, eventually, holds};

const SCRAPE: Duration = Duration::from_secs(4);
/// The default window of both sides, shortened so that stories without `behavior` shrink too.
const DEFAULT_WINDOW: u64 = 45;
/// The seconds at which the load changes, and at which the story ends. Each lasting load is held until both sides
/// have settled; the spike and the dip outlast one pass of the HPA, but no window.
const SPIKE: u64 = 4;
const CALM: u64 = 28;
const RISE: u64 = 52;
const DIP: u64 = 180;
const RECOVERY: u64 = 204;
const FALL: u64 = 228;
const END: u64 = 380;
/// Trimtab notices a scrape within half a second, and an HPA's pass may fall right behind one. The rest is for the
/// writes of all stories, which come at the same moment on a small machine.
const NOTICING: Duration = Duration::from_secs(2);

#[derive(Debug)]
struct Story {
    name: String,
    start: i64,
    spec: Value,
    up_window: u64,
    /// From each second on, how many pods' worth of load there is.
    loads: Vec<(u64, f64)>,
}

#[derive(Default)]
pub struct Outcome {
    /// Each story's counts.
    pub lines: Vec<String>,
    pub disagreements: Vec<String>,
    /// The reasons that Trimtab's conditions gave along the way, once for each story.
    pub reasons: Vec<String>,
    /// For each growth, by how many seconds Trimtab was ahead.
    pub leads: Vec<f64>,
    /// Each story's inputs, and the counts that the HPA chose.
    recorded: Vec<Value>,
}

impl Outcome {
    /// What a replay needs to play the stories without a cluster, as JSON with one story to a line.
    pub fn recording(&self) -> String {
        let stories: Vec<_> = self.recorded.iter().map(Value::to_string).collect();
        format!(
            "{{\"kubernetes\":{},\"scrapeSeconds\":{},\"defaultWindowSeconds\":{DEFAULT_WINDOW},\"endSeconds\":{END},\
             \"stories\":[\n{}\n]}}\n",
            json!(version_of(&reference_hpa())),
            SCRAPE.as_secs(),
            stories.join(",\n")
        )
    }
}

impl Story {
    fn generate(seed: u64, number: usize) -> Self {
        let mut rng =
            Rng::with_seed(Rng::with_seed(seed).u64(..) ^ (number as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let mut pick = |choices: &[i64]| choices[rng.usize(..choices.len())];
        let (start, peak, low) = (pick(&[1, 2, 3]), pick(&[6, 7, 8, 9]), pick(&[1, 2]));
        // A scale-up window is not left to chance alone, or some seeds would hardly have any.
        let (up_window, down_window) =
            (pick(&[0, 0, 45]).max(if number % 3 == 1 { 45 } else { 0 }), pick(&[0, 45, 60]));
        let policy = |kind, value, period| json!({"type": kind, "value": value, "periodSeconds": period});
        let up = [
            Value::Null,
            json!([policy("Pods", 2, 15)]),
            json!([policy("Pods", 4, 30)]),
            json!([policy("Percent", 70, 15), policy("Pods", 2, 15)]),
            json!([policy("Percent", 150, 15), policy("Pods", 3, 15)]),
        ];
        let down = [
            Value::Null,
            json!([policy("Pods", 2, 15)]),
            json!([policy("Pods", 4, 30)]),
            json!([policy("Percent", 40, 15)]),
            json!([policy("Percent", 50, 15), policy("Pods", 3, 15)]),
        ];
        let mut rules = |window, policies: &[Value]| {
            let select = ["Max", "Min"][pick(&[0, 1]) as usize];
            json!({"stabilizationWindowSeconds": window, "selectPolicy": select, "policies": policies[pick(&[0, 1, 2, 3, 4]) as usize]})
        };
        let behavior = (!number.is_multiple_of(4))
            .then(|| json!({"scaleUp": rules(up_window, &up), "scaleDown": rules(down_window, &down)}));
        let (up_window, down_window) =
            if behavior.is_some() { (up_window as u64, down_window as u64) } else { (0, DEFAULT_WINDOW) };

        let metrics = match number % 5 {
            0 | 1 => vec![cpu(50)],
            2 => vec![json!({"type": "Pods", "pods": {"metric": {"name": "share"}, "target": average("500")}})],
            3 => {
                vec![json!({"type": "External", "external": {"metric": {"name": "backlog"}, "target": average("500")}})]
            }
            _ => vec![json!({"type": "Resource", "resource": {"name": "cpu", "target": average("500m")}}), cpu(200)],
        };
        let spec = json!({"minReplicas": pick(&[1, 1, 2]).min(start), "maxReplicas": pick(&[7, 100, 100]), "metrics": metrics, "behavior": behavior});
        // A little under a whole number of pods, so that truncation cannot tip a count either way.
        let worth = |pods: i64| pods as f64 - 0.3;
        let mut loads = vec![(0, start as f64)];
        loads.extend((up_window > 0).then_some([(SPIKE, worth(peak + 5)), (CALM, start as f64)]).into_iter().flatten());
        loads.push((RISE, worth(peak)));
        loads.extend((down_window > 0).then_some([(DIP, 0.1), (RECOVERY, worth(peak))]).into_iter().flatten());
        loads.push((FALL, worth(low)));
        // The changes are spread out, so that thirty stories do not all create their pods in the same second.
        loads.iter_mut().skip(1).for_each(|(at, _)| *at += number as u64 % 4 * SCRAPE.as_secs());
        Self { name: format!("story-{number}"), start, spec, up_window, loads }
    }

    /// An adapter cannot be watched, so there "no later" depends on polling more often than the HPA's 15 s.
    fn autoscaler(&self) -> Value {
        let polled = |metric: &Value| {
            merged(metric.clone(), json!({"pollSeconds": (metric["type"] != "Resource").then_some(1)}))
        };
        let metrics: Vec<_> = self.spec["metrics"].as_array().into_iter().flatten().map(polled).collect();
        autoscaler(&self.name, merged(self.spec.clone(), json!({"metrics": metrics})))
    }

    /// The start count dates from before the story began, and is given at second 0.
    fn record(&self, stock: &Site, began: Instant) -> Value {
        let seconds = |at: Instant| at.duration_since(began).as_millis() as f64 / 1000.0;
        let hpa: Vec<_> = stock.timeline(&self.name).into_iter().map(|(count, at)| (count, seconds(at))).collect();
        json!({
            "name": self.name,
            "start": self.start,
            "spec": self.autoscaler()["spec"],
            "upWindow": self.up_window,
            "loads": self.loads,
            "hpa": hpa,
        })
    }

    /// Every type of metric shows the same load, spread over the Ready pods.
    fn apply_load(&self, site: &Site, pods_worth: f64) {
        let (metrics, namespace, total) = (&site.cluster.metrics, &site.namespace, pods_worth * 500.0);
        site.load(&self.name, total);
        metrics.set_adapter(namespace, "backlog", move |_| Answer::value(total));
        metrics.set_adapter(namespace, "share", move |asked| {
            let ready: Vec<_> = asked.pods.iter().filter(|pod| pod.ready).collect();
            Answer::Values(
                ready.iter().map(|pod| (pod.name.clone(), format!("{:.3}", total / ready.len() as f64))).collect(),
            )
        });
    }
}

pub fn play(seed: u64, count: usize) -> Outcome {
    let cluster = Cluster::start(ClusterOptions { scrape_interval: SCRAPE, ..ClusterOptions::default() });
    let stories: Vec<_> = (0..count).map(|number| Story::generate(seed, number)).collect();
    let sites: Vec<_> = stories
        .iter()
        .map(|story| ["hpa", "trimtab"].map(|side| cluster.site(&format!("{}-{side}", story.name))))
        .collect();
    let all = || stories.iter().zip(&sites);
    for (story, [stock, ours]) in all() {
        for site in [stock, ours] {
            story.apply_load(site, story.start as f64);
            site.create(deployment(&story.name, story.start, "1"));
        }
        stock.create(as_hpa(autoscaler(&story.name, story.spec.clone())));
        ours.create(story.autoscaler());
    }
    eventually("every pod to be Ready", || {
        let (ready, wanted) = (
            cluster.metrics.pods("").iter().filter(|pod| pod.ready).count(),
            stories.iter().map(|story| 2 * story.start).sum::<i64>(),
        );
        holds!(ready as i64 == wanted, "{ready} of {wanted}")
    });
    cluster.metrics.await_scrape();
    let window = format!("--horizontal-pod-autoscaler-downscale-stabilization={DEFAULT_WINDOW}s");
    let _autoscalers = (cluster.start_hpa(&[&window]), cluster.operator(&[&window]));
    eventually("the HPA's first pass", || {
        let hpas = cluster.api.list("/apis/autoscaling/v2/horizontalpodautoscalers");
        holds!(hpas.iter().all(|hpa| hpa["status"]["conditions"].is_array()), "some have no status")
    });

    let (began, mut reasons) = (Instant::now(), std::collections::BTreeSet::new());
    for second in 0..=END {
        // Not a guess at how long something takes: this is the stories' own clock.
        std::thread::sleep((began + Duration::from_secs(second)).saturating_duration_since(Instant::now()));
        for (story, sites) in all() {
            let due = story.loads.iter().filter(|(at, _)| *at > 0 && *at == second);
            due.for_each(|(_, load)| sites.iter().for_each(|site| story.apply_load(site, *load)));
        }
        for object in
            (second % 5 == 0).then(|| cluster.api.list("/apis/trimtab.dev/v1/autoscalers")).into_iter().flatten()
        {
            let conditions = object["status"]["conditions"].as_array().into_iter().flatten();
            reasons.extend(
                conditions.filter_map(|one| {
                    Some((one["reason"].as_str()?.to_owned(), object["metadata"]["name"].to_string()))
                }),
            );
        }
    }

    let mut outcome =
        Outcome { reasons: reasons.into_iter().map(|(reason, _)| reason).collect(), ..Outcome::default() };
    for (story, sites) in all() {
        judge(story, sites, began, &mut outcome);
        outcome.recorded.push(story.record(&sites[0], began));
    }
    outcome
}

fn judge(story: &Story, [stock, ours]: &[Site; 2], began: Instant, outcome: &mut Outcome) {
    let [theirs, mine] = [stock, ours].map(|site| site.timeline(&story.name));
    let counts = ours.history(&story.name);
    outcome.lines.push(format!("{}: {counts:?}", story.name));
    // The HPA stamps a recommendation when it makes it, so its scale-up window can end up to one pass early.
    let allowance = NOTICING + Duration::from_secs(if story.up_window > 0 { 15 } else { 0 });
    let growths = || (1..counts.len()).filter(|step| counts[*step] > counts[step - 1]);
    let fault = if stock.history(&story.name) != counts {
        "the counts differ"
    } else if growths().any(|step| mine[step].1 > theirs[step].1 + allowance) {
        "Trimtab grew later"
    } else {
        let seconds = |at: Instant| at.duration_since(began).as_secs_f64();
        outcome.leads.extend(
            growths().filter(|_| story.up_window == 0).map(|step| seconds(theirs[step].1) - seconds(mine[step].1)),
        );
        return;
    };
    let show = |timeline: &[(i64, Instant)]| {
        timeline.iter().map(|(count, at)| format!("{count} at {:.1?}", at.duration_since(began))).collect::<Vec<_>>()
    };
    outcome.disagreements.push(format!("{fault}\n{story:?}\nHPA:     {:?}\nTrimtab: {:?}", show(&theirs), show(&mine)));
}
