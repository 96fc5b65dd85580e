//! Checks a value against the keywords that our CRD's schema uses, as the API server does, and says what would be right.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use regex::Regex;
use serde_json::Value;

use crate::api::spec::{PORT, SERIES_NAME, URL_PATH};

use super::{Remark, field};

#[derive(Default)]
pub struct SchemaChecker {
    patterns: RefCell<HashMap<String, Option<Regex>>>,
}

/// The message for a key that is not among the `known` ones.
pub fn unknown_field<'a>(key: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.into_iter().collect();
    let key = crate::text::clipped(key, 200).to_lowercase();
    let likeness = |other: &str| strsim::jaro_winkler(&key, &other.to_lowercase());
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).filter(|nearest| likeness(nearest) > 0.75) {
        Some(nearest) => format!("unknown field; did you mean {nearest}?"),
        None => format!("unknown field; the fields here are {}", known.join(", ")),
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn words(values: &[Value]) -> Vec<&str> {
    values.iter().filter_map(Value::as_str).collect()
}

/// For the branches of `oneOf`, `anyOf` and `not`, which only ever require fields.
fn satisfies(value: &Value, branch: &Value) -> bool {
    words(list(&branch["required"])).iter().all(|name| value.get(name).is_some())
        && branch.get("anyOf").is_none_or(|any| list(any).iter().any(|branch| satisfies(value, branch)))
}

impl SchemaChecker {
    pub fn check(&self, value: &Value, schema: &Value, path: &str, out: &mut Vec<Remark>) {
        if let Some(fault) = wrong_type(value, schema).or_else(|| self.wrong_value(value, schema)) {
            return out.push(Remark::new(path, fault));
        }
        for (at, item) in list(value).iter().enumerate().filter(|_| schema.get("items").is_some()) {
            self.check(item, &schema["items"], &format!("{path}[{at}]"), out);
        }
        if let Some(key) = schema["x-kubernetes-list-map-keys"][0].as_str() {
            let mut seen = HashSet::new();
            let repeats = list(value).iter().enumerate().filter(|(_, item)| !seen.insert(&item[key]));
            out.extend(
                repeats.map(|(at, item)| {
                    Remark::new(format!("{path}[{at}].{key}"), format!("{} is used twice", item[key]))
                }),
            );
        }
        let Some(fields) = value.as_object() else { return };
        for (key, inner) in fields {
            match (
                schema["properties"].get(key).or(schema.get("additionalProperties")),
                schema["properties"].as_object(),
            ) {
                (Some(schema), _) => self.check(inner, schema, &field(path, key), out),
                (None, Some(known)) => {
                    out.push(Remark::new(field(path, key), unknown_field(key, known.keys().map(String::as_str))))
                }
                (None, None) => {}
            }
        }
        let missing = words(list(&schema["required"])).into_iter().filter(|name| !fields.contains_key(*name));
        out.extend(missing.map(|name| Remark::new(field(path, name), "must be set")));
        out.extend(wrong_choice(value, schema).map(|fault| Remark::new(path, fault)));
    }

    fn wrong_value(&self, value: &Value, schema: &Value) -> Option<String> {
        let bound = |name: &str| schema[name].as_f64();
        let outside = |size: f64, least: &str, most: &str, unit: &str| match (bound(least), bound(most)) {
            (Some(least), _) if size <= least && schema["exclusiveMinimum"] == true => {
                Some(format!("must be above {least}"))
            }
            (Some(least), _) if size < least => Some(format!("must be at least {least}{unit}")),
            (_, Some(most)) if size > most => Some(format!("must be at most {most}{unit}")),
            _ => None,
        };
        match value {
            _ if schema.get("enum").is_some_and(|allowed| !list(allowed).contains(value)) => {
                Some(format!("{value} is not one of {}", words(list(&schema["enum"])).join(", ")))
            }
            Value::Number(number) => outside(number.as_f64()?, "minimum", "maximum", ""),
            Value::Array(items) => outside(items.len() as f64, "minItems", "maxItems", " entries long"),
            Value::String(text) if schema["format"] == "date-time" && !self.matches(DATE_TIME, text) => {
                Some(format!("{value} is not an RFC 3339 time, such as 2027-11-26T05:00:00Z"))
            }
            Value::String(text) => match schema["pattern"].as_str() {
                Some(pattern) if !self.matches(pattern, text) => {
                    Some(format!("{value} {}", wanted_by(pattern, schema)))
                }
                _ => outside(text.chars().count() as f64, "minLength", "maxLength", " characters long"),
            },
            _ => None,
        }
    }

    fn matches(&self, pattern: &str, text: &str) -> bool {
        let mut patterns = self.patterns.borrow_mut();
        patterns
            .entry(pattern.into())
            .or_insert_with(|| Regex::new(pattern).ok())
            .as_ref()
            .is_some_and(|regex| regex.is_match(text))
    }
}

const DATE_TIME: &str = r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d:\d\d)$";

fn wanted_by(pattern: &str, schema: &Value) -> String {
    match () {
        () if schema["exclusiveMinimum"] == true => {
            "is not a quantity above zero, such as 250m, 0.5, 2k or 512Mi".into()
        }
        () if schema["x-kubernetes-preserve-unknown-fields"] == true => {
            "is not a quantity of zero or more, such as 0.05".into()
        }
        () if pattern == PORT => "is not a port's number or name, such as 8080 or metrics".into(),
        () if pattern == URL_PATH => "is not a URL path, such as /metrics; percent-encode odd characters".into(),
        () if pattern == SERIES_NAME => {
            "is not the name of a series, such as http_requests_total; give label values under labels".into()
        }
        () if pattern.starts_with("^[a-z0-9]") => {
            "must be lower-case letters and digits, with dashes only inside".into()
        }
        () if pattern.contains("[^/%]") => "must not be empty, . or .., or hold / or %".into(),
        () => format!("must match {pattern}"),
    }
}

fn wrong_type(value: &Value, schema: &Value) -> Option<String> {
    let (fits, wanted) = match schema["type"].as_str().or(schema.get("x-kubernetes-int-or-string").map(|_| "port"))? {
        "port" => (value.is_string() || value.is_i64(), "a port's number or name"),
        "object" => (value.is_object(), "a mapping"),
        "array" => (value.is_array(), "a list"),
        "number" => (value.is_number(), "a number, with no quotes or unit"),
        "boolean" => (value.is_boolean(), "true or false, without quotes"),
        "integer" => (
            value.as_i64().is_some_and(|number| i32::try_from(number).is_ok()),
            "a 32-bit whole number, without quotes",
        ),
        _ => (value.is_string(), "text; put it in quotes"),
    };
    (!fits).then(|| format!("{} must be {wanted}", crate::text::clipped(&value.to_string(), 60)))
}

fn wrong_choice(value: &Value, schema: &Value) -> Option<String> {
    let names = |keyword: &str| {
        list(&schema[keyword]).iter().filter_map(|branch| branch["required"][0].as_str()).collect::<Vec<_>>()
    };
    let met = |keyword: &str| list(&schema[keyword]).iter().filter(|branch| satisfies(value, branch)).count();
    match () {
        () if schema.get("oneOf").is_some() && met("oneOf") != 1 => {
            Some(format!("set exactly one of {}", names("oneOf").join(" and ")))
        }
        () if schema.get("anyOf").is_some() && met("anyOf") == 0 => {
            Some(format!("set {}", names("anyOf").join(" or ")))
        }
        () => {
            let forbidden = schema.get("not").filter(|forbidden| satisfies(value, forbidden))?;
            Some(format!("{} does not apply to this type; remove it", forbidden["required"][0].as_str()?))
        }
    }
}
