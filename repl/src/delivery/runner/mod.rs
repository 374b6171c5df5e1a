//! The process that holds a queue's lock, and lands its entries until none is left.

mod claims;
mod round;
mod verdict;

use super::{
    checker::{Abandoned, Checker},
    entry::{Entry, trusted_settings},
    queue::Queue,
};
use crate::{
    process::{self, leaders, reaper},
    store::{ChangeListener, Store, files},
    workspace::{Branch, Checkouts, undo},
};
use anyhow::{Context, Result};
use fleetsh_shared::{
    format::delivery::{Claim, Report, Ticket},
    model::SessionId,
};
use round::Round;
use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
    time::{Duration, Instant, SystemTime},
};

const SHORTEST_WAIT: Duration = Duration::from_millis(200);

/// All that can let an entry go on which had to wait.
#[derive(PartialEq)]
struct Circumstances {
    tip: String,
    tickets: Vec<Ticket>,
    claims: Vec<Claim>,
    checkouts: Checkouts,
    stamps: Vec<Option<SystemTime>>,
}

struct Runner {
    store: Store,
    queue: Queue,
    checker: Checker,
    /// By ticket. Each is read once, so what lands is the work as it was then.
    entries: HashMap<String, Entry>,
    commands_seen: HashSet<(SessionId, String)>,
    /// The files of the user's that entries have waited for. Git says nothing of one that it ignores.
    in_the_way: BTreeSet<PathBuf>,
}

/// The lock is this process's stdin.
pub fn run(store: &Store, repository: &Path, branch: &str) -> Result<()> {
    process::detach_self()?;
    let queue = Queue::of(store, Branch::new(repository, branch))?;
    let (running, noted) = (queue.folder.join("running"), files::make_folder(queue.folder.join("leaders"))?);
    if running.exists() {
        // The last runner was killed, and its check may still be running.
        process::end_session(&queue.id, noted.clone());
        reaper::wait()?;
        crate::workspace::remove_tree(&queue.folder.join("checkout"))?;
    }
    files::create(&running)?;
    leaders::note_in(noted);
    undo::landing::recover(store)?;
    let checker = Checker::new(store, &queue.folder, &queue.id);
    Runner {
        store: store.clone(),
        queue,
        checker,
        entries: HashMap::new(),
        commands_seen: HashSet::new(),
        in_the_way: BTreeSet::new(),
    }
    .serve()?;
    std::fs::remove_file(running)?;
    undo::prune(store).map(drop)
}

impl Runner {
    fn serve(&mut self) -> Result<()> {
        let listener = ChangeListener::on(self.queue.tickets_folder());
        let (mut settled, mut since) = (None, Instant::now());
        loop {
            self.queue.wait_for_gathering()?;
            let tickets = self.queue.tickets()?;
            if tickets.is_empty() {
                return Ok(());
            }
            match self.look(tickets.clone()) {
                Ok(now) if settled.as_ref() == Some(&now) => {
                    listener.wait(SHORTEST_WAIT.max(since.elapsed() / 20))
                }
                Ok(now) => match self.work_through(&now) {
                    Ok(is_settled) => (settled, since) = (is_settled.then_some(now), Instant::now()),
                    Err(error) if error.is::<Abandoned>() => settled = None,
                    Err(error) => self.give_up(&tickets, &error)?,
                },
                Err(error) => self.give_up(&tickets, &error)?,
            }
        }
    }

    fn look(&self, tickets: Vec<Ticket>) -> Result<Circumstances> {
        let branch = &self.queue.branch;
        let checkouts = branch.checkouts()?;
        Ok(Circumstances {
            tip: branch.tip().with_context(|| format!("The branch {} is gone", branch.name))?,
            claims: claims::in_force(&self.store, &self.queue)?,
            stamps: checkouts.stamps(&self.in_the_way),
            checkouts,
            tickets,
        })
    }

    /// For trouble that is no one entry's.
    fn give_up(&self, tickets: &[Ticket], error: &anyhow::Error) -> Result<()> {
        let unanswered = self.queue.tickets()?;
        let mut tickets = tickets.iter().filter(|ticket| unanswered.contains(ticket));
        tickets.try_for_each(|ticket| self.queue.answer(ticket, Report::Failed(format!("{error:#}"))))
    }

    fn load_entries(&mut self, tickets: &[Ticket]) -> Result<()> {
        self.entries.retain(|id, _| tickets.iter().any(|ticket| ticket.id == *id));
        for ticket in
            tickets.iter().filter(|ticket| !self.entries.contains_key(&ticket.id)).collect::<Vec<_>>()
        {
            if self.commands_seen.insert((ticket.session.clone(), ticket.command.clone())) {
                self.checker.forget_failures();
                // The user may have mended a check in the settings. If they cannot be read, this entry says so.
                for entry in self.entries.values_mut() {
                    if let Ok(settings) = trusted_settings(&self.store, &entry.session) {
                        entry.settings = settings;
                    }
                }
            }
            match Entry::load(&self.store.session(&ticket.session), &self.queue.id) {
                Ok(Some(entry)) => drop(self.entries.insert(ticket.id.clone(), entry)),
                Ok(None) => self.queue.answer(ticket, Report::no_work())?,
                Err(error) => self.queue.answer(ticket, Report::Failed(format!("{error:#}")))?,
            }
        }
        Ok(())
    }

    /// Plays rounds until the circumstances have changed, or every entry has to wait. Gives whether it is the latter.
    fn work_through(&mut self, now: &Circumstances) -> Result<bool> {
        self.load_entries(&now.tickets)?;
        let mut waiting: Vec<(&Ticket, &Entry)> =
            now.tickets.iter().filter_map(|ticket| Some((ticket, self.entries.get(&ticket.id)?))).collect();
        // One that comes back from mending goes first, since others have waited for it.
        waiting.sort_by_key(|(ticket, _)| !now.claims.iter().any(|claim| claim.session == ticket.session));
        while !waiting.is_empty() {
            let (checker, in_the_way) = (&mut self.checker, &mut self.in_the_way);
            let round =
                Round { store: &self.store, queue: &self.queue, checker, now, in_the_way, told_at: None };
            let Some(rest) = round.play(waiting)? else { return Ok(false) };
            waiting = rest;
        }
        Ok(true)
    }
}
