#![no_main]

use fleetsh_shared::goal::verdict::{Ruling, Verdict};

libfuzzer_sys::fuzz_target!(|text: &str| {
    // Whatever else a judge says, an answer that ends in "not met" is never met.
    let answer = format!("{text}\n{{\"verdict\": \"not_met\"}}");
    assert!(Verdict::parse(&answer, "judge").ok().is_none_or(|verdict| verdict.ruling != Ruling::Met));
});
