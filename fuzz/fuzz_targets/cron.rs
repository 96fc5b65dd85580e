//! No cron expression panics or hangs, when it is parsed or when its times are looked for.

#![no_main]

use jiff::tz::TimeZone;
use trimtab_fuzz::engine::{Recurrence, Time};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(recurrence) = Recurrence::parse(text, TimeZone::UTC) {
        Recurrence::differs_in_keda(&recurrence, &recurrence, Time(1_799_020_800_000));
    }
});
