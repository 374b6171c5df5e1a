//! `fleetsh land` and `fleetsh pr`. The sessions' hosts do the work, so it goes on if these are ended.

use super::grammar::Landing;
use crate::{
    client,
    delivery::{
        forge, landing_target,
        queue::{self, Queue},
        worktree_of,
    },
    fleet,
    id::new_id,
    process::{ExecContext, refuse_worker},
    store::{ChangeListener, Secrets, SessionDir, Store, journal::Snapshot},
    terminal::say,
    transcript::landing,
};
use anyhow::{Context, Result, ensure};
use fleetsh_shared::{
    format::{Record, Row, delivery::Order, wire::ToHost},
    model::{Event, Reason, Refusal, Route, Status, WorkState, exit_code},
    text::{last_lines, one_line, plain},
    view::rows,
};
use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

const SHOWN_OUTPUT_LINES: usize = 8;
const LOOK_FOR_TICKETS_EVERY: Duration = Duration::from_millis(10);

/// One session that has been given its order.
struct Follower {
    folder: SessionDir,
    /// The branch that the order named.
    onto: Option<String>,
    /// When it got the order.
    was_at_work: bool,
    /// The last record that has been read.
    read: u64,
    shown: String,
    last_notice: String,
    /// What its transcript has said of how it ended, and of what was left out.
    ending: Option<String>,
    remarks: Vec<String>,
}

fn named(folder: &SessionDir) -> String {
    one_line(&folder.row().name)
}

fn give_order(folder: &SessionDir, order: &Order) -> Result<Follower> {
    let was_at_work = folder.row().status == Status::Running;
    let reply = client::call(folder, &ToHost::Deliver { key: new_id() + &new_id(), order: order.clone() })?;
    let read = match reply.records.first() {
        Some(record) => record.seq,
        None => records_after(folder, 0, 1).last().map_or(0, |record| record.seq),
    };
    Ok(Follower {
        folder: folder.clone(),
        onto: order.onto.clone(),
        was_at_work,
        read,
        shown: String::new(),
        last_notice: String::new(),
        ending: None,
        remarks: Vec::new(),
    })
}

fn has_ended(row: &Row) -> bool {
    !row.delivering || !row.status.is_at_work()
}

/// The latest of them, oldest first.
fn records_after(folder: &SessionDir, seq: u64, most: usize) -> Vec<Record> {
    let Ok(journal) = Snapshot::open(&folder.journal(), Secrets::default()) else { return Vec::new() };
    let mut records: Vec<Record> = journal
        .records_newest_first()
        .map_while(Result::ok)
        .take_while(|it| it.seq > seq)
        .take(most)
        .collect();
    records.reverse();
    records
}

impl Follower {
    fn is_on_its_way(&self) -> bool {
        let row = self.folder.row();
        let has_open_goal = row.goal.as_ref().is_some_and(|goal| goal.clock_from.is_some());
        match row.reason {
            _ if has_open_goal || has_ended(&row) => false,
            Reason::Guards | Reason::LandingQueue => true,
            // It is measuring its work.
            Reason::Working => !self.was_at_work,
            _ => false,
        }
    }

    fn show_progress(&mut self, row: &Row) {
        let tell = |words: &str| remark!("{}: {}", one_line(&row.name), one_line(words));
        for Record { seq, event, .. } in records_after(&self.folder, self.read, usize::MAX) {
            self.read = seq;
            match event {
                Event::Landed { branch, commit, checks } => {
                    self.ending = Some(landing(&branch, &commit, &checks))
                }
                Event::LeftOut { text } => self.remarks.push(text),
                Event::Check { check } if !check.passed() => {
                    tell(&format!("`{}` {}", check.command, check.outcome()));
                    for line in last_lines(&plain(&check.output), SHOWN_OUTPUT_LINES).iter() {
                        remark!("  │ {line}");
                    }
                }
                Event::Notice { text } if !has_ended(row) => {
                    tell(&text);
                    self.last_notice = text;
                }
                _ => {}
            }
        }
        let words = match row.reason {
            Reason::Working => "its agent is at work".to_owned(),
            Reason::After => format!("it starts {}, which has to land first", row.detail),
            _ => row.detail.clone(),
        };
        if !has_ended(row) && words != self.shown && row.reason != Reason::Guards {
            tell(&words);
            self.shown = words;
        }
    }

    fn outcome(&self, row: &Row) -> Result<String, String> {
        self.bare_outcome(row).map(|words| [&[words], &self.remarks[..]].concat().join("\n  "))
    }

    /// How it ended, or why it needs a person.
    fn bare_outcome(&self, row: &Row) -> Result<String, String> {
        let work = row.work.clone().unwrap_or_default();
        match work.state {
            _ if row.delivering || matches!(row.reason, Reason::NotDelivered | Reason::Stopped) => {}
            WorkState::Pr => return Ok(work.url.unwrap_or_default()),
            WorkState::Landed if self.onto.is_none() || self.onto == work.branch => {
                return Ok(self.ending.clone().unwrap_or(format!(
                    "Its work has landed on {} already.",
                    work.branch.unwrap_or_default()
                )));
            }
            WorkState::None => return Ok("It has no work to deliver.".to_owned()),
            _ => return Err("Its work stays in its worktree.".to_owned()),
        }
        let goal = row.goal.as_ref().filter(|goal| goal.state.blocking_reason().is_some());
        Err(match (goal.and_then(|goal| goal.reason.as_ref()), row.reason) {
            (Some(reason), _) => format!("Its goal is not achieved. {reason}"),
            (_, Reason::NotDelivered) => row.detail.clone(),
            (_, Reason::LandingHeld) if self.last_notice.contains(&row.detail) => {
                "It waits in the queue.".to_owned()
            }
            (_, Reason::LandingHeld) => format!("It waits in the queue: {}.", row.detail),
            (_, Reason::Stopped) => "It was stopped.".to_owned(),
            _ => rows::label(row),
        })
    }
}

/// Waits until none of the sessions is still on its way to a queue. One that has work to do first is not waited for.
fn gather(store: &Store, followers: &[Follower], command: &str) {
    let (started, mut awaited) = (Instant::now(), Vec::from_iter(followers));
    while !awaited.is_empty() && started.elapsed() < queue::MAX_GATHERING {
        std::thread::sleep(LOOK_FOR_TICKETS_EVERY);
        let in_line = queue::sessions_in_line(store, command);
        awaited.retain(|it| !in_line.contains(&it.folder.id) && it.is_on_its_way());
    }
}

/// Gives each one's name and outcome.
fn follow(store: &Store, mut followers: Vec<Follower>) -> Result<Vec<(String, Result<String, String>)>> {
    let (listener, mut outcomes) = (ChangeListener::listen(store)?, Vec::new());
    loop {
        for mut follower in std::mem::take(&mut followers) {
            let row = follower.folder.row();
            ensure!(follower.folder.path.exists(), "Session {} has been removed", follower.folder.id);
            follower.show_progress(&row);
            if has_ended(&row) {
                outcomes.push((one_line(&row.name), follower.outcome(&row)));
            } else {
                followers.push(follower);
            }
        }
        if followers.is_empty() {
            return Ok(outcomes);
        }
        listener.wait(Duration::MAX);
    }
}

fn allow_copies(store: &Store, folders: &[SessionDir], paths: &[PathBuf]) -> Result<()> {
    if paths.is_empty() {
        return Ok(());
    }
    fleet::refuse_agents(store, std::process::id(), "let your files be delivered")?;
    let worktrees = folders.iter().map(worktree_of).collect::<Result<Vec<_>>>()?;
    for path in paths {
        ensure!(
            worktrees.iter().any(|worktree| worktree.has_file(path)),
            "The work has no file {}. Give --allow a path from the top of the repository",
            path.display()
        );
    }
    worktrees.iter().try_for_each(|worktree| worktree.allow_copies(paths))
}

pub fn land(store: &Store, Landing { ids, onto, again, allow, no_wait }: Landing) -> Result<u8> {
    let (mut folders, mut holds) = (Vec::<SessionDir>::new(), Vec::new());
    for id in &ids {
        let folder = fleet::find(store, id)?;
        refuse_worker(Some(&folder.id), "land its own work")?;
        let branch = worktree_of(&folder)
            .and_then(|it| landing_target(&it, onto.as_deref()))
            .with_context(|| named(&folder))?;

        holds.push(Queue::of(store, branch)?.hold_for_gathering()?);
        if folders.iter().all(|known| known.id != folder.id) {
            folders.push(folder);
        }
    }
    allow_copies(store, &folders, &allow)?;
    let (order, mut followers, mut outcomes) = (
        Order { route: Route::Land, onto, again, command: new_id(), position: None },
        Vec::new(),
        Vec::new(),
    );
    for (position, folder) in (0..).zip(&folders) {
        let worktree = worktree_of(folder)?;
        if !worktree.exists()
            && let Some(landed) =
                worktree.landed()?.filter(|it| order.onto.as_ref().is_none_or(|onto| *onto == it.branch))
        {
            let words = format!("Its work has landed on {} already.", landed.branch);
            let why = "Its worktree has been given up, so only `git revert` or `git cherry-pick` can bring it again.";
            outcomes.push((named(folder), if again { Err(why.to_owned()) } else { Ok(words) }));
            continue;
        }
        match give_order(folder, &Order { position: Some(position), ..order.clone() }) {
            Ok(follower) => followers.push(follower),
            Err(error) => outcomes.push((named(folder), Err(error.downcast::<Refusal>()?.to_string()))),
        }
    }
    if followers.len() > 1 {
        gather(store, &followers, &order.command);
    }
    drop(holds);
    if no_wait {
        outcomes.extend(
            followers.iter().map(|it| (named(&it.folder), Ok("It has been sent to land.".to_owned()))),
        );
    } else {
        outcomes.extend(follow(store, followers)?);
    }
    for (name, outcome) in &outcomes {
        match outcome {
            Ok(words) => say(plain(&format!("{name}: {words}")))?,
            Err(why) => remark!("fleetsh: {name} has not landed. {}", plain(why)),
        }
    }
    Ok(if outcomes.iter().all(|(_, outcome)| outcome.is_ok()) {
        exit_code::OK
    } else {
        exit_code::NEEDS_PERSON
    })
}

pub fn pull_request(folder: &SessionDir, order: &Order, allow: &[PathBuf]) -> Result<u8> {
    refuse_worker(Some(&folder.id), "publish its own work")?;
    allow_copies(&folder.store, std::slice::from_ref(folder), allow)?;
    let worktree = worktree_of(folder)?;
    let environment = folder.launch_environment(&folder.load()?.spec)?;
    forge::check_access(
        &ExecContext { cwd: worktree.checkout().top, environment },
        &forge::base_of(&worktree, order.onto.as_deref())?,
    )?;
    let outcome = match give_order(folder, order) {
        Ok(follower) => follow(&folder.store, vec![follower])?.pop().context("it gave no answer")?.1,
        Err(error) => Err(error.downcast::<Refusal>()?.to_string()),
    };
    match outcome {
        Ok(words) => say(plain(&words)).map(|()| exit_code::OK),
        Err(why) => {
            remark!("fleetsh: {}", plain(&why));
            Ok(exit_code::NEEDS_PERSON)
        }
    }
}
