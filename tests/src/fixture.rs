//! What a release left on the disk, saved so that later releases can be made to open it.
//!
//! A fixture is a folder of a sandbox's state, settings and project. Its paths are placeholders, and
//! its times are moved up on loading, so that it always looks as if it had just been stored.

use crate::Sandbox;
use chrono::{DateTime, Local, SecondsFormat, TimeDelta, Utc};
use regex::{Captures, Regex};
use std::{
    fs,
    path::{Path, PathBuf},
};

/// Each folder of a fixture, and where it is under the home folder.
const PARTS: [(&str, &str); 3] =
    [("state", ".local/state/fleetsh"), ("config", ".config/fleetsh"), ("app", "app")];
const STORED_AT: &str = "stored-at";
/// Git would act on a fixture's own `.git` and `.gitignore`, so such names are stored with this.
const DOT: &str = "dot-";
/// A host's spare room on the disk, and git's examples.
const LEFT_OUT: [&str; 4] = ["reserve", "hooks", "info", "description"];

fn copy_tree(from: &Path, to: &Path, rename: &dyn Fn(&str) -> String, rewrite: &dyn Fn(&str) -> String) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).into_iter().flatten().flatten() {
        let name = entry.file_name().into_string().unwrap();
        let (kind, copy) = (entry.file_type().unwrap(), to.join(rename(&name)));
        if kind.is_symlink() || LEFT_OUT.contains(&name.as_str()) {
            continue;
        }
        if kind.is_dir() {
            copy_tree(&entry.path(), &copy, rename, rewrite);
            continue;
        }
        let bytes = fs::read(entry.path()).unwrap();
        fs::write(copy, str::from_utf8(&bytes).map_or(bytes.clone(), |text| rewrite(text).into())).unwrap();
    }
}

impl Sandbox {
    /// Ends every process first, as a reboot does.
    pub fn save_fixture(&self, fixture: &Path) {
        self.reboot();
        let rename =
            |name: &str| name.strip_prefix('.').map_or(name.to_owned(), |rest| format!("{DOT}{rest}"));
        let rewrite = |text: &str| {
            text.replace(&self.environment["PATH"], "@PATH@").replace(self.root.to_str().unwrap(), "@ROOT@")
        };
        for (part, place) in PARTS {
            copy_tree(&self.root.join("home").join(place), &fixture.join(part), &rename, &rewrite);
        }
        fs::write(fixture.join(STORED_AT), Utc::now().to_rfc3339() + "\n").unwrap();
    }

    /// Replaces the sandbox's own state and settings. `name` is as in `format-1/goal-limit`.
    pub fn load_fixture(&self, name: &str) {
        self.load_aged_fixture(name, TimeDelta::zero());
    }

    /// As if it had been stored `age` ago.
    pub fn load_aged_fixture(&self, name: &str, age: TimeDelta) {
        let fixture = PathBuf::from("fixtures").join(name);
        let stored_at = fs::read_to_string(fixture.join(STORED_AT)).unwrap();
        let shift = Utc::now() - age - DateTime::parse_from_rfc3339(stored_at.trim()).unwrap().to_utc();
        let time = Regex::new(r"\d{4}-\d\d-\d\dT[\d:.]+Z").unwrap();
        let ledger_file = Regex::new(r"^\d{4}-\d\d-\d\d\.jsonl$").unwrap();
        let rename = |name: &str| match name.strip_prefix(DOT) {
            Some(rest) => format!(".{rest}"),
            None => ledger_file.replace(name, format!("{}.jsonl", Local::now().date_naive())).into_owned(),
        };
        let moved_up = |found: &Captures| {
            let at = DateTime::parse_from_rfc3339(&found[0]).unwrap() + shift;
            at.to_rfc3339_opts(SecondsFormat::AutoSi, true)
        };
        let rewrite = |text: &str| {
            time.replace_all(text, moved_up)
                .replace("@PATH@", &self.environment["PATH"])
                .replace("@ROOT@", self.root.to_str().unwrap())
        };
        for (part, place) in PARTS {
            copy_tree(&fixture.join(part), &self.root.join("home").join(place), &rename, &rewrite);
        }
    }
}
