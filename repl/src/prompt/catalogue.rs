//! What the menus choose from. It is fetched on other threads, so that no key waits for it.

use super::files;
use crate::{offers::Source, store::files::is_checkout};
use fleetsh_shared::model::Offers;
use std::{
    io::Write,
    os::unix::net::UnixStream,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

const FILES_STAY_FRESH: Duration = Duration::from_secs(2);
/// A command that is typed straight through starts no agent.
const ASK_AGENT_AFTER: Duration = Duration::from_millis(300);

#[derive(Debug, Default)]
struct Fetched<T> {
    value: Option<Arc<T>>,
    is_coming: bool,
    at: Option<Instant>,
}

#[derive(Debug, Default)]
struct Slot<T>(Arc<Mutex<Fetched<T>>>);

impl<T: PartialEq + Send + Sync + 'static> Slot<T> {
    /// Gives what it has. If that is older than `age`, it fetches anew, and writes to `bell` if that differs.
    fn get(
        &self,
        age: Duration,
        bell: &Arc<UnixStream>,
        fetch: impl FnOnce() -> Option<T> + Send + 'static,
    ) -> Option<Arc<T>> {
        let mut fetched = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !fetched.is_coming && fetched.at.is_none_or(|at| at.elapsed() >= age) {
            fetched.is_coming = true;
            let (slot, bell) = (self.0.clone(), bell.clone());
            std::thread::spawn(move || {
                let value = fetch().map(Arc::new);
                let mut fetched = slot.lock().unwrap_or_else(PoisonError::into_inner);
                let is_news = fetched.value != value;
                *fetched = Fetched { at: value.is_some().then(Instant::now), value, is_coming: false };
                // If the prompt has gone, nobody needs to know.
                let _ = is_news.then(|| (&*bell).write(&[0]));
            });
        }
        fetched.value.clone()
    }
}

#[derive(Debug)]
pub struct Catalogue {
    bell: Arc<UnixStream>,
    folder: PathBuf,
    source: Option<Source>,
    files: Slot<Vec<String>>,
    offers: Slot<Offers>,
    /// Each menu that waits for the agent holds a copy.
    interest: Arc<()>,
}

impl Catalogue {
    pub fn new(bell: UnixStream) -> Self {
        Self {
            bell: Arc::new(bell),
            folder: PathBuf::new(),
            source: None,
            files: Slot::default(),
            offers: Slot::default(),
            interest: Arc::default(),
        }
    }

    pub fn turn_to(&mut self, folder: &Path, source: Source) {
        if self.folder != folder {
            (self.folder, self.files) = (folder.to_owned(), Slot::default());
        }
        (self.source, self.offers) = (Some(source), Slot::default());
    }

    fn files_within(&self, age: Duration) -> Option<Arc<Vec<String>>> {
        let folder = self.folder.clone();
        self.files.get(age, &self.bell, move || Some(files::list(&folder)))
    }

    pub fn files(&self) -> Option<Arc<Vec<String>>> {
        self.files_within(FILES_STAY_FRESH)
    }

    /// Any other folder could be as large as a whole home, and is walked only when it is asked for.
    pub fn prepare_files(&self) {
        if self.folder.ancestors().any(is_checkout) {
            self.files_within(Duration::MAX);
        }
    }

    /// With a token that the caller keeps for as long as it wants them.
    pub fn offers(&self) -> (Arc<Offers>, Arc<()>) {
        let offers = self.source.as_ref().and_then(|source| {
            let (asked, interest) = (source.clone(), Arc::downgrade(&self.interest));
            let ask = move || {
                std::thread::sleep(ASK_AGENT_AFTER);
                (interest.strong_count() > 1).then(|| asked.offers())
            };
            source.cache.read().map(Arc::new).or_else(|| self.offers.get(Duration::MAX, &self.bell, ask))
        });
        (offers.unwrap_or_default(), self.interest.clone())
    }
}
