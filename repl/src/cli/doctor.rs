//! `fleetsh doctor`.

use super::logins;
use crate::{
    client::{SessionFlags, launch::Launcher},
    process::{
        ExecContext,
        pipe::{Capture, Piped},
    },
    settings::{
        Settings,
        profile::{DriverKind, Profile},
    },
    store::Store,
    task::block_on,
    terminal::{self, say},
    verify::ProjectOnDisk,
    workspace::lack_of_room,
    zellij,
};
use anyhow::Result;
use fleetsh_shared::{
    model::{Exit, Span, exit_code},
    session::Options,
    text::one_line,
    verify::project::{self, ProjectCheck},
    view::paint::{Tone, paint},
};
use futures_util::future::join_all;

/// A program's version, or `None` if it is not installed.
async fn version(context: &ExecContext, program: &str, flag: Option<&str>) -> Option<String> {
    let path = context.find_program(program)?;
    // A user's own program may take any argument for a prompt, so it is not run.
    let Some(flag) = flag else { return Some(path.to_string_lossy().into_owned()) };
    let piped =
        Piped::spawn(context, &[path.to_string_lossy().into_owned(), flag.to_owned()], None, Capture::Both);
    Some(match async { piped?.finish(Span::seconds(15)).await }.await {
        Ok((Exit::OK, output)) => {
            one_line(output.lines().rfind(|line| line.contains('.')).unwrap_or("installed"))
        }
        Ok((exit, _)) => format!("installed, but `{program} {flag}` {exit}"),
        Err(error) => format!("{error:#}"),
    })
}

fn report(label: &str, found: Result<String, String>) -> Result<()> {
    let (tone, mark, text) = found.map_or_else(|text| (Tone::Bad, "✗", text), |text| (Tone::Good, "✓", text));
    say(format!("{} {label:<10} {}", paint(terminal::palette(), tone, mark), one_line(&text)))
}

fn report_checks(project: &ProjectOnDisk) -> Result<()> {
    let checks = project::all_checks(project);
    if checks.is_empty() {
        return report("checks", Err("none found here; name them under [checks] in the settings".to_owned()));
    }
    for (kind, ProjectCheck { command, source }) in checks {
        let found = project.check_programs(&command).map(|()| format!("{command} (from {source})"));
        report(kind.name(), found.map_err(|error| format!("{error} (from {source})")))?;
    }
    Ok(())
}

fn report_logins(settings: &Settings, context: &ExecContext) -> Result<()> {
    // One that has its own screen is the same program as another.
    let installed: Vec<(&String, &Profile)> = settings
        .agents
        .iter()
        .filter(|(name, it)| {
            it.driver != DriverKind::Terminal && settings.installed(Some(name), context).is_ok()
        })
        .collect();
    let found = block_on(join_all(installed.iter().map(|(_, profile)| logins::describe(profile, context))))?;
    for ((name, _), login) in installed.iter().zip(found) {
        let named = |text| format!("{name}: {text}");
        if let Some(login) = login {
            report("login", login.map(named).map_err(named))?;
        }
    }
    Ok(())
}

pub fn run(store: &Store) -> Result<u8> {
    let launcher = Launcher::here(store, SessionFlags::default())?;
    let trust = launcher.trust()?;
    let loaded = Settings::load(store, trust.project());
    report(
        "settings",
        loaded
            .as_ref()
            .map(|_| store.config.join("config.toml").display().to_string())
            .map_err(|error| format!("{error:#}")),
    )?;
    report("folder", trust.obstacle(&launcher.context.cwd).map_or(Ok("trusted".to_owned()), Err))?;
    report("state", lack_of_room(&store.state).map_or_else(|| Ok(store.state.display().to_string()), Err))?;
    let Ok(settings) = loaded else { return Ok(exit_code::ERROR) };

    let mut programs: Vec<(String, Option<&str>, String)> = Vec::new();
    for (name, profile) in &settings.agents {
        let is_known = profile.tells_version(name);
        for program in profile.found_by.iter().chain(profile.command.0.first()) {
            if !programs.iter().any(|(listed, ..)| listed == program) {
                let mend =
                    profile.install.clone().unwrap_or_else(|| format!("[agents.{name}] needs it on PATH"));
                programs.push((program.clone(), is_known.then_some("--version"), mend));
            }
        }
    }
    let tools = [
        ("git", "--version", "install git; worktrees need it"),
        ("zellij", "--version", "cargo install --locked zellij"),
        ("ssh", "-V", "install OpenSSH; --host needs it"),
    ];
    programs.extend(tools.map(|(program, flag, mend)| (program.to_owned(), Some(flag), mend.to_owned())));
    // No agent starts in a folder that may not be trusted.
    let elsewhere = tempfile::tempdir()?;
    let context = launcher.context.in_folder(elsewhere.path());
    let versions = block_on(join_all(programs.iter().map(|(program, flag, _)| {
        version(if flag.is_some() { &context } else { &launcher.context }, program, *flag)
    })))?;
    for ((program, _, mend), version) in programs.iter().zip(versions) {
        report(program, version.ok_or_else(|| format!("missing: {mend}")))?;
    }
    // A project's own settings can pick the login, once it is trusted.
    report_logins(&settings, if trust.project().is_some() { &launcher.context } else { &context })?;
    let agent = settings.default_agent(&launcher.context);
    report(
        "agent",
        settings
            .installed(agent, &launcher.context)
            .map(|_| agent.unwrap_or_default().to_owned())
            .map_err(|_| "none can run; install one from above".to_owned()),
    )?;
    report(
        "judge",
        settings
            .judge(agent, &Options::default(), &launcher.context)
            .map(|judge| judge.name)
            .map_err(|_| "none; goals must be checks alone".to_owned()),
    )?;
    report_checks(&ProjectOnDisk::new(&launcher.context, &launcher.context.cwd, &settings))?;
    report(
        "plugin",
        if zellij::PLUGIN.is_empty() {
            Err(zellij::NO_PLUGIN.to_owned())
        } else {
            zellij::install_plugin(store).map_err(|error| format!("{error:#}"))
        },
    )?;
    Ok(exit_code::OK)
}
