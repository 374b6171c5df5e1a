#![no_main]

use fleetsh_shared::verify::guard::{Change, suspicion};

libfuzzer_sys::fuzz_target!(|text: &str| {
    suspicion::scripts_of(&[text.to_owned()]);
    for path in ["a.rs", "test_a.py", "a.test.js", "a_test.go", "ATest.java", "a_spec.rb"] {
        let change = |after: &str| {
            [Change { path: path.to_owned(), before: Some(text.to_owned()), after: Some(after.to_owned()) }]
        };
        assert_eq!(suspicion::in_changes(&change(text)), Vec::<String>::new(), "nothing changed");
        suspicion::in_changes(&change(&text[..text.floor_char_boundary(text.len() / 2)]));
    }
});
