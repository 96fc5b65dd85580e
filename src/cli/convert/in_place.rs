//! `trimtab convert --in-place`: which file gets which edit, and how it is saved.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use crate::cli::Files;
use crate::cli::output::{print, tell};
use crate::convert::{HPA, SCALED_OBJECT, is_autoscaler};
use crate::manifest::{Document, Edit, contents, edited, files_in};
use crate::text::{clipped, decode};

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// Takes each original with what it becomes. Returns how many files could not be rewritten.
pub fn rewrite(
    files: &Files,
    documents: &[Result<Document, String>],
    converted: Vec<(&Document, Value)>,
    as_shadows: bool,
) -> Result<usize, String> {
    let mut plan = BTreeMap::<&Path, Vec<_>>::new();
    let originals: Vec<_> = converted.iter().map(|(original, _)| original.kind()).collect();
    for (original, object) in converted {
        let mut edits = Vec::new();
        match (shadow_of(original, documents), as_shadows) {
            (Some(_), true) => {}
            (None, true) => edits.push((original, Edit::Add(object))),
            // The shadow may have been corrected since, and converting again would undo that.
            (Some(shadow), false) => edits.extend([(original, Edit::Remove), (shadow, Edit::Replace(active(shadow)))]),
            (None, false) => edits.push((original, Edit::Replace(object))),
        }
        for (document, edit) in edits {
            if let Some(path) = document.path.as_deref() {
                plan.entry(path).or_default().push((document, edit));
            }
        }
    }
    let mut failed = 0;
    for (path, edits) in plan {
        let name = clipped(&path.to_string_lossy(), 500);
        match new_text(path, &edits)
            .and_then(|text| save(path, &text).map_err(|error| format!("cannot write it: {error}")))
        {
            Ok(()) => print(&format!("{name} rewritten\n"))?,
            Err(fault) => {
                failed += 1;
                tell("error", &format!("{name} was left as it is: {fault}"));
            }
        }
    }
    let gone = [HPA, SCALED_OBJECT].into_iter().filter(|kind| originals.contains(kind));
    gone.for_each(|kind| warn_of_references(files, kind, as_shadows));
    Ok(failed)
}

/// The shadow that an earlier run put beside this object. Overlays use the same names, so only its own file counts.
fn shadow_of<'a>(original: &Document, documents: &'a [Result<Document, String>]) -> Option<&'a Document> {
    let is_twin = |other: &&'a Document| {
        ["/metadata/name", "/metadata/namespace"].iter().all(|field| other.text(field) == original.text(field))
            && other.path == original.path
    };
    let shadows = documents.iter().flatten().filter(|one| is_autoscaler(one) && one.text("/spec/mode") == "Shadow");
    shadows.filter(|_| !is_autoscaler(original)).find(is_twin)
}

fn active(shadow: &Document) -> Value {
    let mut object = shadow.value.clone();
    object["spec"].as_object_mut().map(|spec| spec.shift_remove("mode"));
    object
}

fn new_text(path: &Path, edits: &[(&Document, Edit)]) -> Result<String, String> {
    let bytes = contents(path)?;
    let mark = if bytes.starts_with(BYTE_ORDER_MARK.as_bytes()) { BYTE_ORDER_MARK } else { "" };
    Ok(mark.to_owned() + &edited(&decode(&bytes)?, edits)?)
}

/// A full disk or a crash leaves the old file whole.
fn save(path: &Path, text: &str) -> std::io::Result<()> {
    let path = path.canonicalize()?;
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    std::io::Write::write_all(&mut file, text.as_bytes())?;
    file.as_file().set_permissions(path.metadata()?.permissions())?;
    file.persist(path).map(drop).map_err(Into::into)
}

/// A Kustomize patch whose `target` matches nothing is no error there, so an overlay's minimum would go in silence.
fn warn_of_references(files: &Files, kind: &str, as_shadows: bool) {
    let remedy = if as_shadows { "add the same for the shadow" } else { "change it to Autoscaler" };
    for path in files.paths.iter().flat_map(|path| files_in(path, files.recursive)).flatten() {
        let text = contents(&path).and_then(|bytes| decode(&bytes)).unwrap_or_default();
        let is_reference =
            |line: &&str| line.starts_with([' ', '-']) && line.trim_end().ends_with(&format!("kind: {kind}"));
        for (_, number) in text.lines().zip(1..).filter(|(line, _)| is_reference(line)) {
            tell(
                "warning",
                &format!("{}:{number}: this refers to a {kind}; if it patches one, {remedy}", path.display()),
            );
        }
    }
}
