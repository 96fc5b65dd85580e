//! `convert` and `validate` on files, and the habits that all commands share.

use std::process::{Command, Stdio};

use e2e::{Scratch, output, repository, tool, trimtab_binary, try_output};
use serde_json::Value;

use super::{WORLD, offline, transcript};

#[test]
fn what_each_sample_gives() {
    for (name, arguments) in [
        ("hpas", "convert -f hpas.yaml"),
        ("keda", "convert -f keda.yaml --shadow"),
        ("pulsar", "convert -f pulsar.yaml"),
        ("pulsar_partial", "convert -f pulsar.yaml --allow-partial -o json -n shop"),
        ("redis", "convert -f redis.yaml"),
        ("kafka", "convert -f kafka.yaml"),
        ("rabbitmq", "convert -f rabbitmq.yaml"),
        ("sqs", "convert -f sqs.yaml"),
        ("nats", "convert -f nats.yaml"),
        ("postgres", "convert -f postgres.yaml"),
        ("http", "convert -f http.yaml"),
        ("scaler", "convert -f scaler.yaml"),
        ("to_hpa", "convert -f everything.yaml --to hpa --allow-partial"),
        ("convert_mistakes", "convert -f mistakes.yaml -f absent.yaml"),
        ("validate_mistakes", "validate -f mistakes.yaml -f everything.yaml"),
        ("validate_nothing", "validate -f hpas.yaml"),
    ] {
        insta::assert_snapshot!(name, transcript(&mut offline(arguments)));
    }
}

#[test]
fn a_file_gives_the_same_however_it_was_saved() {
    let clean = std::fs::read_to_string(repository().join("e2e/tests/cli/samples/hpas.yaml")).unwrap();
    let (expected, scratch) = (output(&mut offline("convert -f hpas.yaml")), Scratch::default());
    let windows = clean.replace('\n', "\r\n");
    let utf16: Vec<u8> = format!("\u{feff}{windows}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    // As `cat` joins files that each have a byte order mark.
    let joined = format!("\u{feff}{}", clean.replace("---\n", "---\n\u{feff}"));
    for (name, bytes) in
        [("bom", format!("\u{feff}{windows}").into()), ("powershell", utf16), ("joined", joined.into())]
    {
        assert_eq!(output(offline("convert -f").arg(scratch.write(name, bytes))), expected, "{name}");
    }
    assert_eq!(try_output(&mut offline("convert -f -"), &clean).unwrap(), expected);

    scratch.write("folder/values.yaml", "replicas: 3");
    scratch.write("folder/README.md", "# not: [yaml");
    scratch.write("folder/deep/HPAS.YML", &clean);
    assert_eq!(output(offline("convert -R -f").arg(scratch.path("folder"))), expected);
    assert!(try_output(offline("convert -f").arg(scratch.path("folder")), "").unwrap_err().contains("found no"));
}

#[test]
fn endless_input_is_refused_at_the_limit() {
    assert!(try_output(&mut offline("validate -f /dev/zero"), "").unwrap_err().contains("limit of 64 MiB"));
}

#[test]
fn every_example_is_valid() {
    let said = output(offline("validate -f").arg(repository().join("examples")));
    assert_eq!(said.lines().count(), e2e::fixtures::example_count());
}

#[test]
fn text_from_a_file_cannot_send_control_codes() {
    let hpa = r#"{"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "a", "annotations": {"a": "\u001b[2J\u009b"}},
        "spec": {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "a"}, "maxReplicas": 2}}"#;
    for format in ["yaml", "json"] {
        let printed = try_output(&mut offline(&format!("convert -f - -o {format}")), hpa).unwrap();
        assert!(!printed.contains(['\u{1b}', '\u{9b}']), "{printed:?}");
        let read_back: Value = serde_saphyr::from_str(&printed).unwrap();
        assert_eq!(
            read_back.pointer("/items/0").unwrap_or(&read_back)["metadata"]["annotations"]["a"],
            "\u{1b}[2J\u{9b}"
        );
    }
    let refusal = try_output(&mut offline("convert -f -"), &hpa.replace("maxReplicas", r"\u001b[2J")).unwrap_err();
    assert!(refusal.contains("nothing reads it") && !refusal.contains('\u{1b}'), "{refusal:?}");
}

#[test]
fn a_closed_pipe_is_no_error() {
    for arguments in ["manifests", "completion bash", "validate -f everything.yaml", "--help"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ended = offline(arguments).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert!(ended.status.success() && ended.stderr.is_empty(), "{arguments}: {ended:?}");
    }
}

#[test]
fn completes_in_bash() {
    let script = format!(
        "{}\nCOMP_WORDS=(trimtab expl); COMP_CWORD=1; _trimtab trimtab expl trimtab; echo $COMPREPLY",
        output(&mut offline("completion bash"))
    );
    assert_eq!(try_output(&mut Command::new("bash"), &script).unwrap(), "explain\n");
}

#[test]
fn works_as_a_kubectl_plugin() {
    let scratch = Scratch::default();
    std::os::unix::fs::symlink(trimtab_binary(), scratch.path("kubectl-trimtab")).unwrap();
    let path = format!("{}:/usr/bin:/bin", scratch.path("").display());
    let help = output(
        Command::new(tool("kubectl"))
            .args(["trimtab", "explain", "--help"])
            .env("PATH", path)
            .env("KUBECONFIG", WORLD.cluster.kubeconfig()),
    );
    assert!(help.contains("Usage: kubectl trimtab explain"), "{help}");
}

#[test]
#[ignore = "reads ../shared"]
fn public_manifests_convert_to_what_a_server_accepts_or_say_why_not() {
    let refused = [
        ("06", "metadata.name"),
        ("13", "metric-config."),
        ("20", "metric-config."),
        ("22", "apiVersion and kind"),
        ("37", "there is no kubernetes-workload"),
    ];
    let folder = std::fs::read_dir(repository().join("../shared/manifests")).unwrap();
    let files: Vec<_> =
        folder.map(|entry| entry.unwrap().path()).filter(|path| path.extension().unwrap() == "yaml").collect();
    assert!(files.len() > refused.len());
    let site = WORLD.cluster.site("public");
    for file in files {
        let refusal =
            refused.iter().find(|(number, _)| file.file_name().unwrap().to_string_lossy().starts_with(number));
        match (try_output(offline("convert -o json -f").arg(&file), ""), refusal) {
            (Ok(list), None) => {
                for mut object in serde_json::from_str::<Value>(&list).unwrap()["items"].as_array().unwrap().clone() {
                    object["metadata"]["namespace"] = site.namespace.clone().into();
                    site.cluster.try_kubectl(&["create", "--dry-run=server", "-f", "-"], &object.to_string()).unwrap();
                }
            }
            (Err(said), Some((_, words))) if said.contains(words) => {}
            (other, _) => panic!("{}: {other:?}", file.display()),
        }
    }
}
