//! Thirty load stories, against the counts that the real HPA controller went through in them. `docs/testing.md` says
//! how to play them live, and how to record them again.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::rig::{Options, Rig, SHOP, START};
use crate::engine::Settings;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Recording {
    scrape_seconds: u64,
    default_window_seconds: u64,
    end_seconds: u64,
    stories: Vec<Story>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Story {
    start: i32,
    spec: Value,
    up_window: u64,
    /// From each second on, how many pods' worth of load there is.
    loads: Vec<(u64, f64)>,
    /// Each count, and the second at which the HPA set it.
    hpa: Vec<(i32, f64)>,
}

#[test]
fn thirty_load_stories_go_through_the_hpas_counts_and_grow_no_later() {
    let recording: Recording = serde_json::from_str(include_str!("hpa-stories.json")).unwrap();
    let downscale_stabilization = Duration::from_secs(recording.default_window_seconds);
    let settings = Settings { downscale_stabilization, ..Settings::STOCK };
    let options = Options { settings, scrape_seconds: recording.scrape_seconds, ..Options::default() };
    let mut statuses = Vec::new();
    for story in &recording.stories {
        let mut rig =
            Rig::new(options, [(SHOP.into(), story.start, f64::from(story.start) * 500.0, story.spec.clone())]);
        // Each load comes just after a scrape, which is the worst moment for us.
        for (second, pods_worth) in &story.loads {
            rig.run_until(START + Duration::from_secs(*second)).load(pods_worth * 500.0);
        }
        let ours = rig.run_until(START + Duration::from_secs(recording.end_seconds)).timeline();
        assert_eq!(rig.counts(), story.hpa.iter().map(|(count, _)| *count).collect::<Vec<_>>(), "{story:?}");

        // The recording's scrapes had another phase. And the HPA stamps a recommendation when it makes it, so its
        // scale-up window can end up to one of its passes early.
        let allowance = if story.up_window > 0 { 17.0 } else { 2.0 };
        for step in (1..ours.len()).filter(|step| ours[*step].1 > ours[step - 1].1) {
            assert!(ours[step].0 as f64 <= story.hpa[step].1 + allowance, "{ours:?} is later than {story:?}");
        }
        statuses.push(format!("{:?}", rig.app().statuses));
    }
    assert_eq!(statuses.len(), 30);
    for reason in ["ScaleUpStabilized", "ScaleDownStabilized", "ScaleUpLimit", "ScaleDownLimit"] {
        assert!(statuses.iter().filter(|all| all.contains(reason)).count() >= 5, "few stories met {reason}");
    }
}
