//! No reply of Prometheus' panics, and none that is believed holds a value below zero.

#![no_main]

use trimtab_fuzz::engine::{Samples, Time};
use trimtab_fuzz::prometheus::read;

libfuzzer_sys::fuzz_target!(|input: (u8, &str)| {
    let (kind, text) = input;
    // Chance would seldom get past the envelope.
    let body = match ["vector", "scalar", "matrix"].get(usize::from(kind % 4)) {
        Some(kind) => format!(r#"{{"status":"success","data":{{"resultType":"{kind}","result":{text}}}}}"#),
        None => text.to_owned(),
    };
    if let Ok(Samples::Series { items, .. }) = read(200, body.as_bytes(), kind > 127, Time(0), &str::to_owned) {
        assert!(items.iter().all(|item| item.value >= 0));
    }
});
