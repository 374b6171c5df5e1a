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
    /// Ones that were known again by their words alone, in another place or under another title.
    pub moved: Vec<usize>,
    /// Ones that have been ticked, or taken out of the file.
    pub skipped: Vec<usize>,
}

/// What an item and a task must have in common, from a key and a name.
type Likeness = fn(&str, Option<String>) -> Option<String>;

/// A key, less where its item stands.
pub(super) fn words_of(key: &str) -> &str {
    key.split('-').next().unwrap_or(key)
}

/// The task that each item is. The surest likeness goes first, so that a new item cannot take an old one's task.
fn known_places(tasks: &[Task], items: &[Item]) -> Vec<Option<usize>> {
    let likenesses: [Likeness; 4] = [
        |key, name| Some(format!("{key} {name:?}")),
        |key, _| Some(key.to_owned()),
        |_, name| name,
        |key, name| Some(format!("{} {name:?}", words_of(key))),
    ];
    let (mut places, mut taken) = (vec![None; items.len()], HashSet::new());
    for likeness in likenesses {
        let mut free: HashMap<String, Vec<usize>> = HashMap::new();
        for (at, task) in tasks.iter().enumerate().rev().filter(|(at, _)| !taken.contains(at)) {
            if let Some(like) = likeness(&task.key, task.is_named.then(|| task.name.to_lowercase())) {
                free.entry(like).or_default().push(at);
            }
        }
        for (place, item) in places.iter_mut().zip(items).filter(|(place, _)| place.is_none()) {
            let like = likeness(&item.key, item.name.as_ref().map(|name| name.to_lowercase()));
            *place = like.and_then(|like| free.get_mut(&like)?.pop());
            taken.extend(*place);
        }
    }
    places
}

/// Whether most of its open items are among these tasks, as after its file has been moved or copied.
pub fn is_same_list(tasks: &[Task], list: &List) -> bool {
    // Another tracker's issue can have the same number.
    let identity = |key| if list.form == Form::Import { key } else { words_of(key) };
    let known: HashSet<&str> = tasks.iter().map(|task| identity(&task.key)).collect();
    let open: Vec<bool> = list
        .items
        .iter()
        .filter(|item| item.is_open)
        .map(|item| known.contains(identity(&item.key)))
        .collect();
    open.iter().filter(|is_known| **is_known).count() * 2 > open.len()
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
    let stem = name::from_line(&format!("/goal -- {}", item.title))
        .and_then(|mut names| names.next())
        .unwrap_or_else(|| "task".to_owned());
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
                (Some(parent), _) if list.items[*parent].is_set_aside && places[*parent].is_none() => {
                    let why = format!(
                        "it waits for `{name}`, on line {}, which is neither open nor ticked.",
                        list.items[*parent].line
                    );
                    return Err(list.form.refusal(item.line, why));
                }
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
            if words_of(&task.key) != words_of(&wanted.key) {
                changes.too_late.push(at);
            } else if std::mem::replace(&mut task.key, wanted.key) != task.key
                && (!task.is_named || list.form == Form::Import)
            {
                changes.moved.push(at);
            }
            task.is_skipped = false;
        } else if *task != wanted {
            if at < known { &mut changes.updated } else { &mut changes.added }.push(at);
            *task = wanted;
        }
    }
    let items: HashMap<usize, &Item> =
        places.iter().zip(&list.items).filter_map(|(at, item)| Some(((*at)?, item))).collect();
    for (at, task) in tasks.iter_mut().enumerate().filter(|(_, task)| !task.is_skipped) {
        task.is_skipped = match items.get(&at) {
            Some(item) if item.is_set_aside => !has_started(task),
            Some(item) => !item.is_open,
            None => is_whole && !has_started(task),
        };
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
