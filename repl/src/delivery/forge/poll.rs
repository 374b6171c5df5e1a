//! One look at a pull request: has it ended, failed, come into conflict or been reviewed?

use super::{
    Forge,
    gh::{Gh, if_shown},
};
use crate::{
    process::ExecContext,
    workspace::{Git, worktree::Worktree},
};
use anyhow::{Context, Result};
use fleetsh_shared::{
    format::delivery::{Delivered, Findings, Foundation, News, PullRequest, PullState, Quote, Seen},
    text::{head, one_line, plain, tail},
};
use serde_json::Value;
use std::collections::HashMap;

/// A run that was cancelled or skipped says nothing of the code.
const FAILURES: [&str; 4] = ["failure", "timed_out", "error", "startup_failure"];
const MAX_QUOTED_RUNS: usize = 5;
/// Any more wait for the next turn.
const MAX_QUOTED_REVIEWS: usize = 200;
const QUOTE_BYTES: usize = 8000;

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn run(worktree: &Worktree, seen: &Seen, context: &ExecContext) -> Result<News> {
    let delivered = worktree.delivered()?.context("The session's record of its pull request is gone")?;
    let own = delivered.pull.clone().context("The session has no pull request")?;
    let forge = Forge::of(context, &delivered.branch)?;
    let pull = forge.gh.get(&format!("/pulls/{}", own.number))?;
    if text(&pull["state"]) == "closed" {
        return close(worktree, &forge, &pull, delivered, own);
    }
    let head = text(&pull["head"]["sha"]).to_owned();
    let is_new = |handled: &Option<String>| handled.as_ref() != Some(&head);
    let mut findings = Findings {
        has_conflict: pull["mergeable"] == false && is_new(&seen.conflicting_head),
        head: head.clone(),
        ..Findings::default()
    };
    if is_new(&seen.failed_head) {
        findings.failed_runs = failed_runs(&forge.gh, &head, &mut findings.unreadable)?;
    }
    add_reviews(&forge.gh, own.number, seen, &mut findings)?;
    let (remotes, mut foundation) = (&forge.remotes, None);
    if !findings.is_empty() {
        // The forge takes a moment to learn of a push, and until then it speaks of the commit before.
        if remotes.fetch(&remotes.push, &own.head_branch)?.as_ref() != Some(&findings.head) {
            findings = Findings::default();
        } else if findings.has_conflict {
            foundation = merge_of_base(&forge, &worktree.checkout(), &findings.head)?;
            findings.has_conflict = foundation.is_some();
        }
    }
    let others_have_pushed = !findings.is_empty() && findings.head != delivered.commit;
    let foundation = foundation
        .or(others_have_pushed.then(|| Foundation { tip: findings.head.clone(), has_conflicts: false }));
    Ok(News::Open { findings, base: remotes.base_branch.clone(), foundation })
}

/// Work counts as landed only once its merge is in hand, for the sessions that start from it.
pub fn close(
    worktree: &Worktree,
    forge: &Forge,
    pull: &Value,
    mut delivered: Delivered,
    own: PullRequest,
) -> Result<News> {
    let is_merged = pull["merged"] == true;
    if is_merged {
        let (remotes, merge) = (&forge.remotes, text(&pull["merge_commit_sha"]));
        // Somebody may have changed the request's base.
        if let Some(other) = pull["base"]["ref"].as_str().filter(|name| *name != remotes.base_branch) {
            delivered.branch = one_line(other);
        }
        let merged_into =
            remotes.fetch(&remotes.base, pull["base"]["ref"].as_str().unwrap_or(&remotes.base_branch))?;
        let base = merged_into.unwrap_or(delivered.commit);
        let is_in_base =
            merge.chars().all(|c| c.is_ascii_hexdigit()) && worktree.checkout().is_ancestor(merge, &base);
        delivered.commit = if is_in_base { merge.to_owned() } else { base };
    }
    delivered.pull =
        Some(PullRequest { state: if is_merged { PullState::Merged } else { PullState::Closed }, ..own });
    worktree.set_delivered(&delivered)?;
    worktree.measure()?;
    Ok(if is_merged { News::Merged } else { News::Closed })
}

/// `None` if git finds no conflict after all. The merge takes the base's side, so that no commit has markers.
fn merge_of_base(forge: &Forge, git: &Git, head: &str) -> Result<Option<Foundation>> {
    let base = forge.remotes.fetch_base()?;
    let (marked, conflicts) = git.merge_commits(head, &base)?;
    if conflicts.is_empty() {
        return Ok(None);
    }
    let tree = git.tree_with(&marked, &base, &conflicts)?;
    let message = format!("Merge branch '{}'\n", forge.remotes.base_branch);
    Ok(Some(Foundation {
        tip: forge.remotes.users.commit_tree(&tree, &[head, &base], message)?,
        has_conflicts: true,
    }))
}

/// Both kinds that GitHub has: check runs, and the statuses that other services post.
fn failed_runs(gh: &Gh, head: &str, unreadable: &mut Vec<String>) -> Result<Vec<Quote>> {
    let mut quotes = Vec::new();
    let runs = if_shown(
        gh.list(&format!("/commits/{head}/check-runs"), "/check_runs"),
        "its check runs",
        unreadable,
    )?
    .unwrap_or_default();
    for run in runs.iter().filter(|run| FAILURES.contains(&text(&run["conclusion"]))).take(MAX_QUOTED_RUNS) {
        let mut parts =
            ["title", "summary", "text"].map(|name| text(&run["output"][name]).to_owned()).to_vec();
        if let Some(id) = run["id"].as_u64()
            && run["app"]["slug"] == "github-actions"
        {
            // The log may have expired, and the run's name is worth a turn without it.
            let log = gh.get_text(&format!("/actions/jobs/{id}/logs"));
            parts.push(log.map_or("(Its log could not be read.)".to_owned(), |log| up_to_last_error(&log)));
        }
        let source =
            format!("{}: {} {}", text(&run["name"]), text(&run["conclusion"]), text(&run["html_url"]));
        quotes.push(Quote {
            source: one_line(&source),
            text: tail(plain(&parts.join("\n")).trim(), QUOTE_BYTES),
        });
    }
    let statuses =
        if_shown(gh.list(&format!("/commits/{head}/status"), "/statuses"), "its statuses", unreadable)?
            .unwrap_or_default();
    for status in statuses.iter().filter(|it| FAILURES.contains(&text(&it["state"]))).take(MAX_QUOTED_RUNS) {
        let source = format!(
            "{}: {} {}",
            text(&status["context"]),
            text(&status["state"]),
            text(&status["target_url"])
        );
        quotes.push(Quote {
            source: one_line(&source),
            text: fleetsh_shared::text::head(&plain(text(&status["description"])), QUOTE_BYTES),
        });
    }
    Ok(quotes)
}

/// A job's log ends with its clean-up, and each line starts with a time.
fn up_to_last_error(log: &str) -> String {
    let end = log.rfind("##[error]").and_then(|at| Some(at + log[at..].find('\n')?)).unwrap_or(log.len());
    let without_time = |line: &str| {
        line.split_once("Z ").filter(|(time, _)| time.len() < 32).map_or(line, |(_, rest)| rest).to_owned()
    };
    tail(&log[..end], 4 * QUOTE_BYTES).lines().map(without_time).collect::<Vec<_>>().join("\n")
}

/// The words of an approval ask for nothing. A review that is pending or dismissed does not stand.
fn add_reviews(gh: &Gh, number: u64, seen: &Seen, findings: &mut Findings) -> Result<()> {
    let reviews = gh.list(&format!("/pulls/{number}/reviews"), "")?;
    let comments = gh.list(&format!("/pulls/{number}/comments"), "")?;
    let is_sent = |comment: &&Value| {
        !reviews.iter().any(|it| {
            it["id"] == comment["pull_request_review_id"]
                && matches!(text(&it["state"]), "PENDING" | "DISMISSED")
        })
    };
    let asking =
        reviews.iter().filter(|review| matches!(text(&review["state"]), "CHANGES_REQUESTED" | "COMMENTED"));
    let all =
        asking.map(|it| ("review", it)).chain(comments.iter().filter(is_sent).map(|it| ("comment", it)));
    let mut can_write = HashMap::new();
    for (kind, item) in all.filter(|(_, item)| !text(&item["body"]).trim().is_empty()) {
        let (id, login) = (format!("{kind} {}", item["id"]), text(&item["user"]["login"]));
        if seen.review_ids.contains(&id) || findings.reviews.len() == MAX_QUOTED_REVIEWS {
            continue;
        }
        if !can_write.contains_key(login) {
            can_write.insert(login, has_write_access(gh, login, &mut findings.unreadable)?);
        }
        // One whose author cannot be looked up is asked after again.
        let Some(can_write) = can_write[login] else { continue };
        findings.review_ids.push(id);
        if can_write {
            let line = item["line"].as_u64().map_or(String::new(), |line| format!(":{line}"));
            let source = one_line(&format!("{login} {}{line}", text(&item["path"])));
            findings.reviews.push(Quote { source, text: head(&plain(text(&item["body"])), QUOTE_BYTES) });
        }
    }
    Ok(())
}

/// To be a member or a collaborator, which a comment tells of, is not to have write access. No app has it.
fn has_write_access(gh: &Gh, login: &str, unreadable: &mut Vec<String>) -> Result<Option<bool>> {
    const WHAT: &str = "who has write access";
    if login.is_empty() || !login.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
        return Ok(Some(false));
    }
    Ok(match if_shown(gh.get(&format!("/collaborators/{login}/permission")), WHAT, unreadable)? {
        Some(found) => Some(matches!(text(&found["permission"]), "admin" | "maintain" | "write")),
        None => (!unreadable.iter().any(|it| it == WHAT)).then_some(false),
    })
}
