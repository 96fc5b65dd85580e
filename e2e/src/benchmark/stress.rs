//! What only Trimtab goes through: a cold start, a surge and a full relist.

use std::time::{Duration, Instant};

use super::fleet::Fleet;
use super::{PATIENCE, SPIKE, median, peak_mib};
use crate::{OPERATOR_USER, Process, eventually_within, holds};

const SURGE: usize = 1000;

/// `calm` are the workloads that have had no spike.
pub fn run(fleet: &Fleet, mut calm: Vec<usize>, mut process: Process, start: &dyn Fn() -> Process) -> Vec<String> {
    // In the namespace that is listed first, and in the one that is listed last.
    calm.sort_by_key(|number| fleet.namespace(*number));
    let witnesses = [calm.remove(0), calm.pop().expect("most of the fleet was left alone")];
    process.signal("TERM");
    process.await_exit();
    witnesses.iter().for_each(|number| fleet.multiply_load(*number, SPIKE));
    fleet.next_scrape();
    let (began, process) = (Instant::now(), start());
    let [first, last] = witnesses.map(|number| fleet.growth_after(number, began));
    let cold = format!(
        "From a cold start, the first namespace has its rescale after {first:.1?}, and the last after {last:.1?}"
    );
    crate::download::announce(&cold);
    process.await_log("in sync");

    // Those that fall have too few pods to show a surge by.
    calm.retain(|number| !fleet.is_falling(*number));
    calm.truncate(SURGE);
    let surge = surge(fleet, &calm, &process);
    relist(fleet, &process);
    let peak = format!("Peak memory through that start, the surge and a full relist is {:.0} MiB", peak_mib(&process));
    vec![cold, surge, peak]
}

fn surge(fleet: &Fleet, numbers: &[usize], process: &Process) -> String {
    (0..3).for_each(|_| _ = fleet.next_scrape());
    let is_large = |number: usize| number.is_multiple_of(2);
    numbers.iter().for_each(|number| fleet.multiply_load(*number, if is_large(*number) { 1.6 * SPIKE } else { SPIKE }));
    let scraped = fleet.next_scrape();
    let times: Vec<_> =
        numbers.iter().map(|number| (is_large(*number), fleet.growth_after(*number, scraped))).collect();
    let of = |wanted| median(times.iter().filter(|(is_large, _)| *is_large == wanted).map(|(_, time)| *time).collect());
    let (first, last) = (times.iter().map(|one| one.1).min(), times.iter().map(|one| one.1).max());
    let [first, last] = [first, last].map(Option::unwrap_or_default);

    // The bare client gets the API server to itself, once the surge's statuses and events have been written.
    (0..3).for_each(|_| _ = fleet.next_scrape());
    process.signal("STOP");
    let bare = fleet.write_scales(numbers);
    process.signal("CONT");
    let remark = format!(
        "When {} workloads surge at one scrape, the first is written after {first:.2?} and the last after {last:.2?}. \
         The median is {:.2?} for the half that lacks more, and {:.2?} for the other. A bare client takes {bare:.2?}",
        numbers.len(),
        of(true),
        of(false),
    );
    crate::download::announce(&remark);
    remark
}

/// A write that the API server missed leaves it without the history that a watch needs to resume.
fn relist(fleet: &Fleet, process: &Process) {
    let (cluster, syncs) = (fleet.cluster, || process.log().matches("in sync").count());
    process.signal("STOP");
    let (before, mark) = (syncs(), cluster.audit_mark());
    cluster.stop_api_server();
    fleet.store_pods(0..1);
    cluster.restart_api_server();
    process.signal("CONT");
    eventually_within(PATIENCE, "the relist", || {
        std::thread::sleep(Duration::from_secs(1));
        let has_listed = || {
            cluster
                .audit_since(mark, OPERATOR_USER)
                .iter()
                .any(|line| line.contains("/pods?") && line.contains("limit=250"))
        };
        holds!(syncs() > before && has_listed(), "{}", process.log_tail())
    });
    (0..2).for_each(|_| _ = fleet.next_scrape());
}
