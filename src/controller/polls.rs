//! Whatever must be asked for again and again. Equal questions share one task, at the shortest period asked for.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::entry::{Id, TargetKey};
use super::fleet::{Context, Message};
use crate::api::Query;
use crate::backoff::Backoff;
use crate::clock;
use crate::cluster::{ApiError, Scale, is_older, scale};
use crate::engine::{Reading, Time};
use crate::sources::FetchError;

const LONGEST_RETRY: Duration = Duration::from_secs(15);
const READ_DEADLINE: Duration = Duration::from_secs(10);
const SHORTEST_GAP: Duration = Duration::from_millis(250);

#[derive(Debug, PartialEq, Eq, Hash)]
pub enum Poll {
    /// `pods` is the target's selector for a Pods metric, and otherwise empty.
    Metric {
        namespace: Arc<str>,
        query: Query,
        pods: String,
    },
    Scale(Arc<TargetKey>),
    CreateFailure {
        namespace: Arc<str>,
        uid: Arc<str>,
        since: Time,
    },
}

pub enum Answer {
    Metric(Reading),
    Scale(Result<Scale, String>),
    CreateFailure(Option<String>),
}

#[derive(Default)]
pub struct Polls(HashMap<Arc<Poll>, Polled>);

struct Polled {
    /// One Autoscaler may appear twice.
    subscribers: Vec<(Id, Duration)>,
    /// The period, and a count that is raised to ask again at once.
    control: watch::Sender<(Duration, u64)>,
    task: AbortHandle,
    latest: Option<Answer>,
}

impl Drop for Polled {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Polled {
    fn retime(&self) {
        if let Some(shortest) = self.subscribers.iter().map(|(_, period)| *period).min() {
            self.control.send_if_modified(|(period, _)| std::mem::replace(period, shortest) != shortest);
        }
    }
}

impl Polls {
    pub fn subscribe(&mut self, id: Id, poll: Poll, period: Duration, context: &Arc<Context>) -> Arc<Poll> {
        let poll = self.0.get_key_value(&poll).map_or_else(|| Arc::new(poll), |(shared, _)| shared.clone());
        let polled = self.0.entry(poll.clone()).or_insert_with(|| {
            let (control, controlled) = watch::channel((period, 0));
            let task = tokio::spawn(keep_asking(poll.clone(), controlled, context.clone())).abort_handle();
            Polled { subscribers: Vec::new(), control, task, latest: None }
        });
        polled.subscribers.push((id, period));
        polled.retime();
        poll
    }

    /// Ends this Autoscaler's oldest subscription to the poll.
    pub fn unsubscribe(&mut self, id: Id, poll: &Poll) {
        let Some(polled) = self.0.get_mut(poll) else { return };
        if let Some(position) = polled.subscribers.iter().position(|(other, _)| *other == id) {
            polled.subscribers.remove(position);
        }
        polled.retime();
        if polled.subscribers.is_empty() {
            self.0.remove(poll);
        }
    }

    pub fn ask_now(&self, poll: &Poll) {
        if let Some(polled) = self.0.get(poll) {
            polled.control.send_modify(|(_, pokes)| *pokes += 1);
        }
    }

    pub fn latest(&self, poll: &Poll) -> Option<&Answer> {
        self.0.get(poll)?.latest.as_ref()
    }

    /// Returns the Autoscalers that should look at the answer.
    pub fn answer(&mut self, poll: &Poll, answer: Answer) -> Vec<Id> {
        let Some(polled) = self.0.get_mut(poll) else { return Vec::new() };
        // A read that was under way during our own write must not bring the old count back.
        if let (Some(Answer::Scale(Ok(known))), Answer::Scale(Ok(fresh))) = (&polled.latest, &answer)
            && is_older(&fresh.version, &known.version)
        {
            self.ask_now(poll);
            self.0.get_mut(poll).and_then(|polled| polled.latest.take());
            return Vec::new();
        }
        polled.latest = Some(answer);
        polled.subscribers.iter().map(|(id, _)| *id).collect()
    }
}

async fn keep_asking(poll: Arc<Poll>, mut control: watch::Receiver<(Duration, u64)>, context: Arc<Context>) {
    let (mut failures, mut timed_out) = (0, false);
    // The second question comes early by a random share, so that those that started together drift apart.
    let mut share = 0.5 + fastrand::f64() / 2.0;
    loop {
        let (started, pokes) = (Instant::now(), control.borrow_and_update().1);
        let (answer, error) = Box::pin(ask(&poll, &context, timed_out)).await;
        let _ = context.sender.send(Message::Answered(poll.clone(), answer)).await;
        let error = error.filter(|error| !error.answered);
        timed_out = error.as_ref().is_some_and(|error| error.timed_out);
        failures = if error.is_some() { failures + 1 } else { 0 };

        let ended = Instant::now();
        sleep_until(started + SHORTEST_GAP).await;
        loop {
            let (period, pokes_now) = *control.borrow_and_update();
            let due = match &error {
                Some(error) => {
                    let delay = Backoff { first: period.min(LONGEST_RETRY / 3), cap: LONGEST_RETRY }.delay(failures);
                    ended + delay.max(error.retry_after.unwrap_or_default())
                }
                None => started + period.mul_f64(share),
            };
            if pokes_now != pokes || !matches!(timeout_at(due, control.changed()).await, Ok(Ok(()))) {
                break;
            }
        }
        share = 1.0;
    }
}

async fn ask(poll: &Poll, context: &Context, retry: bool) -> (Answer, Option<FetchError>) {
    match poll {
        Poll::Metric { namespace, query, pods } => {
            let result = context.sources.fetch(namespace, query, pods, retry).await;
            let error = result.as_ref().err().cloned();
            (Answer::Metric(Reading { fetched: clock::now(), samples: result.map_err(|error| error.message) }), error)
        }
        Poll::Scale(key) => {
            let result = read_scale(key, context).await;
            let error = result.as_ref().err().cloned().map(FetchError::from);
            (Answer::Scale(result), error)
        }
        Poll::CreateFailure { namespace, uid, since } => {
            let read = context
                .scale_reads
                .run(true, READ_DEADLINE, || scale::create_failure(&context.api, namespace, uid, *since));
            (Answer::CreateFailure(read.await.ok().flatten()), None)
        }
    }
}

async fn read_scale(key: &TargetKey, context: &Context) -> Result<Scale, String> {
    let collection = context.discovery.find(&key.target.kind, true).await?;
    let path = collection.object(&key.namespace, &key.target.name);

    let result = context.scale_reads.run(false, READ_DEADLINE, || scale::read(&context.api, &path)).await;
    let result = result.unwrap_or(Err(ApiError::Timeout(READ_DEADLINE)));
    if result.as_ref().is_err_and(|error| error.code() == Some(404)) {
        context.discovery.doubt(&key.target.kind.group).await;
    }
    result.map_err(|error| match error.code() {
        Some(404) => super::report::target_is_absent(key),
        Some(403) => format!("{error}; grant the operator's account get and update on {}/scale", collection.plural),
        _ => format!("cannot read the scale of {}: {error}", key.target),
    })
}
