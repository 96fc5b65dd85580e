//! `pods.busy` while jobs come and go. With jobs this short, the result depends on how soon the control plane acts.

use e2e::{Cluster, ClusterOptions};

use crate::ALONE;

#[test]
#[ignore = "needs the machine to itself: cargo test-alone"]
fn among_jobs_of_random_length_no_pod_that_was_busy_at_the_last_look_is_removed() {
    let _alone = ALONE.lock();
    let cluster = Cluster::start(ClusterOptions::default());
    let _operator = cluster.operator(&[]);
    let outcome = e2e::scraping::busy::run(&cluster.site("random-jobs"), 8);
    assert!(outcome.removed >= 10 && outcome.known_busy == 0, "{outcome:?}");
}
