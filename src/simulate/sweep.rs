//! The frontier of cost against quality: one spec at many settings of the knob that trades them.

use serde::Serialize;

use super::{Candidate, Plant, Score};
use crate::api::quantity::format_decimal;
use crate::engine::{Measure, PodTarget, TotalTarget};

const CONFIDENCES: [f64; 12] = [50.0, 70.0, 80.0, 90.0, 95.0, 98.0, 99.0, 99.5, 99.8, 99.9, 99.95, 99.99];

/// Named as in the spec.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Knob {
    Confidence(f64),
    AverageUtilization(i32),
    AverageValue(String),
}

pub struct Frontier {
    pub name: String,
    /// From the most frugal setting to the most careful.
    pub points: Vec<(Knob, Score)>,
}

impl Knob {
    pub fn field(&self) -> &'static str {
        match self {
            Self::Confidence(_) => "confidence",
            Self::AverageUtilization(_) => "averageUtilization",
            Self::AverageValue(_) => "averageValue",
        }
    }

    pub fn setting(&self) -> String {
        match self {
            Self::Confidence(percent) => percent.to_string(),
            Self::AverageUtilization(percent) => percent.to_string(),
            Self::AverageValue(amount) => amount.clone(),
        }
    }
}

/// With an active forecast, its confidence varies. Otherwise the first metric's target does, from 90% to 30%.
pub fn variants(candidate: &Candidate, plant: &Plant) -> Vec<(Knob, Candidate)> {
    let with_confidence = |percent: f64| {
        let mut variant = candidate.clone();
        variant.rules.forecast.iter_mut().for_each(|forecast| forecast.confidence = percent / 100.0);
        (Knob::Confidence(percent), variant)
    };
    let with_target = |share: i32| {
        let mut variant = candidate.clone();
        let knob = match &mut variant.rules.metrics.first_mut()?.measure {
            Measure::Resource { target: PodTarget::Utilization { percent, .. }, .. } => {
                *percent = share;
                Knob::AverageUtilization(share)
            }
            Measure::Resource { target: PodTarget::Average(milli), .. }
            | Measure::Pods { average: milli }
            | Measure::Total(TotalTarget::Average(milli)) => {
                *milli = (plant.request.saturating_mul(share.into()) / 100).max(1);
                Knob::AverageValue(format_decimal(*milli))
            }
            _ => return None,
        };
        Some((knob, variant))
    };
    match candidate.rules.forecast {
        Some(forecast) if forecast.active => CONFIDENCES.map(with_confidence).into(),
        _ => (30..=90).rev().step_by(5).filter_map(with_target).collect(),
    }
}

impl Frontier {
    pub fn knob_name(&self) -> &'static str {
        self.points.first().map_or("", |(knob, _)| knob.field())
    }

    /// The cheapest setting that is under-provisioned for at most this share of the time.
    pub fn recommendation(&self, allowed: f64) -> Option<&(Knob, Score)> {
        let meeting = self.points.iter().filter(|(_, score)| score.under_provisioned_share <= allowed);
        meeting.min_by(|a, b| a.1.replica_hours.total_cmp(&b.1.replica_hours))
    }
}
