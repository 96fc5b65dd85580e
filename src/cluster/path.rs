//! URLs of the API server. Every name that a user chose goes through [`escape`].

use std::borrow::Cow;
use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// One namespace, or all of them.
pub type Scope = Option<Arc<str>>;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub fn escape(text: &str) -> Cow<'_, str> {
    utf8_percent_encode(text, RESERVED).into()
}

/// Appends the parameters that are not empty.
pub fn with_query(mut path: String, parameters: &[(&str, &str)]) -> String {
    for (position, (name, value)) in parameters.iter().filter(|(_, value)| !value.is_empty()).enumerate() {
        path.extend([if position == 0 { "?" } else { "&" }, name, "=", &escape(value)]);
    }
    path
}

/// One served version of one resource.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Collection {
    root: String,
    pub plural: String,
}

impl Collection {
    pub fn new(group: &str, version: &str, plural: &str) -> Self {
        Self { root: root(group, version), plural: plural.to_owned() }
    }

    pub fn path(&self, namespace: Option<&str>) -> String {
        match namespace {
            Some(namespace) => format!("{}/namespaces/{}/{}", self.root, escape(namespace), escape(&self.plural)),
            None => format!("{}/{}", self.root, escape(&self.plural)),
        }
    }

    pub fn object(&self, namespace: &str, name: &str) -> String {
        format!("{}/{}", self.path(Some(namespace)), escape(name))
    }
}

pub fn autoscalers() -> Collection {
    Collection::new(crate::api::GROUP, "v1", crate::api::PLURAL)
}

pub fn hpas() -> Collection {
    Collection::new("autoscaling", "v2", "horizontalpodautoscalers")
}

pub fn root(group: &str, version: &str) -> String {
    match group {
        "" => format!("/api/{}", escape(version)),
        group => format!("/apis/{}/{}", escape(group), escape(version)),
    }
}
