//! The I/O of one write: the status, and then the scale if it is a rescale. The status goes first and already holds
//! the intended change, so that no crash can hide that change from the rate policies.

use std::sync::Arc;
use std::time::Duration;

use super::entry::{AutoscalerObject, Id};
use super::fleet::Context;
use super::pass::Decided;
use super::targets::MetadataObject;
use crate::cluster::{ApiError, Call, Scale, autoscalers, scale};
use crate::engine::{Cause, Rescale};

/// A busy workload's status changes all the time, and each change makes our version stale.
const SCALE_ATTEMPTS: usize = 5;
const WRITER_LOOKUP: Duration = Duration::from_secs(1);
/// Growth does not wait longer than this for its record.
const RECORD_PATIENCE: Duration = Duration::from_secs(2);

pub struct Job {
    pub id: Id,
    pub serial: u64,
    pub namespace: Arc<str>,
    pub name: Arc<str>,
    /// The object with its new status, and the resourceVersion that was read.
    pub object: serde_json::Value,
    pub rescale: Option<(Box<Decided>, Rescale)>,
    /// Whether growth goes ahead even if the Autoscaler changed under us, because it keeps doing so.
    pub insist: bool,
}

pub struct Done {
    pub job: Job,
    /// The Autoscaler's new resourceVersion.
    pub status: Result<String, ApiError>,
    /// The Autoscaler as it really is, after a conflict.
    pub refreshed: Option<AutoscalerObject>,
    pub scale: ScaleOutcome,
}

pub enum ScaleOutcome {
    NotTried,
    /// With the field manager whose write it undid, if it was a restore.
    Written(Scale, Option<String>),
    /// Someone else changed the count first, so the decision is void.
    Superseded(Scale),
    Failed(ApiError),
}

impl Job {
    pub async fn run(self, context: &Context) -> Done {
        let path = autoscalers().object(&self.namespace, &self.name);
        let is_growth = self.rescale.as_ref().is_some_and(|(_, rescale)| rescale.to > rescale.from);
        let call = Call::put(format!("{path}/status?fieldManager=trimtab"), &self.object).metadata_only();
        let record = context.mandate.covering(context.api.call::<MetadataObject>(call));
        let status = match is_growth {
            true => {
                tokio::time::timeout(RECORD_PATIENCE, record).await.unwrap_or(Err(ApiError::Timeout(RECORD_PATIENCE)))
            }
            false => record.await,
        };
        let status = status.map(|object| object.metadata.resource_version);

        let code = status.as_ref().err().and_then(ApiError::code);
        let refreshed = if code == Some(409) { context.api.call(Call::get(path)).await.ok() } else { None };
        // A shrink waits for its record. Growth does not, unless the Autoscaler has just been edited or deleted.
        let goes_ahead = status.is_ok() || (is_growth && code != Some(404) && (code != Some(409) || self.insist));
        let scale = match &self.rescale {
            Some((decided, rescale)) if goes_ahead => {
                write_scale(context, decided, *rescale).await.unwrap_or_else(ScaleOutcome::Failed)
            }
            _ => ScaleOutcome::NotTried,
        };
        Done { job: self, status, refreshed, scale }
    }
}

async fn write_scale(context: &Context, decided: &Decided, rescale: Rescale) -> Result<ScaleOutcome, ApiError> {
    let (api, target) = (&context.api, &decided.target.target);
    let collection = context.discovery.find(&target.kind, true).await.map_err(ApiError::Transport)?;
    let path = collection.object(&decided.target.namespace, &target.name);
    let writer = match rescale.cause {
        Cause::Restored => tokio::time::timeout(WRITER_LOOKUP, scale::last_writer(api, &path)).await.ok().flatten(),
        _ => None,
    };
    let (mut read, mut attempts) = (decided.scale.clone(), 1);
    loop {
        match context.mandate.covering(scale::write(api, &path, &target.name, &read, rescale.to)).await {
            Err(error) if error.code() == Some(409) && attempts < SCALE_ATTEMPTS => attempts += 1,
            result => return result.map(|written| ScaleOutcome::Written(written, writer)),
        }
        read = scale::read(api, &path).await?;
        if (&read.uid, read.replicas) != (&decided.scale.uid, rescale.from) {
            return Ok(ScaleOutcome::Superseded(read));
        }
    }
}
