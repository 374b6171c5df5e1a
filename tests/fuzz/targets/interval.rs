#![no_main]

use fleetsh_shared::{
    model::{Span, Time},
    tasks::{cron::Cron, remind},
};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let now = Time::default();
    if let Ok(span) = text.parse::<Span>() {
        assert_eq!(String::from(span).parse(), Ok(span));
    }
    assert!(text.parse::<Cron>().ok().and_then(|cron| cron.next_after(&now)).is_none_or(|next| next > now));
    assert!(remind::parse(text, &now).ok().is_none_or(|(at, _)| at > now));
});
