//! Ways in for the fuzz targets in `tests/fuzz`.

use crate::{
    driver::fuzzing::read_stream,
    store::{
        Secrets,
        files::Durability,
        journal::{Journal, Snapshot},
    },
    transcript::{Detail, Transcript},
    verify::survey::survey,
};
use fleetsh_shared::{
    format::journal,
    model::Event,
    session::Session,
    verify::{
        Check, Expect,
        guard::{Change, cases, originals, recipes},
        shell,
    },
};

fn assert_shows_as_text(event: &Event) {
    for line in Transcript::new(None, 40, Detail::Brief).event(event) {
        assert!(!line.contains(char::is_control), "{line:?}");
    }
}

/// Whatever a journal holds, it is refused and left as it is, or it opens and what is stored next is read back.
pub fn journal(bytes: &[u8]) -> anyhow::Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, bytes)?;
    for record in Snapshot::open(file.path(), Secrets::default())?.records_newest_first().flatten() {
        assert_shows_as_text(&record.event);
    }
    let Ok((mut journal, loaded)) = Journal::open(file.path(), Secrets::default()) else {
        assert_eq!(std::fs::read(&file)?, bytes);
        return Ok(());
    };
    // Opening reads only the end, and so cannot know of lines out of order before that.
    let seq_of = |line: &[u8]| {
        journal::leading_seq(line)
            .or_else(|| Some(journal::Envelope::parse(&String::from_utf8_lossy(line)).ok()??.seq))
    };
    let mut session = Session::from(loaded);
    drop((session.row(), session.peek()));
    session.spec.name = "renamed".to_owned();
    journal.append(&[], &session, None, Default::default(), Durability::Cached)?;
    if std::fs::read(&file)?.split(|byte| *byte == b'\n').filter_map(seq_of).is_sorted_by(|a, b| a < b) {
        assert_eq!(Journal::open(file.path(), Secrets::default())?.1.checkpoint.spec.name, "renamed");
    }
    Ok(())
}

/// A file that has not changed is never suspected, and no text makes a guard panic.
pub fn guards(text: &str) {
    recipes::trace(&[text, "make", "npm test"], &|_| Some(text.to_owned()));
    shell::with_true_status(text);
    for path in ["a.rs", "test_a.py", "a.test.ts", "a_test.go", "ATest.java", "a_spec.rb", "pyproject.toml"] {
        let change = |after: &str| {
            [Change::new(path.to_owned(), Some(text.to_owned()), Some(after.to_owned()), 0, &survey)]
        };
        assert_eq!(cases::weakened(&change(text), &|_| false), []);
        let halved = change(&text[..text.floor_char_boundary(text.len() / 2)]);
        cases::weakened(&halved, &|_| false);
        originals::plan(&[Check::new("make check", Expect::Success)], &halved, &Default::default());
    }
}

pub fn agent_stream(bytes: &[u8]) {
    read_stream(bytes, assert_shows_as_text);
}
