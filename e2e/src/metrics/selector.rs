//! Label selectors as clients send them. Written apart from the operator's parser, so that the two check each other.

use std::collections::BTreeMap;

pub struct Selector(Vec<Requirement>);

struct Requirement {
    key: String,
    /// `None` asks only for the key.
    values: Option<Vec<String>>,
    negated: bool,
}

impl Selector {
    pub fn parse(text: &str) -> Self {
        let mut depth = 0;
        let is_separator = |character| {
            depth += i32::from(character == '(') - i32::from(character == ')');
            character == ',' && depth == 0
        };
        Self(text.split(is_separator).filter(|part| !part.is_empty()).map(Requirement::parse).collect())
    }

    pub fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        self.0.iter().all(|Requirement { key, values, negated }| {
            labels.get(key).is_some_and(|value| values.as_ref().is_none_or(|values| values.contains(value))) != *negated
        })
    }
}

impl Requirement {
    fn parse(text: &str) -> Self {
        for (operator, negated) in [(" notin ", true), (" in ", false), ("!=", true), ("==", false), ("=", false)] {
            if let Some((key, values)) = text.split_once(operator) {
                let values = values.trim_matches(['(', ')', ' ']).split(',').map(|value| value.trim().to_owned());
                return Self { key: key.trim().into(), values: Some(values.collect()), negated };
            }
        }
        Self { key: text.trim_start_matches('!').into(), values: None, negated: text.starts_with('!') }
    }
}
