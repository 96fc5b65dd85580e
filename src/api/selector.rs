//! Label selectors: parsed from the string in `scale.status.selector`, built from a `LabelSelector`, and printed for
//! a query string.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

/// Requirements are kept sorted, so that equal selectors compare and print alike.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selector(Box<[Requirement]>);

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Requirement {
    key: String,
    test: Test,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Test {
    In(Values),
    NotIn(Values),
    Exists,
    Absent,
    Above(i64),
    Below(i64),
}

/// Sorted, and each once. There is nearly always just one, for which a set would take ten times the memory.
type Values = Box<[String]>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SelectorError {
    #[error("{0:?} is not a valid label key")]
    Key(String),
    #[error("{0:?} is not a valid label value")]
    Value(String),
    #[error("{0:?} is not a requirement such as app=web or tier in (a,b)")]
    Requirement(String),
    #[error("{0:?} is not an operator; use In, NotIn, Exists or DoesNotExist")]
    Operator(String),
    #[error("the requirement on {0:?} needs values with In and NotIn, and none otherwise")]
    Values(String),
}

/// Chooses by labels. Everything given must match.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LabelSelector {
    /// Labels that must have exactly these values.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub match_labels: BTreeMap<String, String>,
    /// Requirements on labels.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub match_expressions: Vec<LabelRequirement>,
}

/// A requirement on one label.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct LabelRequirement {
    /// The label's key.
    pub key: String,
    /// In, NotIn, Exists or DoesNotExist.
    pub operator: String,
    /// The values for In and NotIn.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
}

impl Selector {
    pub fn parse(text: &str) -> Result<Self, SelectorError> {
        if text.trim_ascii().is_empty() {
            return Ok(Self::default());
        }
        let mut in_list = false;
        let ends_requirement = |character| {
            in_list = (in_list || character == '(') && character != ')';
            character == ',' && !in_list
        };
        text.split(ends_requirement).map(|part| Requirement::parse(part.trim_ascii())).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.0.iter().all(|Requirement { key, test }| {
            let value = label(key);
            let is_among = |values: &Values| values.binary_search_by(|one| Some(one.as_str()).cmp(&value)).is_ok();
            let number = || value.and_then(|value| value.parse::<i64>().ok());
            match test {
                Test::In(values) => is_among(values),
                Test::NotIn(values) => !is_among(values),
                Test::Exists => value.is_some(),
                Test::Absent => value.is_none(),
                Test::Above(bound) => number().is_some_and(|number| number > *bound),
                Test::Below(bound) => number().is_some_and(|number| number < *bound),
            }
        })
    }

    /// The labels that every match must have, by which an index can narrow its search.
    pub fn required_labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|requirement| match &requirement.test {
            Test::In(values) if values.len() == 1 => Some((requirement.key.as_str(), values.first()?.as_str())),
            _ => None,
        })
    }
}

impl FromIterator<Requirement> for Selector {
    fn from_iter<I: IntoIterator<Item = Requirement>>(requirements: I) -> Self {
        Self(requirements.into_iter().collect::<BTreeSet<_>>().into_iter().collect())
    }
}

impl TryFrom<&LabelSelector> for Selector {
    type Error = SelectorError;

    fn try_from(selector: &LabelSelector) -> Result<Self, SelectorError> {
        let labels = selector.match_labels.iter();
        let labels = labels.map(|(key, value)| Requirement::new(key, Test::In(values([value.as_str()])?)));
        let expressions = selector.match_expressions.iter().map(|expression| {
            let listed = values(expression.values.iter().map(String::as_str))?;
            let test = match (expression.operator.as_str(), listed.is_empty()) {
                ("In", false) => Test::In(listed),
                ("NotIn", false) => Test::NotIn(listed),
                ("Exists", true) => Test::Exists,
                ("DoesNotExist", true) => Test::Absent,
                ("In" | "NotIn" | "Exists" | "DoesNotExist", _) => Err(SelectorError::Values(expression.key.clone()))?,
                (other, _) => Err(SelectorError::Operator(other.to_owned()))?,
            };
            Requirement::new(&expression.key, test)
        });
        labels.chain(expressions).collect()
    }
}

impl Requirement {
    fn new(key: &str, test: Test) -> Result<Self, SelectorError> {
        let (prefix, name) = key.split_once('/').map_or((None, key), |(prefix, name)| (Some(prefix), name));
        if name.is_empty() || !is_label_value(name) || !prefix.is_none_or(is_subdomain) {
            return Err(SelectorError::Key(key.to_owned()));
        }
        Ok(Self { key: key.to_owned(), test })
    }

    fn parse(text: &str) -> Result<Self, SelectorError> {
        if let Some(key) = text.strip_prefix('!') {
            return Self::new(key.trim_ascii(), Test::Absent);
        }
        let malformed = || SelectorError::Requirement(text.to_owned());
        let key_ends = text.find(|character: char| character.is_ascii_whitespace() || "=!<>()".contains(character));
        let (key, rest) = text.split_at(key_ends.unwrap_or(text.len()));
        let rest = rest.trim_ascii();
        if rest.is_empty() {
            return Self::new(key, Test::Exists);
        }
        let mut operators = ["==", "!=", "=", ">", "<", "notin", "in"].into_iter();
        let split = operators.find_map(|operator| Some((operator, rest.strip_prefix(operator)?.trim_ascii())));
        let (operator, operand) = split.ok_or_else(malformed)?;
        let list = || {
            let inner = operand.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).ok_or_else(malformed)?;
            values(inner.split(',').map(str::trim_ascii))
        };
        let number = || operand.parse().ok().filter(|_| is_label_value(operand)).ok_or_else(malformed);
        let test = match operator {
            "==" | "=" => Test::In(values([operand])?),
            "!=" => Test::NotIn(values([operand])?),
            ">" => Test::Above(number()?),
            "<" => Test::Below(number()?),
            "in" => Test::In(list()?),
            _ => Test::NotIn(list()?),
        };
        Self::new(key, test)
    }
}

fn values<'a>(values: impl IntoIterator<Item = &'a str>) -> Result<Values, SelectorError> {
    let check =
        |value: &str| if is_label_value(value) { Ok(value.into()) } else { Err(SelectorError::Value(value.into())) };
    Ok(values.into_iter().map(check).collect::<Result<BTreeSet<_>, _>>()?.into_iter().collect())
}

fn is_label_value(text: &str) -> bool {
    text.is_empty() || (text.len() <= 63 && is_word(text, u8::is_ascii_alphanumeric, b"-_."))
}

fn is_subdomain(text: &str) -> bool {
    let is_plain = |byte: &u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    text.len() <= 253 && text.split('.').all(|part| is_word(part, is_plain, b"-"))
}

/// Plain characters, with `inner` ones allowed anywhere but at the ends.
fn is_word(text: &str, is_plain: fn(&u8) -> bool, inner: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.first().is_some_and(is_plain)
        && bytes.last().is_some_and(is_plain)
        && bytes.iter().all(|byte| is_plain(byte) || inner.contains(byte))
}

impl fmt::Display for Selector {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let list = |values: &Values| values.join(",");
        for (position, Requirement { key, test }) in self.0.iter().enumerate() {
            out.write_str(if position == 0 { "" } else { "," })?;
            match test {
                Test::In(values) if values.len() == 1 => write!(out, "{key}={}", list(values)),
                Test::NotIn(values) if values.len() == 1 => write!(out, "{key}!={}", list(values)),
                Test::In(values) => write!(out, "{key} in ({})", list(values)),
                Test::NotIn(values) => write!(out, "{key} notin ({})", list(values)),
                Test::Exists => write!(out, "{key}"),
                Test::Absent => write!(out, "!{key}"),
                Test::Above(bound) => write!(out, "{key}>{bound}"),
                Test::Below(bound) => write!(out, "{key}<{bound}"),
            }?;
        }
        Ok(())
    }
}

impl LabelSelector {
    /// As the HPA sends it to a metrics adapter, which may turn it into a query of its own or parse it by hand: every
    /// expression keeps its operator, even with one value.
    pub fn to_query(&self) -> Result<String, SelectorError> {
        Selector::try_from(self)?;
        let labels = self.match_labels.iter().map(|(key, value)| (key, format!("{key}={value}")));
        let expressions = self.match_expressions.iter().map(|LabelRequirement { key, operator, values }| {
            let values = values.iter().map(String::as_str).collect::<BTreeSet<_>>();
            let values = values.into_iter().collect::<Vec<_>>().join(",");
            let text = match operator.as_str() {
                "In" => format!("{key} in ({values})"),
                "NotIn" => format!("{key} notin ({values})"),
                "Exists" => key.clone(),
                _ => format!("!{key}"),
            };
            (key, text)
        });
        let mut parts: Vec<_> = labels.chain(expressions).collect();
        parts.sort_by_key(|(key, _)| *key);
        Ok(parts.into_iter().map(|(_, text)| text).collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn matches(selector: &str) -> bool {
        let labels = BTreeMap::from([("app", "web"), ("example.com/tier", "front"), ("rank", "7"), ("blank", "")]);
        Selector::parse(selector).unwrap().matches(|key| labels.get(key).copied())
    }

    #[test]
    fn every_operator_matches_as_in_kubernetes() {
        let hits = ["", "app=web", " app == web , rank ", "app!=db", "other!=x", "app in (db, web)", "blank="];
        for selector in hits.iter().chain(&["example.com/tier notin(back)", "!other", "rank>6", "blank in ()"]) {
            assert!(matches(selector), "{selector}");
        }
        for selector in ["app=db", "app=web,rank=8", "app notin (web)", "!app", "other", "rank<7", "app>1", "other="] {
            assert!(!matches(selector), "{selector}");
        }
    }

    #[test]
    fn refuses_what_kubernetes_refuses() {
        let junk = [",", "a,", "=b", "a=b=c", "a b", "a in b", "a in (b", "a in (b))", "!a=b", "a>b", "A.b/c", "a/b/c"];
        for selector in junk.iter().chain(&["a=é", "-a", "a=b c", "map[app:web]", "a>-1"]) {
            assert!(Selector::parse(selector).is_err(), "{selector}");
        }
    }

    #[test]
    fn adapters_get_each_expression_with_its_own_operator() {
        let selector =
            r#"{"matchLabels": {"z": "1"}, "matchExpressions": [{"key": "a", "operator": "In", "values": ["x"]}]}"#;
        let selector: LabelSelector = serde_json::from_str(selector).unwrap();
        assert_eq!(selector.to_query().unwrap(), "a in (x),z=1");
    }

    fn label_selector() -> impl Strategy<Value = LabelSelector> {
        let expression =
            ("[a-c]", 0..4_usize, prop::collection::vec("[x-z]?", 1..3)).prop_map(|(key, which, values)| {
                let operator = ["In", "NotIn", "Exists", "DoesNotExist"][which].to_owned();
                LabelRequirement { key, operator, values: if which < 2 { values } else { Vec::new() } }
            });
        (prop::collection::btree_map("[a-c]", "[x-z]?", 0..2), prop::collection::vec(expression, 0..3))
            .prop_map(|(match_labels, match_expressions)| LabelSelector { match_labels, match_expressions })
    }

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn a_structured_selector_and_its_text_mean_the_same(structured in label_selector()) {
            let selector = Selector::try_from(&structured).unwrap();
            prop_assert_eq!(&Selector::parse(&structured.to_query().unwrap()).unwrap(), &selector);
            prop_assert_eq!(&Selector::parse(&selector.to_string()).unwrap(), &selector);
        }

        #[test]
        fn whatever_parses_prints_and_parses_again(text in "([ab1=!<>(), /.é-]| in | notin ){0,12}") {
            if let Ok(selector) = Selector::parse(&text) {
                prop_assert_eq!(Selector::parse(&selector.to_string()), Ok(selector));
            }
        }
    }
}
