//! Telling the user that a session needs them, or is done.

use super::{Scope, clients::Clients, mailbox::Mailbox};
use crate::{
    fleet::notice::{Notice, TIMEOUT},
    process::pipe::{Capture, Piped},
    store::Mark,
};
use fleetsh_shared::{
    format::{Row, wire::FromHost},
    model::Exit,
    session::{Input, Notification},
    text::one_line,
};
use tokio::task::JoinHandle;

pub struct Notifier {
    mailbox: Mailbox,
    running: Vec<JoinHandle<()>>,
}

impl Notifier {
    pub fn new(mailbox: Mailbox) -> Self {
        Self { mailbox, running: Vec::new() }
    }

    pub fn is_busy(&self) -> bool {
        self.running.iter().any(|task| !task.is_finished())
    }

    pub fn notify(&mut self, notification: &Notification, row: &Row, clients: &Clients, scope: Scope) {
        let Scope { folder, session, world } = scope;
        let ring = || {
            clients.broadcast(&FromHost::Ring {
                text: one_line(&format!("{}: {}", row.name, notification.text)),
            })
        };
        if row.backlog.is_some() {
            // Its backlog speaks for all of its tasks.
            return (!notification.is_routine).then(ring).unwrap_or_default();
        }
        // The mark is a convenience, and a full disk is reported elsewhere.
        let _ = if clients.has_followers() {
            folder.clear_mark(Mark::Unread)
        } else {
            folder.set_mark(Mark::Unread)
        };
        if clients.has_followers() && notification.is_routine {
            return;
        }
        ring();
        let mut settings = world.settings.notify.clone();
        if session.spec.headless {
            settings.desktop = Some(false);
        }
        let notice = Notice::new(row, &notification.text, &settings, &world.home);
        for argv in notice.commands.iter() {
            self.run(&notice, argv);
        }
    }

    fn run(&mut self, notice: &Notice, argv: &[String]) {
        let piped = Piped::spawn(&notice.context, argv, notice.input.clone(), Capture::Both);
        let mailbox = self.mailbox.clone();
        self.running.retain(|task| !task.is_finished());
        self.running.push(tokio::task::spawn_local(async move {
            match async { piped?.finish(TIMEOUT).await }.await {
                Ok((Exit::OK, _)) => {}
                failure => remark!("a notification failed: {failure:?}"),
            }
            // The host may have been staying only for this.
            mailbox.input(Input::Tick);
        }));
    }
}
