//! Making tasks of a list's items, beside those that an earlier version of the list gave.

use super::{Form, Item, List, graph};
use crate::{
    format::backlog::Task,
    model::{Refusal, SessionId},
    session::name,
    text::{head, listed},
};
use std::collections::{HashMap, HashSet};

/// Over all the times that a list is given.
const MAX_TASKS_EVER: usize = 10_000;

/// By their positions among the tasks.
#[derive(Debug, Default, PartialEq)]
pub struct Changes {
    pub added: Vec<usize>,
    /// Ones that had not started, and whose words or options are new.
    pub updated: Vec<usize>,
    /// Ones that were reworded after they had started.
    pub too_late: Vec<usize>,
    /// Ones that have been ticked, or taken out of the file.
    pub skipped: Vec<usize>,
}

/// The task that each item is: the one with its words, or else the one with its name.
fn known_places(tasks: &[Task], items: &[Item]) -> Vec<Option<usize>> {
    let by_key: HashMap<&str, usize> = tasks.iter().enumerate().map(|(at, task)| (&*task.key, at)).collect();
    let mut places: Vec<Option<usize>> = items.iter().map(|item| by_key.get(&*item.key).copied()).collect();
    let taken: HashSet<usize> = places.iter().flatten().copied().collect();
    let mut by_name = named(tasks);
    by_name.retain(|_, at| !taken.contains(at));
    for (place, item) in places.iter_mut().zip(items) {
        *place = place.or_else(|| by_name.remove(&item.name.as_ref()?.to_lowercase()));
    }
    places
}

fn named(tasks: &[Task]) -> HashMap<String, usize> {
    let named = tasks.iter().enumerate().filter(|(_, task)| task.is_named);
    named.map(|(at, task)| (task.name.to_lowercase(), at)).collect()
}

/// The item that has each name.
fn names_in(list: &List) -> Result<HashMap<String, usize>, Refusal> {
    let mut names: HashMap<String, usize> = HashMap::new();
    for (at, item, name) in
        list.items.iter().enumerate().filter_map(|(at, item)| Some((at, item, item.name.as_ref()?)))
    {
        match names.get(&name.to_lowercase()).map(|earlier| &list.items[*earlier]) {
            Some(earlier) if earlier.is_open || item.is_open => {
                return Err(list
                    .form
                    .refusal(item.line, format!("the name `{name}` is taken by line {}.", earlier.line)));
            }
            _ => names.insert(name.to_lowercase(), at),
        };
    }
    Ok(names)
}

fn free_name(item: &Item, taken: &mut HashSet<String>) -> String {
    let stem = name::from_line(&format!("/goal -- {}", item.title)).unwrap_or_else(|| "task".to_owned());
    let mut names = std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}-{number}")));
    names.find(|name| taken.insert(name.clone())).unwrap_or(stem)
}

fn unknown_name(name: &str, known: impl Iterator<Item = String>) -> String {
    let near = known.filter(|known| strsim::osa_distance(known, &name.to_lowercase()) <= 2).min();
    let hint =
        near.map_or("Name one with `(name: NAME)`.".to_owned(), |near| format!("Did you mean `{near}`?"));
    format!("no task is named `{}`. {hint}", head(name, 64))
}

/// Nothing changes of a task that has started. With `is_whole`, the list stands for all that is still wanted.
pub fn merge(
    tasks: &mut Vec<Task>,
    list: &List,
    is_whole: bool,
    has_started: impl Fn(&Task) -> bool,
    mut new_session: impl FnMut() -> SessionId,
) -> Result<Changes, Refusal> {
    let (names, earlier_names, known) = (names_in(list)?, named(tasks), tasks.len());
    let (mut places, mut changes) = (known_places(tasks, &list.items), Changes::default());
    let mut taken: HashSet<String> =
        tasks.iter().map(|task| task.name.to_lowercase()).chain(names.keys().cloned()).collect();
    for (place, item) in
        places.iter_mut().zip(&list.items).filter(|(place, item)| place.is_none() && item.is_open)
    {
        if tasks.len() == MAX_TASKS_EVER {
            return Err(Refusal::cannot(
                "a backlog has at most 10,000 tasks in all. Remove it, and start another.",
            ));
        }
        *place = Some(tasks.len());
        let name = item.name.clone().unwrap_or_else(|| free_name(item, &mut taken));
        tasks.push(Task { name, session: new_session(), ..Task::default() });
    }
    for (at, item) in places
        .iter()
        .zip(&list.items)
        .filter(|(_, item)| item.is_open)
        .filter_map(|(at, item)| Some(((*at)?, item)))
    {
        let mut after: Vec<usize> = item.parts.iter().filter_map(|part| places[*part]).collect();
        for name in &item.after {
            match (names.get(&name.to_lowercase()), earlier_names.get(&name.to_lowercase())) {
                (Some(parent), _) => after.extend(places[*parent]),
                (_, Some(parent)) => after.push(*parent),
                _ => return Err(list.form.refusal(item.line, unknown_name(name, names.keys().cloned()))),
            }
        }
        after.sort_unstable();
        after.dedup();
        let task = &mut tasks[at];
        let wanted = Task {
            key: item.key.clone(),
            name: item.name.clone().unwrap_or_else(|| task.name.clone()),
            is_named: item.name.is_some(),
            title: item.title.clone(),
            line: item.line,
            goal: item.goal.clone(),
            context: item.context.clone(),
            after,
            agent: item.agent.clone(),
            model: item.model.clone(),
            session: task.session.clone(),
            is_skipped: false,
        };
        task.line = item.line;
        if at < known && has_started(task) {
            changes.too_late.extend((task.key != wanted.key).then_some(at));
            task.is_skipped = false;
        } else if *task != wanted {
            if at < known { &mut changes.updated } else { &mut changes.added }.push(at);
            *task = wanted;
        }
    }
    let is_open: HashMap<usize, bool> =
        places.iter().zip(&list.items).filter_map(|(at, item)| Some(((*at)?, item.is_open))).collect();
    for (at, task) in tasks.iter_mut().enumerate().filter(|(_, task)| !task.is_skipped) {
        task.is_skipped = is_open.get(&at).map_or(is_whole && !has_started(task), |is_open| !is_open);
        changes.skipped.extend(task.is_skipped.then_some(at));
    }
    refuse_cycle(tasks, list.form).map(|()| changes)
}

fn refuse_cycle(tasks: &[Task], form: Form) -> Result<(), Refusal> {
    let Err(mut cycle) = graph::heights(tasks) else { return Ok(()) };
    let first = (0..cycle.len()).min_by_key(|at| tasks[cycle[*at]].line).unwrap_or(0);
    cycle.rotate_left(first);
    let names: Vec<String> = cycle.iter().map(|at| tasks[*at].name.clone()).collect();
    let why = match &names[..] {
        [name] => format!("`{name}` waits for itself."),
        _ => format!("these wait for each other, in a cycle: {}.", listed(&names, 10)),
    };
    Err(form.refusal(tasks[cycle[0]].line, why))
}
