//! Trimtab against the real HPA controller, over time. `cargo differential --stories` runs other seeds and counts.

use e2e::differential::stories;

#[test]
#[ignore = "takes seven minutes: cargo test-minutes"]
fn thirty_load_stories_go_through_the_same_counts() {
    let outcome = stories::play(1, 30);
    assert!(outcome.disagreements.is_empty(), "{}", outcome.disagreements.join("\n\n"));
    for bite in ["ScaleUpStabilized", "ScaleDownStabilized", "ScaleUpLimit", "ScaleDownLimit"] {
        assert!(outcome.reasons.iter().filter(|reason| *reason == bite).count() >= 5, "few stories met {bite}");
    }
}
