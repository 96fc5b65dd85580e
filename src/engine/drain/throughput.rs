//! What one pod finishes in a second, and whether more pods finish more.
//!
//! Pods show what they can do only while there is a backlog. Each 15 s of one is a *trial*. A rate that falls may be a
//! slower release, which more pods cure, or a slow database, which they do not. Only a trial with more pods tells which.

use super::meter::Slot;

const TRIAL_SECONDS: f64 = 14.0;
/// A trial goes on until this many messages were finished or should have been, but no longer than the limit.
const TRIAL_MESSAGES: f64 = 20.0;
const LONGEST_TRIAL_SECONDS: f64 = 120.0;
/// A slot that finishes this many times more than expected is a jump of the offsets, unless the one before did too.
const JUMP: f64 = 5.0;
/// Rates that differ by less than this factor are the same rate, measured with noise.
const SAME: f64 = 1.25;
/// Pods are judged once there are this many times more, and must each add this share of what the earlier ones did.
const STEP: f64 = 1.3;
const LEAST_GAIN: f64 = 0.3;
/// How far the count may be multiplied before the next trial: after the first measurement, and after the rate fell.
const FIRST_GROWTH: f64 = 4.0;
const CAUTIOUS_GROWTH: f64 = 2.0;
/// One poor trial may be a rebalance that the new pods caused.
const TRIALS_TO_STALL: u32 = 2;
/// A stall may have been misjudged, so one more step is tried after this long, and then ever more rarely.
const RETRY_SECONDS: (f64, f64) = (120.0, 1800.0);
/// A faster release makes no backlog. So after this long without one, fewer pods are tried, and then ever more rarely.
const DOUBT_SECONDS: (f64, f64) = (1800.0, 6.0 * 3600.0);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Trial {
    pub pods: f64,
    /// Of all of them together, in messages a second.
    pub throughput: f64,
}

/// Why no more pods are added.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stall {
    /// The count that is held.
    pub replicas: i32,
    /// The last trial in which pods did their share, and the first since with more pods.
    pub before: Trial,
    pub after: Trial,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rate {
    /// Pods have kept up with this much each. They may be able to do far more.
    AtLeast(f64),
    /// Measured in a backlog, or given as `podRate`.
    Known(f64),
}

#[derive(Clone, Debug, Default)]
pub struct Throughput {
    pub rate: Option<Rate>,
    pub stall: Option<Stall>,
    /// The slots of the trial under way, added up.
    trial: Slot,
    was_jump: bool,
    /// Set from a backlog's first trial to its end.
    backlog: Option<Backlog>,
    /// How many pods there were when the rate last fell.
    slowed_with: Option<f64>,
    /// How long there has been no trial, and how often trials since have confirmed the rate.
    calm_seconds: f64,
    confirmations: i32,
    was_released: bool,
    /// The rate after the last trial, if pods have kept up with more since.
    outgrown: Option<f64>,
}

#[derive(Clone, Copy, Debug)]
struct Backlog {
    /// What more pods are compared with.
    base: Trial,
    /// The rate that more pods were last seen to achieve. It stays if they turn out not to help.
    proven: Option<f64>,
    poor_trials: u32,
    /// The count at the first of those.
    held: i32,
    stalled_seconds: f64,
    retries: i32,
    /// Whether it has stalled before. What recovers may soon stall again, so growth stays cautious.
    has_stalled: bool,
}

impl Rate {
    pub fn each(self) -> f64 {
        let (Self::AtLeast(each) | Self::Known(each)) = self;
        each
    }
}

impl Trial {
    fn each(self) -> f64 {
        self.throughput / self.pods
    }

    /// `None` if there are too few more pods to tell.
    fn gains_on(self, base: Self) -> Option<bool> {
        let gain = self.throughput - base.throughput;
        (self.pods >= base.pods * STEP)
            .then(|| gain > 0.0 && gain >= LEAST_GAIN * base.each() * (self.pods - base.pods))
    }
}

impl Backlog {
    fn new(base: Trial, proven: Option<f64>) -> Self {
        Self { base, proven, poor_trials: 0, held: 0, stalled_seconds: 0.0, retries: 0, has_stalled: false }
    }

    fn is_retrying(&self) -> bool {
        self.stalled_seconds >= doubled(RETRY_SECONDS, self.retries)
    }
}

fn doubled((first, longest): (f64, f64), times: i32) -> f64 {
    (first * 2_f64.powi(times)).min(longest)
}

impl Throughput {
    pub fn resuming(rate: Option<Rate>, stall: Option<Stall>) -> Self {
        let backlog = stall.map(|stall| Backlog {
            poor_trials: TRIALS_TO_STALL,
            held: stall.replicas,
            ..Backlog::new(stall.before, rate.map(Rate::each))
        });
        Self { rate, stall, backlog, ..Self::default() }
    }

    fn known(&self) -> Option<f64> {
        if let Some(Rate::Known(each)) = self.rate { Some(each) } else { None }
    }

    pub fn is_measuring(&self) -> bool {
        self.backlog.is_some()
    }

    /// Returns true if pods may have become faster since the rate was measured.
    pub fn is_in_doubt(&self) -> bool {
        self.was_released || self.calm_seconds >= doubled(DOUBT_SECONDS, self.confirmations)
    }

    /// Call while the target rolls out. Nothing that was measured on the old pods need hold for the new.
    pub fn note_rollout(&mut self) {
        (self.was_released, self.slowed_with) = (true, None);
        self.backlog.iter_mut().for_each(|backlog| (backlog.retries, backlog.stalled_seconds) = (0, RETRY_SECONDS.0));
    }

    /// How many times more pods have kept up with than was last measured.
    pub fn gain(&self) -> f64 {
        self.known().zip(self.outgrown).map_or(1.0, |(known, measured)| known / measured)
    }

    pub fn note_kept_up(&mut self, each: f64) {
        self.outgrown = self.outgrown.or(self.known().filter(|known| *known < each));
        self.rate = Some(match self.rate {
            Some(Rate::Known(known)) => Rate::Known(known.max(each)),
            lower => Rate::AtLeast(lower.map_or(each, |lower| lower.each().max(each))),
        });
    }

    /// The most pods that are worth asking for before the next trial.
    pub fn most_pods(&self) -> Option<i32> {
        let backlog = self.backlog.as_ref()?;
        let most = match backlog.proven {
            _ if backlog.poor_trials > 0 && backlog.is_retrying() && backlog.base.throughput > 0.0 => {
                f64::from(backlog.held) * STEP
            }
            _ if backlog.poor_trials > 0 => backlog.held.into(),
            None => backlog.base.pods * FIRST_GROWTH,
            Some(proven) if backlog.has_stalled || self.known() < Some(proven / SAME) => {
                backlog.base.pods * CAUTIOUS_GROWTH
            }
            Some(_) => return None,
        };
        Some(most.ceil() as i32)
    }

    pub fn take(&mut self, slot: Slot, current: i32) {
        self.calm_seconds += slot.seconds;
        let expected = |slot: &Slot| self.known().map(|each| each * slot.pod_seconds);
        let is_high = expected(&slot).is_some_and(|expected| slot.finished > TRIAL_MESSAGES.max(expected * JUMP));
        let is_jump = is_high && !self.was_jump;
        self.was_jump = is_high;
        if !slot.is_saturated || slot.is_overflowing {
            (self.backlog, self.stall) = (None, None);
        }
        if let Some(backlog) = self.backlog.as_mut().filter(|_| self.stall.is_some()) {
            backlog.stalled_seconds += slot.seconds;
        }
        if !slot.is_saturated || slot.is_overflowing || is_jump || slot.pod_seconds == 0.0 {
            self.trial = Slot::default();
            return;
        }
        // The first measurement starts over for as long as new pods are still getting up to speed.
        let is_faster = slot.finished / slot.pod_seconds > SAME * self.trial.finished / self.trial.pod_seconds;
        if self.known().is_none() && slot.is_settling && is_faster {
            self.trial = Slot::default();
        }
        self.trial.extend(slot);

        let Slot { seconds, arrived, finished, pod_seconds, is_rebalancing, is_uneven, is_settling, .. } = self.trial;
        let has_enough = finished.max(self.known().unwrap_or(0.0) * pod_seconds) >= TRIAL_MESSAGES;
        let may_be_slow = finished == 0.0 && self.known().is_some() && !has_enough;
        if (seconds >= TRIAL_SECONDS && has_enough) || (seconds >= LONGEST_TRIAL_SECONDS && !may_be_slow) {
            self.trial = Slot::default();
            let trial = Trial { pods: pod_seconds / seconds, throughput: finished / seconds };
            // Pods are idle, and not slow, while they are new, in a rebalance, and when their own partitions have caught
            // up. But if the others fall further behind meanwhile, the low rate is learned: such a split needs more pods.
            let had_idle_pods = is_settling || is_rebalancing || (is_uneven && finished >= arrived);
            self.judge(trial, current, had_idle_pods && self.known() > Some(trial.each()));
        }
    }

    /// Returns true if the rate has fallen again, and the pods that its last fall brought are still there. A short
    /// slowdown ends before those can be judged, so each one would otherwise double the count anew.
    fn is_relapse(&mut self, trial: Trial) -> bool {
        if self.known().is_none_or(|known| trial.each() >= known / SAME) {
            return false;
        }
        let is_recent = self.calm_seconds < DOUBT_SECONDS.0;
        let before = self.slowed_with.filter(|pods| is_recent && trial.pods >= pods * STEP);
        self.slowed_with = before.or(Some(trial.pods));
        before.is_some()
    }

    /// A trial that `understates` the rate still tells whether more pods help.
    fn judge(&mut self, trial: Trial, current: i32, understates: bool) {
        let is_relapse = self.backlog.is_none() && !understates && self.is_relapse(trial);
        let mut backlog = self.backlog.unwrap_or(Backlog::new(trial, self.known()));
        let is_as_proven = backlog.proven.is_some_and(|proven| trial.each() >= proven / SAME);
        let was_idle = backlog.base.throughput == 0.0;
        let verdict = match trial.gains_on(backlog.base) {
            _ if trial.throughput == 0.0 || is_relapse => Some(false),
            None if backlog.poor_trials > 0 && (is_as_proven || was_idle) => Some(true),
            verdict => verdict,
        };
        match verdict {
            Some(true) => {
                if !understates {
                    self.learn(trial.each());
                }
                let has_stalled = self.stall.take().is_some() || backlog.has_stalled;
                let was_faster = has_stalled && backlog.proven > self.known();
                let proven = if was_idle || was_faster { backlog.proven } else { self.known() };
                backlog = Backlog { has_stalled, ..Backlog::new(trial, proven) };
            }
            None if backlog.poor_trials == 0 => {
                let has_grown = trial.pods > backlog.base.pods.ceil();
                // A few more pods that share the same throughput say nothing of what one can do.
                let is_shared =
                    (backlog.base.throughput / SAME..backlog.base.each() * trial.pods).contains(&trial.throughput);
                if !(understates || has_grown && is_shared) {
                    self.learn(trial.each());
                }
                backlog.base = if has_grown { backlog.base } else { trial };
            }
            None | Some(false) => self.note_poor(&mut backlog, trial, current),
        }
        (self.backlog, self.calm_seconds) = (Some(backlog), 0.0);
    }

    fn note_poor(&mut self, backlog: &mut Backlog, trial: Trial, current: i32) {
        if backlog.poor_trials == 0 {
            backlog.held = current;
        }
        backlog.poor_trials = backlog.poor_trials.saturating_add(1);
        if backlog.poor_trials < TRIALS_TO_STALL {
            return;
        }
        let stall = self.stall.get_or_insert(Stall { replicas: backlog.held, before: backlog.base, after: trial });
        if trial.pods <= f64::from(backlog.held) {
            // The next step is compared with the count that is held, as it is doing now.
            backlog.base = trial;
            stall.after.throughput = trial.throughput;
        } else if backlog.is_retrying() && trial.gains_on(backlog.base).is_some() {
            (backlog.retries, backlog.stalled_seconds) = (backlog.retries.saturating_add(1), 0.0);
        }
        self.rate = backlog.proven.map(Rate::Known).or(self.rate);
    }

    fn learn(&mut self, each: f64) {
        let same = self.known().filter(|known| (known / SAME..known * SAME).contains(&each));
        self.confirmations = match same {
            Some(_) => self.confirmations.saturating_add(self.is_in_doubt().into()),
            None => 0,
        };
        self.rate = Some(Rate::Known(same.map_or(each, |known| known.midpoint(each))));
        (self.was_released, self.outgrown) = (false, None);
    }
}
