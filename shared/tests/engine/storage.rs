use crate::rig::*;
use fleetsh_shared::{
    format::{FormatError, VERSION, journal},
    model::Span,
    session::{Input, Job},
};
use serde_json::Value;

#[test]
fn a_watcher_that_prints_forty_kilobytes_a_second_stores_under_fifty_megabytes_a_day() {
    let mut rig = Rig::prompt();
    rig.line("/watch make watch -- fix what fails");
    for half_second in 0..2 * 1200 {
        // A host passes on at most this much, twice a second.
        let text = format!("{half_second:07}\n").repeat(1000);
        rig.input(Input::WatcherPrinted { task: "a1".into(), text });
        rig.pass(Span::millis(500));
    }
    let a_day = rig.journal.bytes() * 72;
    assert!(rig.prompts.len() == 40 && a_day < 50_000_000, "{} prompts, {a_day} bytes", rig.prompts.len());
}

#[test]
fn two_mebibytes_piped_to_a_run_goal_are_stored_once_and_reach_every_turn() {
    let (mut rig, piped) = (Rig::new(), "x".repeat(2 << 20));
    rig.step(|step| step.line("/goal --run worker --check false", Some(&piped))).unwrap();
    for turn in 0..4 {
        assert!(
            matches!(&rig.job, Some((_, Job::Shell { prompt: Some(prompt), .. })) if prompt.contains(&piped))
        );
        rig.finish(ran(0, &format!("turn {turn}")));
        rig.crash(Span::ZERO);
        rig.finish(ran(1, ""));
    }
    assert!(rig.journal.bytes() < piped.len() + 100_000, "{} bytes", rig.journal.bytes());
}

#[test]
fn a_checkpoint_stays_small_however_long_its_texts_are() {
    let (mut rig, long) = (Rig::prompt(), "word ".repeat(600));
    rig.line(&format!("/loop 1h {long}"));
    rig.line(&format!("!echo {long}"));
    rig.finish(ran(0, &long));
    rig.line(&format!("/goal --check false {long}"));
    rig.finish(ran(1, &long));
    assert!(rig.journal.checkpoints().all(|line| line.len() < 2500));
}

/// The JSON pointers of every field, at every depth.
fn fields(value: &Value, path: &str) -> Vec<(String, String)> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(fields) => fields.iter().map(|(name, value)| (name.clone(), value)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(at, value)| (at.to_string(), value)).collect(),
        _ => Vec::new(),
    };
    let own = children.iter().filter(|_| value.is_object()).map(|(name, _)| (path.to_owned(), name.clone()));
    own.chain(children.iter().flat_map(|(name, value)| fields(value, &format!("{path}/{name}")))).collect()
}

#[test]
fn a_checkpoint_that_lacks_any_field_is_refused_and_never_read_as_having_no_limit() {
    let mut rig = Rig::new();
    rig.line("/loop 1h --times 3 look");
    rig.line("/goal --max-turns 2 --max-budget-usd 1 --check true");
    let original = rig.journal.0.clone();
    let mut removed = 0;
    for (at, line) in original.iter().enumerate() {
        let whole: Value = serde_json::from_str(line).unwrap();
        let root = if at == original.len() - 1 { "/checkpoint" } else { "/part" };
        for (parent, name) in whole.pointer(root).map(|value| fields(value, root)).unwrap_or_default() {
            let mut changed = whole.pointer(root).unwrap().clone();
            changed.pointer_mut(&parent[root.len()..]).unwrap().as_object_mut().unwrap().remove(&name);
            rig.journal.0.clone_from(&original);
            rig.journal.0[at] = line.replace(&whole.pointer(root).unwrap().to_string(), &changed.to_string());
            let is_in_use = root == "/checkpoint"
                || original.last().unwrap().contains(&format!("{{\"@\":{}}}", whole["seq"]));
            assert_eq!(journal::load(&rig.journal).is_err(), is_in_use, "{parent}/{name}");
            removed += usize::from(is_in_use);
        }
    }
    assert!(removed > 100, "{removed}");
}

#[test]
fn a_journal_that_a_newer_format_has_added_to_is_refused() {
    let mut rig = Rig::new();
    rig.line("hello");
    rig.journal.0.push(format!(r#"{{"v":{},"entirely":"different"}}"#, VERSION + 1));
    assert!(
        matches!(journal::load(&rig.journal), Err(FormatError::Newer(version)) if version == VERSION + 1)
    );
}
