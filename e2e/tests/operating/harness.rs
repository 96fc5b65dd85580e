//! The test cluster leaves nothing behind, however its owner ends.

use std::path::Path;
use std::process::Command;

use e2e::{Process, Scratch, eventually, holds, trimtab_binary};

#[test]
fn an_interrupted_or_killed_demo_leaves_no_process_and_no_folder() {
    for signal in ["INT", "KILL"] {
        let scratch = Scratch::default();
        let mut command = Command::new("env");
        // A shell's background job inherits an ignored SIGINT.
        command.args(["--default-signal=INT", env!("CARGO_BIN_EXE_demo")]).env("E2E_TRIMTAB", trimtab_binary());
        let mut demo = Process::start(&mut command, scratch.path("demo.log"));
        demo.await_log("== The Deployment hpaweb");
        let children = std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", demo.id())).unwrap();
        // A process that has ended has no command line, even before it is reaped.
        let running = || {
            let lines = children
                .split_whitespace()
                .filter_map(|child| std::fs::read_to_string(format!("/proc/{child}/cmdline")).ok());
            lines.filter(|line| !line.is_empty()).collect::<Vec<_>>()
        };
        let etcd = running().into_iter().find(|line| line.contains("--data-dir")).expect("etcd runs");
        let folder = Path::new(etcd.split('\0').nth(2).unwrap()).parent().unwrap().to_owned();
        assert!(folder.is_dir() && running().len() >= 4);

        demo.signal(signal);
        demo.await_exit();
        eventually("everything to be gone", || holds!(running().is_empty() && !folder.exists(), "{:?}", running()));
    }
}
