//! No text panics, what parses prints and reads back, and plain numbers agree with Rust's own parser.

#![no_main]

use trimtab_fuzz::api::quantity::{format_binary, format_decimal, parse_double, parse_milli};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let double = parse_double(text);
    let Ok(milli) = parse_milli(text) else { return };
    assert_eq!(parse_milli(&format_decimal(milli)), Ok(milli));
    assert_eq!(parse_milli(&format_binary(milli)), Ok(milli));
    for number in [Some(double.expect("what fits in milli fits in a double")), text.parse().ok()].into_iter().flatten()
    {
        assert!(
            (milli as f64 - number * 1000.0).abs() <= 1.0 + number.abs() * 1e-9,
            "{text} is {number}, not {milli}m"
        );
    }
});
