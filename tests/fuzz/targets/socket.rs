#![no_main]

use fleetsh_shared::{format::wire::ToHost, session::Input};

libfuzzer_sys::fuzz_target!(|text: &str| {
    fleetsh_fuzz::for_each_line(text, |step, line| match serde_json::from_str(line) {
        Ok(ToHost::Line { text, context, .. }) => drop(step.line(&text, context.as_deref())),
        Ok(ToHost::Answer { request, answer }) => drop(step.answer(request.as_ref(), answer)),
        Ok(ToHost::Tool { call }) => drop(step.tool(call)),
        Ok(ToHost::Signal { signal, message, .. }) => step.input(Input::Signal { signal, message }),
        Ok(ToHost::Interrupt) => step.input(Input::Interrupt),
        Ok(ToHost::Stop) => step.input(Input::Stop),
        _ => {}
    });
});
