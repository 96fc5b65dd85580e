//! A sample ScaledObject, converted in both ways: with an entry in the operator's config, and with a MetricSource.

use e2e::fixtures::deployment;
use e2e::{Operator, Site, trimtab};
use serde_json::json;

use super::teams::{allowing, create_secret};
use super::{CLUSTER, secret, site};

pub struct Converted(pub [(Site<'static>, Operator); 2]);

impl Converted {
    #[track_caller]
    pub fn await_waking_to(&self, replicas: i64) {
        self.0.iter().for_each(|(site, _)| site.await_history("mailer", &[0, replicas]));
    }
}

/// A text in the sample is replaced first. Every Secret that it names holds `hunter2`, and its workload is at zero.
pub fn converted(sample: &str, (written, real): (&str, &str)) -> Converted {
    let text = std::fs::read_to_string(e2e::repository().join(format!("e2e/tests/cli/samples/{sample}.yaml"))).unwrap();
    let convert = |namespace: &str, flags: &[&str]| {
        let text = text.replace(written, real).replace("namespace: shop", &format!("namespace: {namespace}"));
        let file = secret(&format!("{namespace}.in"), &text);
        let output = trimtab().arg("convert").args(flags).arg("-f").arg(file).output().unwrap();
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
    };
    let [own, team] = ["converted", "converted-team"].map(|prefix| format!("{prefix}-{sample}"));
    let ([objects, said], [team_objects, _]) = (convert(&own, &[]), convert(&team, &["--team-sources"]));
    let (entries, team) = (said.split_once("`config` value:\n").expect(&said).1, site(&team, &allowing("127.0.0.1")));

    let mut secrets = json!({});
    for (_, file) in entries.lines().filter_map(|line| line.split_once("/etc/trimtab-secrets/")) {
        let ((name, key), value) =
            (file.split_once('/').unwrap(), if file.ends_with("username") { "reader" } else { "hunter2" });
        secret(&format!("{own}/{file}"), value);
        // The operator's copy of a Secret has the namespace in its name.
        secrets[name.trim_start_matches(&format!("{own}-"))][key] = value.into();
    }
    secrets.as_object().unwrap().iter().for_each(|(name, data)| create_secret(&team.0, name, data.clone()));
    let entries = entries.replace("/etc/trimtab-secrets", &CLUSTER.scratch.path(&own).to_string_lossy());

    let both = [site(&own, &serde_saphyr::from_str(&entries).unwrap()), team];
    for ((site, _), objects) in both.iter().zip([objects, team_objects]) {
        site.create(deployment("mailer", 0, "100m"));
        CLUSTER.try_kubectl(&["apply", "-f", "-"], &objects).unwrap();
    }
    Converted(both)
}
