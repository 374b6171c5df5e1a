//! `fleetsh logs`. It reads the files, so it starts no host.

use crate::{
    pty::log,
    store::{ChangeListener, SessionDir, journal::Reader},
    terminal::{self, say},
    transcript::{Detail, Transcript},
};
use anyhow::Result;
use chrono::Local;
use fleetsh_shared::{
    model::{Event, Origin, Span, Time},
    text::{last_version, plain},
    view::paint::{Tone, paint},
};
use std::{
    fs::File,
    io::{BufRead, BufReader, IsTerminal, Write},
    os::unix::fs::MetadataExt,
    path::PathBuf,
    time::Duration,
};

/// The time is given at the start of each turn, and this often within one.
const STAMP_EVERY: Span = Span::minutes(1);

#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    pub follow: bool,
    pub json: bool,
    pub pty: bool,
}

pub fn run(folder: &SessionDir, options: Options) -> Result<()> {
    let row = folder.row();
    let is_plain_command =
        !row.has_agent && row.goal.is_none() && row.loops.is_empty() && folder.pty_log().exists();
    if options.pty || (is_plain_command && !options.json) {
        let mut output = PtyOutput::open(folder.pty_log());
        repeat(folder, options, || output.print_new())?;
        return if output.line.is_empty() { Ok(()) } else { output.print_line(&mut std::io::stdout()) };
    }
    let width = if std::io::stdout().is_terminal() { terminal::size().cols.into() } else { usize::MAX };
    let (mut reader, mut transcript) =
        (Reader::open(&folder.journal())?, Transcript::new(terminal::palette(), width, Detail::Full));
    transcript.set_folder(&row.cwd);
    let mut stamped = Time::default();
    repeat(folder, options, || {
        while let Some(record) = reader.next_record()? {
            if options.json {
                say(serde_json::to_string(&record)?)
            } else {
                let lines = transcript.event(&record.event);
                let starts_work = matches!(
                    record.event,
                    Event::GoalTurn { .. }
                        | Event::Prompt { origin: Origin::User | Origin::Task(_), .. }
                        | Event::Shell { origin: Origin::User | Origin::Task(_), .. }
                );
                let is_due = !lines.is_empty() && (starts_work || stamped + STAMP_EVERY <= record.at);
                let gap = lines.iter().take_while(|line| is_due && line.is_empty()).count();
                let stamp = is_due.then(|| {
                    stamped = record.at;
                    paint(
                        transcript.palette,
                        Tone::Faint,
                        &record.at.with_timezone(&Local).format("── %F %T").to_string(),
                    )
                });
                lines[..gap].iter().chain(&stamp).chain(&lines[gap..]).try_for_each(say)
            }?;
        }
        Ok(())
    })
}

fn repeat(folder: &SessionDir, options: Options, mut print_new: impl FnMut() -> Result<()>) -> Result<()> {
    let changes = options.follow.then(|| ChangeListener::on(folder.path.clone()));
    loop {
        let row = folder.row();
        print_new()?;
        match &changes {
            Some(changes) if row.pending && row.pid.is_some() => changes.wait(Duration::MAX),
            _ => return Ok(()),
        }
    }
}

struct PtyOutput {
    path: PathBuf,
    file: Option<BufReader<File>>,
    line: Vec<u8>,
}

impl PtyOutput {
    fn open(path: PathBuf) -> Self {
        Self { file: File::open(log::older(&path)).ok().map(BufReader::new), path, line: Vec::new() }
    }

    fn print_line(&mut self, out: &mut impl Write) -> Result<()> {
        let line = String::from_utf8_lossy(&self.line);
        let last = last_version(&line);
        writeln!(out, "{}", last.split('\t').map(plain).collect::<Vec<_>>().join("\t"))?;
        self.line.clear();
        Ok(())
    }

    fn print_new(&mut self) -> Result<()> {
        let mut out = std::io::BufWriter::new(std::io::stdout());
        loop {
            while let Some(file) = &mut self.file
                && file.read_until(b'\n', &mut self.line)? > 0
                && self.line.ends_with(b"\n")
            {
                self.print_line(&mut out)?;
            }
            let reading =
                self.file.as_ref().and_then(|file| file.get_ref().metadata().ok()).map(|it| it.ino());
            match File::open(&self.path)
                .ok()
                .filter(|newest| newest.metadata().ok().map(|it| it.ino()) != reading)
            {
                Some(newest) => self.file = Some(BufReader::new(newest)),
                None => return Ok(out.flush()?),
            }
        }
    }
}
