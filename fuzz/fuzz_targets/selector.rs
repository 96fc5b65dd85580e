//! No text panics, and what parses prints as the same selector.

#![no_main]

use trimtab_fuzz::api::selector::Selector;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(selector) = Selector::parse(text) else { return };
    assert_eq!(Selector::parse(&selector.to_string()).as_ref(), Ok(&selector));
    assert!(selector.required_labels().next().is_none() || !selector.matches(|_| None));
});
