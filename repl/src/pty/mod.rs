//! A program in a pseudo-terminal, and the clients that look at it.

mod backlog;
mod descriptor;
pub mod log;
mod repaint;
mod screen;
pub mod unread;

use crate::process::{ExecContext, ProcessTree};
use anyhow::Result;
use base64::{Engine, prelude::BASE64_STANDARD};
use fleetsh_shared::{
    format::wire::{FromHost, Size},
    model::Exit,
};
use log::Log;
use nix::{
    errno::Errno,
    sys::{
        termios::{InputFlags, SetArg, tcgetattr, tcsetattr},
        wait::{WaitStatus, waitpid},
    },
    unistd::Pid,
};
use portable_pty::{MasterPty, PtySize};
use screen::Screen;
use std::{
    cell::{Ref, RefCell},
    collections::VecDeque,
    os::fd::OwnedFd,
    rc::Rc,
    time::Duration,
};
use tokio::{io::unix::AsyncFd, sync::Notify};
use unread::Typing;

pub const DEFAULT_SIZE: Size = Size { rows: 40, cols: 120 };
const BATCH_BYTES: usize = 64 << 10;
const MAX_PENDING_INPUT: usize = 4 << 20;

/// Someone who looks at the screen.
pub trait Viewer {
    fn id(&self) -> u64;
    fn send(&self, message: &FromHost);
    /// Whether so much waits to be sent to it that more should not be added.
    fn is_crowded(&self) -> bool;
    fn is_drained(&self) -> bool;
}

struct Attachment {
    viewer: Box<dyn Viewer>,
    /// It could not keep up, and is owed a repaint in place of what it missed.
    is_behind: bool,
}

pub struct Pty {
    master: Box<dyn MasterPty + Send>,
    fd: AsyncFd<OwnedFd>,
    pid: Pid,
    tree: RefCell<Option<ProcessTree>>,
    screen: RefCell<Screen>,
    viewers: RefCell<Vec<Attachment>>,
    input: RefCell<VecDeque<u8>>,
    has_input: Notify,
    typing: RefCell<Typing>,
}

fn clamped(size: Size) -> Size {
    if size.rows == 0 || size.cols == 0 {
        DEFAULT_SIZE
    } else {
        Size { rows: size.rows.min(500), cols: size.cols.clamp(2, 1000) }
    }
}

fn pty_size(size: Size) -> PtySize {
    PtySize { rows: size.rows, cols: size.cols, ..PtySize::default() }
}

/// Otherwise Backspace takes one byte of a character.
fn erase_whole_characters(terminal: &AsyncFd<OwnedFd>) -> nix::Result<()> {
    let mut modes = tcgetattr(terminal)?;
    modes.input_flags.insert(InputFlags::IUTF8);
    tcsetattr(terminal, SetArg::TCSANOW, &modes)
}

fn screen_message(bytes: &[u8]) -> FromHost {
    FromHost::Screen { data: BASE64_STANDARD.encode(bytes) }
}

impl Pty {
    pub fn spawn(context: &ExecContext, argv: &[String], size: Size) -> Result<Rc<Self>> {
        let size = clamped(size);
        let pair = portable_pty::native_pty_system().openpty(pty_size(size))?;
        let fd = descriptor::of(&*pair.master)?;
        erase_whole_characters(&fd)?;
        let mut tree = context.with([("TERM", "xterm-256color")]).spawn_in_pty(argv, &*pair.slave)?;
        tree.hold_terminal(fd.get_ref().try_clone()?);
        Ok(Rc::new(Self {
            fd,
            master: pair.master,
            pid: tree.leader(),
            tree: RefCell::new(Some(tree)),
            screen: RefCell::new(Screen::new(size)),
            viewers: RefCell::default(),
            input: RefCell::default(),
            has_input: Notify::new(),
            typing: RefCell::default(),
        }))
    }

    pub fn screen(&self) -> Ref<'_, Screen> {
        self.screen.borrow_mut().settle();
        self.screen.borrow()
    }

    pub fn is_running(&self) -> bool {
        self.tree.borrow().is_some()
    }

    pub fn type_in(&self, bytes: &[u8]) {
        if self.input.borrow().len() < MAX_PENDING_INPUT {
            self.input.borrow_mut().extend(bytes);
        }
        self.write_input();
    }

    /// The viewer gets back what the program does not read.
    pub fn type_for(&self, viewer: &impl Viewer, bytes: &[u8]) {
        self.typing.borrow_mut().note(viewer.id(), bytes, &self.fd);
        self.type_in(bytes);
    }

    fn write_input(&self) {
        let mut input = self.input.borrow_mut();
        match nix::unistd::write(&self.fd, input.as_slices().0) {
            Ok(written) => drop(input.drain(..written)),
            Err(Errno::EAGAIN | Errno::EINTR) => {}
            Err(_) => input.clear(),
        }
        if !input.is_empty() {
            self.has_input.notify_one();
        }
    }

    pub fn resize(&self, size: Size) {
        self.screen.borrow_mut().resize(clamped(size));
        // This fails only once the program has gone.
        let _ = self.master.resize(pty_size(clamped(size)));
    }

    /// For a viewer that has been there from the start, and so keeps its own screen.
    pub fn show(&self, viewer: impl Viewer + 'static) {
        self.hide(&viewer);
        viewer.send(&FromHost::Attached);
        self.viewers.borrow_mut().push(Attachment { viewer: Box::new(viewer), is_behind: false });
    }

    pub fn show_with_repaint(&self, viewer: impl Viewer + Clone + 'static) {
        self.show(viewer.clone());
        viewer.send(&self.repaint());
    }

    fn repaint(&self) -> FromHost {
        screen_message(self.screen.borrow_mut().repaint().as_bytes())
    }

    pub fn hide(&self, viewer: &impl Viewer) {
        self.viewers.borrow_mut().retain(|it| it.viewer.id() != viewer.id());
    }

    pub fn is_shown_to(&self, viewer: &impl Viewer) -> bool {
        self.viewers.borrow().iter().any(|it| it.viewer.id() == viewer.id())
    }

    /// Ends the program and what it started, and lets the viewers go.
    pub fn close(&self) {
        drop(self.tree.take());
        for Attachment { viewer, is_behind } in self.viewers.take() {
            if is_behind {
                viewer.send(&self.repaint());
            }
            if let Some(message) = self.typing.borrow().farewell(viewer.id(), &*self.master) {
                viewer.send(&message);
            }
            viewer.send(&FromHost::ScreenClosed);
        }
    }

    fn catch_up(&self) {
        for it in self.viewers.borrow_mut().iter_mut().filter(|it| it.is_behind && it.viewer.is_drained()) {
            it.viewer.send(&self.repaint());
            it.is_behind = false;
        }
    }

    fn take_output(&self, bytes: &[u8]) {
        let has_viewers = !self.viewers.borrow().is_empty();
        for it in self.viewers.borrow_mut().iter_mut() {
            it.is_behind |= it.viewer.is_crowded();
            if !it.is_behind {
                it.viewer.send(&screen_message(bytes));
            }
        }
        let answers = self.screen.borrow_mut().feed(bytes);
        // A viewer's own terminal answers for itself.
        if !has_viewers && !answers.is_empty() {
            self.type_in(answers.as_bytes());
        }
    }

    /// Fills `batch` with what is there now. The error says why it stopped short.
    fn read(&self, batch: &mut [u8]) -> (usize, Option<Errno>) {
        let mut filled = 0;
        while filled < batch.len() {
            match nix::unistd::read(&self.fd, &mut batch[filled..]) {
                Ok(0) => return (filled, Some(Errno::EIO)),
                Ok(read) => filled += read,
                Err(Errno::EINTR) => {}
                Err(error) => return (filled, Some(error)),
            }
        }
        (filled, None)
    }

    /// Carries output and input until the program ends.
    pub async fn run(&self, mut log: Log, mut on_output: impl FnMut(&[u8])) -> Exit {
        let pid = self.pid;
        let mut ended = tokio::task::spawn_blocking(move || {
            loop {
                match waitpid(pid, None) {
                    Ok(WaitStatus::Exited(_, code)) => return Exit::Code(code),
                    Ok(WaitStatus::Signaled(_, signal, _)) => return Exit::Signal(signal as i32),
                    Ok(_) | Err(Errno::EINTR) => {}
                    Err(_) => return Exit::Code(-1),
                }
            }
        });
        let mut batch = vec![0; BATCH_BYTES];
        let mut pass_on = || {
            let (filled, stop) = self.read(&mut batch);
            if filled > 0 {
                self.take_output(&batch[..filled]);
                on_output(&batch[..filled]);
                log.write(&batch[..filled]);
            }
            stop
        };
        let mut is_open = true;
        let exit = loop {
            let has_backlog = !self.input.borrow().is_empty()
                || self.viewers.borrow().iter().any(|viewer| viewer.is_behind);
            tokio::select! {
                Ok(mut ready) = self.fd.readable(), if is_open => match pass_on() {
                    Some(Errno::EAGAIN) => ready.clear_ready(),
                    Some(_) => is_open = false,
                    None => tokio::task::yield_now().await,
                },
                () = tokio::time::sleep(Duration::from_millis(2)), if has_backlog => {}
                () = self.has_input.notified() => {}
                exit = &mut ended => break exit.unwrap_or(Exit::Code(-1)),
            }
            if has_backlog {
                self.write_input();
                self.catch_up();
            }
        };
        (0..16).find_map(|_| pass_on());
        // What it left running on purpose, as with `nohup`, stays until the session stops.
        if let Some(tree) = self.tree.take() {
            tree.release();
        }
        self.close();
        exit
    }
}
