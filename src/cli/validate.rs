//! `trimtab validate`.

use super::Files;
use super::output::{print, tell};
use crate::convert::is_autoscaler;
use crate::manifest::{doubts, read, validate};
use crate::text::clipped;

/// Check Autoscalers against the CRD's rules and the operator's, with no cluster
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trimtab validate -f deploy/ -R", mut_arg("filename", |files| files.required(true)))]
pub struct Validate {
    #[command(flatten)]
    files: Files,
}

impl Validate {
    pub fn execute(self) -> Result<(), String> {
        let (mut valid, mut faults) = (0, 0);
        for document in read(&self.files.paths, self.files.recursive) {
            let found = match &document {
                Ok(document) if !is_autoscaler(document) => continue,
                Ok(document) => {
                    validate(&document.value).iter().map(|fault| document.locate(fault).to_string()).collect()
                }
                Err(fault) => vec![fault.clone()],
            };
            found.iter().for_each(|fault| tell("error", fault));
            faults += found.len();
            if let Some(document) = document.ok().filter(|_| found.is_empty()) {
                valid += 1;
                doubts(&document.value).iter().for_each(|doubt| tell("warning", &document.locate(doubt).to_string()));
                let name = clipped(document.text("/metadata/name"), 253);
                print(&format!("{}: autoscaler.trimtab.dev/{name} is valid\n", document.origin))?;
            }
        }
        match (faults, valid) {
            (0, 0) => {
                Err("the input holds no Autoscaler; to make one from an HPA or a ScaledObject, use trimtab convert"
                    .into())
            }
            (0, _) => Ok(()),
            (1, _) => Err("1 problem found".into()),
            _ => Err(format!("{faults} problems found")),
        }
    }
}
