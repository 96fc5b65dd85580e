//! Trimtab against the real HPA controller. `cargo differential` runs other seeds and counts.

use e2e::differential::{DIFFERENCES, compare};

use crate::ALONE;

#[test]
#[ignore = "keeps both cores busy for a minute: cargo test-alone"]
fn three_hundred_single_decisions_agree_or_differ_as_the_docs_say() {
    let _alone = ALONE.lock();
    let outcome = compare(1, 0..300, |_| {});
    assert!(outcome.disagreements.is_empty(), "{}", outcome.disagreements.join("\n\n"));
    assert!(outcome.agreed >= 270, "too many are excused: {:?}", outcome.differences);
    let docs = std::fs::read_to_string(e2e::repository().join("docs/migrating.md")).unwrap();
    DIFFERENCES.iter().for_each(|(name, _)| assert!(docs.contains(&format!("\n| {name} |")), "{name} is not listed"));
    let kinds =
        ["Resource", "ContainerResource", "Pods", "Object", "External"].map(|kind| format!("FailedGet{kind}Metric"));
    let others = [
        "Greater",
        "Less",
        "ScaleUpStabilized",
        "ScaleDownStabilized",
        "ScaleUpLimit",
        "TooManyReplicas",
        "TooFewReplicas",
    ];
    for reached in kinds.iter().map(String::as_str).chain(others) {
        assert!(outcome.coverage.contains_key(reached), "no case reached {reached}: {:?}", outcome.coverage);
    }
}
