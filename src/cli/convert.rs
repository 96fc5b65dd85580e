//! `trimtab convert`.

use clap::ValueEnum;
use serde_json::{Value, json};

use super::Files;
use super::cluster::ClusterFlags;
use super::output::{Format, print, tell};
use crate::cluster::{autoscalers, hpas, resource};
use crate::convert::{Converter, REFERENCED_KINDS, SCALED_OBJECT};
use crate::manifest::{Document, read};

/// Turn HPAs and KEDA ScaledObjects into Autoscalers, or back; it only prints, and changes nothing
#[derive(clap::Args)]
#[command(after_help = "Without -f, it reads the cluster.\n\nExamples:\n  trimtab convert -f hpa.yaml\n  \
                        trimtab convert -n shop --shadow | kubectl apply -f -\n  trimtab convert web --to hpa")]
pub struct Convert {
    /// In the cluster, convert only the objects with these names
    #[arg(value_name = "NAME", conflicts_with = "filename")]
    names: Vec<String>,
    #[command(flatten)]
    files: Files,
    /// Read every namespace of the cluster
    #[arg(short = 'A', long, conflicts_with = "filename")]
    all_namespaces: bool,
    /// What to make
    #[arg(long, value_enum, default_value = "autoscaler")]
    to: Kind,
    /// Make shadows, which decide and report but write nothing
    #[arg(long)]
    shadow: bool,
    /// Also print the objects that lack something which cannot be carried over; the exit status is still 1
    #[arg(long)]
    allow_partial: bool,
    /// JSON is one List
    #[arg(short, long, value_enum, default_value = "yaml")]
    output: Format,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    Autoscaler,
    Hpa,
}

impl Convert {
    pub async fn execute(self, cluster: ClusterFlags) -> Result<(), String> {
        if self.shadow && self.to == Kind::Hpa {
            return Err("an HPA cannot be a shadow; leave out --shadow or --to hpa".into());
        }
        let documents = if self.files.paths.is_empty() {
            self.live(&cluster).await?
        } else {
            read(&self.files.paths, self.files.recursive)
        };
        let others = documents.iter().flatten().filter(|document| REFERENCED_KINDS.contains(&document.kind()));
        let others = others.map(|document| document.value.clone()).collect();
        let mut converter =
            Converter { shadow: self.shadow, namespace: cluster.namespace.clone(), others, ..Converter::default() };
        let (mut objects, mut invalid, mut partial) = (Vec::new(), 0, 0);
        for document in documents {
            let Ok(document) = document.inspect_err(|fault| tell("error", fault)) else {
                invalid += 1;
                continue;
            };
            let conversion = if self.to == Kind::Hpa {
                Converter::hpa_from(&document)
            } else {
                converter.autoscaler_from(&document)
            };
            let Some(mut conversion) = conversion else { continue };
            for (label, remarks) in
                [("error", &conversion.faults), ("cannot convert", &conversion.losses), ("note", &conversion.notes)]
            {
                remarks.iter().for_each(|remark| tell(label, &document.locate(remark).to_string()));
            }
            invalid += usize::from(!conversion.faults.is_empty());
            partial += usize::from(conversion.faults.is_empty() && !conversion.losses.is_empty());
            if let Some((object, namespace)) = conversion.object.as_mut().zip(cluster.namespace.as_deref())
                && object["metadata"]["namespace"].is_null()
            {
                object["metadata"]["namespace"] = namespace.into();
            }
            // A pipe to kubectl ignores our exit status, and an autoscaler that lacks a trigger would shrink its workload.
            objects.extend(conversion.object.filter(|_| conversion.losses.is_empty() || self.allow_partial));
        }

        if !objects.is_empty() {
            print(&self.output.many(&objects)?)?;
        }
        if !converter.sources.is_empty() {
            let entries = Format::Yaml.one(&json!(converter.sources))?;
            tell(
                "note",
                &format!("add this to the operator's config file, which is the chart's `config` value:\n{entries}"),
            );
        }
        self.verdict(objects.len(), invalid, partial)
    }

    fn verdict(&self, printed: usize, invalid: usize, partial: usize) -> Result<(), String> {
        let objects = |count| if count == 1 { "1 object".to_owned() } else { format!("{count} objects") };
        let fate =
            if self.allow_partial { "printed all the same" } else { "left out, unless you pass --allow-partial" };
        let invalid = (invalid > 0).then(|| "some input is invalid, and was left out".to_owned());
        let partial = (partial > 0).then(|| format!("{} could not be converted in full: {fate}", objects(partial)));
        match invalid.into_iter().chain(partial).collect::<Vec<_>>().join("; ") {
            faults if !faults.is_empty() => Err(faults),
            _ if printed > 0 => Ok(()),
            _ if self.to == Kind::Hpa => Err("found no Autoscaler to convert".into()),
            _ => Err("found no HorizontalPodAutoscaler or ScaledObject to convert".into()),
        }
    }

    async fn live(&self, flags: &ClusterFlags) -> Result<Vec<Result<Document, String>>, String> {
        let cluster = flags.connect().await?;
        let scaled_objects = resource("keda.sh", "v1alpha1", "ScaledObject", "scaledobjects");
        let mut objects = Vec::new();
        for collection in if self.to == Kind::Hpa { vec![autoscalers()] } else { vec![hpas(), scaled_objects.clone()] }
        {
            match cluster.list(&collection, self.all_namespaces).await {
                Ok(found) => objects.extend(found),
                Err(error) if collection == scaled_objects && error.code() == Some(404) => {}
                Err(error) if collection == scaled_objects && error.code() == Some(403) => {
                    tell("note", "you may not list ScaledObjects, so any that exist are not converted");
                }
                Err(error) => return Err(cluster.explain(&error)),
            }
        }
        let names: Vec<_> = self.names.iter().filter_map(|name| name.rsplit('/').next()).collect();
        let mut others = Vec::new();
        if objects.iter().any(|object| object["kind"] == SCALED_OBJECT) {
            for kind in REFERENCED_KINDS {
                let (group, version) =
                    if kind.ends_with("Authentication") { ("keda.sh", "v1alpha1") } else { ("apps", "v1") };
                let collection = resource(group, version, kind, &format!("{}s", kind.to_lowercase()));
                // What cannot be listed gets a note from the trigger that needs it.
                others.extend(
                    cluster
                        .list(&collection, self.all_namespaces || kind.starts_with("Cluster"))
                        .await
                        .unwrap_or_default(),
                );
            }
        }
        let is_named = |object: &Value, name: &str| object["metadata"]["name"] == name;
        let absent = names.iter().filter(|name| !objects.iter().any(|object| is_named(object, name)));
        let mut documents: Vec<_> = absent
            .map(|name| Err(format!("found nothing named {name} in the cluster; check -n, or name a file with -f")))
            .collect();
        objects.retain(|object| names.is_empty() || names.iter().any(|name| is_named(object, name)));
        for object in objects.into_iter().chain(others) {
            let parts = ["/kind", "/metadata/namespace", "/metadata/name"]
                .map(|part| object.pointer(part).and_then(|text| text.as_str()).unwrap_or_default());
            documents.push(Ok(Document::unfiled(format!("{} {}/{}", parts[0], parts[1], parts[2]), object.clone())));
        }
        Ok(documents)
    }
}
