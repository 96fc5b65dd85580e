//! One random workload: a spec, a target, pods in every state, and their samples.

use std::collections::HashMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::fixtures::{FATE, ago, merged, reference, running};
use crate::metrics::{Answer, Usage};

pub const CUSTOM_KIND: &str = "Widget";
const KINDS: [&str; 5] = ["Deployment", "StatefulSet", "ReplicaSet", "ReplicationController", CUSTOM_KIND];

#[derive(Debug)]
pub struct Case {
    pub name: String,
    pub kind: &'static str,
    pub current: i64,
    pub observed: i64,
    /// A custom target's selector, which may be missing or unparsable.
    pub selector: String,
    /// All but `scaleTargetRef`.
    pub spec: Value,
    pub pods: Vec<CasePod>,
    /// What the adapter answers for each metric name.
    pub answers: HashMap<String, Answer>,
}

#[derive(Debug)]
pub struct CasePod {
    pub object: Value,
    pub status: Value,
    pub terminating: bool,
    pub usage: Option<Usage>,
}

struct Generator {
    rng: Rng,
    name: String,
    /// The minor version of Kubernetes, which decides which fields exist.
    minor: u32,
    /// Roughly the load over the target. Many cases lie on the edges of the tolerance.
    load: f64,
    noise: f64,
}

impl Case {
    /// The same seed and number always give the same case.
    pub fn generate(seed: u64, number: usize, minor: u32) -> Self {
        let mut rng =
            Rng::with_seed(Rng::with_seed(seed).u64(..) ^ (number as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let loads = [0.0, 0.2, 0.5, 0.8, 0.89, 0.9, 0.95, 1.0, 1.05, 1.1, 1.11, 1.3, 1.5, 2.0, 2.2, 3.0, 8.0];
        let (load, noise) = (loads[rng.usize(..loads.len())], [0.0, 0.05, 0.6][rng.usize(..3)]);
        Generator { rng, name: format!("case-{number}"), minor, load, noise }.case()
    }
}

impl Generator {
    fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn around(&mut self, at_target: f64) -> f64 {
        at_target * self.load * (1.0 + self.noise * (self.rng.f64() * 2.0 - 1.0))
    }

    fn case(mut self) -> Case {
        let current = if self.chance(2) { 0 } else { self.pick(&[1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 10, 14]) };
        // Surge pods, and pods that were never created.
        let pod_count = (current + self.pick(&[0, 0, 0, 0, 0, 0, 1, 2, 4, -1, -3])).max(0);
        let observed = if self.chance(85) { pod_count } else { current };
        let (template, request) = self.template();
        let percent = self.pick(&[10, 30, 50, 50, 60, 75, 80, 100, 150]);
        let at_target = request * f64::from(percent) / 100.0;
        let trouble = self.pick(&[0, 0, 15, 40, 90]);
        let pods: Vec<_> = (0..pod_count).map(|number| self.pod(number, &template, at_target, trouble)).collect();

        let mut answers = HashMap::new();
        let count = self.pick(&[0, 1, 1, 1, 1, 1, 1, 2, 2, 2, 3, 4]);
        let metrics: Vec<_> =
            (0..count).map(|number| self.metric(number, percent, at_target, &pods, &mut answers)).collect();
        let min = if self.chance(70) { 1 } else { self.rng.i64(1..=current + 1) };
        let max = if self.chance(60) { 100 } else { min.max(current + self.rng.i64(-1..8)) };
        let (min, behavior) = ((min > 1 || self.chance(50)).then_some(min), self.behavior());
        let spec = merged(
            json!({}),
            json!({"minReplicas": min, "maxReplicas": max, "metrics": metrics, "behavior": behavior}),
        );
        let (kind, name) = (self.pick(&KINDS), self.name.clone());
        let selector = match self.rng.u32(..20) {
            0 => String::new(),
            1 => "app in (".into(),
            2..8 => format!("app in ({name},other),!absent"),
            _ => format!("app={name}"),
        };
        Case { name, kind, current, observed, selector, spec, pods, answers }
    }

    /// A pod spec, and the CPU request of its main container in millicores.
    fn template(&mut self) -> (Value, f64) {
        let (text, request) =
            self.pick(&[("100m", 100.0), ("250m", 250.0), ("1", 1000.0), ("0.333", 333.0), ("7m", 7.0)]);
        let mut container = |name: &str, cpu: &str| {
            let requests = match self.rng.u32(..40) {
                0 => json!({}),
                1 => json!({"memory": "64Mi"}),
                2 => json!({"cpu": "0", "memory": "0"}),
                _ => json!({"cpu": cpu, "memory": "128Mi"}),
            };
            json!({"name": name, "image": "example.invalid/app", "resources": {"requests": requests}})
        };
        let (app, helper, setup) = (container("app", text), container("helper", "50m"), container("setup", "2"));
        let mesh = merged(container("mesh", "20m"), json!({"restartPolicy": "Always"}));
        let containers: Vec<_> = [Some(app), self.chance(30).then_some(helper)].into_iter().flatten().collect();
        let mut init: Vec<_> =
            [self.chance(25).then_some(mesh), self.chance(20).then_some(setup)].into_iter().flatten().collect();
        self.rng.shuffle(&mut init);
        let mut spec = json!({"containers": containers, "initContainers": init});
        if self.chance(12) && self.minor >= 34 {
            spec["resources"] = json!({"requests": self.pick(&[json!({"cpu": "3"}), json!({"memory": "1Gi"}), json!({"cpu": "2500m", "memory": "512Mi"})])});
        }
        (spec, request)
    }

    fn pod(&mut self, number: i64, template: &Value, at_target: f64, trouble: u32) -> CasePod {
        // A pod of another revision.
        let spec = if self.chance(4) { self.template().0 } else { template.clone() };
        let phase = |phase| json!({"phase": phase, "startTime": ago(900)});
        let (mut terminating, mut has_sample) = (false, true);
        let status = match self.chance(trouble).then(|| self.rng.u32(..14)) {
            None => running(3600, "True", 3590),
            Some(0) => phase("Pending"),
            Some(1) => phase("Failed"),
            Some(2) => phase("Succeeded"),
            Some(3) => phase("Running"),
            // Young: not Ready, Ready for less than the sample's window, and Ready for long enough.
            Some(4) => running(30, "False", 30),
            Some(5) => running(30, "True", self.pick(&[1, 2])),
            Some(6) => running(40, "True", self.pick(&[3, 30])),
            // Old: never Ready or no longer Ready, around either readiness delay that the comparison uses.
            Some(7 | 8) => running(900, "False", 900 - self.pick(&[0, 9, 10, 29, 30, 600])),
            Some(9) => running(self.pick(&[30, 900]), "Unknown", 20),
            Some(10 | 11) => {
                terminating = true;
                running(3600, "True", 3590)
            }
            Some(_) => {
                has_sample = false;
                running(3600, "True", 3590)
            }
        };

        let all = ["containers", "initContainers"].iter().flat_map(|list| spec[list].as_array().into_iter().flatten());
        let mut usage = Usage { timestamp: Some(ago(0)), ..Usage::default() };
        for name in all.filter_map(|container| container["name"].as_str()).filter(|name| *name != "setup") {
            let cpu = self.around(if name == "app" { at_target } else { 20.0 });
            let memory = self.around(64.0 * 1024.0);
            if name == "app" || self.chance(95) {
                usage.containers.push((
                    name.into(),
                    format!("{}n", (cpu * 1e6).round()),
                    format!("{}Ki", memory.round()),
                ));
            }
        }
        let metadata = json!({
            "name": format!("{}-{number}", self.name),
            "labels": {"app": self.name},
            "annotations": {FATE: "manual"},
            "finalizers": terminating.then_some(["example.test/linger"]),
        });
        let object = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec});
        CasePod { object, status, terminating, usage: has_sample.then_some(usage) }
    }

    fn metric(
        &mut self,
        number: usize,
        percent: i32,
        at_target: f64,
        pods: &[CasePod],
        answers: &mut HashMap<String, Answer>,
    ) -> Value {
        let (text, target) = self.pick(&[("10", 10.0), ("500m", 0.5), ("2k", 2000.0), ("1Ki", 1024.0), ("3", 3.0)]);
        let name = format!(
            "{}{}-{number}",
            self.pick(&["qps-", "qps-", "pubsub.example.test|subscription|", "Queue Depth?#"]),
            self.name
        );
        let selector = self.pick(&[
            Value::Null,
            Value::Null,
            json!({"matchLabels": {"queue": "orders", "example.test/zone": "a"}}),
            json!({"matchExpressions": [{"key": "verb", "operator": "In", "values": ["GET", "PUT"]}, {"key": "x", "operator": "Exists"}]}),
        ]);
        let selector = if self.chance(3) { json!({"matchLabels": {"not a key": "x"}}) } else { selector };
        let identifier = merged(json!({"name": name}), json!({"selector": selector}));
        let per_pod = self.chance(50);
        let total = if per_pod { target * pods.len().max(1) as f64 } else { target };
        let mut total_target = if per_pod {
            json!({"type": "AverageValue", "averageValue": text})
        } else {
            json!({"type": "Value", "value": text})
        };
        // Nothing checks that the type agrees with the field, and only Object reads it.
        let wrong_type = self.chance(5).then(|| self.pick(&["Utilization", "Value", "AverageValue"]));
        total_target["type"] = wrong_type.map_or(total_target["type"].clone(), Value::from);
        let quantity = |amount: f64| format!("{}u", (amount * 1e6).round());

        let (kind, block, values, key) = match self.rng.u32(..10) {
            kind @ 0..5 => return self.resource_metric(kind >= 3, percent, at_target, wrong_type),
            5 | 6 => {
                let names = pods.iter().map(|pod| crate::fixtures::text(&pod.object, "/metadata/name").to_owned());
                let names: Vec<_> = names.chain(self.chance(10).then(|| "a-pod-that-is-gone".into())).collect();
                let values =
                    names.into_iter().filter_map(|pod| self.chance(88).then(|| (pod, quantity(self.around(target)))));
                let values: Vec<_> = values.collect();
                let target = json!({"type": wrong_type.unwrap_or("AverageValue"), "averageValue": text});
                ("Pods", json!({"metric": identifier, "target": target}), values, name)
            }
            7 => {
                let described = self.pick(&["Service", "Service", "Deployment", "Namespace", CUSTOM_KIND, "Unheard"]);
                let values = (0..if self.chance(6) { 2 } else { 1 })
                    .map(|_| ("web".into(), quantity(self.around(total))))
                    .collect();
                (
                    "Object",
                    json!({"describedObject": reference(described, "web"), "metric": identifier, "target": total_target}),
                    values,
                    name,
                )
            }
            _ => {
                let series = self.rng.u32(1..4);
                let values =
                    (0..series).map(|_| (String::new(), quantity(self.around(total / f64::from(series))))).collect();
                ("External", json!({"metric": identifier, "target": total_target}), values, name.to_lowercase())
            }
        };
        let failures = [
            Answer::Refusal(404),
            Answer::Refusal(500),
            Answer::Values(Vec::new()),
            Answer::Raw(b"{\"items\":[".to_vec()),
        ];
        answers.insert(key, if self.chance(15) { self.pick(&failures) } else { Answer::Values(values) });
        json!({"type": kind, kind.to_lowercase(): block})
    }

    fn resource_metric(&mut self, of_container: bool, percent: i32, at_target: f64, wrong_type: Option<&str>) -> Value {
        let name = if self.chance(2) { "ephemeral-storage" } else { self.pick(&["cpu", "cpu", "memory"]) };
        let mut target = match (self.chance(65), name) {
            (true, "cpu") => json!({"type": "Utilization", "averageUtilization": percent}),
            (true, _) => json!({"type": "Utilization", "averageUtilization": 50}),
            (false, "cpu") => {
                json!({"type": "AverageValue", "averageValue": format!("{}u", (at_target * 1000.0).round())})
            }
            (false, _) => json!({"type": "AverageValue", "averageValue": self.pick(&["64Mi", "100M", "0.125Gi"])}),
        };
        target["type"] = wrong_type.map_or(target["type"].clone(), Value::from);
        if of_container {
            let container = self.pick(&["app", "app", "app", "helper", "mesh"]);
            json!({"type": "ContainerResource", "containerResource": {"name": name, "container": container, "target": target}})
        } else {
            json!({"type": "Resource", "resource": {"name": name, "target": target}})
        }
    }

    fn behavior(&mut self) -> Value {
        if self.chance(40) {
            return Value::Null;
        }
        let [up, down] = [35, 75].map(|without_window| self.chance(85).then(|| self.scaling_rules(without_window)));
        json!({"scaleUp": up, "scaleDown": down})
    }

    fn scaling_rules(&mut self, without_window: u32) -> Value {
        let policy = |_| {
            let (kind, values) = self.pick(&[("Pods", [1, 2, 4, 20]), ("Percent", [10, 35, 80, 200])]);
            json!({"type": kind, "value": self.pick(&values), "periodSeconds": self.pick(&[15, 60, 1800])})
        };
        let policies: Vec<_> = (0..3).map(policy).collect();
        let policies = self.chance(65).then(|| &policies[..self.rng.usize(1..=3)]);
        let window = if self.chance(without_window) { Some(0) } else { self.pick(&[None, None, Some(120)]) };
        let select = self.pick(&[None, None, None, Some("Max"), Some("Min"), Some("Min"), Some("Disabled")]);
        let tolerance = self.pick(&["0", "0.01", "0.05", "0.11", "0.3", "2"]);
        let tolerance = (self.chance(30) && self.minor >= 33).then_some(tolerance);
        json!({"stabilizationWindowSeconds": window, "selectPolicy": select, "policies": policies, "tolerance": tolerance})
    }
}
