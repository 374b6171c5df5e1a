#![no_main]

use fleetsh_shared::{goal::condition::read, verify::GIT_CLEAN};

libfuzzer_sys::fuzz_target!(|text: &str| {
    // Nothing is ever run that the user did not write.
    for check in read(text, &|word| word == "make").iter().flat_map(|reading| &reading.checks) {
        assert!(check == GIT_CLEAN || check.split(char::is_whitespace).all(|word| text.contains(word)));
    }
});
