//! KEDA as a contender: its operator, its metrics adapter and the stock HPA. It is not built here.

use std::path::PathBuf;
use std::process::Command;

use serde_json::json;

use crate::metrics::register_service;
use crate::server::Authority;
use crate::{Cluster, Process, eventually, free_port, holds};

const EXTERNAL_API: &str = "v1beta1.external.metrics.k8s.io";

/// The folder that `E2E_KEDA` names. It holds the programs `operator` and `adapter`, and the folder `crds`.
pub fn folder() -> Option<PathBuf> {
    std::env::var_os("E2E_KEDA").map(PathBuf::from)
}

pub fn install(cluster: &Cluster) {
    let crds = folder().expect("E2E_KEDA names KEDA's folder").join("crds");
    cluster.kubectl(&["apply", "--server-side", "-f", &crds.to_string_lossy()]);
    cluster.kubectl(&["wait", "--for=condition=Established", "-f", &crds.to_string_lossy()]);
    cluster.site("keda");
}

/// All three are the HPA's user, so that their requests are counted together.
pub fn start(cluster: &Cluster) -> Vec<Process> {
    let (folder, authority) = (folder().expect("E2E_KEDA names KEDA's folder"), Authority::default());
    let (own, [service, serving, metrics]) = (authority.issue(), [(); 3].map(|()| free_port()));
    let files = [("ca.crt", authority.certificate()), ("tls.crt", own.certificate), ("tls.key", own.key)];
    let [_, certificate, key] =
        files.map(|(name, pem)| cluster.scratch.write(&format!("keda/{name}"), pem).display().to_string());
    let kubeconfig =
        cluster.write_kubeconfig("keda/config", &cluster.url, &json!({"token": cluster.hpa_token()}), "keda");
    let launch = |name: &str, flags: &[String]| {
        let mut command = Command::new(folder.join(name));
        command.env("KUBECONFIG", &kubeconfig).env("WATCH_NAMESPACE", "").env("POD_NAMESPACE", "keda");
        command.env("KEDA_CLUSTER_OBJECT_NAMESPACE", "keda");
        command.arg("--cert-dir").arg(cluster.scratch.path("keda")).args(flags);
        Process::start(&mut command, cluster.scratch.path(&format!("keda/{name}.log")))
    };
    let operator = launch(
        "operator",
        &[
            format!("--metrics-service-bind-address=127.0.0.1:{service}"),
            format!("--metrics-bind-address=127.0.0.1:{}", free_port()),
            format!("--health-probe-bind-address=127.0.0.1:{}", free_port()),
        ],
    );
    let mut flags = vec![
        format!("--metrics-service-address=localhost:{service}"),
        format!("--secure-port={serving}"),
        format!("--port={metrics}"),
        format!("--tls-cert-file={certificate}"),
        format!("--tls-private-key-file={key}"),
        "--bind-address=127.0.0.1".into(),
    ];
    flags.extend(
        ["lister", "authentication", "authorization"]
            .map(|role| format!("--{role}-kubeconfig={}", kubeconfig.display())),
    );
    let adapter = launch("adapter", &flags);
    eventually("KEDA to listen", || {
        holds!(
            [service, serving].iter().all(|port| std::net::TcpStream::connect(("127.0.0.1", *port)).is_ok()),
            "{}\n{}",
            adapter.log_tail(),
            operator.log_tail()
        )
    });
    cluster.metrics.unregister_api(&cluster.api, EXTERNAL_API);
    register_service(&cluster.api, EXTERNAL_API, serving);
    vec![operator, adapter, cluster.start_hpa(&[])]
}
