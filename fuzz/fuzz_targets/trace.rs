//! No file that is given as a trace panics.

#![no_main]

use trimtab_fuzz::simulate::table::{Hints, read};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok((trace, _)) = read(text, &Hints::default()) {
        trace.remark_on_gaps();
    }
});
