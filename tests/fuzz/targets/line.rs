#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| fleetsh_fuzz::for_each_line(text, |step, line| drop(
    step.line(line, None)
)));
