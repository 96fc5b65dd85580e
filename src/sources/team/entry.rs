//! A `MetricSource`'s spec as an entry of the config file, in which each Secret's key stands where a file would.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::api::source_spec::{SecretKey, SourceSpec};

/// Stands for the password of a login that has none.
pub const EMPTY: &str = "empty";
const MOST_SECRETS: usize = 8;

pub struct Entry {
    pub kind: String,
    pub config: Value,
    pub keys: BTreeSet<SecretKey>,
}

pub fn place_of(key: &SecretKey) -> String {
    format!("{}/{}", key.name, key.key)
}

impl Entry {
    pub fn of(spec: &Value, namespace: &str) -> Result<Self, String> {
        // Only the fields of the type get through, whatever an older or looser CRD has stored.
        let spec: SourceSpec = serde_path_to_error::deserialize(spec).map_err(|error| format!("spec.{error}"))?;
        let Value::Object(mut kinds) = json!(spec) else { return Err("spec must be an object".into()) };
        kinds.retain(|_, block| !block.is_null());
        let (1, Some((kind, block))) = (kinds.len(), kinds.into_iter().next()) else {
            return Err("spec must have exactly one kind of server".into());
        };
        let mut keys = BTreeSet::new();
        let mut config = with_files(block, &mut keys);
        config["namespaces"] = json!([namespace]);
        let entry = Self { kind, config, keys };
        if entry.config["timeoutSeconds"].as_i64() > Some(30) {
            return Err("timeoutSeconds must be from 1 to 30".into());
        }
        if entry.secrets().len() > MOST_SECRETS {
            return Err(format!("it names more than the limit of {MOST_SECRETS} Secrets; put their keys in fewer"));
        }
        Ok(entry)
    }

    /// The names of its Secrets.
    pub fn secrets(&self) -> BTreeSet<&str> {
        self.keys.iter().map(|key| key.name.as_str()).collect()
    }
}

/// `x: {secretKeyRef}` becomes `xFile`.
fn with_files(block: Value, keys: &mut BTreeSet<SecretKey>) -> Value {
    let Value::Object(fields) = block else { return block };
    let mut file = |value: &Value| {
        let key = SecretKey::deserialize(value.get("secretKeyRef")?).ok()?;
        let place = place_of(&key);
        keys.insert(key);
        Some(place)
    };
    let (mut out, mut inner) = (json!({}), Map::new());
    for (name, value) in fields.into_iter().filter(|(_, value)| !value.is_null()) {
        match (name.as_str(), file(&value)) {
            (_, Some(place)) => out[format!("{name}File")] = place.into(),
            // The keys of these two are the user's own.
            ("headers" | "queryParameters", None) => {
                for (header, value) in value.as_object().into_iter().flatten() {
                    match file(value) {
                        Some(place) => out["headerFiles"][header] = place.into(),
                        None => out[&name][header] = value.clone(),
                    }
                }
            }
            (_, None) => drop(inner.insert(name, value)),
        }
    }
    for (name, value) in inner {
        out[&name] = with_files(value, keys);
        if name == "basicAuth" && out[&name]["passwordFile"].is_null() {
            out[&name]["passwordFile"] = EMPTY.into();
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_take_the_place_of_files_and_no_file_can_be_named() {
        let secret = |key| json!({"secretKeyRef": {"name": "s", "key": key}});
        let spec = json!({"http": {
            "address": "http://a",
            "ca": secret("ca"),
            "caFile": "/etc/shadow",
            "bearerTokenFile": "/token",
            "namespaces": ["other"],
            "basicAuth": {"username": secret("user"), "passwordFile": "/token"},
            "headers": {"X-Team": "shop", "X-Key": secret("key")},
        }});
        let entry = Entry::of(&spec, "shop").unwrap();
        let expected = json!({
            "address": "http://a",
            "caFile": "s/ca",
            "namespaces": ["shop"],
            "basicAuth": {"usernameFile": "s/user", "passwordFile": EMPTY},
            "headers": {"X-Team": "shop"},
            "headerFiles": {"X-Key": "s/key"},
        });
        assert_eq!((entry.kind.as_str(), entry.config, entry.keys.len()), ("http", expected, 3));
    }
}
