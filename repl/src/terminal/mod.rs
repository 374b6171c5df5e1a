//! The user's terminal, which is left sane however fleetsh ends.

pub mod alternate;

use anyhow::{Context, Result};
use crossterm::event::{self, Event};
use fleetsh_shared::{
    format::wire::Size,
    text::{head, one_line},
    view::paint::Palette,
};
use nix::{
    errno::Errno,
    poll::{PollFd, PollFlags, PollTimeout, poll},
    sys::{
        signal::{self, SigHandler, Signal},
        termios::{self, OutputFlags, SetArg, Termios},
    },
};
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGWINCH};
use std::{
    io::{IsTerminal, Read, Write, stdin, stdout},
    os::{fd::AsFd, unix::net::UnixStream},
    process::{Command, ExitStatus},
    sync::{
        Mutex, MutexGuard, OnceLock, PoisonError,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

/// The cursor is saved first, because resetting the scroll region moves it.
const RESET_MODES: &str = "\x1b7\x1b[r\x1b[?6l\x1b8\x1b[0m\x1b[?25h\x1b[?7h\x1b[?1l\x1b>\x1b[4l\
    \x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?1006l\x1b[?2004l\x1b[>4;0m\x1b[0 q";

const SAVE_TITLE: &str = "\x1b[22;2t";
const RESTORE_TITLE: &str = "\x1b[23;2t";
/// Asks for pastes to be marked, and for keys such as Shift-Enter to be told from plain ones.
pub const PROMPT_MODES: &str = "\x1b[?2004h\x1b[>4;1m";
pub const LEAVE_PROMPT_MODES: &str = "\x1b[?2004l\x1b[>4;0m";

/// Undoes every mode that a program or a view may have set.
fn reset() -> String {
    ["\x1b[?2026l\x1b[<99u", alternate::leave(), RESET_MODES].concat()
}

pub fn is_interactive() -> bool {
    stdin().is_terminal() && stdout().is_terminal()
}

pub fn size() -> Size {
    let known = crossterm::terminal::window_size().ok().filter(|size| size.columns > 0 && size.rows > 0);
    known.map_or(Size { rows: 24, cols: 80 }, |size| Size { rows: size.rows, cols: size.columns })
}

pub fn palette_of(stream: &impl IsTerminal) -> Option<Palette> {
    let is_refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
        || std::env::var("TERM").is_ok_and(|term| term == "dumb");
    (stream.is_terminal() && !is_refused).then_some(Palette::TERMINAL)
}

pub fn palette() -> Option<Palette> {
    palette_of(&stdout())
}

pub fn write(text: &(impl AsRef<[u8]> + ?Sized)) -> Result<()> {
    let mut out = stdout().lock();
    out.write_all(text.as_ref())?;
    Ok(out.flush()?)
}

/// Prints a line, and gives an error where `println!` would panic, as on a closed pipe.
pub fn say(line: impl std::fmt::Display) -> Result<()> {
    write(&format!("{line}\n"))
}

pub fn title(text: &str) -> String {
    format!("\x1b]2;{}\x07", head(&one_line(text), 100))
}

/// A bell, and the notification that terminals such as iTerm2, kitty and Ghostty show.
pub fn notification(text: &str) -> String {
    format!("\x1b]9;fleetsh: {}\x1b\\\x07", head(&one_line(text), 200))
}

/// `None` at the end of input, or on a bare Enter.
pub fn read_line(question: &str) -> Result<Option<String>> {
    Ok(rustyline::DefaultEditor::new()?
        .readline(question)
        .ok()
        .map(|line| line.trim().to_owned())
        .filter(|line| !line.is_empty()))
}

/// Asks until the answer is one of `words`, or its start. Gives that word's first letter.
pub fn ask(question: &str, words: &[&str]) -> Result<Option<char>> {
    while let Some(typed) = read_line(question)? {
        if let Some(word) = words.iter().find(|word| word.starts_with(&typed.to_lowercase())) {
            return Ok(word.chars().next());
        }
    }
    Ok(None)
}

/// The settings and modes of each `Raw` there is. The last is in force.
fn layers() -> MutexGuard<'static, Vec<(Termios, String)>> {
    static LAYERS: Mutex<Vec<(Termios, String)>> = Mutex::new(Vec::new());
    LAYERS.lock().unwrap_or_else(PoisonError::into_inner)
}

static RESUMPTIONS: AtomicU32 = AtomicU32::new(0);

/// How often the process has been continued after a stop, which leaves the screen to be drawn again.
pub fn resumptions() -> u32 {
    RESUMPTIONS.load(Ordering::Relaxed)
}

/// While the process was stopped, a shell has had the terminal and set its own modes.
fn resume(mut resizes: &UnixStream) -> Result<()> {
    if let Some((settings, modes)) = layers().last()
        && nix::unistd::tcgetpgrp(stdin())? == nix::unistd::getpgrp()
    {
        termios::tcsetattr(stdin(), SetArg::TCSANOW, settings)?;
        nix::unistd::write(stdout(), modes.as_bytes())?;
        RESUMPTIONS.fetch_add(1, Ordering::Relaxed);
        resizes.write_all(&[0])?;
    }
    Ok(())
}

/// Sets up, once, the handling of signals. Gives the socket that becomes readable on a resize.
fn handle_signals(original: &Termios) -> Result<&'static UnixStream> {
    static RESIZES: OnceLock<UnixStream> = OnceLock::new();
    if let Some(resizes) = RESIZES.get() {
        return Ok(resizes);
    }
    let (resizes, writer) = UnixStream::pair()?;
    signal_hook::low_level::pipe::register(SIGWINCH, writer.try_clone()?)?;
    // The prompt is woken with SIGINT, which may land just after it has returned.
    signal_hook::flag::register(SIGINT, Default::default())?;
    let (mut signals, original) =
        (signal_hook::iterator::Signals::new([SIGTERM, SIGHUP, SIGQUIT, SIGCONT])?, original.clone());
    std::thread::spawn(move || {
        let mut signal = SIGCONT;
        while signal == SIGCONT {
            signal = signals.forever().next().unwrap_or(SIGTERM);
            // If this fails, the terminal has gone.
            let _ = (signal == SIGCONT).then(|| resume(&writer));
        }
        let _ = (
            nix::unistd::write(stdout(), reset().as_bytes()),
            termios::tcsetattr(stdin(), SetArg::TCSANOW, &original),
        );
        std::process::exit(128 + signal);
    });
    Ok(RESIZES.get_or_init(|| resizes))
}

/// For the time in which the editor has a handler of its own. It puts the earlier one back when it returns.
#[expect(unsafe_code, reason = "no crate has a safe way to remove another's handler")]
pub fn ignore_resizes() {
    // SAFETY: the default action runs no code of this program's.
    let _ = unsafe { signal::signal(Signal::SIGWINCH, SigHandler::SigDfl) };
}

#[derive(Debug, Default)]
pub struct Ready {
    pub keys: bool,
    pub other: bool,
    pub resized: bool,
}

/// Raw mode, until it is dropped.
#[derive(Debug)]
pub struct Raw {
    before: Termios,
    resizes: &'static UnixStream,
    purpose: Purpose,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Lines,
    Screen,
}

impl Raw {
    fn new(purpose: Purpose, modes: &str) -> Result<Self> {
        let before = termios::tcgetattr(stdin()).context("This needs a terminal")?;
        let (resizes, mut raw) = (handle_signals(&before)?, before.clone());
        termios::cfmakeraw(&mut raw);
        raw.output_flags.set(OutputFlags::OPOST, purpose == Purpose::Lines);
        termios::tcsetattr(stdin(), SetArg::TCSADRAIN, &raw)?;
        layers().push((raw, modes.to_owned()));
        Ok(Self { before, resizes, purpose })
    }

    /// For printing lines between reads of the prompt.
    pub fn for_lines() -> Result<Self> {
        let raw = Self::new(Purpose::Lines, PROMPT_MODES)?;
        write(SAVE_TITLE)?;
        Ok(raw)
    }

    /// For a whole screen, which begins with `modes`.
    pub fn enter(modes: &str) -> Result<Self> {
        let raw = Self::new(Purpose::Screen, modes)?;
        alternate::Watcher::default().note(modes.as_bytes());
        write(modes)?;
        Ok(raw)
    }

    /// Runs a program on the terminal as the user had it.
    pub fn lend(&self, program: &mut Command) -> Result<ExitStatus> {
        let raw = termios::tcgetattr(stdin())?;
        termios::tcsetattr(stdin(), SetArg::TCSADRAIN, &self.before)?;
        let own = std::mem::take(&mut *layers());
        let status = program.status();
        *layers() = own;
        termios::tcsetattr(stdin(), SetArg::TCSADRAIN, &raw)?;
        Ok(status?)
    }

    pub fn wait(&self, other: Option<&UnixStream>, at_most: Option<Duration>) -> Result<Ready> {
        let keys = stdin();
        let sources = [keys.as_fd(), self.resizes.as_fd()].into_iter().chain(other.map(AsFd::as_fd));
        let mut sources: Vec<PollFd> = sources.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
        match poll(&mut sources, at_most.and_then(|it| it.try_into().ok()).unwrap_or(PollTimeout::NONE)) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
        anyhow::ensure!(
            !sources[0].revents().is_some_and(|it| it.contains(PollFlags::POLLHUP)),
            "the terminal has closed"
        );
        let is_ready = |at: usize| sources.get(at).and_then(PollFd::any).unwrap_or(false);
        if is_ready(1) {
            let _ = (&mut &*self.resizes).read(&mut [0; 64])?;
        }
        Ok(Ready { keys: is_ready(0), resized: is_ready(1), other: is_ready(2) })
    }
}

impl Drop for Raw {
    fn drop(&mut self) {
        layers().pop();
        // If these fail, the terminal has gone.
        let _ = write(&if self.purpose == Purpose::Screen {
            reset()
        } else {
            [LEAVE_PROMPT_MODES, RESTORE_TITLE].concat()
        });
        let _ = termios::tcsetattr(stdin(), SetArg::TCSADRAIN, &self.before);
    }
}

/// The next key, paste or click, if one is there now.
pub fn next_event() -> Result<Option<Event>> {
    if !event::poll(Duration::ZERO)? {
        return Ok(None);
    }
    let event = event::read()?;
    // crossterm forgets keys that it learns of together with a resize. Setting the modes again announces them anew.
    if matches!(event, Event::Resize(..)) {
        termios::tcsetattr(stdin(), SetArg::TCSANOW, &termios::tcgetattr(stdin())?)?;
    }
    Ok(Some(event))
}

/// Whether there is something to read within `patience`.
pub fn is_readable(source: &impl AsFd, patience: Duration) -> bool {
    poll(
        &mut [PollFd::new(source.as_fd(), PollFlags::POLLIN)],
        patience.try_into().unwrap_or(PollTimeout::MAX),
    )
    .is_ok_and(|ready| ready > 0)
}

/// Waits until one of them has something to read, and gives its place. The place after them means
/// that whoever read stdout has gone, as when an ssh link drops.
pub fn first_readable(sources: &[&UnixStream]) -> Option<usize> {
    first_readable_within(sources, Duration::MAX)
}

pub fn first_readable_within(sources: &[&UnixStream], patience: Duration) -> Option<usize> {
    let output = stdout();
    let sources = sources.iter().map(|source| PollFd::new(source.as_fd(), PollFlags::POLLIN));
    let mut sources: Vec<PollFd> = sources.chain([PollFd::new(output.as_fd(), PollFlags::empty())]).collect();
    while poll(&mut sources, patience.try_into().unwrap_or(PollTimeout::NONE)) == Err(Errno::EINTR) {}
    sources.iter().position(|source| source.any() == Some(true))
}
