//! Trimtab against the real HPA controller. `cargo differential` runs other seeds and counts.

use e2e::differential::{compare, stories};

use crate::ALONE;

#[test]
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

#[test]
fn thirty_load_stories_go_through_the_same_counts() {
    let _alone = ALONE.lock();
    let outcome = stories::play(1, 30);
    assert!(outcome.disagreements.is_empty(), "{}", outcome.disagreements.join("\n\n"));
    for bite in ["ScaleUpStabilized", "ScaleDownStabilized", "ScaleUpLimit", "ScaleDownLimit"] {
        assert!(outcome.reasons.iter().filter(|reason| *reason == bite).count() >= 5, "few stories met {bite}");
    }
}
