//! The remotes that a pull request goes between, reached without changing a ref of the user's.

use super::Unavailable;
use crate::{
    delivery::commits::{UsersGit, last_words},
    workspace::Git,
};
use anyhow::{Context, Result, bail};
use fleetsh_shared::model::{Exit, Span};

const TIMEOUT: Span = Span::minutes(10);
/// Git gives these only in words.
const NETWORK_TROUBLES: [&str; 6] = [
    "Could not resolve host",
    "Failed to connect",
    "Connection refused",
    "timed out",
    "Network is unreachable",
    "error: 50",
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Address {
    pub host: String,
    pub owner: String,
    pub name: String,
}

pub struct Remote {
    pub name: String,
    pub address: Option<Address>,
}

pub struct Remotes {
    pub users: UsersGit,
    git: Git,
    pub base: Remote,
    /// The branch's name there.
    pub base_branch: String,
    /// It differs from the base for someone who works from a fork.
    pub push: Remote,
}

impl Address {
    fn parse(url: &str) -> Option<Self> {
        let (place, path) = match url.split_once("://") {
            Some((_, rest)) => rest.split_once('/')?,
            None => url.split_once(':').filter(|(place, _)| !place.contains('/'))?,
        };
        let host = place.rsplit('@').next()?.split(':').next()?.to_lowercase();
        let (owner, name) = path.trim_matches('/').trim_end_matches(".git").split_once('/')?;
        let is_name = |word: &str| {
            !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        (is_name(&host) && is_name(owner) && is_name(name)).then(|| Self {
            host,
            owner: owner.into(),
            name: name.into(),
        })
    }
}

impl Remotes {
    pub fn of(users: UsersGit, git: Git, branch: &str) -> Result<Self> {
        let (listing, setting) =
            (git.text(&["remote"])?, |name: &str| git.config(&format!("branch.{branch}.{name}")));
        let names: Vec<&str> = listing.lines().collect();
        let tracked = setting("remote").filter(|name| names.contains(&&**name));
        let base = match (&tracked, &names[..]) {
            (Some(name), _) => name.clone(),
            (_, []) => bail!(
                "A pull request needs a remote, and this repository has none. Add one with `git remote add origin URL`"
            ),
            (_, [only]) => (*only).to_owned(),
            _ if names.contains(&"origin") => "origin".to_owned(),
            _ => {
                bail!("{branch} follows none of the remotes. Choose one with `git branch --set-upstream-to`")
            }
        };
        let upstream =
            tracked.and(setting("merge")).and_then(|name| Some(name.strip_prefix("refs/heads/")?.to_owned()));
        let push = setting("pushRemote").or_else(|| git.config("remote.pushDefault")).unwrap_or(base.clone());
        let remote = |name: String| Remote {
            address: git.config(&format!("remote.{name}.url")).and_then(|it| Address::parse(&it)),
            name,
        };
        let (base, push) = (remote(base), remote(push));
        Ok(Self { users, base, push, base_branch: upstream.unwrap_or(branch.to_owned()), git })
    }

    pub fn run(users: &UsersGit, arguments: &[&str], what: &str) -> Result<String> {
        match users.output(arguments, None, TIMEOUT)? {
            (Exit::OK, output) => Ok(output),
            (exit, output)
                if exit == Exit::TimedOut || NETWORK_TROUBLES.iter().any(|it| output.contains(it)) =>
            {
                Err(Unavailable { why: format!("{what} failed: {}", last_words(&output)), until: None }
                    .into())
            }
            (_, output) => bail!("{what} failed: {}", last_words(&output)),
        }
    }

    /// The branch's commit there, which is then in the repository too.
    pub fn fetch(&self, remote: &Remote, branch: &str) -> Result<Option<String>> {
        let (name, what) = (format!("refs/heads/{branch}"), format!("Fetching from {}", remote.name));
        let listing = Self::run(&self.users, &["ls-remote", "--", &remote.name, &name], &what)?;
        let found = listing.lines().filter_map(|line| line.split_once('\t')).find(|(_, own)| *own == name);
        let Some((commit, _)) = found else { return Ok(None) };
        if self.git.resolve(&format!("{commit}^{{commit}}")).is_none() {
            let quiet = [
                "fetch",
                "-q",
                "--no-tags",
                "--no-write-fetch-head",
                "--no-recurse-submodules",
                "--no-auto-gc",
            ];
            Self::run(&self.users, &[&quiet[..], &["--refmap=", "--", &remote.name, &name]].concat(), &what)?;
        }
        Ok(Some(commit.to_owned()))
    }

    pub fn fetch_base(&self) -> Result<String> {
        let (remote, branch) = (&self.base.name, &self.base_branch);
        self.fetch(&self.base, branch)?
            .with_context(|| format!("{remote} has no branch {branch}. Push it, or name another with --onto"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_is_read_however_it_is_written() {
        let wanted = Address { host: "github.com".into(), owner: "o".into(), name: "r.js".into() };
        for url in [
            "git@github.com:o/r.js.git",
            "https://me:x@GitHub.com/o/r.js/",
            "ssh://git@github.com:22/o/r.js.git",
        ] {
            assert_eq!(Address::parse(url).as_ref(), Some(&wanted), "{url}");
        }
        for url in ["/srv/git/r.git", "../a:b/r", "file:///srv/r.git", "https://host/group/sub/r"] {
            assert_eq!(Address::parse(url), None, "{url}");
        }
    }
}
