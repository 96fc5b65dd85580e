//! A name that the config file does not have is looked for among the `MetricSource`s of the Autoscaler's namespace.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::Teams;
use crate::sources::source::{Call, Due, Reply, Request, Source};
use crate::world::{PodIndex, World};

pub struct Routed {
    pub configured: Arc<dyn Source>,
    pub teams: Arc<Teams>,
}

impl Source for Routed {
    fn calls(self: Arc<Self>, due: Vec<Due>, world: &World) -> Vec<Call> {
        if due.first().is_none_or(|due| !self.teams.serves(&due.request)) {
            return self.configured.clone().calls(due, world);
        }
        // Calls end apart, so that nobody waits for another's slow server or query.
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for due in due {
            groups.entry((due.request.namespace.clone(), (!self.is_bulk()).then_some(due.key))).or_default().push(due);
        }
        let call = |due: Vec<Due>| {
            let (teams, asked) = (self.teams.clone(), due.clone());
            let reply = async move {
                let mut results = teams.read(&asked).await.map(Vec::into_iter);
                // Replies are taken in the order of their requests.
                Box::new(move |request: &Request, _: &PodIndex| match &mut results {
                    Ok(results) => results.next().unwrap_or_else(|| Err(request.misrouted())),
                    Err(fault) => Err(fault.clone().into()),
                }) as Reply
            };
            Call { due, reply: Box::pin(reply) }
        };
        groups.into_values().map(call).collect()
    }

    fn is_bulk(&self) -> bool {
        self.configured.is_bulk()
    }

    fn news(&self) -> BoxFuture<'_, Option<Request>> {
        Box::pin(async {
            tokio::select! {
                news = self.configured.news() => news,
                news = async { self.teams.unread_news.lock().await.recv().await } => news,
            }
        })
    }
}
