//! No metrics page panics, and it reads the same however it is cut into chunks.

#![no_main]

use std::io::Write;

use trimtab_fuzz::api::Page;
use trimtab_fuzz::scrape::exposition::{Exposition, Size};

libfuzzer_sys::fuzz_target!(|input: (u8, &[u8])| {
    let (chunk, bytes) = input;
    let labels = Vec::from_iter((chunk % 2 == 1).then(|| ("l".into(), "v".into())));
    let page = Page { port: 80, path: String::new(), names: vec!["a".into(), "b_total".into()], labels };
    let read = |chunk: usize| {
        let mut exposition = Exposition::new(&page, Size::LARGEST);
        bytes.chunks(chunk).try_for_each(|chunk| exposition.write_all(chunk)).ok()?;
        exposition.finish().ok()
    };
    let whole = read(usize::MAX);
    assert_eq!(whole, read(usize::from(chunk) + 1));
    // A series may be below zero, since only the pod's total is judged.
    assert!(
        whole.is_none_or(
            |figures| !figures.gauges.is_nan() && figures.counters.iter().all(|(_, value)| value.is_finite())
        )
    );
});
