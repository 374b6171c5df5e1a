//! Telling the user that a session needs them, or is done.

use super::{Scope, clients::Clients, mailbox::Mailbox};
use crate::{
    process::{
        self, ExecContext, SESSION_MARK,
        pipe::{Capture, Piped},
    },
    store::Mark,
};
use fleetsh_shared::{
    format::{Row, wire::FromHost},
    model::{Exit, Span},
    session::{Input, Notification},
    text::one_line,
};
use tokio::task::JoinHandle;

const TIMEOUT: Span = Span::seconds(20);

pub struct Notifier {
    mailbox: Mailbox,
    running: Vec<JoinHandle<()>>,
}

/// The words go as arguments, so they stay text.
fn desktop_command(context: &ExecContext, title: &str, body: &str) -> Option<Vec<String>> {
    let without_markup = body.replace('&', "&amp;").replace('<', "&lt;");
    let words: &[&str] = if cfg!(target_os = "macos") {
        let script = "display notification (item 2 of argv) with title (item 1 of argv)";
        &["osascript", "-e", "on run argv", "-e", script, "-e", "end run", title, body]
    } else {
        ["DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS"]
            .iter()
            .find_map(|name| context.environment.get(name))?;
        &["notify-send", "--app-name=fleetsh", "--", title, &without_markup]
    };
    Some(words.iter().map(|word| (*word).to_owned()).collect())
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
        // The mark is a convenience, and a full disk is reported elsewhere.
        let _ = if clients.has_followers() {
            folder.clear_mark(Mark::Unread)
        } else {
            folder.set_mark(Mark::Unread)
        };
        if clients.has_followers() && notification.is_routine {
            return;
        }
        let (name, text) = (one_line(&row.name), one_line(&notification.text));
        clients.broadcast(&FromHost::Ring { text: format!("{name}: {text}") });

        let mut context = world.home.with([
            ("FLEETSH_ID", &*row.id),
            ("FLEETSH_NAME", &name),
            ("FLEETSH_MESSAGE", &text),
            ("FLEETSH_STATUS", row.status.name()),
        ]);
        // The command acts for the user, and outlives a stop.
        context.environment = context.environment.without(SESSION_MARK);
        if !context.cwd.is_dir() {
            // That the project's folder has gone may be the very news.
            context.cwd = "/".into();
        }
        let settings = &world.settings.notify;
        let wants_desktop = settings.desktop.unwrap_or(true) && !session.spec.headless;
        let desktop = desktop_command(&context, &format!("fleetsh: {name}"), &text).filter(|_| wants_desktop);
        for argv in desktop.into_iter().chain(settings.command.as_deref().map(process::sh)) {
            self.run(&context, &argv, row);
        }
    }

    fn run(&mut self, context: &ExecContext, argv: &[String], row: &Row) {
        let piped = Piped::spawn(context, argv, serde_json::to_string(row).ok(), Capture::Both);
        let mailbox = self.mailbox.clone();
        self.running.retain(|task| !task.is_finished());
        self.running.push(tokio::task::spawn_local(async move {
            match async { piped?.finish(TIMEOUT).await }.await {
                Ok((Exit::OK, _)) => {}
                failure => eprintln!("a notification failed: {failure:?}"),
            }
            // The host may have been staying only for this.
            mailbox.input(Input::Tick);
        }));
    }
}
