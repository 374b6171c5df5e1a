//! The agent view in a plain terminal.

use super::{feed::Feed, remote};
use crate::{
    process::own_path,
    store::Store,
    terminal::{self, Raw},
};
use anyhow::{Context, Result};
use crossterm::event::{self, Event, KeyCode, KeyEventKind, KeyModifiers, MouseButton, MouseEventKind};
use fleetsh_shared::{
    view::{Action, Address, Key, Purpose, View, rows::label},
    wire::{Changes, MAX_MESSAGE_BYTES},
};
use std::{
    collections::HashSet,
    io::{BufRead, BufReader, Read, Write},
    os::unix::net::UnixStream,
    path::PathBuf,
    process::{Command, Stdio},
    sync::{Arc, mpsc},
    time::Duration,
};

const ENTER: &str = "\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?1000h\x1b[?1006h\x1b[?2004h";
const REDRAW_EVERY: Duration = Duration::from_secs(15);
const RETRY_HOST_AFTER: Duration = Duration::from_secs(3);

enum News {
    Changes(Option<String>, Box<Changes>),
    Unreachable(String, String),
    Finished(Purpose, Result<String, String>),
}

#[derive(Clone)]
struct Courier(mpsc::Sender<News>, Arc<UnixStream>);

impl Courier {
    /// Gives whether the view is still open.
    fn bring(&self, news: News) -> bool {
        self.0.send(news).is_ok() && (&*self.1).write_all(&[0]).is_ok()
    }
}

#[derive(Debug, Clone, Default)]
pub struct Setup {
    pub session_flags: Vec<String>,
    pub folder: Option<PathBuf>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Choice {
    Attach(Address),
    Back,
    Quit,
}

fn key_of(event: Event) -> Option<Key> {
    Some(match event {
        Event::Paste(text) => Key::Paste(text),
        Event::Mouse(mouse) => match mouse.kind {
            MouseEventKind::Down(MouseButton::Left) => Key::Click { line: mouse.row.into() },
            MouseEventKind::ScrollUp => Key::WheelUp,
            MouseEventKind::ScrollDown => Key::WheelDown,
            _ => return None,
        },
        Event::Key(key) if key.kind != KeyEventKind::Release => match key.code {
            KeyCode::Char('h') if key.modifiers.contains(KeyModifiers::CONTROL) => Key::Backspace,
            KeyCode::Char('j') if key.modifiers.contains(KeyModifiers::CONTROL) => Key::Enter,
            KeyCode::Char(c) if key.modifiers.contains(KeyModifiers::CONTROL) => Key::Ctrl(c),
            KeyCode::Char(c) => Key::Char(c),
            KeyCode::Up => Key::Up,
            KeyCode::Down => Key::Down,
            KeyCode::Left => Key::Left,
            KeyCode::Right => Key::Right,
            KeyCode::PageUp => Key::PageUp,
            KeyCode::PageDown => Key::PageDown,
            KeyCode::Home => Key::Home,
            KeyCode::End => Key::End,
            KeyCode::Enter => Key::Enter,
            KeyCode::Esc => Key::Esc,
            KeyCode::Tab => Key::Tab,
            KeyCode::Backspace => Key::Backspace,
            KeyCode::Delete => Key::Delete,
            _ => return None,
        },
        _ => return None,
    })
}

fn run_command(purpose: Purpose, arguments: Vec<String>, courier: Courier) {
    std::thread::spawn(move || {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let output = Command::new(own_path())
            .args(arguments)
            .stdin(Stdio::null())
            .output()
            .map_err(|error| error.to_string());
        courier.bring(News::Finished(
            purpose,
            output.and_then(
                |it| if it.status.success() { Ok(text(&it.stdout)) } else { Err(text(&it.stderr)) },
            ),
        ));
    });
}

/// Gives why the link ended.
fn follow_host(store: &Store, host: &str, courier: &Courier) -> Result<String> {
    let mut ssh =
        remote::command(store, host, &["feed".to_owned(), "--follow".to_owned()], remote::Link::Unattended)?;
    let mut child = ssh
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .context("cannot run ssh")?;
    let (mut output, mut line) =
        (BufReader::new(child.stdout.take().context("ssh has no pipe")?), Vec::new());
    while output.by_ref().take(MAX_MESSAGE_BYTES as u64).read_until(b'\n', &mut line)? > 0 {
        // A login script may print a greeting first.
        if serde_json::from_slice(&line)
            .is_ok_and(|changes| !courier.bring(News::Changes(Some(host.to_owned()), changes)))
        {
            child.kill()?;
        }
        line.clear();
    }
    Ok(String::from_utf8_lossy(&child.wait_with_output()?.stderr)
        .lines()
        .last()
        .unwrap_or("the link closed")
        .to_owned())
}

fn watch_host(store: Store, host: String, courier: Courier) {
    std::thread::spawn(move || {
        let mut why = "connecting".to_owned();
        while courier.bring(News::Unreachable(host.clone(), why.clone())) {
            if why != "connecting" {
                std::thread::sleep(RETRY_HOST_AFTER);
            }
            why = follow_host(&store, &host, &courier).unwrap_or_else(|error| format!("{error:#}"));
        }
    });
}

/// Shows the view until the user chooses where to go.
pub fn show(
    store: &Store,
    setup: &Setup,
    selected: Option<Address>,
    complaint: Option<&str>,
) -> Result<Choice> {
    let mut view = View::default();
    (view.session_flags, view.home) =
        (setup.session_flags.clone(), store.home.to_string_lossy().into_owned());
    let (sender, news) = mpsc::channel();
    let (knock, mut door) = UnixStream::pair()?;
    let courier = Courier(sender, Arc::new(knock));
    let mut feed = Feed::new(store, "", "")?;
    feed.folder.clone_from(&setup.folder);
    courier.bring(News::Changes(None, Box::new(feed.next(Duration::ZERO))));
    let local = courier.clone();
    std::thread::spawn(move || while local.bring(News::Changes(None, Box::new(feed.next(REDRAW_EVERY)))) {});
    view.arrive(selected);
    complaint.into_iter().for_each(|text| view.complain(text));

    let raw = Raw::enter(ENTER)?;
    let (mut shown, mut hosts) = (Vec::new(), HashSet::new());
    loop {
        for item in news.try_iter() {
            match item {
                News::Changes(host, changes) => {
                    for name in changes
                        .surroundings
                        .hosts
                        .iter()
                        .filter(|name| host.is_none() && hosts.insert((*name).clone()))
                    {
                        watch_host(store.clone(), name.clone(), courier.clone());
                    }
                    for row in view.apply(host.as_deref(), *changes) {
                        terminal::write(&terminal::notification(&format!("{}: {}", row.name, label(&row))))?;
                    }
                }
                News::Unreachable(host, why) => view.fleet.lose(&host, &why),
                News::Finished(purpose, result) => view.finished(purpose, result),
            }
        }
        if let Some(Action::Run(purpose, arguments)) = view.refresh() {
            run_command(purpose, arguments, courier.clone());
        }
        draw(&mut view, &mut shown)?;
        let ready = raw.wait(Some(&door), Some(REDRAW_EVERY))?;
        if ready.other {
            let _ = door.read(&mut [0; 256])?;
        }
        shown.truncate(if ready.resized { 0 } else { usize::MAX });
        while event::poll(Duration::ZERO)? {
            match key_of(event::read()?).and_then(|key| view.press(key)) {
                Some(Action::Run(purpose, arguments)) => run_command(purpose, arguments, courier.clone()),
                Some(Action::Attach(address)) => return Ok(Choice::Attach(address)),
                Some(Action::Back) => return Ok(Choice::Back),
                Some(Action::Quit) => return Ok(Choice::Quit),
                None => {}
            }
        }
    }
}

/// Writes only the lines that differ.
fn draw(view: &mut View, shown: &mut Vec<String>) -> Result<()> {
    let size = terminal::size();
    let frame = view.draw(size.cols.into(), size.rows.into(), terminal::palette(), chrono::Utc::now());
    let changed = frame.iter().enumerate().filter(|(at, line)| shown.get(*at) != Some(line));
    terminal::write(&changed.map(|(at, line)| format!("\x1b[{}H\x1b[K{line}", at + 1)).collect::<String>())?;
    *shown = frame;
    Ok(())
}
