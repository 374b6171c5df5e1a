//! Taking a list: as a new backlog, or as more tasks for the one that it made before.

use super::{Observer, command::Giving, plan, runner, target};
use crate::{
    client::{SessionFlags, launch::Launcher},
    delivery::{forge, task},
    fleet,
    id::new_id,
    store::{BacklogDir, LogReader, Secrets, files},
    verify::ProjectOnDisk,
    workspace::Git,
};
use anyhow::{Context, Result};
use chrono::Utc;
use fleetsh_shared::{
    backlog::{Changes, DEFAULT_JOBS, Form, List, is_same_list, merge},
    format::backlog::{Backlog, BacklogLimits, Note, Task},
    model::{Refusal, Route, SessionId},
    session::name,
    text::{count, listed},
    verify::{programs::Kind, project},
};
use std::{collections::HashSet, path::PathBuf};

pub struct Source {
    /// What an error calls it.
    pub name: String,
    pub file: Option<PathBuf>,
    pub text: String,
}

/// What a command has to say, and the backlog that `--wait` would follow.
pub struct Given {
    pub text: String,
    pub folder: Option<BacklogDir>,
}

fn refuse_unfit(flags: &SessionFlags) -> Result<(), Refusal> {
    if flags.no_worktree {
        return Err(Refusal::usage(
            "Each task of a backlog has a worktree, so --no-worktree does not apply.",
        ));
    }
    if flags.land {
        return Err(Refusal::usage(
            "A backlog's tasks always land. To have them land on your branch, name it with --onto.",
        ));
    }
    if !flags.after.is_empty() {
        return Err(Refusal::usage(
            "--after is for a session. In a list, write `(after: NAME)` at the end of an item.",
        ));
    }
    Ok(())
}

fn name_of(source: &Source, giving: &Giving, form: Form) -> Result<String, Refusal> {
    let stem = source
        .file
        .as_ref()
        .and_then(|file| file.file_stem())
        .map(|stem| stem.to_string_lossy().chars().take(64).collect());
    let of_pipe = || {
        giving
            .name_of_pipe
            .clone()
            .unwrap_or(if form == Form::Import { "issues" } else { "tasks" }.to_owned())
    };
    name::checked(&giving.flags.name.clone().or(stem).unwrap_or_else(of_pipe))
}

/// The backlog that this list has made, or a new one with no tasks.
fn backlog_for(
    launcher: &Launcher,
    giving: &Giving,
    source: &Source,
    list: &List,
    git: &Git,
) -> Result<Backlog> {
    let (flags, name, common) = (&launcher.flags, name_of(source, giving, list.form)?, git.dirs()?.common);
    // Its tasks would be done twice if one that cannot be read were passed over.
    let mut all: Vec<Backlog> =
        super::all(&launcher.store).into_iter().map(|(_, backlog)| backlog).collect::<Result<_>>()?;
    all.retain(|it| {
        it.repository == git.top || Git::at(&it.repository).dirs().is_ok_and(|dirs| dirs.common == common)
    });
    let latest = |holds: &dyn Fn(&Backlog) -> bool| all.iter().rfind(|it| holds(it));
    let earlier = match giving.flags.name {
        Some(_) => latest(&|it| it.name.eq_ignore_ascii_case(&name)),
        None => latest(&|it| it.file.is_some() && it.file == source.file)
            .or_else(|| latest(&|it| is_same_list(&it.tasks, list)))
            .or_else(|| {
                latest(&|it| {
                    it.file.is_none() && source.file.is_none() && it.name.eq_ignore_ascii_case(&name)
                })
            }),
    };
    if let Some(earlier) = earlier {
        target::check_unchanged(earlier, giving.onto.as_deref(), flags)?;
        let has_moved = earlier.file.as_ref().is_some_and(|file| !file.exists()) && source.file.is_some();
        return Ok(Backlog {
            file: if has_moved { &source.file } else { &earlier.file }.clone(),
            ..earlier.clone()
        });
    }
    let route = if flags.pr { Route::PullRequest } else { Route::Land };
    let (branch, owns_branch) = target::choose(git, &name, giving.onto.as_deref(), flags)?;
    Ok(Backlog {
        id: new_id(),
        name,
        file: source.file.clone(),
        repository: git.top.clone(),
        cwd: launcher.context.cwd.clone(),
        branch,
        owns_branch,
        route,
        flags: SessionFlags::default().into(),
        path: String::new(),
        trusted_digest: None,
        secrets: Default::default(),
        created: Utc::now(),
        tasks: Vec::new(),
    })
}

fn add_tasks(backlog: &mut Backlog, folder: &BacklogDir, list: &List, source: &Source) -> Result<Changes> {
    let (store, mut log) = (&folder.store, LogReader::default());
    let log = log.read(folder)?;
    let has_started = |Task { session, .. }: &Task| {
        files::is_locked(&folder.starting_lock(session))
            || store.session(session).path.exists()
            || log.has_started(session)
    };
    let mut taken: HashSet<SessionId> = store
        .session_ids()
        .into_iter()
        .chain(backlog.tasks.iter().map(|task| task.session.clone()))
        .collect();
    let new_session = || loop {
        let id = SessionId::from(new_id());
        if taken.insert(id.clone()) {
            break id;
        }
    };
    // A tracker lists only some of its issues, and so may a pipe or a copy.
    let is_whole = source.file.is_some() && source.file == backlog.file && list.form == Form::Markdown;
    Ok(merge(&mut backlog.tasks, list, is_whole, has_started, new_session)?)
}

pub fn give(launcher: &Launcher, giving: &Giving, source: &Source) -> Result<Given> {
    let store = &launcher.store;
    refuse_unfit(&launcher.flags)?;
    if !giving.dry_run {
        fleet::refuse_agents(store, std::process::id(), "start a backlog")?;
        launcher.require_trust()?;
    }
    let git = Git::find(&launcher.context.cwd)
        .context("A backlog needs a git repository, and this folder is not in one")?;
    let in_source = |error: anyhow::Error| match error.downcast::<Refusal>() {
        Ok(Refusal::Usage(why)) => Refusal::usage(format!("{}: {why}", source.name)).into(),
        Ok(Refusal::Cannot(why)) => Refusal::cannot(format!("{}: {why}", source.name)).into(),
        Err(error) => error,
    };
    let mut text = source.text.clone();
    let secrets = Secrets::of(&launcher.context.environment).take_out([&mut text].into_iter());
    let parse = |tests: &[String]| List::parse(&text, tests).map_err(|refusal| in_source(refusal.into()));
    let lock = super::lock(store)?;
    let mut backlog = backlog_for(launcher, giving, source, &parse(&[])?, &git)?;
    let (folder, flags) = (store.backlog(&backlog.id), launcher.flags.clone());
    let (is_new, budget) = (!folder.exists(), flags.max_budget_usd);
    backlog.flags =
        SessionFlags { max_budget_usd: None, name: None, ..flags.or(backlog.flags.into()) }.into();
    backlog.secrets.extend(secrets);
    backlog.path = launcher.context.environment.get("PATH").unwrap_or_default().to_owned();
    backlog.trusted_digest = launcher.trusted_digest.clone().or(backlog.trusted_digest);
    let limits = if is_new {
        BacklogLimits { jobs: DEFAULT_JOBS, budget, is_paused: false }
    } else {
        folder.limits()?
    };
    let limits = BacklogLimits {
        jobs: giving.jobs.map_or(limits.jobs, usize::from),
        budget: budget.or(limits.budget),
        ..limits
    };

    let launcher = Launcher {
        context: launcher.context.in_folder(&backlog.cwd),
        flags: backlog.flags.clone().into(),
        ..launcher.clone()
    };
    // The default agent need not suit the flags, since every task may name another.
    let settings = if launcher.flags.agent.is_some() { launcher.check()?.0 } else { launcher.settings()? };
    let project = ProjectOnDisk::new(&launcher.context, &backlog.cwd, &settings);
    let tests: Vec<String> =
        project::checks(&project, Kind::Test).into_iter().map(|check| check.command).collect();
    let at_landing =
        if backlog.route == Route::Land { plan::at_landing(&project, &settings) } else { Vec::new() };
    let list = parse(&tests)?;
    if is_new && !list.has_open_items() {
        let what = if list.form == Form::Import {
            "it has no issues."
        } else {
            "it has no open items. Each is a line like `- [ ] The tests pass`."
        };
        return Err(in_source(Refusal::usage(what).into()));
    }

    let changes = add_tasks(&mut backlog, &folder, &list, source).map_err(in_source)?;
    let mut log = LogReader::default();
    let plan = plan::Plan::check(&backlog, log.read(&folder)?, limits, list.form, &launcher, giving.dry_run)
        .map_err(in_source)?;
    let mut remarks = [list.remarks.clone(), remarks(&backlog, &changes), at_landing].concat();
    if source.file != backlog.file && giving.flags.name.is_none() {
        remarks.push(format!("Most of this list is in backlog {} already, so it joins that. --name with another name starts it anew.", backlog.name));
    }
    if giving.dry_run {
        let lines = [plan.describe(&backlog, limits), remarks, vec!["Nothing was started.".to_owned()]];
        return Ok(Given { text: lines.concat().join("\n"), folder: None });
    }

    if backlog.route != Route::Land {
        forge::check_access(&launcher.context.in_folder(&git.top), &backlog.branch)?;
    }
    let is_new_night =
        !changes.added.is_empty() && (is_new || Observer::new(folder.clone()).look()?.progress.is_at_rest());
    if is_new_night && !is_new {
        folder.note(&Note::Settled)?;
    }
    let caution = is_new_night.then(|| target::prepare(&folder, &backlog)).transpose()?.flatten();
    folder.set_limits(limits)?;
    files::write_environment(&folder.environment_file()?, &launcher.context.environment)?;
    folder.save(&backlog)?;
    task::audit(&folder, &backlog, log.read(&folder)?)?;
    if plan.has_unstartable {
        folder.note(&Note::Retry)?;
    }
    drop(lock);
    runner::ensure_running(&folder)?;
    let added = match (changes.added.len() as u64, is_new) {
        (0, _) => "no new tasks".to_owned(),
        (added, true) => count(added, "task"),
        (added, false) => count(added, "new task"),
    };
    let mut lines = vec![format!("Backlog {}: {added}, {}.", backlog.name, plan::terms(&backlog, limits))];
    lines.extend(
        limits.is_paused.then(|| format!("It is paused. `fleetsh backlog resume {}` goes on.", backlog.id)),
    );
    lines.extend(remarks.into_iter().chain(plan.caution(&backlog)).chain(caution));
    Ok(Given { text: lines.join("\n"), folder: Some(folder) })
}

fn remarks(backlog: &Backlog, changes: &Changes) -> Vec<String> {
    let kinds = [
        (&changes.updated, "Changed before they started"),
        (&changes.too_late, "Reworded after they had started, so left as they were"),
        (&changes.moved, "Taken for tasks that have started, though their heading, parent or title is new"),
        (&changes.skipped, "Ticked or taken out, so no longer waited for"),
    ];
    let remark = |(places, what): (&Vec<usize>, &str)| {
        let names: Vec<String> = places.iter().map(|at| backlog.tasks[*at].name.clone()).collect();
        (!names.is_empty()).then(|| format!("{what}: {}.", listed(&names, 10)))
    };
    kinds.into_iter().filter_map(remark).collect()
}
