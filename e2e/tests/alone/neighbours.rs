//! Limits hold for the sum. `cargo neighbours` has the times.

use e2e::neighbours::{NUISANCES, PATIENCE, Street};

use crate::ALONE;

#[test]
#[ignore = "keeps both cores busy for two minutes: cargo test-alone"]
fn every_nuisance_at_once_leaves_it_leading_within_its_memory_and_answering_the_neighbours() {
    let _alone = ALONE.lock();
    let outcome = Street::default().measure(e2e::trimtab_binary(), &Vec::from_iter(NUISANCES));
    assert!(outcome.kept_the_lease && outcome.peak_mib.is_some_and(|mib| mib < 512), "{outcome:?}");
    assert!(outcome.untold.is_empty() && outcome.surges.iter().flatten().all(|took| *took < PATIENCE), "{outcome:?}");
}
