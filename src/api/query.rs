//! Checked names of the things that a spec points at: its target, and the series behind each metric.

use std::fmt;

use super::spec::ObjectReference;

/// The version is left out on purpose: as in the HPA, any served version will do.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct GroupKind {
    pub group: String,
    pub kind: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TargetRef {
    pub kind: GroupKind,
    pub name: String,
}

/// What to ask a source for. Selectors are in their query-string form, and empty when there is none.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Query {
    /// CPU and memory of the target's pods.
    Usage,
    Pods {
        metric: String,
        selector: String,
    },
    Object {
        object: TargetRef,
        metric: String,
        selector: String,
    },
    External {
        metric: String,
        selector: String,
    },
    Prometheus {
        source: String,
        query: String,
        empty_is_zero: bool,
    },
}

impl GroupKind {
    pub fn new(group: &str, kind: &str) -> Self {
        Self { group: group.to_owned(), kind: kind.to_owned() }
    }
}

impl From<&ObjectReference> for TargetRef {
    fn from(reference: &ObjectReference) -> Self {
        let group = reference.api_version.as_deref().and_then(|text| text.split_once('/')).map(|(group, _)| group);
        Self { kind: GroupKind::new(group.unwrap_or(""), &reference.kind), name: reference.name.clone() }
    }
}

impl fmt::Display for GroupKind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}{}{}", self.kind, if self.group.is_empty() { "" } else { "." }, self.group)
    }
}

impl fmt::Display for TargetRef {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}/{}", self.kind.kind, self.name)
    }
}
