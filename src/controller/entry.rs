//! What is kept for each Autoscaler: the object itself on every replica, and its running state on the leader.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::value::RawValue;

use super::blocked::Shortfall;
use super::events::Told;
use super::models::Keeping;
use super::pass::Decided;
use super::polls::Poll;
use super::queue::Priority;
use super::report::Urgency;
use crate::api::selector::Selector;
use crate::api::status::Status;
use crate::api::{Checked, Query, TargetRef};
use crate::cluster::Object;
use crate::engine::{Memory, Reading, Rescale, Time};

/// Spec and status stay raw JSON here, so that one object that does not deserialize cannot fail a whole list.
pub type AutoscalerObject = Object<Box<RawValue>, Box<RawValue>>;

/// Never reused, so a late message about a deleted Autoscaler cannot reach its successor.
pub type Id = u64;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TargetKey {
    pub namespace: Arc<str>,
    pub target: TargetRef,
}

pub struct Entry {
    pub namespace: Arc<str>,
    pub name: Arc<str>,
    pub uid: String,
    pub created: Time,
    pub version: String,
    pub epoch: u32,
    /// False for one that another install serves. It still counts in conflicts.
    pub served: bool,
    pub checked: Checked,
    pub target: Option<Arc<TargetKey>>,
    /// The latest status: as stored, or as the leader is about to store it.
    pub status: Status,
    /// Whether we stopped leading before `status` was stored.
    pub unstored: bool,
}

impl Entry {
    pub fn reads_usage(&self) -> bool {
        self.checked.sources.iter().any(|source| source.query == Some(Query::Usage))
    }

    pub fn counts_owned_pods_only(&self) -> bool {
        self.checked.policy.rules.as_ref().is_ok_and(|rules| rules.pods.owned_only)
    }
}

/// A status that does not deserialize is replaced at the next write. Its memory is worth saving.
pub fn parse_status(json: Option<&RawValue>) -> Status {
    let Some(json) = json else { return Status::default() };
    serde_json::from_str(json.get()).unwrap_or_else(|_| {
        let loose: serde_json::Value = serde_json::from_str(json.get()).unwrap_or_default();
        Status { memory: loose["memory"].as_str().unwrap_or_default().to_owned(), ..Status::default() }
    })
}

pub fn fingerprint(text: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(text)
}

#[derive(Default)]
pub struct Run {
    /// With the UID of the target that it is about.
    pub memory: Option<(Arc<str>, Memory)>,
    /// What it is subscribed to, and what that was worked out from.
    pub binding: Option<Binding>,
    pub metric_polls: Vec<Option<Arc<Poll>>>,
    pub scale_poll: Option<(Arc<Poll>, Duration)>,
    pub cause_poll: Option<(Arc<Poll>, Duration)>,
    /// With the time at which its read began.
    pub usage: Option<(Reading, Instant)>,
    pub pod_count: usize,
    /// When a target that has never been seen counts as absent.
    pub target_due: Option<Time>,
    /// While the spec has a forecast.
    pub model: Option<Box<Keeping>>,
    pub shortfall: Shortfall,
    pub told: Told,
    pub timer: Option<Time>,
    pub writes: Writes,
}

#[derive(Clone, PartialEq)]
pub struct Binding {
    pub generation: i64,
    pub selector: Option<Arc<Selector>>,
    pub has_pods: bool,
    /// Whether it counts toward `AmbiguousSelector`.
    pub active: bool,
}

#[derive(Default)]
pub struct Writes {
    /// How much the latest status differs from the stored one.
    pub owed: Option<Urgency>,
    /// When status was last stored, or this leader took the object on.
    pub stored_at: Time,
    /// Each metric's reading over its target: in the latest status, and in the stored one.
    pub ratios: Vec<f64>,
    pub stored_ratios: Vec<f64>,
    /// Fingerprints of the stored memory and of our attempts since. Any other is the work of another leader.
    pub known_memories: Vec<u64>,
    pub holding: bool,
    /// The status of a rescale is still to be stored, and no quiet pass may replace it before then.
    pub announcing: bool,
    /// The serial of the write that is under way.
    pub in_flight: Option<u64>,
    /// A rescale that failed in a way that leaves open whether it landed.
    pub doubtful: Option<(Box<Decided>, Rescale)>,
    pub failures: u32,
    pub conflicts: u32,
    pub timed_out: bool,
    pub retry_at: Option<Time>,
    /// The newest sample of the reading that called for the pending rescale.
    pub prompted_by: Option<Time>,
}

impl Writes {
    /// When the status should next be written, and in which class.
    pub fn status_due(&self) -> Option<(Time, Priority)> {
        let after = |seconds| self.stored_at + Duration::from_secs(seconds);
        let moved = self.ratios.iter().zip(&self.stored_ratios).any(|(new, old)| (new - old).abs() > 0.1);
        match self.owed? {
            Urgency::AtOnce => Some((Time(0), Priority::Status)),
            Urgency::Readings => Some((after(15), if moved { Priority::Moved } else { Priority::Routine })),
            Urgency::Timestamps => Some((after(300), Priority::Routine)),
        }
    }

    /// A new leader resumes a window only from a recent status.
    pub fn refresh_due(&self) -> Option<(Time, Priority)> {
        self.holding.then(|| (self.stored_at + Duration::from_secs(50), Priority::Refresh))
    }
}
