//! What a user would do between faults, and what they can see of the budget.

use crate::{CENTS, JOBS};
use fleetsh_tests::Sandbox;
use serde_json::Value;
use std::collections::BTreeMap;

/// Small, so that it is reached many times.
const RAISE_CENTS: usize = 20;

pub struct User<'a> {
    sandbox: &'a Sandbox,
    budget_cents: usize,
    /// Each may have kept one finished call from being reported.
    pub processes_killed: usize,
    unreported: usize,
    pub most_over_budget: usize,
    pub checkout: String,
    pub deeds: BTreeMap<String, usize>,
    pub problems: Vec<String>,
}

pub fn checkout_of(sandbox: &Sandbox) -> String {
    sandbox.sh("git --no-optional-locks status --short --branch; git rev-parse HEAD; cat log tasks.md")
}

fn dollars(cents: usize) -> String {
    format!("--max-budget-usd={}", cents as f64 / 100.0)
}

impl<'a> User<'a> {
    pub fn start(sandbox: &'a Sandbox) -> Self {
        let checkout = checkout_of(sandbox);
        sandbox.ok(&["backlog", "tasks.md", "--jobs", &JOBS.to_string(), &dollars(RAISE_CENTS)]);
        Self {
            sandbox,
            budget_cents: RAISE_CENTS,
            processes_killed: 0,
            unreported: 0,
            most_over_budget: 0,
            checkout,
            deeds: BTreeMap::new(),
            problems: Vec::new(),
        }
    }

    fn act(&mut self, deed: &str, arguments: &[&str]) {
        *self.deeds.entry(deed.to_owned()).or_default() += 1;
        self.sandbox.run(arguments);
    }

    fn check_budget(&mut self, backlog: &Value) {
        let reported = (backlog["cost_usd"].as_f64().unwrap_or(0.0) * 100.0).round() as usize;
        let made = self.sandbox.read("../../calls").lines().count() * CENTS;
        let over = reported.saturating_sub(self.budget_cents) / CENTS;
        self.most_over_budget = self.most_over_budget.max(over);
        let unreported = made.saturating_sub(reported) / CENTS;
        if over > JOBS
            || reported > made
            || unreported > self.unreported + std::mem::take(&mut self.processes_killed)
        {
            self.problems.push(format!(
                "with a budget of {} cents, {made} were spent and {reported} counted",
                self.budget_cents
            ));
        }
        self.unreported = unreported;
    }

    /// Revives, raises a spent budget, and resumes what repeated crashes have stopped. Gives whether all is at rest.
    pub fn nurse(&mut self) -> bool {
        self.sandbox.run(&["revive"]);
        let (backlog, deeds) = (self.sandbox.backlog(), self.deeds.clone());
        let tasks = backlog["tasks"].as_array().unwrap();
        if backlog["state"] == "limit" {
            self.check_budget(&backlog);
            self.budget_cents += RAISE_CENTS;
            self.act("raised the budget", &["backlog", "resume", &dollars(self.budget_cents)]);
        } else if backlog["state"] == "paused"
            || tasks.iter().any(|task| task["state"] == "blocked" && task["has_started"] == false)
        {
            self.act("resumed the backlog", &["backlog", "resume"]);
        }
        for row in
            self.sandbox.rows().iter().filter(|row| {
                row["pending"] == false || row["status"] == "failed" || row["status"] == "blocked"
            })
        {
            let id = row["id"].as_str().unwrap();
            match (row["goal"]["state"].as_str(), row["reason"].as_str()) {
                (Some("error"), _) | (Some("active"), Some("failed")) => {
                    self.act("resumed a goal", &["send", id, "/goal resume"])
                }
                (Some("achieved"), Some("not_delivered" | "failed"))
                    if row["work"]["state"] != "landed" || row["delivering"] == true =>
                {
                    println!("{}: {}", row["name"], row["detail"]);
                    self.act("landed again", &["land", "--no-wait", id]);
                }
                _ => {}
            }
        }
        self.deeds == deeds && (backlog["state"] == "blocked" || backlog["state"] == "done")
    }
}
