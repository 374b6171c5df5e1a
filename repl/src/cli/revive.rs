//! Carrying on with what a reboot interrupted.

use crate::{
    backlog, client, fleet,
    process::login_environment,
    schedule,
    store::{SessionDir, Store, files},
    terminal::say,
};
use anyhow::{Result, ensure};
use fleetsh_shared::{format::wire::ToHost, text::one_line};
use std::cell::LazyCell;

pub fn run(store: &Store) -> Result<()> {
    let (revived, failed) = sweep(store)?;
    if revived + failed == 0 {
        say("Nothing was interrupted.")?;
    }
    ensure!(failed == 0, "{failed} could not be revived");
    Ok(())
}

/// Gives how many sessions and backlogs were revived, and how many could not be.
pub fn sweep(store: &Store) -> Result<(u32, u32)> {
    let login = LazyCell::new(login_environment);
    let revive = |folder: &SessionDir| {
        let stored = folder.environment_file()?;
        if !stored.exists() {
            files::write_environment(&stored, &login.clone().with("PATH", folder.load()?.spec.path))?;
        }
        client::call(folder, &ToHost::Revive)
    };
    let (mut revived, mut failed) = (0, 0);
    // A backlog revives its own tasks.
    for row in fleet::list(store).iter().filter(|row| row.is_interrupted() && row.backlog.is_none()) {
        match revive(&store.session(&row.id)) {
            Ok(_) => revived += say(format!("Revived {} ({}).", row.id, one_line(&row.name))).map(|()| 1)?,
            Err(error) => {
                remark!("fleetsh: {}: {error:#}", row.id);
                failed += 1;
            }
        }
    }
    for folder in store.backlogs() {
        match backlog::runner::ensure_running(&folder) {
            Ok(true) => {
                revived += say(format!("Revived backlog {} ({}).", folder.id, one_line(&folder.load()?.name)))
                    .map(|()| 1)?
            }
            Ok(false) => {}
            Err(error) => {
                remark!("fleetsh: backlog {}: {error:#}", folder.id);
                failed += 1;
            }
        }
    }
    schedule::runner::ensure_running(store)?;
    Ok((revived, failed))
}
