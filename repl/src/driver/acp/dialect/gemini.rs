//! Gemini CLI.

use super::{OwnRules, home};
use crate::{
    driver::Launch,
    process::ExecContext,
    store::files::{self, Durability},
};
use anyhow::{Context, Result};
use serde_json::{Value, json};
use std::path::Path;

const POLICIES: &str = ".gemini/policies";
const SYSTEM_POLICIES: &str = "/etc/gemini-cli/policies";
const SYSTEM_SETTINGS: &str = "/etc/gemini-cli/settings.json";
const EDIT_TOOLS: [&str; 3] = ["write_file", "replace", "*"];
const SETTINGS: &str = ".gemini/settings.json";
/// It loads the first of these that it finds, from its folder upward.
const ENVIRONMENT_FILES: [&str; 2] = [".gemini/.env", ".env"];

fn asks_about_edits(rule: &toml::Value) -> bool {
    let tools = rule.get("toolName").map_or("*".to_owned(), ToString::to_string);
    rule.get("decision").and_then(toml::Value::as_str) == Some("ask_user")
        && rule.get("mcpName").or(rule.get("commandPrefix")).or(rule.get("commandRegex")).is_none()
        && EDIT_TOOLS.iter().any(|name| tools.contains(name))
}

/// Its own `autoEdit` skips the user's rules for edits, so it stays in `default` and fleetsh approves
/// them. A request does not say whether a rule brought it about, so one such rule holds for all edits.
pub fn prepare(launch: &Launch) -> Result<OwnRules> {
    let context = &launch.context;
    let own_home = context.environment.get_os("GEMINI_CLI_HOME").map_or_else(|| home(context), Into::into);
    let folders = [own_home.join(POLICIES), context.cwd.join(POLICIES), SYSTEM_POLICIES.into()];
    for path in folders.iter().flat_map(|folder| files::paths_in(folder)).filter(|path| path.is_file()) {
        let policy: toml::Table = files::read_text(&path)?.unwrap_or_default().parse().unwrap_or_default();
        if policy
            .get("rule")
            .and_then(toml::Value::as_array)
            .is_some_and(|all| all.iter().any(asks_about_edits))
        {
            return Ok(OwnRules::asking_always(None));
        }
    }
    for path in [own_home.join(SETTINGS), context.cwd.join(SETTINGS), SYSTEM_SETTINGS.into()] {
        let asked = read_settings(&path)?["tools"]["confirmationRequired"].to_string();
        if EDIT_TOOLS.iter().any(|name| asked.contains(name)) {
            return Ok(OwnRules::asking_always(None));
        }
    }
    Ok(OwnRules::default())
}

fn read_settings(path: &Path) -> Result<Value> {
    let Some(text) = files::read_text(path)?.filter(|text| !text.trim().is_empty()) else {
        return Ok(Value::Null);
    };
    json5::from_str(&text).with_context(|| format!("Gemini's settings in {} are wrong", path.display()))
}

/// In the project it would load `GEMINI.md`, hooks and servers, so it gets only what picks the login.
pub fn judge_context(worker: &ExecContext, folder: &Path) -> Result<ExecContext> {
    files::make_folder(folder.join(".gemini"))?;
    let mut candidates =
        worker.cwd.ancestors().flat_map(|above| ENVIRONMENT_FILES.map(|name| (above.join(name), name)));
    if let Some((path, name)) = candidates.find(|(path, _)| path.is_file()) {
        std::os::unix::fs::symlink(path, folder.join(name))?;
    }
    if let Some(login) = read_settings(&worker.cwd.join(SETTINGS))?.pointer("/security/auth/selectedType") {
        let own = json!({ "security": { "auth": { "selectedType": login } } });
        files::replace(&folder.join(SETTINGS), own.to_string().as_bytes(), Durability::Cached)?;
    }
    Ok(worker.in_folder(folder))
}
