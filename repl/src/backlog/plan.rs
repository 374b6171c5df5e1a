//! Finding out now what would stop a task in the night, and saying what each will be held to.

use super::launcher_for;
use crate::{client::launch::Launcher, settings::Settings, verify::ProjectOnDisk};
use anyhow::Result;
use fleetsh_shared::{
    backlog::{Form, Log, Milestone, rounds},
    command::Line,
    format::backlog::{Backlog, BacklogLimits, Task},
    goal::{Terms, command::GoalCommand, limits::DEFAULT_MAX_TURNS},
    model::{Refusal, Route},
    session::{Policy, check_terms},
    text::{count, listed, one_line},
    verify::{
        programs::Kind,
        project::{self, Project},
    },
};
use std::collections::{BTreeMap, HashMap, hash_map::Entry};

pub struct Plan {
    /// By position, for the tasks that have yet to start, each with its agent.
    terms: BTreeMap<usize, (Terms, String)>,
    pub has_unstartable: bool,
}

/// Where the work goes, and within which limits.
pub fn terms(backlog: &Backlog, limits: BacklogLimits) -> String {
    let route = if backlog.route == Route::Land { "landing on" } else { "as pull requests into" };
    let budget = limits.budget.map_or(String::new(), |budget| format!(", within {budget} in all"));
    format!("{} at a time, {route} {}{budget}", limits.jobs, backlog.branch)
}

/// The project's own checks that each landing must pass, and those of them that cannot run here.
pub fn at_landing(project: &ProjectOnDisk, settings: &Settings) -> Vec<String> {
    let (mut names, mut cautions) = (Vec::new(), Vec::new());
    let own = project::all_checks(project).into_iter().map(|(kind, check)| {
        (check.command, matches!(kind, Kind::Lint | Kind::Typecheck) && settings.checks.of(kind).is_none())
    });
    for (command, is_guessed) in own.chain(settings.checks.land.0.iter().map(|it| (it.clone(), false))) {
        match project.check_programs(&command) {
            Err(_) if is_guessed => continue,
            // A set-up command may install the program.
            Err(error) if settings.worktree.setup.is_none() => {
                cautions.push(format!(
                    "{error}. Nothing lands while that check fails, so mend it, or change [checks] in the settings."
                ));
            }
            _ => {}
        }
        names.push(format!("`{command}`"));
    }
    let all = format!("To land, each task must also pass the project's own checks: {}.", listed(&names, 8));
    (!names.is_empty()).then_some(all).into_iter().chain(cautions).collect()
}

fn terms_of(task: &Task, project: &dyn Project) -> Result<Terms, Refusal> {
    let Line::Slash(_, argument) = Line::parse(&task.goal) else {
        return Err(Refusal::usage("it is no goal."));
    };
    match GoalCommand::parse(argument, project)? {
        GoalCommand::Set { terms, .. } => Ok(terms),
        _ => Err(Refusal::usage("an item says what must become true, and this is a command to /goal.")),
    }
}

/// Refuses an agent whose spend the budget could not count.
pub fn policy_of(launcher: &Launcher, limits: BacklogLimits) -> Result<Policy> {
    let (settings, agent) = launcher.check()?;
    let policy = settings.policy(agent.as_deref(), &launcher.context);
    let reports_no_cost =
        |name: &&String| settings.profile(name).is_ok_and(|(_, it)| !it.abilities().reports_cost);
    match agent.iter().chain(&launcher.flags.fallback).find(reports_no_cost) {
        Some(name) if limits.budget.is_some() => Err(Refusal::cannot(format!(
            "{name} reports no cost, so --max-budget-usd cannot be enforced. Use --max-turns."
        ))
        .into()),
        _ => Ok(policy),
    }
}

impl Plan {
    /// A dry run reads a list even where no agent is installed.
    pub fn check(
        backlog: &Backlog,
        log: &Log,
        limits: BacklogLimits,
        form: Form,
        launcher: &Launcher,
        is_dry: bool,
    ) -> Result<Self> {
        let settings = launcher.settings()?;
        let project = ProjectOnDisk::new(&launcher.context, &backlog.cwd, &settings);
        let (mut plan, mut policies) =
            (Self { terms: BTreeMap::new(), has_unstartable: false }, HashMap::new());
        for (at, task) in
            backlog.tasks.iter().enumerate().filter(|(_, it)| !it.is_skipped && !log.has_started(&it.session))
        {
            let mut check = || {
                let policy = match policies.entry((&task.agent, &task.model)) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(slot) => {
                        slot.insert(policy_of(&launcher_for(task, backlog, launcher), limits)?)
                    }
                };
                let mut terms = terms_of(task, &project)?;
                if !is_dry || policy.agent.is_ok() {
                    check_terms(&terms, policy)?;
                }
                terms.limits.max_turns =
                    terms.limits.max_turns.or(backlog.flags.max_turns).or(Some(DEFAULT_MAX_TURNS));
                let agent = policy
                    .agent
                    .as_ref()
                    .map_or_else(|why| format!("none. {why}"), |_| policy.agent_name.clone());
                anyhow::Ok((terms, agent))
            };
            plan.terms.insert(at, check().map_err(|error| form.refusal(task.line, format!("{error:#}")))?);
            plan.has_unstartable |= matches!(log.milestone(&task.session), Some(Milestone::Unstartable(_)));
        }
        Ok(plan)
    }

    /// Nobody may be there to see what a session's first lines say.
    pub fn caution(&self, backlog: &Backlog) -> Option<String> {
        let unchecked = self.terms.iter().filter(|(_, (terms, _))| terms.criteria.gates().next().is_none());
        let names: Vec<String> = unchecked.map(|(at, _)| backlog.tasks[*at].name.clone()).collect();
        (!names.is_empty())
            .then(|| format!("With no check of their own, so a judge decides alone: {}.", listed(&names, 5)))
    }

    pub fn describe(&self, backlog: &Backlog, limits: BacklogLimits) -> Vec<String> {
        let mut lines = vec![format!(
            "Backlog {}: {} to start, {}.",
            backlog.name,
            count(self.terms.len() as u64, "task"),
            terms(backlog, limits)
        )];
        let is_through = (0..backlog.tasks.len()).map(|at| !self.terms.contains_key(&at)).collect();
        for (round, places) in (1..).zip(rounds(&backlog.tasks, is_through, limits.jobs)) {
            lines.push(format!("\nRound {round}"));
            for (task, (terms, agent)) in places.iter().map(|at| (&backlog.tasks[*at], &self.terms[at])) {
                let after: Vec<String> =
                    task.after.iter().map(|parent| backlog.tasks[*parent].name.clone()).collect();
                let model = task.model.as_ref().map_or(String::new(), |model| format!(", model {model}"));
                let after = (!after.is_empty()).then(|| format!("after: {}", after.join(", ")));
                let details =
                    after.into_iter().chain([format!("agent: {agent}{model}")]).chain(terms.understood());
                lines.push(format!("  {}: {}", task.name, task.title));
                lines.extend(details.map(|line| format!("      {}", one_line(&line))));
            }
        }
        lines.push(String::new());
        lines
    }
}
