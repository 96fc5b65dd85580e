//! Chooses the cheapest requests that cover the pods of interest: one for each selector, for each namespace, or for
//! the whole cluster. So a large fleet costs a few requests, and a small one in a large cluster pays for its own pods.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::entry::Id;
use crate::api::selector::Selector;
use crate::cluster::Scope;

/// What one request costs the API server and us, in pods' worth of reply.
const REQUEST_COST: usize = 40;

#[derive(Clone)]
pub struct Reader {
    pub id: Id,
    pub namespace: Arc<str>,
    pub selector: Arc<Selector>,
    pub pods: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Read {
    pub scope: Scope,
    /// Empty for every pod in the scope.
    pub selector: String,
}

/// `pods_in` counts all pods in a scope.
pub fn plan(
    readers: Vec<Reader>,
    whole_cluster: bool,
    pods_in: impl Fn(Option<&str>) -> usize,
) -> Vec<(Read, Vec<Reader>)> {
    let mut by_namespace = BTreeMap::<Arc<str>, Vec<Reader>>::new();
    for reader in readers {
        by_namespace.entry(reader.namespace.clone()).or_default().push(reader);
    }
    let apart = |readers: &[Reader]| readers.iter().map(|reader| REQUEST_COST + reader.pods).sum::<usize>();
    let together = |scope: Option<&str>| REQUEST_COST + pods_in(scope);

    let cost: usize = by_namespace.iter().map(|(namespace, all)| apart(all).min(together(Some(namespace)))).sum();
    if whole_cluster && together(None) < cost {
        return vec![(Read { scope: None, selector: String::new() }, by_namespace.into_values().flatten().collect())];
    }
    let mut reads = Vec::new();
    for (namespace, readers) in by_namespace {
        if together(Some(&namespace)) < apart(&readers) {
            reads.push((Read { scope: Some(namespace), selector: String::new() }, readers));
            continue;
        }
        let mut by_selector = HashMap::<String, Vec<Reader>>::new();
        for reader in readers {
            by_selector.entry(reader.selector.to_string()).or_default().push(reader);
        }
        reads.extend(
            by_selector.into_iter().map(|(selector, all)| (Read { scope: Some(namespace.clone()), selector }, all)),
        );
    }
    reads
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The reads for `count` workloads of 5 pods in each of `namespaces`, among namespaces of 250 pods.
    fn reads(namespaces: u64, count: u64, cluster_pods: usize, whole_cluster: bool) -> Vec<Read> {
        let reader = |id| Reader {
            id,
            namespace: format!("n{}", id / count).into(),
            selector: Arc::new(Selector::parse(&format!("app=a{id}")).unwrap()),
            pods: 5,
        };
        let readers = (0..namespaces * count).map(reader).collect();
        let planned = plan(readers, whole_cluster, |scope| scope.map_or(cluster_pods, |_| 250));
        assert_eq!(planned.iter().map(|(_, readers)| readers.len() as u64).sum::<u64>(), namespaces * count);
        planned.into_iter().map(|(read, _)| read).collect()
    }

    #[test]
    fn a_small_user_in_a_large_cluster_reads_only_its_own_pods() {
        let reads = reads(5, 2, 150_000, true);
        assert!(reads.len() == 10 && reads.iter().all(|read| read.selector.starts_with("app=")));
    }

    #[test]
    fn a_fleet_that_fills_the_cluster_is_one_request() {
        assert_eq!(reads(40, 50, 10_000, true), [Read { scope: None, selector: String::new() }]);
    }

    #[test]
    fn an_install_for_some_namespaces_never_reads_the_others() {
        let reads = reads(40, 50, 10_000, false);
        assert!(reads.len() == 40 && reads.iter().all(|read| read.scope.is_some() && read.selector.is_empty()));
    }
}
