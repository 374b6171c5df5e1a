//! opencode.

use super::{OwnRules, project_folders};
use crate::{
    driver::{
        Launch,
        stdio::{items, text},
    },
    process::{
        ExecContext,
        pipe::{Capture, Piped},
    },
    store::files,
};
use anyhow::{Context, Result, ensure};
use fleetsh_shared::model::{Exit, Failure, FailureClass, Mode, Span};
use serde_json::{Map, Value, json};
use std::{
    os::unix::fs::symlink,
    path::{Component, Path},
};

const INLINE_SETTINGS: &str = "OPENCODE_CONFIG_CONTENT";
const SETTINGS_FILES: [&str; 4] =
    ["opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"];
/// A subagent's requests never reach an ACP client, so starting one is what is asked about.
const ASKED_TOOLS: [&str; 4] = ["bash", "edit", "webfetch", "task"];
const BUILD: &str = "build";
const PROBE_TIMEOUT: Span = Span::minutes(1);

async fn output_of(arguments: &[&str], launch: &Launch) -> Result<String> {
    let mut argv = launch.profile.plain_command().unwrap_or_else(|| launch.profile.native.0.clone());
    argv.extend(arguments.iter().map(|word| (*word).to_owned()));
    let (exit, output) =
        Piped::spawn(&launch.context, &argv, None, Capture::Stdout)?.finish(PROBE_TIMEOUT).await?;
    ensure!(exit == Exit::OK, "`{}` {exit}", shell_words::join(&argv));
    Ok(output)
}

/// Over ACP a failed call has only the server's words. Its status is at the end of the conversation's export.
pub async fn class_of_last_error(conversation: &str, launch: &Launch) -> Option<FailureClass> {
    let export = output_of(&["export", conversation], launch).await.ok()?;
    let (_, rest) = export.rsplit_once("\"error\": {")?;
    let error: Value = serde_json::Deserializer::from_str(&format!("{{{rest}")).into_iter().next()?.ok()?;
    let details = &error["data"];
    match details["statusCode"].as_u64() {
        Some(status) => Some(Failure::from_status(status, text(&details["responseBody"])).class),
        None => (details["isRetryable"] == true).then_some(FailureClass::Outage),
    }
}

/// The rules that the user's settings come to, in order. The last that fits decides.
async fn rules_of(agent: &str, launch: &Launch) -> Result<Vec<Value>> {
    let output = output_of(&["debug", "agent", agent], launch).await?;
    let described: Value = serde_json::from_str(&output)?;
    ensure!(described["permission"].is_array(), "it listed none");
    Ok(items(&described["permission"]).to_vec())
}

/// The user's `default_agent` takes the place of `build`, since it has their rules.
async fn agent_and_rules(agent: &str, launch: &Launch) -> Result<(String, Vec<Value>)> {
    if agent != BUILD {
        return Ok((agent.to_owned(), rules_of(agent, launch).await?));
    }
    let settings: Value = serde_json::from_str(&output_of(&["debug", "config"], launch).await?)?;
    let agent = settings["default_agent"].as_str().filter(|name| *name != "plan").unwrap_or(BUILD);
    Ok((agent.to_owned(), rules_of(agent, launch).await?))
}

/// Each pattern with its action, for one tool.
fn patterns_of(tool: &str, rules: &[Value]) -> Map<String, Value> {
    let mut patterns = Map::new();
    for rule in rules.iter().filter(|rule| {
        wildmatch::WildMatch::new(text(&rule["permission"]).trim_end_matches(" *")).matches(tool)
    }) {
        patterns.shift_remove(text(&rule["pattern"]));
        patterns.insert(text(&rule["pattern"]).to_owned(), rule["action"].clone());
    }
    patterns
}

/// By itself it asks for nothing. With a mode, whatever the user's rules allow is asked about, and
/// fleetsh answers by the mode. What they deny stays denied.
pub async fn prepare(launch: &mut Launch) -> Result<OwnRules> {
    launch.keep_under_ceiling(None)?;
    let inline = launch.context.environment.get(INLINE_SETTINGS).filter(|text| !text.trim().is_empty());
    let mut settings: Map<String, Value> = json5::from_str(inline.unwrap_or("{}"))
        .with_context(|| format!("{INLINE_SETTINGS} is not a JSON object"))?;
    let mut own = OwnRules::default();
    let mode = launch.options.mode.filter(|mode| *mode != Mode::BypassPermissions);
    if let Some(agent) = mode.and_then(|mode| launch.profile.modes.get(&mode)) {
        let (agent, rules) = agent_and_rules(agent, launch)
            .await
            .context("opencode's own permission rules could not be read")?;
        let asked = patterns_of("edit", &rules).into_iter().filter(|(_, action)| action == "ask");
        own.asked_edits = asked.map(|(pattern, _)| pattern).collect();
        let permission = table_at(&mut settings, &["agent", &agent, "permission"])?;
        for tool in ASKED_TOOLS {
            let mut patterns = patterns_of(tool, &rules);
            for action in patterns.values_mut().filter(|action| *action == "allow") {
                *action = json!("ask");
            }
            // This key means the tool too, and being new it comes after all of the user's own.
            permission.insert(format!("{tool} *"), patterns.into());
        }
        own.mode_id = Some(agent);
    }
    // A request that is denied would otherwise end the turn.
    table_at(&mut settings, &["experimental"])?.entry("continue_loop_on_deny").or_insert(true.into());
    launch.context = launch.context.with([(INLINE_SETTINGS, Value::from(settings).to_string())]);
    Ok(own)
}

fn table_at<'a>(settings: &'a mut Map<String, Value>, keys: &[&str]) -> Result<&'a mut Map<String, Value>> {
    keys.iter().try_fold(settings, |table, key| {
        let value = table.entry(*key).or_insert(json!({}));
        // For permissions, one word is short for a rule that covers everything.
        if value.is_string() {
            *value = json!({ "*": value });
        }
        value.as_object_mut().with_context(|| format!("`{key}` in {INLINE_SETTINGS} is not an object"))
    })
}

/// The project's settings may name the provider. It reads such files from every folder above its own,
/// so each is linked one level further down, and the judge runs at the bottom, away from `AGENTS.md`.
pub fn judge_context(worker: &ExecContext, folder: &Path) -> Result<ExecContext> {
    let mut level = folder.to_owned();
    let folders = project_folders(worker);
    for path in folders.iter().rev().flat_map(|above| SETTINGS_FILES.map(|name| above.join(name))) {
        if path.is_file() {
            symlink(&path, level.join("opencode.jsonc"))?;
            link_named_files(&path, &level)?;
            level = files::make_folder(level.join("below"))?;
        }
    }
    Ok(worker.in_folder(level))
}

/// `{file:NAME}` is looked for beside the link, and not beside the settings themselves.
fn link_named_files(settings: &Path, level: &Path) -> Result<()> {
    let text = files::read_text(settings)?.unwrap_or_default();
    for name in text.split("{file:").skip(1).filter_map(|rest| rest.split('}').next()) {
        let first = Path::new(name).components().find(|part| *part != Component::CurDir);
        if let Some(Component::Normal(first)) = first
            && first != "AGENTS.md"
            && !level.join(first).is_symlink()
        {
            symlink(settings.with_file_name(first), level.join(first))?;
        }
    }
    Ok(())
}
