//! Runs a kubeconfig's `exec` plugin.

use std::io::{ErrorKind, IsTerminal};
use std::process::{Command, Stdio};

use kube::config::{ExecAuthCluster, ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::oneshot;

use super::credential::Credential;
use crate::text::clipped;

pub struct Plugin {
    pub config: ExecConfig,
    pub cluster: ExecAuthCluster,
}

#[derive(Deserialize)]
struct Printed {
    status: Credential,
}

impl Plugin {
    pub async fn run(&self) -> Result<Credential, String> {
        let program = self.config.command.as_deref().ok_or("the kubeconfig's exec has no command; add one")?;
        let fault = |what: &str| clipped(&format!("the kubeconfig's plugin {program} {what}"), 1000);
        let mut command = self.command(program).map_err(fault)?;
        let (sender, ended) = oneshot::channel();
        // The runtime would wait at exit for one of its own threads, and so for a plugin that hangs.
        let thread = std::thread::Builder::new().spawn(move || drop(sender.send(command.output())));
        let output = match thread {
            Ok(_) => ended.await.unwrap_or_else(|error| Err(std::io::Error::other(error))),
            Err(error) => Err(error),
        };
        let output = output.map_err(|error| match error.kind() {
            ErrorKind::NotFound => {
                fault(&format!("is not installed; {}", self.config.install_hint.as_deref().unwrap_or("put it on PATH")))
            }
            _ => fault(&format!("cannot be run: {error}; check its path and its mode")),
        })?;
        if !output.status.success() {
            return Err(fault(&format!("failed ({}); see what it printed, and log in again", output.status)));
        }
        // The parser's own message could quote the token.
        let printed = serde_saphyr::from_slice::<Printed>(&output.stdout).ok().map(|printed| printed.status);
        let credential = printed.filter(|credential| !credential.is_empty());
        credential
            .ok_or_else(|| fault("printed no ExecCredential with a token or a certificate; run it by hand to see why"))
    }

    fn command(&self, program: &str) -> Result<Command, &'static str> {
        let mode = &self.config.interactive_mode;
        // Input that is piped in is meant for `-f -`.
        let is_interactive = *mode != Some(ExecInteractiveMode::Never) && std::io::stdin().is_terminal();
        if *mode == Some(ExecInteractiveMode::Always) && !is_interactive {
            return Err(
                "has interactiveMode: Always, and stdin is not a terminal; run this in one, with nothing piped in",
            );
        }
        let mut spec = json!({"interactive": is_interactive});
        if self.config.provide_cluster_info {
            spec["cluster"] = serde_json::to_value(&self.cluster).unwrap_or_default();
        }
        let request = json!({"apiVersion": self.config.api_version, "kind": "ExecCredential", "spec": spec});
        let mut command = Command::new(program);
        command
            .args(self.config.args.iter().flatten())
            .envs(self.config.env.iter().flatten().filter_map(|one| one.get("name").zip(one.get("value"))))
            .env("KUBERNETES_EXEC_INFO", request.to_string())
            .stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() })
            .stderr(Stdio::inherit());
        Ok(command)
    }
}
