//! Starting one run of a schedule.

use super::{
    file,
    gate::{self, Opened},
};
use crate::{
    backlog::command::{Command, Giving},
    client::{
        self,
        launch::{LaunchMode, Launcher, SessionKind},
    },
    process::{self, ExecContext},
    store::{Secrets, SessionDir, Store, files},
};
use anyhow::{Result, bail, ensure};
use fleetsh_shared::{
    backlog::Form,
    command::{Line, Verb},
    format::schedule::{Schedule, ScheduleGate},
    model::{Refusal, SessionId},
    tasks::prompts,
    text::one_line,
};

pub enum Outcome {
    Session(SessionId),
    Backlog { id: String, words: String },
    Skipped(String),
}

/// What a line gives to a backlog, if it is one of `/backlog`.
pub fn giving_of(line: &str) -> Result<Option<Giving>, Refusal> {
    let Line::Slash(Verb::Backlog, argument) = Line::parse(line) else { return Ok(None) };
    match Command::from_line(argument)? {
        Command { verb: None, giving } if giving.file.is_some() && !giving.wait && !giving.dry_run => {
            Ok(Some(giving))
        }
        _ => Err(Refusal::usage(
            "In a schedule, /backlog takes a file or -, and neither --wait nor --dry-run.",
        )),
    }
}

pub fn start(store: &Store, schedule: &Schedule, session: &SessionId) -> Result<Outcome> {
    let environment = files::read_environment(&file::environment_file(store, &schedule.id)?)
        .unwrap_or_else(|| process::login_environment().with("PATH", &schedule.path));
    let schedule = &file::with_secrets(schedule, &environment)?;
    let launcher = Launcher {
        store: store.clone(),
        flags: schedule.flags.clone().into(),
        context: ExecContext { cwd: schedule.cwd.clone(), environment },
        trusted_digest: schedule.trusted_digest.clone(),
    };
    // What is said of a run is stored with the schedule.
    let secrets = Secrets::of(&launcher.context.environment);
    match start_with(&launcher, schedule, session) {
        Ok(Outcome::Skipped(why)) => Ok(Outcome::Skipped(secrets.hide(&why).into_owned())),
        Err(error) if !schedule.secrets.is_empty() => bail!("{}", secrets.hide(&format!("{error:#}"))),
        outcome => outcome,
    }
}

fn start_with(launcher: &Launcher, schedule: &Schedule, session: &SessionId) -> Result<Outcome> {
    let giving = giving_of(&schedule.line)?;
    let is_list = giving.as_ref().is_some_and(Giving::is_piped);
    let opened = match schedule
        .gate
        .as_ref()
        .map(|gate| gate::consult(gate, launcher, is_list))
        .transpose()?
        .transpose()
    {
        Ok(opened) => opened,
        Err(why) => return Ok(Outcome::Skipped(why)),
    };
    let outcome = match giving {
        Some(giving) => give_list(launcher, giving, opened.as_ref())?,
        None => start_session(launcher, schedule, session, opened.as_ref())?,
    };
    // Only now, so that a change whose run could not start is tried again.
    if let Some(Opened { afterwards: ScheduleGate::OnChange { seen: latest, .. }, .. }) = opened {
        file::update(&launcher.store, &schedule.id, |it| {
            if let Some(ScheduleGate::OnChange { seen, .. }) = &mut it.gate {
                *seen = latest;
            }
            Ok(())
        })?;
    }
    Ok(outcome)
}

fn give_list(launcher: &Launcher, giving: Giving, opened: Option<&Opened>) -> Result<Outcome> {
    let mut piped: &[u8] = &[];
    if let Some(Opened { output, afterwards }) = opened
        && giving.is_piped()
    {
        if output.split_whitespace().collect::<String>() == "[]" {
            return Ok(Outcome::Skipped("skipped: there are no issues".to_owned()));
        }
        // The commands in a Markdown list would be run, with nobody there to have read them.
        ensure!(Form::of(output) == Form::Import, "`{}` must print issues as JSON", afterwards.command());
        piped = output.as_bytes();
    }
    let given =
        Giving { name_of_pipe: launcher.flags.name.clone(), ..giving }.run(launcher, Some(&mut piped))?;
    let words = one_line(&given.text);
    Ok(Outcome::Backlog { id: given.folder.map(|folder| folder.id).unwrap_or_default(), words })
}

fn start_session(
    launcher: &Launcher,
    schedule: &Schedule,
    session: &SessionId,
    opened: Option<&Opened>,
) -> Result<Outcome> {
    let kind = match Line::parse(&schedule.line) {
        Line::Shell(_) => SessionKind::CommandOnly,
        _ => SessionKind::WithAgent,
    };
    let label = |draft: &SessionDir| draft.set_schedule(&schedule.id);
    let launched =
        launcher.create_with_id(session.clone(), &schedule.line, LaunchMode::Scheduled, kind, label)?;
    let opened = opened.filter(|it| kind == SessionKind::WithAgent && !it.output.trim().is_empty());
    let context =
        opened.map(|it| prompts::output_of(it.afterwards.command(), &it.output).trim_start().to_owned());
    launched.send_first(&client::line(&schedule.line, context, None))?;
    Ok(Outcome::Session(session.clone()))
}
