//! The projects' official releases, checked against their published SHA-256 sums.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::Value;

const ETCD: &str = "v3.5.21";
const HELM: &str = "v3.18.4";
pub const METRICS_SERVER: &str = "v0.8.1";
const PROMETHEUS: &str = "3.5.0";

pub struct Release {
    url: String,
    /// A file with the sum alone, or with lines of sums and file names, or GitHub's description of a release.
    sums: String,
}

/// Past the test runner's capture, so that a first run does not look stuck.
pub fn announce(what: &str) {
    let _ = writeln!(std::io::stderr(), "{what} ...");
}

pub fn sha256(bytes: &[u8]) -> String {
    ring::digest::digest(&ring::digest::SHA256, bytes).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// This machine's, as Go and OCI name it.
pub fn architecture() -> Result<&'static str> {
    match (std::env::consts::OS, std::env::consts::ARCH) {
        ("linux", "x86_64") => Ok("amd64"),
        ("linux", "aarch64") => Ok("arm64"),
        (os, arch) => bail!("this needs Linux on x86-64 or Arm64, not {os} on {arch}"),
    }
}

impl Release {
    pub fn of(name: &str, kubernetes: &str) -> Result<Self> {
        let arch = architecture()?;
        let on_github = |project, tag: &str, file: String, sums| {
            let folder = format!("https://github.com/{project}/releases/download/{tag}");
            Self { url: format!("{folder}/{file}"), sums: format!("{folder}/{sums}") }
        };
        let beside = |url: String, suffix| Self { sums: format!("{url}.{suffix}"), url };
        Ok(match name {
            "etcd" => on_github("etcd-io/etcd", ETCD, format!("etcd-{ETCD}-linux-{arch}.tar.gz"), "SHA256SUMS"),
            "helm" => beside(format!("https://get.helm.sh/helm-{HELM}-linux-{arch}.tar.gz"), "sha256sum"),
            "prometheus" | "promtool" => {
                let file = format!("prometheus-{PROMETHEUS}.linux-{arch}.tar.gz");
                on_github("prometheus/prometheus", &format!("v{PROMETHEUS}"), file, "sha256sums.txt")
            }
            // Its releases have no file of sums, but GitHub publishes the digest of each asset.
            "metrics-server" => {
                let project = "kubernetes-sigs/metrics-server";
                Self {
                    url: format!("https://github.com/{project}/releases/download/{METRICS_SERVER}/{name}-linux-{arch}"),
                    sums: format!("https://api.github.com/repos/{project}/releases/tags/{METRICS_SERVER}"),
                }
            }
            _ => beside(format!("https://dl.k8s.io/release/v{kubernetes}/bin/linux/{arch}/{name}"), "sha256"),
        })
    }

    pub fn install(&self, path: &Path) -> Result<()> {
        announce(&format!("downloading {}", self.url));
        let sums = String::from_utf8(fetch(&self.sums)?)?;
        let file = self.url.rsplit('/').next().unwrap_or_default();
        let expected = sum_of(file, &sums).with_context(|| format!("{} has no sum for {file}", self.sums))?;
        let mut bytes = fetch(&self.url)?;
        ensure!(sha256(&bytes) == expected, "{} does not match its published SHA-256 sum", self.url);

        if file.ends_with(".tar.gz") {
            bytes = member(&bytes, path).with_context(|| format!("cannot unpack {file}"))?;
        }
        fs::create_dir_all(path.parent().context("the path has a folder")?)?;
        fs::write(path, bytes)?;
        Ok(fs::set_permissions(path, fs::Permissions::from_mode(0o755))?)
    }
}

fn sum_of(file: &str, sums: &str) -> Option<String> {
    if let Ok(release @ Value::Object(_)) = serde_json::from_str(sums) {
        let asset = release["assets"].as_array()?.iter().find(|asset| asset["name"] == file)?;
        return Some(asset["digest"].as_str()?.strip_prefix("sha256:")?.into());
    }
    let line = sums.lines().find(|line| line.ends_with(file) || !line.trim().contains(' '))?;
    Some(line.split_whitespace().next()?.into())
}

fn member(archive: &[u8], like: &Path) -> Result<Vec<u8>> {
    for entry in tar::Archive::new(flate2::read::GzDecoder::new(archive)).entries()? {
        let mut entry = entry?;
        if entry.header().entry_type().is_file() && entry.path()?.file_name() == like.file_name() {
            let mut bytes = Vec::new();
            entry.read_to_end(&mut bytes)?;
            return Ok(bytes);
        }
    }
    bail!("the program is not in it")
}

fn fetch(url: &str) -> Result<Vec<u8>> {
    crate::choose_cryptography();
    // GitHub's API refuses a request that has no user agent.
    let client =
        reqwest::blocking::Client::builder().user_agent("trimtab-e2e").timeout(Duration::from_secs(120)).build()?;
    let response = client.get(url).send().and_then(|response| response.error_for_status());
    let response = response.with_context(|| format!("cannot download {url}"))?;
    let bar = ProgressBar::new(response.content_length().unwrap_or(0));
    bar.set_style(ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}")?);
    let mut bytes = Vec::new();
    bar.wrap_read(response).read_to_end(&mut bytes).with_context(|| format!("the download of {url} broke off"))?;
    bar.finish_and_clear();
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;
    use crate::server::Server;
    use crate::{Scratch, output};

    #[test]
    fn installs_from_a_bare_file_or_an_archive_and_refuses_a_wrong_sum() {
        const PROGRAM: &[u8] = b"#!/bin/sh\necho runs\n";
        let archive = crate::image::gzip(&crate::image::tar(&[
            ("etcd-v3/README", b"no", 0o644),
            ("etcd-v3/etcd", PROGRAM, 0o755),
        ]));
        let asset = |name, bytes| serde_json::json!({"name": name, "digest": format!("sha256:{}", sha256(bytes))});
        let release = serde_json::json!({"assets": [asset("other", b"other"), asset("kubectl", PROGRAM)]});
        let files = [
            ("/release", release.to_string().into()),
            ("/etcd.tar.gz", archive.clone()),
            ("/SUMS", format!("{}  other.zip\n{}  etcd.tar.gz\n", sha256(b"other"), sha256(&archive)).into()),
            ("/kubectl", PROGRAM.to_vec()),
            ("/kubectl.sha256", sha256(PROGRAM).into()),
        ];
        let files = files.map(|(path, bytes): (_, Vec<u8>)| (path, axum::routing::get(async || bytes)));
        let server = Server::http(files.into_iter().fold(axum::Router::new(), |all, (path, get)| all.route(path, get)));
        let scratch = Scratch::inside(&std::env::temp_dir());
        let install = |url, sums, name| {
            Release { url: format!("{}/{url}", server.url()), sums: format!("{}/{sums}", server.url()) }
                .install(&scratch.path(name))
        };

        install("etcd.tar.gz", "SUMS", "etcd").unwrap();
        install("kubectl", "kubectl.sha256", "kubectl").unwrap();
        install("kubectl", "release", "asset").unwrap();
        for name in ["etcd", "kubectl", "asset"] {
            assert_eq!(output(Command::new("sh").arg(scratch.path(name))), "runs\n");
        }
        assert!(install("etcd.tar.gz", "kubectl.sha256", "bad").unwrap_err().to_string().contains("SHA-256"));
        assert!(install("etcd.tar.gz", "release", "bad").unwrap_err().to_string().contains("has no sum"));
        assert!(install("absent", "kubectl.sha256", "bad").unwrap_err().to_string().contains("cannot download"));
        assert!(!scratch.path("bad").exists());
    }
}
