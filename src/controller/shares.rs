//! Divides one bulk read of pod usage among the Autoscalers that it was made for.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use super::plan::Reader;
use crate::cluster::PodIndex;
use crate::engine::PodUsage;
use crate::sources::usage::{PodItem, Usage};

/// A sample that is further behind the one before has a node whose clock was set back, and counts.
const LONGEST_LAG: Duration = Duration::from_secs(60);

/// The item of a pod that the index does not have. The HPA counts it by the labels that it carries.
type Stray<'a> = (&'a PodItem, BTreeMap<String, String>);

pub struct Shares<'a> {
    usage: &'a Usage,
    /// By namespace.
    strays: HashMap<Arc<str>, Vec<Stray<'a>>>,
}

impl<'a> Shares<'a> {
    pub fn of(usage: &'a Usage) -> Self {
        Self { usage, strays: HashMap::default() }
    }

    /// The samples that a request with this reader's own selector would have returned.
    pub fn take(&mut self, reader: &Reader, pods: &PodIndex) -> Result<Vec<PodUsage>, String> {
        let (usage, items) = (self.usage, self.usage.items(&reader.namespace));
        let strays = self.strays.entry(reader.namespace.clone()).or_insert_with(|| {
            let is_indexed = pods.has_pod_in(&reader.namespace);
            let unknown = items.iter().filter(|item| !is_indexed(usage.name(item)));
            unknown.filter_map(|item| Some((item, serde_json::from_str(usage.labels(item)).ok()?))).collect()
        });

        let mut samples = Vec::with_capacity(reader.pods);
        let mut next = 0;
        for record in pods.select(&reader.namespace, &reader.selector).into_iter().flat_map(|group| &group.pods) {
            let name = &record.pod.name;
            // A workload's pods are named alike, so each item usually follows the one before.
            if items.get(next).is_none_or(|item| usage.name(item) != &**name) {
                let Ok(found) = items.binary_search_by(|item| usage.name(item).cmp(name)) else { continue };
                next = found;
            }
            samples.push(usage.sample(&items[next], name.clone())?);
            next += 1;
        }
        for (item, labels) in strays {
            if reader.selector.matches(|key| labels.get(key).map(String::as_str)) {
                samples.push(usage.sample(item, usage.name(item).into())?);
            }
        }
        Ok(samples)
    }
}

/// Replicas of metrics-server scrape at different moments, and one that is behind must not bring an old load back.
pub fn keep_the_later(fresh: &mut [PodUsage], known: &[PodUsage]) {
    let newest = known.iter().map(|usage| usage.time).max();
    if fresh == known || fresh.iter().all(|usage| Some(usage.time) >= newest) {
        return;
    }
    let known: HashMap<_, _> = known.iter().map(|usage| (&usage.pod, usage)).collect();
    for usage in fresh {
        let is_later = |known: &&PodUsage| usage.time < known.time && known.time <= usage.time + LONGEST_LAG;
        if let Some(later) = known.get(&usage.pod).copied().filter(is_later) {
            *usage = later.clone();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::Time;

    #[test]
    fn a_sample_goes_back_in_time_only_with_its_nodes_clock() {
        let samples = |seconds: [i64; 3]| {
            let sample = |(pod, second): (&str, i64)| PodUsage {
                pod: pod.into(),
                time: Time(second * 1000),
                window: Duration::ZERO,
                containers: Box::default(),
            };
            ["ahead", "behind", "reset"].into_iter().zip(seconds).map(sample).collect::<Vec<_>>()
        };
        let mut fresh = samples([115, 92, 39]);
        keep_the_later(&mut fresh, &samples([100, 100, 100]));
        assert_eq!(fresh.iter().map(|usage| usage.time.0 / 1000).collect::<Vec<_>>(), [115, 100, 39]);
    }
}
