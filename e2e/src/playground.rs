//! An empty cluster to try things on, and the tutorial's commands run against it.

use std::process::Command;
use std::sync::{Arc, Weak};
use std::time::Duration;

use crate::api::{Seen, text};
use crate::{Cluster, ClusterOptions, Process, eventually_within, repository, tool, trimtab_binary};

/// On a Deployment: the CPU that its pods use between them, such as `900m`.
const LOAD: &str = "playground/load";
const STEP_ENDED: &str = "--- the step has ended";

pub struct Playground(Arc<Cluster>);

/// One block of commands in the tutorial.
pub struct Step {
    pub commands: String,
    /// What the tutorial says that they print, if it does.
    pub promised: Option<String>,
    pub printed: String,
}

impl Playground {
    pub fn start() -> Self {
        let cluster = Arc::new(Cluster::start(ClusterOptions { install: false, ..ClusterOptions::default() }));
        let weak: Weak<_> = Arc::downgrade(&cluster);
        cluster.api.watch("/apis/apps/v1/deployments", move |seen| {
            let Some(cluster) = weak.upgrade() else { return false };
            if let Seen::Put(deployment) = seen {
                let load = deployment["metadata"]["annotations"][LOAD].as_str().and_then(millicores).unwrap_or(0.0);
                let app = text(&deployment, "/spec/template/metadata/labels/app");
                cluster.metrics.set_load(text(&deployment, "/metadata/namespace"), app, load);
            }
            true
        });
        Self(cluster)
    }

    /// Lines for a shell, after which `kubectl` and `trimtab` mean this cluster and this build.
    pub fn environment(&self) -> String {
        let programs = self.0.scratch.path("bin");
        std::fs::create_dir_all(&programs).expect("a folder for the programs");
        for (name, program) in [("kubectl", &*tool("kubectl")), ("trimtab", trimtab_binary())] {
            std::os::unix::fs::symlink(program, programs.join(name)).expect("a link to the program");
        }
        let (kubeconfig, cache) = (self.0.kubeconfig(), self.0.scratch.path("kubectl-cache"));
        format!("export KUBECONFIG={kubeconfig:?} KUBECACHEDIR={cache:?} PATH={programs:?}:\"$PATH\"\n")
    }

    /// Runs the commands of `docs/tutorial.md` in one shell, from where the playground is up.
    pub fn follow_tutorial(&self) -> Vec<Step> {
        let tutorial = std::fs::read_to_string(repository().join("docs/tutorial.md")).expect("the tutorial");
        let mut steps = Vec::<Step>::new();
        for block in tutorial.split("```").skip(1).step_by(2).skip_while(|block| !block.contains("source ")).skip(1) {
            match (block.strip_prefix("sh\n"), steps.last_mut()) {
                (Some(commands), _) => {
                    steps.push(Step { commands: commands.into(), promised: None, printed: String::new() })
                }
                (None, Some(step)) => step.promised = block.split_once('\n').map(|(_, text)| text.into()),
                (None, None) => {}
            }
        }
        let script: String = steps.iter().map(|step| format!("{}echo '{STEP_ENDED}'\n", step.commands)).collect();
        let script = format!(
            "set -eo pipefail\ntrap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n{}{script}",
            self.environment()
        );
        let mut shell = Command::new("bash");
        shell.args(["-c", &script]).current_dir(self.0.scratch.path("."));
        let mut shell = Process::start(&mut shell, self.0.scratch.path("tutorial.log"));
        let status =
            eventually_within(Duration::from_secs(240), "the tutorial", || shell.exit_status().ok_or(shell.log()));
        let log = shell.log();
        assert!(status.success(), "{log}");
        let printed = log.split(&format!("{STEP_ENDED}\n")).map(String::from).collect::<Vec<_>>();
        steps.into_iter().zip(printed).map(|(step, printed)| Step { printed, ..step }).collect()
    }
}

fn millicores(amount: &str) -> Option<f64> {
    amount.strip_suffix('m').map_or_else(|| amount.parse().map(|cores: f64| cores * 1000.0), str::parse).ok()
}

/// The steps as a terminal shows them, in SVG.
pub fn picture(steps: &[&Step]) -> String {
    let mut lines = Vec::new();
    for step in steps {
        lines.extend(step.commands.lines().map(|command| ("#7ee787", format!("$ {command}"))));
        lines.extend(step.printed.lines().chain([""]).map(|line| ("#e6edf3", line.to_owned())));
    }
    let (width, height) =
        (lines.iter().map(|(_, line)| line.chars().count()).max().unwrap_or(0) * 8 + 32, lines.len() * 18 + 12);
    let row = |((colour, line), number): ((_, String), usize)| {
        let (line, y) = (line.replace('&', "&amp;").replace('<', "&lt;").replace(' ', "\u{a0}"), 8 + number * 18);
        format!("<text x=\"16\" y=\"{y}\" fill=\"{colour}\">{line}</text>\n")
    };
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" font-size=\"13\" \
         font-family=\"Menlo, Consolas, 'DejaVu Sans Mono', monospace\">\n\
         <rect width=\"100%\" height=\"100%\" rx=\"6\" fill=\"#161b22\"/>\n{}</svg>\n",
        lines.into_iter().zip(1..).map(row).collect::<String>()
    )
}
