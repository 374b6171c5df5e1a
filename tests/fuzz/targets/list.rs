#![no_main]

use fleetsh_shared::backlog::{List, merge, rounds};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut tasks = Vec::new();
    if List::parse(text, &[])
        .and_then(|list| merge(&mut tasks, &list, true, |_| false, Default::default))
        .is_ok()
    {
        assert_eq!(rounds(&tasks, vec![false; tasks.len()], 3).concat().len(), tasks.len());
    }
});
