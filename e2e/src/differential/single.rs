//! Single decisions. Each case has two targets that select the same hand-made pods, one for each autoscaler, so both
//! see the very same pods and samples. The first status that has conditions is compared.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::case::{CUSTOM_KIND, Case};
use super::differences::DIFFERENCES;
use crate::api::Seen;
use crate::fixtures::{as_hpa, autoscaler, condition, merged, reference, scalable, scalable_crd, text, workload};
use crate::metrics::CUSTOM_API;
use crate::{Cluster, ClusterOptions, Site, eventually, holds, kubernetes_minor};

/// Small enough that no young pod grows old while its batch runs.
const BATCH: usize = 150;
const CASES_PER_NAMESPACE: usize = 15;
const SIDES: [&str; 2] = ["hpa", "trimtab"];
/// Every second batch runs with these on both sides. Without a default window, a first decision can be a shrink.
const OTHER_SETTINGS: [&str; 4] = [
    "--horizontal-pod-autoscaler-downscale-stabilization=0s",
    "--horizontal-pod-autoscaler-tolerance=0.05",
    "--horizontal-pod-autoscaler-cpu-initialization-period=4m",
    "--horizontal-pod-autoscaler-initial-readiness-delay=10s",
];

#[derive(Default)]
pub struct Outcome {
    pub agreed: usize,
    /// How many cases differed in each of the ways that the docs list.
    pub differences: BTreeMap<&'static str, usize>,
    pub disagreements: Vec<String>,
    /// How often the HPA gave each reason and each direction, to show what the cases reached.
    pub coverage: BTreeMap<String, usize>,
}

/// Runs the cases with these numbers, and calls `progress` after each batch.
pub fn compare(seed: u64, numbers: Range<usize>, mut progress: impl FnMut(&Outcome)) -> Outcome {
    let mut outcome = Outcome::default();
    for batch in numbers.start / BATCH..numbers.end.div_ceil(BATCH) {
        let numbers = (batch * BATCH).max(numbers.start)..((batch + 1) * BATCH).min(numbers.end);
        run_batch(seed, batch, numbers, &mut outcome);
        progress(&outcome);
    }
    outcome
}

fn run_batch(seed: u64, batch: usize, numbers: Range<usize>, outcome: &mut Outcome) {
    let cluster = Cluster::start(ClusterOptions { workload_controllers: false, ..ClusterOptions::default() });
    cluster.create(&scalable_crd(CUSTOM_KIND));
    if batch % 4 >= 2 {
        cluster.metrics.unregister_api(&cluster.api, CUSTOM_API);
        cluster.metrics.register_api(&cluster.api, "v1beta1.custom.metrics.k8s.io");
    }
    eventually("the custom kind", || cluster.api.try_get("/apis/example.test/v1/widgets"));
    let minor = kubernetes_minor();
    let cases: Vec<_> = numbers.map(|number| Case::generate(seed, number, minor)).collect();
    std::thread::scope(|scope| {
        for (number, cases) in cases.chunks(CASES_PER_NAMESPACE).enumerate() {
            let site = cluster.site(&format!("cases-{number}"));
            scope.spawn(move || set_up(&site, cases));
        }
    });
    cluster.metrics.await_scrape();

    // Both start only now, so that neither can see a case that is half made.
    let [stock, ours] = ["/apis/autoscaling/v2/horizontalpodautoscalers", "/apis/trimtab.dev/v1/autoscalers"]
        .map(|path| first_statuses(&cluster, path));
    let settings: &[&str] = if batch % 2 == 1 { &OTHER_SETTINGS } else { &[] };
    let quick = ["--kube-api-qps=500", "--kube-api-burst=500", "--horizontal-pod-autoscaler-sync-period=5s"];
    let _autoscalers = (cluster.start_hpa(&[settings, &quick].concat()), cluster.operator(settings));
    eventually("a first status for every case", || {
        let waiting = |side: &FirstStatuses| {
            cases.iter().filter(|case| !side.lock().contains_key(&case.name)).map(|case| &case.name).collect::<Vec<_>>()
        };
        let (stock, ours) = (waiting(&stock), waiting(&ours));
        holds!(
            stock.is_empty() && ours.is_empty(),
            "none from the HPA for {stock:?}, and none from Trimtab for {ours:?}"
        )
    });

    for case in &cases {
        let (stock, ours) = (stock.lock()[&case.name].clone(), ours.lock()[&case.name].clone());
        let (expected, got) = (essence(case, &stock), essence(case, &ours));
        let reasons = expected["conditions"].as_array().into_iter().flatten().filter_map(|one| one["reason"].as_str());
        let direction = expected["desiredReplicas"]
            .as_i64()
            .filter(|desired| *desired > 0)
            .map(|desired| format!("{:?}", desired.cmp(&case.current)));
        for seen in reasons.map(str::to_owned).chain(direction) {
            *outcome.coverage.entry(seen).or_default() += 1;
        }
        if expected == got {
            outcome.agreed += 1;
        } else if let Some((name, _)) = DIFFERENCES.iter().find(|(_, explains)| explains(case, &stock, &ours)) {
            *outcome.differences.entry(name).or_default() += 1;
        } else {
            let pods: Vec<_> = case
                .pods
                .iter()
                .map(|pod| format!("  {} {} {} {:?}", pod.object["spec"], pod.status, pod.terminating, pod.usage))
                .collect();
            outcome.disagreements.push(format!(
                "seed {seed}, {}: {} at {} ({} observed)\n{}\n{:?}\n{}\nHPA:     {expected}\nTrimtab: {got}\nHPA's status: {stock}\nTrimtab's status: {ours}",
                case.name, case.kind, case.current, case.observed, case.spec, case.answers, pods.join("\n"),
            ));
        }
    }
}

fn set_up(site: &Site, cases: &[Case]) {
    for case in cases {
        for pod in &case.pods {
            let name = text(&pod.object, "/metadata/name");
            site.create(pod.object.clone());
            site.set_pod_status(name, &pod.status);
            if pod.terminating {
                site.delete("Pod", name);
            }
        }
        let samples: HashMap<_, _> =
            case.pods.iter().map(|pod| (text(&pod.object, "/metadata/name").to_owned(), pod.usage.clone())).collect();
        site.cluster.metrics.set_usage(&site.namespace, &case.name, move |pod, _| samples[&pod.name].clone());
        case.answers.iter().for_each(|(metric, answer)| site.answer(metric, answer.clone()));

        for side in SIDES {
            let name = format!("{}-{side}", case.name);
            if case.kind == CUSTOM_KIND {
                site.create(scalable(CUSTOM_KIND, &name, case.current, case.observed, &case.selector));
            } else {
                site.create(merged(
                    workload(case.kind, &case.name, case.current, "1"),
                    json!({"metadata": {"name": name}}),
                ));
                let status = json!({"status": {"replicas": case.observed}});
                site.cluster.api.patch(&format!("{}/status", site.path(case.kind, &name)), &status);
            }
            let object = autoscaler(
                &case.name,
                merged(case.spec.clone(), json!({"scaleTargetRef": reference(case.kind, &name)})),
            );
            site.create(if side == "hpa" { as_hpa(object) } else { object });
        }
    }
    let all = || cases.iter().flat_map(|case| &case.pods);
    let running = all().filter(|pod| pod.status["phase"] == "Running").count();
    eventually("the metrics backend to know the pods", || {
        let known = site.cluster.metrics.pods(&site.namespace).iter().filter(|pod| pod.running).count();
        holds!(known == running, "{known} of {running}")
    });
}

type FirstStatuses = Arc<Mutex<HashMap<String, Value>>>;

fn first_statuses(cluster: &Cluster, path: &str) -> FirstStatuses {
    let (statuses, (listed, has_listed)) = (FirstStatuses::default(), std::sync::mpsc::channel());
    let collected = Arc::downgrade(&statuses);
    cluster.api.watch(path, move |seen| {
        let Some(statuses) = collected.upgrade() else { return false };
        if let Seen::Put(mut object) = seen {
            let _ = listed.send(());
            if object["status"]["conditions"].is_array() {
                statuses.lock().entry(text(&object, "/metadata/name").to_owned()).or_insert(object["status"].take());
            }
        }
        true
    });
    has_listed.recv().expect("the watch starts");
    statuses
}

/// What is compared: the counts, the three conditions' status and reason, and `currentMetrics`.
fn essence(case: &Case, status: &Value) -> Value {
    let conditions = ["AbleToScale", "ScalingActive", "ScalingLimited"].map(|kind| {
        json!({"type": kind, "status": condition(status, kind)["status"], "reason": condition(status, kind)["reason"]})
    });
    let mut metrics = status["currentMetrics"].as_array().cloned().unwrap_or_default();
    // With no pods to share a total, the HPA shows whatever its processor makes of a division by zero.
    for metric in metrics.iter_mut().filter(|_| case.observed == 0) {
        for path in ["/object/current/averageValue", "/external/current/averageValue"] {
            metric.pointer_mut(path).map(Value::take);
        }
    }
    let count = |field: &str| status[field].as_i64().unwrap_or(0);
    json!({"currentReplicas": count("currentReplicas"), "desiredReplicas": count("desiredReplicas"), "conditions": conditions, "currentMetrics": metrics})
}
