//! GitHub's REST API through `gh api`, which alone ever sees the user's login.

use super::{Unavailable, remote::Address};
use crate::{
    delivery::commits::last_words,
    process::{ExecContext, pipe},
};
use anyhow::{Context, Result, bail, ensure};
use chrono::Utc;
use fleetsh_shared::model::{Exit, Span, Time};
use serde_json::Value;

const TIMEOUT: Span = Span::minutes(1);
/// Of a hundred items each.
const MAX_PAGES: u32 = 30;
const NEEDS_LOGIN: Exit = Exit::Code(4);
const GET: &str = "--method=GET";
const NO_LOGIN: &str = "gh is not logged in. Run `gh auth login`";
/// Each would put something other than the reply in gh's output.
const OUTPUT_VARIABLES: [&str; 4] = ["GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG", "DEBUG"];

pub struct Gh {
    context: ExecContext,
    host: Option<String>,
    /// `OWNER/NAME`, or the placeholders that gh fills in from the remotes.
    repository: String,
}

/// The forge has turned a request down.
#[derive(Debug, thiserror::Error)]
#[error("GitHub answered {status} for {path}: {message}")]
pub struct Rejected {
    pub status: u16,
    path: String,
    message: String,
}

struct Response {
    status: u16,
    headers: Vec<(String, String)>,
    body: String,
}

impl Response {
    fn parse(output: &str) -> Option<Self> {
        let (head, body) = output[output.find("HTTP/")?..].split_once("\r\n\r\n")?;
        let header =
            |line: &str| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
        let status = head.split_whitespace().nth(1)?.parse().ok()?;
        Some(Self { status, headers: head.lines().filter_map(header).collect(), body: body.to_owned() })
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(own, _)| own == name).map(|(_, value)| value.trim())
    }

    /// After an error's body come gh's own words.
    fn json(&self) -> Result<Value> {
        let first = serde_json::Deserializer::from_str(&self.body).into_iter().next();
        first.and_then(Result::ok).context("GitHub's answer is not JSON")
    }

    fn message(&self) -> String {
        let json = self.json().unwrap_or_default();
        let details =
            json["errors"].as_array().into_iter().flatten().filter_map(|error| error["message"].as_str());
        last_words(&json["message"].as_str().into_iter().chain(details).collect::<Vec<_>>().join(". "))
    }

    /// When the rate limit that this tells of is over.
    fn limited_until(&self) -> Option<Time> {
        let number = |name| self.header(name)?.parse::<u32>().ok();
        let reset = || Time::from_timestamp(number("x-ratelimit-reset")?.into(), 0);
        match self.status {
            403 | 429 if let Some(seconds) = number("retry-after") => {
                Some(Utc::now() + Span::seconds(seconds.into()))
            }
            403 | 429 if number("x-ratelimit-remaining") == Some(0) && reset().is_some() => reset(),
            // A secondary limit may come with no header, and GitHub then asks for a minute.
            403 if !self.message().contains("rate limit") => None,
            403 | 429 => Some(Utc::now() + Span::minutes(1)),
            _ => None,
        }
    }
}

impl Gh {
    /// An address on a host that gh does not know may be an alias of ssh's, which gh can resolve by itself.
    pub fn new(context: &ExecContext, address: Option<&Address>) -> Result<Self> {
        ensure!(
            context.find_program("gh").is_some(),
            "A pull request needs `gh`, GitHub's command line, and it is not installed"
        );
        let environment =
            OUTPUT_VARIABLES.into_iter().fold(context.environment.clone(), |all, name| all.without(name));
        let context = ExecContext { cwd: context.cwd.clone(), environment }
            .with([("GH_PROMPT_DISABLED", "1"), ("GH_NO_UPDATE_NOTIFIER", "1")]);
        let is_known = |address: &&Address| {
            let argv = ["gh", "config", "get", "--host", &address.host, "user"].map(str::to_owned);
            address.host == "github.com"
                || context.environment.get("GH_HOST") == Some(&address.host)
                || pipe::run(&context, &argv, None, TIMEOUT)
                    .is_ok_and(|(exit, user)| exit == Exit::OK && !user.trim().is_empty())
        };
        Ok(match address.filter(is_known) {
            Some(Address { host, owner, name }) => {
                Self { host: Some(host.clone()), repository: format!("{owner}/{name}"), context }
            }
            None => Self { host: None, repository: "{owner}/{repo}".to_owned(), context },
        })
    }

    /// `path` is under the repository's own, and starts with a slash.
    fn request(&self, flag: &str, path: &str, body: Option<&Value>) -> Result<Response> {
        let mut argv = ["gh", "api", "--include", flag].map(str::to_owned).to_vec();
        argv.extend(self.host.iter().map(|host| format!("--hostname={host}")));
        argv.extend(body.map(|_| "--input=-".to_owned()));
        argv.push(format!("repos/{}{path}", self.repository));
        let (exit, output) = pipe::run(&self.context, &argv, body.map(Value::to_string), TIMEOUT)?;
        let unavailable = |why: String, until| Err(Unavailable { why, until }.into());
        let Some(response) = Response::parse(&output) else {
            ensure!(exit != NEEDS_LOGIN, NO_LOGIN);
            ensure!(
                !output.contains("unable to expand placeholder"),
                "gh knows no GitHub repository for this remote: {}",
                last_words(&output)
            );
            return unavailable(
                format!("GitHub cannot be reached: gh {exit}: {}", last_words(&output)),
                None,
            );
        };
        match response.status {
            200..300 if exit == Exit::OK => Ok(response),
            _ if let Some(until) = response.limited_until() => {
                unavailable("GitHub's rate limit is reached".to_owned(), Some(until))
            }
            401 => bail!("GitHub does not accept gh's login. Run `gh auth login`"),
            status @ (200..300 | 500..) => {
                unavailable(format!("GitHub cannot be reached: it answered {status}"), None)
            }
            status => Err(Rejected {
                status,
                path: format!("{}{path}", self.repository),
                message: response.message(),
            }
            .into()),
        }
    }

    pub fn get(&self, path: &str) -> Result<Value> {
        self.request(GET, path, None)?.json()
    }

    /// Newer releases of gh hold back text that has colours unless they are told not to, and older ones lack the flag.
    pub fn get_text(&self, path: &str) -> Result<String> {
        Ok(self
            .request("--allow-escape-sequences", path, None)
            .or_else(|_| self.request(GET, path, None))?
            .body)
    }

    pub fn send(&self, method: &str, path: &str, body: &Value) -> Result<Value> {
        self.request(&format!("--method={method}"), path, Some(body))?.json()
    }

    /// The items of every page. `pointer` leads to them within one, and is empty for a plain list.
    pub fn list(&self, path: &str, pointer: &str) -> Result<Vec<Value>> {
        let (mut items, joint) = (Vec::new(), if path.contains('?') { '&' } else { '?' });
        for page in 1..=MAX_PAGES {
            let response = self.request(GET, &format!("{path}{joint}per_page=100&page={page}"), None)?;
            items.extend(
                response.json()?.pointer(pointer).and_then(Value::as_array).into_iter().flatten().cloned(),
            );
            if !response.header("link").is_some_and(|links| links.contains(r#"rel="next""#)) {
                return Ok(items);
            }
        }
        bail!("GitHub has more than {MAX_PAGES} pages for {path}")
    }
}

/// `None` where the forge has no such thing, or does not show it to this user. In that case `what` is noted.
pub fn if_shown<T>(result: Result<T>, what: &str, unreadable: &mut Vec<String>) -> Result<Option<T>> {
    match result.as_ref().err().and_then(anyhow::Error::downcast_ref) {
        Some(Rejected { status: 403, .. }) if !unreadable.iter().any(|known| known == what) => {
            unreadable.push(what.to_owned())
        }
        Some(Rejected { status: 403 | 404 | 410, .. }) => {}
        _ => return result.map(Some),
    }
    Ok(None)
}
