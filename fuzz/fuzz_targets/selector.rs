//! No text panics, and what parses prints as the same selector.

#![no_main]

#[expect(dead_code, reason = "only the parser is fuzzed")]
#[path = "../../src/api/selector.rs"]
mod selector;

use selector::Selector;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(selector) = Selector::parse(text) else { return };
    assert_eq!(Selector::parse(&selector.to_string()).as_ref(), Ok(&selector));
    assert!(selector.required_labels().next().is_none() || !selector.matches(|_| None));
});
