//! The stand-in for metrics-server and for metrics adapters, reached through real API aggregation. Like
//! metrics-server, it changes all of its samples at once, at each scrape, and stamps each with its node's own time.
//! On a cluster with a real metrics-server, the same loads drive simulated kubelets instead.

mod kubelets;
mod routes;
mod selector;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::api::{Seen, text};
use crate::server::{Authority, Server};
use crate::{Api, ClusterOptions, eventually};

pub const RESOURCE_API: &str = "v1beta1.metrics.k8s.io";
pub const CUSTOM_API: &str = "v1beta2.custom.metrics.k8s.io";
const EXTERNAL_API: &str = "v1beta1.external.metrics.k8s.io";

#[derive(Clone, Debug)]
pub struct PodInfo {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub running: bool,
    pub ready: bool,
    pub started: Option<Timestamp>,
}

/// One pod's sample: for each container, its name, CPU and memory as quantities.
#[derive(Clone, Debug, Default)]
pub struct Usage {
    pub containers: Vec<(String, String, String)>,
    /// In place of the scrape's own.
    pub timestamp: Option<Timestamp>,
    /// metrics-server lists a pod whose counter was just reset with no time, no window and no containers.
    pub was_reset: bool,
}

impl Usage {
    /// For the container `app`.
    pub fn of(cpu_milli: f64, memory_mib: u64) -> Self {
        Self::default().and("app", cpu_milli, memory_mib)
    }

    pub fn and(mut self, container: &str, cpu_milli: f64, memory_mib: u64) -> Self {
        self.containers.push((
            container.into(),
            format!("{}n", (cpu_milli * 1e6) as u64),
            format!("{}Ki", memory_mib << 10),
        ));
        self
    }
}

/// What prometheus-adapter does when it serves `metrics.k8s.io`.
#[derive(Clone, Copy, PartialEq)]
pub enum Quirk {
    /// Each sample has the time of the request.
    Restamped,
    /// The query for this namespace fails in a list of the whole cluster, which still answers 200.
    LeftOut,
}

/// Given a Running pod, and how many pods of its app are Ready.
type Load = Arc<dyn Fn(&PodInfo, usize) -> Option<Usage> + Send + Sync>;

/// A request for a custom or external metric.
#[derive(Clone, Debug)]
pub struct Asked {
    /// Decoded.
    pub path: String,
    pub query: HashMap<String, String>,
    /// For a Pods metric, the pods that its selector matches.
    pub pods: Vec<PodInfo>,
}

#[derive(Clone, Debug)]
pub enum Answer {
    /// Names of the described objects and their quantities, stamped with the present time as adapters do.
    Values(Vec<(String, String)>),
    Stamped(String, Timestamp),
    Refusal(u16),
    Raw(Vec<u8>),
    Hang(Duration),
}

impl Answer {
    pub fn value(quantity: impl ToString) -> Self {
        Self::Values(vec![(String::new(), quantity.to_string())])
    }
}

type Adapter = Arc<dyn Fn(&Asked) -> Answer + Send + Sync>;
/// A namespace and a name.
type Key = (String, String);
type Samples = BTreeMap<Key, String>;

#[derive(Default)]
struct State {
    pods: BTreeMap<Key, PodInfo>,
    /// By namespace and `app` label.
    loads: HashMap<Key, Load>,
    /// The items of the latest scrape, as JSON.
    samples: Samples,
    /// For the namespaces whose scrapes a test times itself: what each replica of metrics-server holds.
    replicas: HashMap<String, Vec<Samples>>,
    requests: u64,
    scrapes: Vec<Instant>,
    adapters: HashMap<Key, Adapter>,
    asked: HashMap<Key, Vec<Asked>>,
    /// For each namespace, the scrapes whose samples were listed.
    listed: HashMap<String, Vec<usize>>,
    samples_served: usize,
    down: bool,
    quirks: HashMap<String, Quirk>,
}

pub struct Metrics {
    state: Arc<Mutex<State>>,
    server: Server,
    /// Empty unless a real metrics-server serves the resource metrics.
    kubelets: Vec<Server>,
}

impl Metrics {
    pub(crate) fn start(authority: &Authority, options: &ClusterOptions) -> Self {
        let state = Arc::<Mutex<State>>::default();
        let kubelets = if options.metrics_server {
            kubelets::start(&state, authority)
        } else {
            let (scraped, interval) = (Arc::downgrade(&state), options.scrape_interval);
            std::thread::spawn(move || keep_scraping(&scraped, interval));
            Vec::new()
        };
        Self { server: Server::https(routes::routes(Arc::downgrade(&state)), authority, None), state, kubelets }
    }

    pub(crate) fn kubelet_ports(&self) -> impl Iterator<Item = u16> {
        self.kubelets.iter().map(|kubelet| kubelet.port)
    }

    /// Keeps the list of pods, for as long as the backend lives.
    pub(crate) fn mirror(&self) -> impl Fn(Seen) -> bool + use<> {
        let state = Arc::downgrade(&self.state);
        move |seen| {
            let Some(state) = state.upgrade() else { return false };
            let key =
                |pod: &Value| (text(pod, "/metadata/namespace").to_owned(), text(pod, "/metadata/name").to_owned());
            let pods = &mut state.lock().pods;
            match seen {
                Seen::Reset => pods.clear(),
                Seen::Gone(pod) => drop(pods.remove(&key(&pod))),
                Seen::Put(pod) => {
                    let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
                    let info = PodInfo {
                        name: key(&pod).1,
                        labels: serde_json::from_value(pod["metadata"]["labels"].clone()).unwrap_or_default(),
                        running: pod["status"]["phase"] == "Running",
                        ready: conditions
                            .any(|condition| condition["type"] == "Ready" && condition["status"] == "True"),
                        started: text(&pod, "/status/startTime").parse().ok(),
                    };
                    pods.insert(key(&pod), info);
                }
            }
            true
        }
    }

    pub(crate) fn register(&self, api: &Api) {
        let service =
            json!({"metadata": {"name": "metrics"}, "spec": {"type": "ExternalName", "externalName": "localhost"}});
        eventually("kube-system", || {
            api.call(reqwest::Method::POST, "/api/v1/namespaces/kube-system/services", Some(&service))
        });
        for name in self.kubelets.is_empty().then_some(RESOURCE_API).into_iter().chain([CUSTOM_API, EXTERNAL_API]) {
            self.register_api(api, name);
        }
    }

    /// `name` is the APIService's: the version, then the group.
    pub fn register_api(&self, api: &Api, name: &str) {
        register_service(api, name, self.server.port);
    }

    pub fn unregister_api(&self, api: &Api, name: &str) {
        api.delete(&format!("/apis/apiregistration.k8s.io/v1/apiservices/{name}"));
    }

    /// For a cluster that has no stand-in node.
    pub(crate) fn add_pod(&self, namespace: &str, pod: PodInfo) {
        self.state.lock().pods.insert((namespace.into(), pod.name.clone()), pod);
    }

    pub fn set_quirk(&self, namespace: &str, quirk: Quirk) {
        self.state.lock().quirks.insert(namespace.into(), quirk);
    }

    /// While down, every request for samples gets 503.
    pub fn set_down(&self, down: bool) {
        self.state.lock().down = down;
    }

    /// From the next scrape on, for the pods labelled `app`.
    pub fn set_usage(
        &self,
        namespace: &str,
        app: &str,
        load: impl Fn(&PodInfo, usize) -> Option<Usage> + Send + Sync + 'static,
    ) {
        self.state.lock().loads.insert((namespace.into(), app.into()), Arc::new(load));
    }

    /// A total of CPU, spread evenly over the app's Ready pods.
    pub fn set_load(&self, namespace: &str, app: &str, cpu_milli: f64) {
        self.set_usage(namespace, app, move |pod, ready| {
            Some(Usage::of(if pod.ready { cpu_milli / ready as f64 } else { 0.0 }, 64))
        });
    }

    pub fn set_adapter(
        &self,
        namespace: &str,
        metric: &str,
        answer: impl Fn(&Asked) -> Answer + Send + Sync + 'static,
    ) {
        self.state.lock().adapters.insert((namespace.into(), metric.into()), Arc::new(answer));
    }

    pub fn asked(&self, namespace: &str, metric: &str) -> Vec<Asked> {
        self.state.lock().asked.get(&(namespace.into(), metric.into())).cloned().unwrap_or_default()
    }

    /// Waits for a scrape, and gives its samples to one replica. From then on the namespace is served by such
    /// replicas alone, each as likely to answer as the next. Returns when the samples appeared.
    pub fn scrape_by_hand(&self, namespace: &str, replica: usize) -> Instant {
        self.await_scrape();
        let mut state = self.state.lock();
        let samples: Samples =
            in_namespace(&state.samples, namespace).map(|(key, item)| (key.clone(), item.clone())).collect();
        let replicas = state.replicas.entry(namespace.into()).or_default();
        replicas.resize(replicas.len().max(replica + 1), Samples::new());
        replicas[replica] = samples;
        Instant::now()
    }

    /// How many pod samples all lists so far have held.
    pub fn samples_served(&self) -> usize {
        self.state.lock().samples_served
    }

    /// When each scrape so far took place.
    pub fn scrapes(&self) -> Vec<Instant> {
        self.state.lock().scrapes.clone()
    }

    pub fn pods(&self, namespace: &str) -> Vec<PodInfo> {
        in_namespace(&self.state.lock().pods, namespace).map(|(_, pod)| pod.clone()).collect()
    }

    #[track_caller]
    pub fn await_scrape(&self) {
        let before = self.scrapes().len();
        eventually("a scrape", || crate::holds!(self.scrapes().len() > before, "none"));
    }

    /// Waits until the samples of `count` more scrapes have been listed for the namespace. Only the
    /// stand-in can tell: a real metrics-server does not say who reads it.
    #[track_caller]
    pub fn await_reads(&self, namespace: &str, count: usize) {
        let before = self.scrapes().len();
        eventually("the operator to read new samples", || {
            let state = self.state.lock();
            let listed = [namespace, ""].into_iter().filter_map(|scope| state.listed.get(scope)).flatten();
            let new: std::collections::BTreeSet<_> = listed.filter(|scrape| **scrape > before).collect();
            crate::holds!(new.len() >= count, "{} reads", new.len())
        });
    }
}

/// Has the API server pass the API `name` on to this port of loopback, and waits until it does.
pub(crate) fn register_service(api: &Api, name: &str, port: u16) {
    let (version, group) = name.split_once('.').expect("a version and a group");
    let spec = json!({
        "group": group,
        "version": version,
        "service": {"namespace": "kube-system", "name": "metrics", "port": port},
        "insecureSkipTLSVerify": true,
        "groupPriorityMinimum": 100,
        "versionPriority": 100,
    });
    api.post("/apis/apiregistration.k8s.io/v1/apiservices", &json!({"metadata": {"name": name}, "spec": spec}));
    eventually(name, || api.try_get(&format!("/apis/{group}/{version}")));
}

/// Nothing schedules the pods, so a pod's name decides its node.
fn node_of(pod: &str, nodes: usize) -> usize {
    pod.bytes().map(usize::from).sum::<usize>() % nodes
}

fn in_namespace<'a, T>(map: &'a BTreeMap<Key, T>, namespace: &'a str) -> impl Iterator<Item = (&'a Key, &'a T)> {
    map.range((namespace.to_owned(), String::new())..)
        .take_while(move |((other, _), _)| namespace.is_empty() || other == namespace)
}

fn keep_scraping(state: &Weak<Mutex<State>>, interval: Duration) {
    let mut due = Instant::now();
    while let Some(state) = state.upgrade() {
        state.lock().scrape(interval);
        drop(state);
        // Timestamps are whole seconds, so after a stall two scrapes must not share one.
        due = (due + interval).max(Instant::now() + interval.min(Duration::from_secs(1)));
        std::thread::sleep(due.saturating_duration_since(Instant::now()));
    }
}

impl State {
    /// The samples of whichever replica takes the latest request.
    fn samples_for(&self, namespace: &str) -> &Samples {
        let replicas = self.replicas.get(namespace);
        replicas.and_then(|all| fastrand::Rng::with_seed(self.requests).choice(all)).unwrap_or(&self.samples)
    }

    /// What each Running pod that has a load uses now.
    fn usages(&self) -> impl Iterator<Item = (&Key, &PodInfo, Usage)> {
        let app = |(namespace, _): &Key, pod: &PodInfo| {
            (namespace.clone(), pod.labels.get("app").cloned().unwrap_or_default())
        };
        let mut ready = HashMap::<Key, usize>::new();
        for (key, pod) in self.pods.iter().filter(|(_, pod)| pod.ready) {
            *ready.entry(app(key, pod)).or_default() += 1;
        }
        self.pods.iter().filter(|(_, pod)| pod.running).filter_map(move |(key, pod)| {
            let app = app(key, pod);
            Some((key, pod, self.loads.get(&app)?(pod, ready.get(&app).copied().unwrap_or(0))?))
        })
    }

    fn scrape(&mut self, interval: Duration) {
        let node_times = [0, 1].map(|lag| crate::node::ago(lag).to_string());
        let item = |(key, pod, usage): (&Key, &PodInfo, Usage)| {
            let node = node_of(&pod.name, node_times.len());
            // Written by hand, which is several times quicker for 150,000 pods. Nothing here needs escaping.
            let container = |(name, cpu, memory): &(_, _, _)| {
                format!(r#"{{"name":"{name}","usage":{{"cpu":"{cpu}","memory":"{memory}"}}}}"#)
            };
            let containers = usage.containers.iter().map(container).collect::<Vec<_>>().join(",");
            let labels =
                pod.labels.iter().map(|(key, value)| format!(r#""{key}":"{value}""#)).collect::<Vec<_>>().join(",");
            let (name, namespace, window) = (&pod.name, &key.0, interval.as_secs());
            let timestamp = usage.timestamp.map_or_else(|| node_times[node].clone(), |time| time.to_string());
            let metadata = format!(
                r#"{{"name":"{name}","namespace":"{namespace}","creationTimestamp":"{}","labels":{{{labels}}}}}"#,
                node_times[0]
            );
            if usage.was_reset {
                return (
                    key.clone(),
                    format!(r#"{{"metadata":{metadata},"timestamp":null,"window":"0s","containers":[]}}"#),
                );
            }
            (
                key.clone(),
                format!(
                    r#"{{"metadata":{metadata},"timestamp":"{timestamp}","window":"{window}.012s","containers":[{containers}]}}"#
                ),
            )
        };
        self.samples = self.usages().map(item).collect();
        self.scrapes.push(Instant::now());
    }
}
