//! Which login an agent will use. The agent is asked, and no credential is read.

use crate::{
    driver,
    process::{
        ExecContext,
        pipe::{Capture, Piped},
    },
    settings::profile::{LoginProfile, Profile, with_secrets},
    store::files,
};
use fleetsh_shared::{
    model::{Exit, Span},
    text::one_line,
};
use serde_json::Value;

fn answer_in(json: &str, login: &LoginProfile) -> Option<String> {
    let value: Value = json5::from_str(json.get(json.find('{')?..)?).ok()?;
    Some(value.pointer(login.answer.as_ref()?)?.as_str()?.to_owned())
}

/// In the agent's own words, or `None` if it has no login.
async fn ask(profile: &Profile, context: &ExecContext) -> Option<String> {
    let login = &profile.login;
    if login.command.0.is_empty() {
        let home = context.environment.get("HOME").unwrap_or_default();
        let read = |name: &String| files::read_text(&context.cwd.join(name.replacen('~', home, 1))).ok()?;
        return login.files.iter().find_map(|name| answer_in(&read(name)?, login));
    }
    let piped = Piped::spawn(context, &profile.fill_in(&login.command)?.0, None, Capture::Both).ok()?;
    let (Exit::OK, output) = piped.finish(Span::seconds(15)).await.ok()? else { return None };
    let lines = output.lines().filter(|line| login.signs.iter().any(|sign| line.contains(sign)));
    // What follows a dash is part of the key itself.
    let short = |line: &str| {
        one_line(line.split(" - ").next().unwrap_or(line))
            .trim_start_matches(|c: char| !c.is_alphanumeric())
            .to_owned()
    };
    let said: Vec<String> = lines.map(short).collect();
    answer_in(&output, login).or((!said.is_empty()).then(|| said.join(", ")))
}

/// An error is something that the user should know before they walk away. `None` if it cannot be told.
pub async fn describe(profile: &Profile, context: &ExecContext) -> Option<Result<String, String>> {
    let login = &profile.login;
    if login.files.is_empty() && profile.fill_in(&login.command).is_none_or(|command| command.0.is_empty()) {
        return None;
    }
    let mut context = context.with(with_secrets(&profile.env));
    if let Some(provider) = driver::own_provider(profile.dialect, &context) {
        return Some(Ok(format!("the provider `{provider}` in its settings")));
    }
    let exported = |name: &&String| context.environment.get(name).is_some_and(|value| !value.is_empty());
    let key = login.keys.iter().find(exported).cloned();
    for name in &login.keys {
        context.environment = context.environment.without(name);
    }
    Some(match (ask(profile, &context).await, key) {
        (Some(stored), Some(key)) if login.keys_win => Err(format!(
            "the exported {key} will be billed, in place of its login ({stored}). Unset it to use that"
        )),
        (Some(stored), _) => Ok(stored),
        (None, Some(key)) => Ok(format!("the exported {key}, which is billed by use")),
        (None, None) => Err("no login, unless its own settings hold a key".to_owned()),
    })
}
