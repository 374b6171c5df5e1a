#![no_main]

use fleetsh_shared::{
    model::{Span, Time},
    tasks::{command::LoopCommand, cron::Cron, recurrence, remind},
};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let now = Time::default();
    if let Ok(span) = text.parse::<Span>() {
        assert_eq!(String::from(span).parse(), Ok(span));
    }
    assert!(text.parse::<Cron>().ok().and_then(|cron| cron.next_after(&now)).is_none_or(|next| next > now));
    let _ = LoopCommand::parse(text, now);
    if let Ok(Some((cron, rest))) = recurrence::leading_cron(text) {
        assert!(text.trim_end().ends_with(rest.trim_end()));
        let _ = cron.parse::<Cron>();
    }
    assert!(remind::parse(text, &now).ok().is_none_or(|(at, _)| at > now));
});
