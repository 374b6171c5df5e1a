//! Going back to after one of a session's turns, in that session or in a new one.

use crate::{
    client::{
        self, SessionFlags,
        launch::{LaunchMode, Launched, Launcher, SessionKind},
    },
    fleet,
    id::new_id,
    process::{ExecContext, refuse_worker},
    store::{SessionDir, journal::Reader},
    transcript,
    workspace::{
        turns::{Rewound, Turns},
        undo,
        worktree::{ForkedFiles, Worktree, some_of},
    },
};
use anyhow::{Context, Result, bail, ensure};
use fleetsh_shared::{
    format::{
        Row,
        review::TurnSummary,
        turns::{Point, Resumption},
        wire::ToHost,
    },
    model::{Event, GoalStatus, Refusal, Status},
    session::Session,
    text::{count, fit, listed, one_line, tail},
    view::transcript::Cell,
};
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

const TOLD_BYTES: usize = 30_000;

pub fn summaries(folder: &SessionDir) -> Result<Vec<TurnSummary>> {
    let (mut turns, mut starts): (Vec<TurnSummary>, Vec<u64>) = Default::default();
    // The turns that are in the files: now, and as each turn ended.
    let (mut standing, mut stood): (Vec<u32>, BTreeMap<u32, Vec<u32>>) = Default::default();
    for entry in Turns::of(folder, "").entries()? {
        if let Some(number) = entry.rewound_to {
            standing = stood.get(&number).cloned().unwrap_or_default();
            continue;
        }
        standing.push(entry.number);
        stood.insert(entry.number, standing.clone());
        match turns.last_mut().filter(|last| last.number == entry.number) {
            Some(last) => last.files = last.files.max(entry.changed_files()),
            None => {
                turns.push(TurnSummary {
                    number: entry.number,
                    files: entry.changed_files(),
                    title: entry.title,
                    ..TurnSummary::default()
                });
                starts.push(entry.seq);
            }
        }
    }
    for turn in &mut turns {
        turn.is_taken_back = !standing.contains(&turn.number);
    }
    let mut reader = Reader::open(&folder.journal())?;
    while let Some(record) = reader.next_record()? {
        if let (Event::Check { check }, Some(at)) =
            (record.event, starts.partition_point(|start| *start < record.seq).checked_sub(1))
        {
            // A check that was run again counts once.
            turns[at].checks.retain(|(command, _)| *command != check.command);
            turns[at].checks.push((check.command.clone(), check.passed()));
        }
    }
    Ok(turns)
}

pub fn list(folder: &SessionDir, width: usize) -> Result<String> {
    let turns = summaries(folder)?;
    ensure!(!turns.is_empty(), "This session has had no turn that has a checkpoint");
    Ok(turns
        .iter()
        .map(|turn| fit(&format!("{:>3}  {turn}", turn.number), width))
        .collect::<Vec<_>>()
        .join("\n"))
}

/// Turn 0 is the start. Of turns that passed as many checks, the latest is the best.
pub fn turn_named(folder: &SessionDir, typed: &str) -> Result<u32> {
    let (turns, lower) = (summaries(folder)?, typed.trim().to_lowercase());
    if lower == "best" {
        let best = turns.iter().filter(|turn| turn.passed() > 0).max_by_key(|turn| turn.passed());
        return Ok(best
            .context("No turn has passed a check, so none is the best. Give a turn's number")?
            .number);
    }
    let number: u32 = lower
        .trim_start_matches("turn")
        .trim()
        .parse()
        .map_err(|_| Refusal::usage(format!("`{typed}` is no turn. Give its number, or best.")))?;
    match (turns.first(), turns.last()) {
        (Some(first), Some(last)) if (first.number - 1..=last.number).contains(&number) => Ok(number),
        (Some(first), Some(last)) if first.number == last.number => {
            bail!("There is no turn {number}: this session has a checkpoint of turn {} only", last.number)
        }
        (Some(first), Some(last)) => bail!(
            "There is no turn {number}: this session has checkpoints of turns {} to {}",
            first.number,
            last.number
        ),
        _ => bail!("This session has had no turn that has a checkpoint"),
    }
}

fn point_after(turns: &Turns, number: u32) -> Result<Option<Point>> {
    if number == 0 {
        return Ok(turns.origin());
    }
    Ok(turns
        .entries()?
        .into_iter()
        .rfind(|entry| entry.rewind.is_none() && entry.number == number)
        .and_then(|entry| entry.point))
}

fn left_out(files: &[PathBuf]) -> String {
    if files.is_empty() {
        String::new()
    } else {
        format!(
            "\nLeft as it is now, since it was large, ignored or another session's too: {}",
            one_line(&some_of(files))
        )
    }
}

fn ensure_at_rest(row: &Row) -> Result<()> {
    let has_active_goal = row.goal.as_ref().is_some_and(|goal| goal.state == GoalStatus::Active);
    let is_at_work = row.status == Status::Running
        || row.request.is_some()
        || row.is_interrupted()
        || row.delivering
        || has_active_goal;
    ensure!(
        !is_at_work,
        "The session is at work. Stop it first, with Esc at its prompt or `fleetsh stop {}`",
        row.id
    );
    Ok(())
}

pub fn rewind(folder: &SessionDir, turn: &str) -> Result<String> {
    refuse_worker(Some(&folder.id), "rewind it")?;
    fleet::refuse_agents(&folder.store, std::process::id(), "rewind sessions")?;
    let (row, number) = (folder.row(), turn_named(folder, turn)?);
    ensure_at_rest(&row)?;
    ensure!(Path::new(&row.cwd).is_dir(), "The session's folder, {}, has gone", row.cwd);
    let (turns, replaces) = (Turns::of(folder, &row.cwd), folder.load()?.conversation().map(str::to_owned));
    let point = point_after(&turns, number)?;
    let when = if number == 0 { "before the first turn".to_owned() } else { format!("after turn {number}") };
    let resumption = |rewound: &Rewound| Resumption {
        command: new_id(),
        is_from_start: number == 0 && point.is_none(),
        point,
        replaces,
        note: String::new(),
        account: format!(
            "The user has put your work back as it was {when}, so what you did after that is gone.{}",
            match &rewound.files[..] {
                [] => String::new(),
                files => format!(" Read these files again before you rely on them: {}.", listed(files, 50)),
            }
        ),
    };
    let rewound = turns.rewind(number, resumption)?;
    let words = format!("Rewound {} to {when}.", count(rewound.files.len() as u64, "file"));
    let but = if rewound.left.is_empty() {
        String::new()
    } else {
        format!(", but for {}", one_line(&some_of(&rewound.left)))
    };
    client::call(folder, &ToHost::FilesReplaced { text: format!("The work is as it was {when}{but}.") })?;
    undo::prune(&folder.store)?;
    let files: String = rewound.files.iter().map(|file| format!("\n  {file}")).collect();
    let partial = match &rewound.partial[..] {
        [] => String::new(),
        paths => format!(
            "\nStill with the line endings or outputs that the turns gave it, since you have changed it too: {}",
            one_line(&some_of(paths))
        ),
    };
    Ok(format!("{words} `fleetsh undo` takes that back.{files}{}{partial}", left_out(&rewound.left)))
}

pub fn announce_undo(folder: &SessionDir) -> Result<()> {
    client::call(folder, &ToHost::FilesReplaced { text: "The rewind was undone.".to_owned() }).map(drop)
}

/// What was said up to the end of that turn, for an agent that cannot be given the conversation itself.
fn account_of(folder: &SessionDir, turns: &Turns, number: Option<u32>) -> Result<String> {
    let next = turns
        .entries()?
        .into_iter()
        .find(|entry| entry.rewind.is_none() && number.is_some_and(|it| entry.number > it));
    let cells = transcript::cells_before(folder, next.map_or(u64::MAX, |entry| entry.seq))?;
    let said = cells
        .iter()
        .filter(|cell| matches!(cell, Cell::Prompt(_) | Cell::Reply(_) | Cell::Output(_) | Cell::Note { .. }))
        .filter_map(Cell::markdown);
    let said = tail(&said.collect::<Vec<_>>().join("\n\n"), TOLD_BYTES);
    Ok(format!(
        "The work so far came of this conversation, in which \"You\" is the user.\n<conversation>\n{said}\n</conversation>"
    ))
}

fn launcher_like(folder: &SessionDir, Session { spec, .. }: &Session, base: String) -> Result<Launcher> {
    let options = spec.options.clone();
    let taken: Vec<String> = fleet::list(&folder.store).into_iter().map(|row| row.name).collect();
    let stem = fit(&spec.name, 50);
    let mut names =
        [format!("{stem}-fork")].into_iter().chain((2..).map(|number| format!("{stem}-fork-{number}")));
    let flags = SessionFlags {
        agent: spec.agent.clone(),
        name: names.find(|name| !taken.contains(name)),
        model: options.model,
        effort: options.effort,
        permission_mode: options.mode,
        add_dir: options.add_dirs,
        settings: options.settings,
        mcp_config: options.mcp_configs,
        plugin_dir: options.plugin_dirs,
        fallback: options.fallback,
        max_turns: options.max_turns,
        max_budget_usd: options.max_budget_usd,
        base: Some(base),
        ..SessionFlags::default()
    };
    let context = ExecContext { cwd: spec.home().into(), environment: folder.launch_environment(spec)? };
    Ok(Launcher { store: folder.store.clone(), flags, context, trusted_digest: spec.trusted_digest.clone() })
}

/// Gives the new session, and an account of it.
pub fn fork(folder: &SessionDir, turn: Option<&str>) -> Result<(SessionDir, String)> {
    let (session, number) = (folder.load()?, turn.map(|turn| turn_named(folder, turn)).transpose()?);
    let (cwd, turns) = (Path::new(&session.spec.cwd), Turns::of(folder, &session.spec.cwd));
    ensure!(!turns.is_open(), "A turn is under way. Wait for its end, or stop the session first");
    let files = ForkedFiles::of(folder, cwd, number)?;
    let at_end = session.spec.agent.clone().zip(session.conversation()).map(|(agent, id)| Point {
        agent,
        conversation: id.to_owned(),
        message: None,
    });
    let point = match number {
        Some(number) => point_after(&turns, number)?,
        None => turns.resumption().map_or(at_end, |pending| pending.point),
    };

    let launcher = launcher_like(folder, &session, files.base.clone())?;
    let Launched { folder: new, starting: _starting, .. } =
        launcher.create("", LaunchMode::Background, SessionKind::WithAgent)?;
    let fill = || {
        files.put_into(&mut Worktree::stored(&new)?.context("it has no worktree")?)?;
        let note = format!(
            "The project is now in {}. Work only there, and leave {} alone.",
            new.row().cwd,
            cwd.display()
        );
        Turns::of(&new, "").set_resumption(Some(&Resumption {
            command: new_id(),
            point,
            is_from_start: false,
            replaces: None,
            note,
            account: account_of(folder, &turns, number)?,
        }))
    };
    fill().inspect_err(|_| drop(client::discard(&new)))?;
    let words = format!(
        "Forked from {}{}.",
        one_line(&session.spec.name),
        number.map_or(String::new(), |number| format!(" after turn {number}"))
    );
    client::call(&new, &ToHost::FilesReplaced { text: words.clone() })?;
    let contested = match &files.contested[..] {
        [] => String::new(),
        paths => format!(
            "\nCounted as yours, since its work there cannot be told from your changes, and so will not land: {}",
            one_line(&some_of(paths))
        ),
    };
    let conflicted = match &files.conflicted[..] {
        [] => String::new(),
        paths => format!(
            "\nIn conflict with the branch, as it was before a later turn mended that: {}",
            one_line(&some_of(paths))
        ),
    };
    let account = format!(
        "{words} `fleetsh attach {}` opens it, with a worktree of its own and no goal.{}{contested}{conflicted}",
        new.id,
        left_out(&files.left)
    );
    Ok((new, account))
}
