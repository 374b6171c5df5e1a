//! A mock of GitHub's REST API on loopback, for the real `gh`, beside a bare repository.

use crate::{Sandbox, model::unix_time, until_true};
use serde_json::{Value, json};
use std::{
    path::PathBuf,
    process::Command,
    sync::{Arc, Mutex, MutexGuard},
};

const HOST: &str = "github.localhost";
const TOKEN: &str = "dummy-token";
/// Small, so that every list has pages.
const PAGE_SIZE: usize = 2;

#[derive(Default)]
pub struct State {
    pub pulls: Vec<Value>,
    /// Each has the `head_sha` that it is about.
    pub check_runs: Vec<Value>,
    pub statuses: Vec<Value>,
    pub reviews: Vec<Value>,
    pub comments: Vec<Value>,
    pub log: String,
    /// Every request is refused until this Unix time.
    pub limited_until: i64,
    /// The login may not read paths that end like this.
    pub forbidden: Option<&'static str>,
    /// Each as its method, path and status.
    pub requests: Vec<String>,
    remote: PathBuf,
}

pub struct Forge {
    state: Arc<Mutex<State>>,
    server: Arc<tiny_http::Server>,
}

struct Reply(u16, Vec<String>, String);

fn found(body: &Value) -> Reply {
    Reply(200, Vec::new(), body.to_string())
}

fn page(items: Vec<Value>, query: &str, wrapper: Option<&str>) -> Reply {
    let number = query.split('&').find_map(|it| it.strip_prefix("page=")?.parse().ok()).unwrap_or(1);
    let shown: Vec<&Value> = items.iter().skip((number - 1) * PAGE_SIZE).take(PAGE_SIZE).collect();
    let next = (items.len() > number * PAGE_SIZE)
        .then(|| format!("Link: <http://api.{HOST}/?page={}>; rel=\"next\"", number + 1));
    Reply(
        200,
        next.into_iter().collect(),
        wrapper.map_or(json!(shown), |name| json!({ name: shown })).to_string(),
    )
}

impl State {
    fn git(&self, arguments: &[&str]) -> Option<String> {
        let output = Command::new("git").arg("-C").arg(&self.remote).args(arguments).output().unwrap();
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap().trim().to_owned())
    }

    fn current(&self, pull: &Value) -> Value {
        let (mut pull, branch) = (pull.clone(), pull["head"].as_str().unwrap().split(':').nth(1).unwrap());
        pull["mergeable"] = json!(
            self.git(&["merge-tree", "--write-tree", pull["base"].as_str().unwrap(), branch]).is_some()
        );
        pull["head"] = json!({ "sha": self.git(&["rev-parse", branch]), "ref": branch });
        pull
    }

    fn reply(&mut self, method: &str, path: &str, query: &str, body: &str) -> Reply {
        if unix_time() < self.limited_until {
            let headers = vec![
                "X-RateLimit-Remaining: 0".to_owned(),
                format!("X-RateLimit-Reset: {}", self.limited_until),
            ];
            return Reply(403, headers, json!({ "message": "API rate limit exceeded" }).to_string());
        }
        if self.forbidden.is_some_and(|end| path.ends_with(end)) {
            return Reply(403, Vec::new(), json!({ "message": "Resource not accessible" }).to_string());
        }
        let of_commit =
            |all: &[Value], commit: &str| all.iter().filter(|it| it["head_sha"] == commit).cloned().collect();
        let index = |number: &str| number.parse::<usize>().unwrap() - 1;
        let parts: Vec<&str> =
            path.strip_prefix("/repos/team/app").unwrap_or("/unknown").split('/').skip(1).collect();
        match (method, &parts[..]) {
            ("GET", []) => found(&json!({ "full_name": "team/app", "owner": { "login": "team" } })),
            ("GET", ["pulls"]) => {
                let is_wanted = |pull: &&Value| {
                    pull["state"] == "open"
                        && query.contains(&format!("head={}&", pull["head"].as_str().unwrap()))
                };
                page(
                    self.pulls.iter().filter(is_wanted).map(|pull| self.current(pull)).collect(),
                    query,
                    None,
                )
            }
            ("POST", ["pulls"]) => {
                let (mut pull, number): (Value, _) =
                    (serde_json::from_str(body).unwrap(), self.pulls.len() + 1);
                (pull["number"], pull["state"]) = (json!(number), json!("open"));
                pull["html_url"] = json!(format!("http://{HOST}/team/app/pull/{number}"));
                self.pulls.push(pull.clone());
                Reply(201, Vec::new(), self.current(&pull).to_string())
            }
            ("PATCH", ["pulls", number]) => {
                self.pulls[index(number)]["body"] =
                    serde_json::from_str::<Value>(body).unwrap()["body"].clone();
                found(&self.current(&self.pulls[index(number)]))
            }
            ("GET", ["pulls", number]) => found(&self.current(&self.pulls[index(number)])),
            ("GET", ["pulls", _, "reviews"]) => page(self.reviews.clone(), query, None),
            ("GET", ["pulls", _, "comments"]) => page(self.comments.clone(), query, None),
            ("GET", ["commits", commit, "check-runs"]) => {
                page(of_commit(&self.check_runs, commit), query, Some("check_runs"))
            }
            ("GET", ["commits", commit, "status"]) => {
                page(of_commit(&self.statuses, commit), query, Some("statuses"))
            }
            ("GET", ["actions", "jobs", _, "logs"]) => {
                Reply(200, vec!["Content-Type: text/plain".to_owned()], self.log.clone())
            }
            ("GET", ["collaborators", login, "permission"]) if *login != "stranger" => {
                found(&json!({ "permission": if *login == "maintainer" { "write" } else { "read" } }))
            }
            _ => Reply(404, Vec::new(), json!({ "message": "Not Found" }).to_string()),
        }
    }
}

impl Forge {
    /// Gives the sandbox's repository an `origin` that has its `main`, and a `gh` that is logged in here.
    pub fn serve(sandbox: &mut Sandbox) -> Self {
        let remote = sandbox.root.join("home/remote.git");
        let url = format!("http://{HOST}/team/app.git");
        sandbox.sh(&format!(
            "git init -q --bare ../remote.git; git remote add origin {url}; git config url.{}.insteadOf {url}; git push -qu origin main",
            remote.display()
        ));
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let state = Arc::new(Mutex::new(State { remote, ..State::default() }));
        sandbox.link_tool("gh", &["gh"]);
        sandbox.set("GH_HOST", HOST);
        sandbox.set("GH_TOKEN", TOKEN);
        sandbox.set("GH_TELEMETRY", "false");
        sandbox.set("HTTP_PROXY", format!("http://{}", server.server_addr()));
        sandbox.set("NO_PROXY", "127.0.0.1");
        let forge = Self { state: state.clone(), server: server.clone() };
        std::thread::spawn(move || {
            for mut request in server.incoming_requests() {
                let body = std::io::read_to_string(request.as_reader()).unwrap_or_default();
                let url = request.url().replace(&format!("http://api.{HOST}"), "");
                let ((path, query), method) =
                    (url.split_once('?').unwrap_or((&url, "")), request.method().to_string());
                let mut state = state.lock().unwrap();
                let is_logged_in = request
                    .headers()
                    .iter()
                    .any(|it| it.field.equiv("Authorization") && it.value.as_str().ends_with(TOKEN));
                let Reply(status, headers, body) = match is_logged_in {
                    true => state.reply(&method, path, query, &body),
                    false => Reply(401, Vec::new(), json!({ "message": "Bad credentials" }).to_string()),
                };
                state.requests.push(format!("{method} {path} {status}"));
                let mut response = tiny_http::Response::from_string(body).with_status_code(status);
                let json = "Content-Type: application/json".to_owned();
                for header in headers.iter().chain(Some(&json).filter(|_| !path.ends_with("/logs"))) {
                    response.add_header(header.parse::<tiny_http::Header>().unwrap());
                }
                let _ = request.respond(response);
            }
        });
        forge
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// The commit of the latest pull request.
    pub fn head(&self) -> String {
        let state = self.state();
        state.current(state.pulls.last().unwrap())["head"]["sha"].as_str().unwrap().to_owned()
    }

    pub fn count_requests(&self, part: &str) -> usize {
        self.state().requests.iter().filter(|request| request.contains(part)).count()
    }

    /// Returns once a look that began after this call has ended.
    #[track_caller]
    pub fn until_polled(&self) {
        let looks = || {
            self.state()
                .requests
                .iter()
                .filter(|it| it.ends_with("/pulls/1 200") && it.starts_with("GET"))
                .count()
        };
        let before = looks();
        until_true("the pull request was not looked at", || looks() >= before + 2);
    }

    /// Squashes the latest pull request onto its base.
    pub fn merge(&self) {
        let (head, mut state) = (self.head(), self.state());
        let tree = state.git(&["merge-tree", "--write-tree", "main", &head]).unwrap();
        let identity = ["-c", "user.name=Forge", "-c", "user.email=forge@example.com"];
        let commit = state
            .git(&[&identity[..], &["commit-tree", "-p", "main", "-m", "Squashed", &tree]].concat())
            .unwrap();
        state.git(&["update-ref", "refs/heads/main", &commit]).unwrap();
        let pull = state.pulls.last_mut().unwrap();
        (pull["state"], pull["merged"], pull["merge_commit_sha"]) =
            (json!("closed"), json!(true), json!(commit));
    }
}

impl Drop for Forge {
    fn drop(&mut self) {
        self.server.unblock();
    }
}
