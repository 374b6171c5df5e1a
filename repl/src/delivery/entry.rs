//! One session's work, with all that committing and checking it needs.

use super::message;
use crate::{
    process::{ExecContext, SESSION_MARK, WORKER_MARK},
    settings::{Settings, trust},
    store::{Secrets, SessionDir, Store},
    workspace::{LOCATING_VARIABLES, worktree::Submission},
};
use anyhow::{Result, bail};
use fleetsh_shared::{
    format::delivery::PlacedCheck,
    model::{SessionId, Span},
    session::{Policy, Session},
    verify::{Check, GIT_CLEAN},
};

pub struct Entry {
    pub session: Session,
    pub submission: Submission,
    pub settings: Settings,
    /// The launching shell's environment, in the user's own folder.
    pub context: ExecContext,
    /// What the work was for, in the user's words.
    pub purpose: String,
    pub backlog: Option<String>,
    pub secrets: Secrets,
    /// The checks of its achieved goal, with their secrets concealed.
    gates: Vec<Check>,
}

/// The environment in which the user's git and `gh` run for a session. `owner` is whom the processes belong to.
pub fn users_context(folder: &SessionDir, session: &Session, owner: &SessionId) -> Result<ExecContext> {
    let environment = folder.launch_environment(&session.spec)?.with(SESSION_MARK, &**owner);
    let environment =
        LOCATING_VARIABLES.into_iter().chain([WORKER_MARK]).fold(environment, |all, name| all.without(name));
    Ok(ExecContext {
        cwd: session.spec.home().into(),
        environment: environment.with("GIT_TERMINAL_PROMPT", "0"),
    })
}

pub fn trusted_settings(store: &Store, session: &Session) -> Result<Settings> {
    let trust = trust::check_session(store, &session.spec)?;
    if let Some(obstacle) = trust.obstacle(session.spec.home().as_ref()) {
        bail!(obstacle);
    }
    Settings::load(store, trust.project())
}

/// A commit is clean by its nature, so that is not asked.
fn concealed_gates(session: &Session, secrets: &Secrets) -> Vec<Check> {
    let gates = message::achieved_goal(session).into_iter().flat_map(|goal| goal.terms().criteria.gates());
    gates
        .filter(|check| check.command != GIT_CLEAN)
        .map(|check| Check { command: secrets.conceal(&check.command), ..check.clone() })
        .collect()
}

impl Entry {
    /// `None` for a session whose worktree was given up, since it had no work.
    pub fn load(folder: &SessionDir, owner: &SessionId) -> Result<Option<Self>> {
        let session = folder.load()?;
        let settings = trusted_settings(&folder.store, &session)?;
        let Some(submission) = Submission::take(super::worktree_of(folder)?, &session)? else {
            return Ok(None);
        };
        let context = users_context(folder, &session, owner)?;
        // The session says which environment has its secrets. Only its checks get them back, never a commit's message.
        let secrets = Secrets::of(&context.environment);
        Ok(Some(Self {
            gates: concealed_gates(&folder.load_with(secrets.clone())?, &secrets),
            secrets,
            settings,
            context,
            purpose: message::purpose_of(&submission.worktree, &session),
            backlog: folder.backlog().map(|backlog| backlog.id),
            session,
            submission,
        }))
    }

    pub fn id(&self) -> &SessionId {
        &self.session.spec.id
    }

    pub fn timeout(&self) -> Span {
        self.settings.check_timeout.unwrap_or(Policy::default().check_timeout)
    }

    /// Where in the repository the session was launched.
    pub fn folder(&self) -> String {
        let inside = self.context.cwd.strip_prefix(&self.submission.worktree.state().repository);
        inside.map(|path| path.to_string_lossy().into_owned()).unwrap_or_default()
    }

    pub fn own_checks(&self) -> Vec<PlacedCheck> {
        self.gates
            .iter()
            .map(|check| PlacedCheck { folder: self.folder(), check: check.clone().into() })
            .collect()
    }
}
