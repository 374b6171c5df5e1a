//! Going on from a copy of a conversation that an agent had without fleetsh.

use crate::{
    client::{
        self, SessionFlags,
        launch::{LaunchMode, Launched, Launcher, SessionKind},
    },
    driver::own_sessions::{Past, Wanted},
    fleet::{self, outside},
    id::new_id,
    store::SessionDir,
    workspace::turns::Turns,
};
use anyhow::{Result, bail};
use fleetsh_shared::{
    format::{
        turns::{Point, Resumption},
        wire::ToHost,
    },
    text::{head, one_line},
};
use std::{collections::HashSet, path::Path};

/// A shorter start of an id could be a slip of a session's name.
const SHORTEST_ID: usize = 8;

/// Those of this folder, less the ones that are fleetsh's own.
pub fn candidates(launcher: &Launcher) -> Result<Vec<(String, Past)>> {
    let (store, cwd) = (&launcher.store, &launcher.context.cwd);
    let mut own = HashSet::new();
    for row in fleet::list(store).iter().filter(|row| Path::new(&row.cwd) == cwd && row.has_agent) {
        let folder = store.session(&row.id);
        own.extend(folder.load().ok().and_then(|session| session.conversation().map(str::to_owned)));
        own.extend(
            Turns::of(&folder, cwd)
                .entries()
                .into_iter()
                .flatten()
                .filter_map(|entry| Some(entry.point?.conversation)),
        );
    }
    let mut all = outside::conversations(&launcher.check()?.0, &launcher.context, Wanted::In(cwd));
    all.retain(|(_, past)| !own.contains(&past.id));
    Ok(all)
}

/// `None` if no agent has a conversation of that id.
pub fn take_over(launcher: &Launcher, id: &str, mode: LaunchMode) -> Result<Option<SessionDir>> {
    let id = id.trim().to_lowercase();
    if id.len() < SHORTEST_ID {
        return Ok(None);
    }
    let found = outside::conversations(&launcher.check()?.0, &launcher.context, Wanted::Named(&id));
    let (agent, past) = match &found[..] {
        [] => return Ok(None),
        [only] => only,
        _ => bail!("`{id}` could be any of {} conversations. Give more of the id", found.len()),
    };
    if let Some(other) = launcher.flags.agent.as_ref().filter(|other| !other.eq_ignore_ascii_case(agent)) {
        bail!("That is a conversation of {agent}'s, so {other} cannot go on from it");
    }
    launcher.require_trust()?;
    let flags = SessionFlags { agent: Some(agent.clone()), ..launcher.flags.clone() };
    let Launched { folder, starting: _starting, .. } =
        Launcher { flags, ..launcher.clone() }.create("", mode, SessionKind::WithAgent)?;
    let cwd = folder.row().cwd;
    let note = match past.cwd == Path::new(&cwd) {
        true => String::new(),
        false => {
            format!("The project is now in {cwd}. Work only there, and leave {} alone.", past.cwd.display())
        }
    };
    let point = Point { agent: agent.clone(), conversation: past.id.clone(), message: None };
    Turns::of(&folder, cwd).set_resumption(Some(&Resumption {
        command: new_id(),
        point: Some(point),
        note,
        ..Resumption::default()
    }))?;
    let text = format!(
        "This goes on from a copy of {agent}'s conversation {:.8}: {}",
        past.id,
        one_line(&head(&past.prompt, 200))
    );
    client::call(&folder, &ToHost::FilesReplaced { text }).map(|_| Some(folder))
}

/// A session of fleetsh's, or else a new one from an agent's conversation.
pub fn find(launcher: &Launcher, wanted: &str, mode: LaunchMode) -> Result<SessionDir> {
    fleet::find(&launcher.store, wanted).or_else(|error| take_over(launcher, wanted, mode)?.ok_or(error))
}
