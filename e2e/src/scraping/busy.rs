//! Scale-downs under the real ReplicaSet controller, while the pods run jobs of random length.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use axum::response::IntoResponse;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::PATIENCE;
use crate::fixtures::{at_once, average, deployment, external, text};
use crate::metrics::Answer;
use crate::{OPERATOR_USER, Site, eventually_within, holds};

const WORKLOADS: usize = 8;
const JOB_MILLIS: Range<i64> = 500..10_000;
const REST_MILLIS: Range<i64> = 500..6_000;

#[derive(Debug, Default)]
pub struct Outcome {
    pub scale_downs: usize,
    pub removed: usize,
    /// Of the removed pods, those that last told the operator that they were busy, or that it never asked.
    pub busy_at_last_look: usize,
    /// Those that the operator must have known to be busy when it decided. On a loaded machine a look can reach a pod after
    /// that, or its answer can still be on the way, and neither is the operator's fault.
    pub known_busy: usize,
    /// And those that were in a job when they were deleted.
    pub busy_at_deletion: usize,
    /// The share of all answers that were "busy".
    pub busy_share: f64,
}

struct Worker {
    /// The moments at which it starts a job or ends one, in turn.
    changes: Vec<Timestamp>,
    looks: Vec<Timestamp>,
}

impl Worker {
    fn is_busy(&mut self, at: Timestamp) -> bool {
        while let Some(last) = self.changes.last().copied().filter(|last| *last <= at) {
            let span = if self.changes.len() % 2 == 1 { JOB_MILLIS } else { REST_MILLIS };
            self.changes.push(last + SignedDuration::from_millis(fastrand::i64(span)));
        }
        self.changes.iter().filter(|change| **change <= at).count() % 2 == 1
    }
}

/// Takes workloads from 8 pods to 3 and back, until the operator has made at least this many scale-downs.
pub fn run(site: &Site, scale_downs: usize) -> Outcome {
    let (apps, workers) = (site.apps(), Arc::<Mutex<HashMap<String, Worker>>>::default());
    let names: Vec<_> = (0..WORKLOADS.min(scale_downs / 4)).map(|number| format!("jobs-{number}")).collect();
    site.let_operator_patch_pods();
    for (name, workers) in names.iter().zip(std::iter::repeat(workers.clone())) {
        apps.answer(name, move |visit| {
            let (mut workers, now) = (workers.lock(), Timestamp::now());
            let new = || Worker { changes: vec![now - SignedDuration::from_secs(60)], looks: Vec::new() };
            let worker = workers.entry(visit.pod.into()).or_insert_with(new);
            worker.looks.push(now);
            Some(format!("jobs_running {}\n", u8::from(worker.is_busy(now))).into_response())
        });
        site.answer(name, Answer::value(8));
        site.create(apps.with_port(deployment(name, 8, "100m")));
        let pods = json!({"busy": {"port": "http", "names": ["jobs_running"]}});
        site.autoscale(name, json!({"metrics": [external(name, average(1))], "behavior": at_once(), "pods": pods}));
    }
    let made = || {
        let falls = |name: &String| site.history(name).array_windows().filter(|[from, to]| to < from).count();
        names.iter().map(falls).sum::<usize>()
    };
    while made() < scale_downs {
        for count in [8, 3] {
            names.iter().for_each(|name| site.answer(name, Answer::value(count)));
            for name in &names {
                eventually_within(PATIENCE, "the count", || {
                    holds!(site.history(name).ends_with(&[count]), "{}", site.status(name))
                });
                apps.pods(name, count as usize);
            }
        }
    }

    let (audit, mut workers) = (site.cluster.audit(OPERATOR_USER), workers.lock());
    let mut outcome = Outcome { scale_downs: made(), ..Outcome::default() };
    for name in &names {
        let updates = |subresource| -> Vec<Timestamp> {
            let is_wanted = |entry: &&Value| {
                entry["verb"] == "update"
                    && ["namespace", "name", "subresource"].map(|part| text(&entry["objectRef"], &format!("/{part}")))
                        == [&*site.namespace, name, subresource]
            };
            audit.iter().filter(is_wanted).flat_map(|entry| text(entry, "/requestReceivedTimestamp").parse()).collect()
        };
        let (writes, statuses) = (updates("scale"), updates("status"));
        for (pod, deleted) in apps.departures(name) {
            let written = writes.iter().filter(|at| **at < deleted).max().expect("a scale-down removed it");
            let worker = workers.get_mut(&pod).expect("every pod was looked at");
            let last_look = worker.looks.iter().copied().rfind(|look| look < written);
            // A decision is recorded in status before it is carried out, and only one look is under way at a time.
            let decided = statuses.iter().filter(|at| *at < written).max().expect("it was recorded first");
            let at_hand: Vec<_> = worker.looks.iter().copied().filter(|look| look < decided).rev().take(2).collect();
            outcome.known_busy += usize::from(at_hand.into_iter().all(|look| worker.is_busy(look)));
            outcome.removed += 1;
            outcome.busy_at_last_look += usize::from(last_look.is_none_or(|look| worker.is_busy(look)));
            outcome.busy_at_deletion += usize::from(worker.is_busy(deleted));
        }
    }
    let answers =
        workers.values_mut().flat_map(|worker| worker.looks.clone().into_iter().map(|look| worker.is_busy(look)));
    let answers: Vec<_> = answers.collect();
    outcome.busy_share = answers.iter().filter(|is_busy| **is_busy).count() as f64 / answers.len() as f64;
    outcome
}
