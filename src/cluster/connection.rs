//! Finds the cluster and its credentials, as kubectl does.

use std::path::PathBuf;

use kube::config::{KubeConfigOptions, Kubeconfig};

use crate::text::with_causes;

/// How to find the cluster, as kubectl's flags say it.
#[derive(Clone, Debug, Default)]
pub struct Connection {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

impl Connection {
    pub async fn load(&self) -> Result<kube::Config, String> {
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let is_named = self.context.is_some() || std::env::var_os("KUBECONFIG").is_some_and(|path| !path.is_empty());
        let config = match &self.kubeconfig {
            Some(path) => match Kubeconfig::read_from(path) {
                Ok(file) => kube::Config::from_custom_kubeconfig(file, &options).await.map_err(|e| with_causes(&e)),
                Err(error) => Err(with_causes(&error)),
            },
            // A kubeconfig that was asked for must not fall back to some other cluster.
            None if is_named => kube::Config::from_kubeconfig(&options).await.map_err(|error| with_causes(&error)),
            None => kube::Config::infer().await.map_err(|error| with_causes(&error)),
        };
        let remedy = "set KUBECONFIG or pass --kubeconfig, or run in a pod that mounts its service account's token";
        config.map_err(|cause| format!("cannot find a cluster: {cause}; {remedy}"))
    }
}
