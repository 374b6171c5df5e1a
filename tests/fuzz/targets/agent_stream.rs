#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| fleetsh::fuzzing::agent_stream(bytes));
