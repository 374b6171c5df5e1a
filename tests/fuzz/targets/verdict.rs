#![no_main]

use fleetsh_shared::{model::Ruling, verify::verdict};

libfuzzer_sys::fuzz_target!(|text: &str| {
    // Whatever else a judge says, an answer that ends in "not met" is never met.
    let answer = format!("{text}\n{{\"verdict\": \"not_met\"}}");
    assert!(verdict::parse(&answer, "judge").ok().is_none_or(|verdict| verdict.ruling != Ruling::Met));
});
