//! A program in a pseudo-terminal, and the clients that look at it.

mod backlog;
mod descriptor;
pub mod log;
mod repaint;
mod screen;

use crate::{
    host::clients::Outbox,
    process::{Family, Place},
};
use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use fleetsh_shared::{
    agent::Exit,
    wire::{FromHost, Size},
};
use log::Log;
use nix::{
    errno::Errno,
    sys::wait::{WaitStatus, waitpid},
    unistd::Pid,
};
use portable_pty::{CommandBuilder, MasterPty, PtySize};
use screen::Screen;
use std::{
    cell::{Ref, RefCell},
    collections::VecDeque,
    os::fd::OwnedFd,
    rc::Rc,
    time::Duration,
};
use tokio::{io::unix::AsyncFd, sync::Notify};

pub const DEFAULT_SIZE: Size = Size { rows: 40, cols: 120 };
const BATCH_BYTES: usize = 64 << 10;
const MAX_PENDING_INPUT: usize = 4 << 20;

struct Viewer {
    outbox: Outbox,
    /// It could not keep up, and is owed a repaint in place of what it missed.
    is_behind: bool,
}

pub struct Pty {
    master: Box<dyn MasterPty + Send>,
    fd: AsyncFd<OwnedFd>,
    pid: Pid,
    family: RefCell<Option<Family>>,
    screen: RefCell<Screen>,
    viewers: RefCell<Vec<Viewer>>,
    input: RefCell<VecDeque<u8>>,
    stirred: Notify,
}

fn within_reason(size: Size) -> Size {
    if size.rows == 0 || size.cols == 0 {
        DEFAULT_SIZE
    } else {
        Size { rows: size.rows.min(500), cols: size.cols.clamp(2, 1000) }
    }
}

fn pty_size(size: Size) -> PtySize {
    PtySize { rows: size.rows, cols: size.cols, ..PtySize::default() }
}

fn screen_message(bytes: &[u8]) -> FromHost {
    FromHost::Screen { data: BASE64_STANDARD.encode(bytes) }
}

impl Pty {
    pub fn spawn(place: &Place, argv: &[String], size: Size) -> Result<Rc<Self>> {
        let size = within_reason(size);
        let (program, place, job) = place.prepare(argv)?;
        let pair = portable_pty::native_pty_system().openpty(pty_size(size))?;
        let mut command = CommandBuilder::new(program);
        command.args(&argv[1..]);
        command.cwd(&place.cwd);
        command.env_clear();
        place.environment.0.iter().for_each(|(name, value)| command.env(name, value));
        command.env("TERM", "xterm-256color");
        let pid = pair.slave.spawn_command(command)?.process_id().context("it has no process id")?;
        Ok(Rc::new(Self {
            fd: descriptor::of(&*pair.master)?,
            master: pair.master,
            pid: Pid::from_raw(pid.cast_signed()),
            family: RefCell::new(Some(Family::new(pid, job))),
            screen: RefCell::new(Screen::new(size)),
            viewers: RefCell::default(),
            input: RefCell::default(),
            stirred: Notify::new(),
        }))
    }

    pub fn screen(&self) -> Ref<'_, Screen> {
        self.screen.borrow_mut().settle();
        self.screen.borrow()
    }

    pub fn is_running(&self) -> bool {
        self.family.borrow().is_some()
    }

    pub fn type_in(&self, bytes: &[u8]) {
        if self.input.borrow().len() < MAX_PENDING_INPUT {
            self.input.borrow_mut().extend(bytes);
        }
        self.write_input();
    }

    fn write_input(&self) {
        let mut input = self.input.borrow_mut();
        match nix::unistd::write(&self.fd, input.as_slices().0) {
            Ok(written) => drop(input.drain(..written)),
            Err(Errno::EAGAIN | Errno::EINTR) => {}
            Err(_) => input.clear(),
        }
        if !input.is_empty() {
            self.stirred.notify_one();
        }
    }

    pub fn resize(&self, size: Size) {
        self.screen.borrow_mut().resize(within_reason(size));
        // This fails only once the program has gone.
        let _ = self.master.resize(pty_size(within_reason(size)));
    }

    /// A viewer that has been there from the start needs no repaint, and keeps its own screen.
    pub fn show(&self, outbox: Outbox, needs_repaint: bool) {
        self.hide(&outbox);
        outbox.send(&FromHost::Attached);
        if needs_repaint {
            outbox.send(&screen_message(self.screen.borrow_mut().repaint().as_bytes()));
        }
        self.viewers.borrow_mut().push(Viewer { outbox, is_behind: false });
    }

    pub fn hide(&self, outbox: &Outbox) {
        self.viewers.borrow_mut().retain(|viewer| viewer.outbox != *outbox);
    }

    pub fn is_shown_to(&self, outbox: &Outbox) -> bool {
        self.viewers.borrow().iter().any(|viewer| viewer.outbox == *outbox)
    }

    /// Ends the program and what it started, and lets the viewers go.
    pub fn close(&self) {
        drop(self.family.take());
        self.catch_up(true);
        self.viewers.take().iter().for_each(|viewer| viewer.outbox.send(&FromHost::ScreenClosed));
    }

    fn catch_up(&self, is_last: bool) {
        for viewer in self
            .viewers
            .borrow_mut()
            .iter_mut()
            .filter(|viewer| viewer.is_behind && (is_last || viewer.outbox.is_drained()))
        {
            viewer.outbox.send(&screen_message(self.screen.borrow_mut().repaint().as_bytes()));
            viewer.is_behind = false;
        }
    }

    fn take_output(&self, bytes: &[u8]) {
        let has_viewers = !self.viewers.borrow().is_empty();
        for viewer in self.viewers.borrow_mut().iter_mut() {
            viewer.is_behind |= viewer.outbox.is_crowded();
            if !viewer.is_behind {
                viewer.outbox.send(&screen_message(bytes));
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
                () = self.stirred.notified() => {}
                exit = &mut ended => break exit.unwrap_or(Exit::Code(-1)),
            }
            if has_backlog {
                self.write_input();
                self.catch_up(false);
            }
        };
        (0..16).find_map(|_| pass_on());
        // What it left running on purpose, as with `nohup`, stays until the session stops.
        self.family.take().into_iter().for_each(Family::release);
        self.close();
        exit
    }
}
