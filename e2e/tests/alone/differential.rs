//! Trimtab against the real HPA controller. `cargo differential` runs other seeds and counts.

use e2e::differential::compare;

use crate::ALONE;

#[test]
#[ignore = "keeps both cores busy for a minute: cargo test-alone"]
fn three_hundred_single_decisions_agree() {
    let _alone = ALONE.lock();
    let outcome = compare(1, 0..300, |_| {});
    assert_eq!(outcome.agreed, 300, "{}", outcome.disagreements.join("\n\n"));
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
