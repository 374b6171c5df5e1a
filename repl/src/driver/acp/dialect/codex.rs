//! Codex, through codex-acp.

use super::{OwnRules, home, project_folders};
use crate::{
    driver::Launch,
    process::ExecContext,
    store::files::{self, Durability},
};
use anyhow::{Context, Result, bail, ensure};
use chrono::{Local, NaiveDateTime, NaiveTime, TimeDelta};
use fleetsh_shared::model::{Failure, Mode, Time};
use serde_json::{Map, Value};
use std::{
    fs::Permissions,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};
use toml::Table;

const SYSTEM_SETTINGS: &str = "/etc/codex/config.toml";
const READ_ONLY: &str = "read-only";
const PROVIDER: &str = "model_provider";
const OWN_KEY: &str = "CODEX_API_KEY";
const GENERAL_KEY: &str = "OPENAI_API_KEY";

pub(super) fn own_folder(context: &ExecContext) -> PathBuf {
    context.environment.get_os("CODEX_HOME").map_or_else(|| home(context).join(".codex"), PathBuf::from)
}

fn read_settings(path: &Path) -> Result<Table> {
    let text = files::read_text(path)?.unwrap_or_default();
    text.parse().with_context(|| format!("Codex's settings in {} are wrong", path.display()))
}

fn users_settings(context: &ExecContext) -> Result<Table> {
    let mut settings = read_settings(Path::new(SYSTEM_SETTINGS))?;
    settings.extend(read_settings(&own_folder(context).join("config.toml"))?);
    Ok(settings)
}

fn says(settings: &Table, key: &str, value: &str) -> bool {
    settings.get(key).and_then(toml::Value::as_str) == Some(value)
}

fn is_read_only(settings: &Table) -> bool {
    says(settings, "sandbox_mode", READ_ONLY) || says(settings, "default_permissions", ":read-only")
}

/// A project's own file can make it stricter, and never looser.
fn is_read_only_here(user: &Table, context: &ExecContext) -> Result<bool> {
    let trust_of = |folder: &&Path| user.get("projects")?.get(folder.to_str()?)?.get("trust_level")?.as_str();
    let folders = project_folders(context);
    let mut is_strict = is_read_only(user) || folders.iter().find_map(trust_of) == Some("untrusted");
    for folder in folders {
        is_strict |= is_read_only(&read_settings(&folder.join(".codex/config.toml"))?);
    }
    Ok(is_strict)
}

/// codex-acp starts in a mode of its own choosing, whatever Codex's settings say.
fn default_mode_id(user: &Table) -> &'static str {
    if says(user, "sandbox_mode", "danger-full-access") && says(user, "approval_policy", "never") {
        "agent-full-access"
    } else if says(user, "approvals_reviewer", "auto_review") {
        "agent"
    } else {
        "workspace-write"
    }
}

/// A permission profile that the user has written, and made the default.
fn own_permissions(user: &Table) -> Option<(&str, &toml::Value)> {
    let name = user.get("default_permissions")?.as_str()?;
    Some((name, user.get("permissions")?.get(name)?))
}

pub fn prepare(launch: &mut Launch) -> Result<OwnRules> {
    let user = users_settings(&launch.context)?;
    log_in_by_key(launch, &user)?;
    let strict = match own_permissions(&user) {
        _ if is_read_only_here(&user, &launch.context)? => Some(READ_ONLY.to_owned()),
        Some((name, _)) => Some(format!("permission-profile:{name}")),
        None => None,
    };
    Ok(match (launch.options.mode, strict) {
        (None, None) => OwnRules { mode_id: Some(default_mode_id(&user).to_owned()), ..OwnRules::default() },
        (None, Some(id)) => OwnRules::asking_always(Some(id)),
        (Some(Mode::AcceptEdits | Mode::Auto), Some(id)) => {
            if launch.conversation.is_none() {
                launch.notice(format!(
                    "Codex keeps to its own settings ({id}), and asks before it goes beyond them."
                ));
            }
            OwnRules::asking_always(Some(id))
        }
        (Some(mode), _) => {
            let hides = |(_, rules): &(&str, &toml::Value)| {
                ["\"none\"", "\"deny\""].iter().any(|it| rules.to_string().contains(it))
            };
            if let Some((name, _)) = own_permissions(&user).filter(|own| mode <= Mode::Manual && hides(own)) {
                bail!(
                    "in {} mode Codex could read what its permission profile `{name}` hides. Give no mode, or acceptEdits",
                    mode.name()
                );
            }
            OwnRules::default()
        }
    })
}

/// What codex-acp alone reads from its environment, and puts over Codex's settings.
fn adapter_settings(context: &ExecContext) -> Result<Map<String, Value>> {
    let json = context.environment.get("CODEX_CONFIG").filter(|json| !json.trim().is_empty());
    let mut settings: Map<String, Value> =
        serde_json::from_str(json.unwrap_or("{}")).context("CODEX_CONFIG is not a JSON object")?;
    if let Some(provider) = context.environment.get("MODEL_PROVIDER").filter(|name| !name.is_empty()) {
        settings.insert(PROVIDER.to_owned(), provider.into());
    }
    Ok(settings)
}

/// A provider of the user's own, which has its own key.
pub fn own_provider(context: &ExecContext) -> Option<String> {
    let given = adapter_settings(context).ok()?.get(PROVIDER).and_then(Value::as_str).map(str::to_owned);
    let in_settings = || Some(users_settings(context).ok()?.get(PROVIDER)?.as_str()?.to_owned());
    given.or_else(in_settings).filter(|name| name != "openai")
}

/// Gives `codex exec` the endpoint that the adapter's variables gave the worker.
pub fn judge_arguments(context: &ExecContext) -> Result<Vec<String>> {
    let mut arguments = Vec::new();
    for (key, value) in adapter_settings(context)? {
        if key == "model" || key.starts_with(PROVIDER) || key.ends_with("base_url") {
            let setting = format!("{key}={}", toml::Value::try_from(value)?);
            // Anyone on the machine can read a program's arguments.
            ensure!(
                !["bearer_token", " http_headers", ".http_headers"].iter().any(|name| setting.contains(name)),
                "CODEX_CONFIG holds a login, which fleetsh will not put in a judge's arguments. Move that provider to Codex's config.toml"
            );
            arguments.extend(["-c".to_owned(), setting]);
        }
    }
    Ok(arguments)
}

/// It is only seen whether there is one. One in a keyring cannot be seen, and is taken to be there.
fn has_stored_login(user: &Table, context: &ExecContext) -> bool {
    own_folder(context).join("auth.json").exists()
        || ["keyring", "auto"].iter().any(|store| says(user, "cli_auth_credentials_store", store))
}

/// codex-acp uses an exported key only when told to, and would then save it as the user's login.
fn log_in_by_key(launch: &mut Launch, user: &Table) -> Result<()> {
    let (context, environment) = (&launch.context, &launch.context.environment);
    let has_key = [OWN_KEY, GENERAL_KEY].iter().any(|name| environment.get_os(name).is_some());
    let Some(program) = context.find_program(environment.get("CODEX_PATH").unwrap_or("codex")) else {
        return Ok(());
    };
    if !has_key || has_stored_login(user, context) {
        return Ok(());
    }
    let script = format!(
        "#!/bin/sh\nexec {} -c cli_auth_credentials_store=ephemeral \"$@\"\n",
        shell_words::quote(&program.to_string_lossy())
    );
    let path = launch.folder.path.join("codex");
    files::replace(&path, script.as_bytes(), Durability::Cached)?;
    std::fs::set_permissions(&path, Permissions::from_mode(0o700))?;
    launch.context =
        context.with([("CODEX_PATH", path)]).with([("DEFAULT_AUTH_REQUEST", r#"{"methodId":"api-key"}"#)]);
    Ok(())
}

/// The worker prefers a stored login to either key, but `codex exec` prefers one key and ignores the other.
pub fn with_workers_login(mut context: ExecContext) -> ExecContext {
    let environment = context.environment.clone();
    if has_stored_login(&users_settings(&context).unwrap_or_default(), &context) {
        context.environment = environment.without(OWN_KEY);
    } else if let Some(key) = environment.get_os(OWN_KEY).or(environment.get_os(GENERAL_KEY)) {
        context = context.with([(OWN_KEY, key)]);
    }
    context
}

/// Its words may end like "try again at 2:15 PM." or "try again at Jan 3rd, 2027 2:15 PM.", in local time.
fn reset_in(words: &str, now: NaiveDateTime) -> Option<NaiveDateTime> {
    let moment = words.split_once("ry again at ")?.1.split('.').next()?;
    let moment =
        ["st,", "nd,", "rd,", "th,"].iter().fold(moment.to_owned(), |text, end| text.replace(end, ","));
    let at = NaiveDateTime::parse_from_str(&moment, "%b %d, %Y %I:%M %p")
        .or_else(|_| NaiveTime::parse_from_str(&moment, "%I:%M %p").map(|time| now.date().and_time(time)));
    // The seconds are left out, so the reset is at some time in that minute.
    Some(at.ok()? + TimeDelta::minutes(1))
}

pub fn failure_of(words: &str) -> Failure {
    let local =
        reset_in(words, Local::now().naive_local()).and_then(|at| at.and_local_timezone(Local).latest());
    Failure { resets_at: local.map(Time::from), ..Failure::from_words(words) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reset_is_read_from_its_words() {
        let at = |text: &str| text.parse::<NaiveDateTime>().ok();
        let read = |words| reset_in(words, at("2027-01-01T09:00:00").unwrap());
        assert_eq!(read("buy credits or try again at 2:15 PM."), at("2027-01-01T14:16:00"));
        assert_eq!(read("Try again at Jan 3rd, 2027 12:05 AM."), at("2027-01-03T00:06:00"));
        assert_eq!(read("Try again later."), None);
    }
}
