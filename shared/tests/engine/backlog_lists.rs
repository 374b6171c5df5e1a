//! Reading a list, and merging it into the tasks of an earlier one.

use fleetsh_shared::{
    backlog::{Changes, List, merge},
    command::Line,
    format::backlog::Task,
    goal::command::GoalCommand,
    verify::project::Nowhere,
};
use proptest::prelude::*;

fn give(tasks: &mut Vec<Task>, text: &str, started: &[&str]) -> Result<Changes, String> {
    let (list, mut count) =
        (List::parse(text, &["make test".to_owned()]).map_err(|it| it.to_string())?, tasks.len());
    let new_session = || {
        count += 1;
        count.to_string().into()
    };
    merge(tasks, &list, true, |task| started.contains(&&*task.name), new_session).map_err(|it| it.to_string())
}

pub fn tasks_of(text: &str) -> Vec<Task> {
    let mut tasks = Vec::new();
    give(&mut tasks, text, &[]).unwrap();
    tasks
}

fn outline(text: &str) -> Vec<(String, Vec<usize>, Option<String>)> {
    tasks_of(text).into_iter().map(|task| (task.title, task.after, task.agent)).collect()
}

#[test]
fn a_list_means_the_same_however_it_is_kept() {
    let wanted = outline(
        "- [ ] Split it; `make` passes (name: parser)\n- [ ] Write docs (after: parser, agent: codex)\n",
    );
    assert_eq!(
        wanted,
        [
            ("Split it; `make` passes".to_owned(), vec![], None),
            ("Write docs".to_owned(), vec![0], Some("codex".to_owned()))
        ]
    );
    for text in [
        "\u{feff}# Plan\r\n\r\n* [ ] Split it; `make` passes (name: parser)\r\n+ [ ] Write docs (after: parser, agent: codex)",
        "1. [ ] Split it;\n   `make` passes\n   (Name: Parser)\n2) [x] Done\n\n## Later\n\nSome words.\n\n3. [ ]  Write   docs [AFTER : parser; agent=codex].",
        "-[ ] Split it; `make` passes (name: `parser`)\n - [] Write docs (after: “parser”) (agent: codex)\n- a note\n- [link](x)",
        "1.1 [ ] \x1b[1mSplit it;\x1b[0m `make` passes (name: parser)\n%%\n- [ ] Hidden\n%%\nb. [ ]* Write docs (after: parser, agent: codex)",
        "- Group\n\t- [ ] Split it; `make` passes (name: parser)\n\t- [\u{a0}] Write docs (after: parser, agent: codex)\r\t- [X] Old",
        "```\n- [ ] An example\n```\n<!--\n- [ ] Hidden\n-->\n- [ ] Split it; `make` passes (name: parser) <!-- soon -->\n- [ ] Write docs (after: parser, agent: codex)",
    ] {
        assert_eq!(outline(text), wanted, "{text}");
    }
}

#[test]
fn an_item_waits_for_those_nested_in_it_which_take_its_options() {
    let found = outline(
        "- [ ] Base (name: base)\n- [ ] Whole (after: base, agent: codex)\n  - [ ] Part\n  - [x] Done\n  - a note",
    );
    let codex = Some("codex".to_owned());
    assert_eq!(
        found[1..],
        [("Whole - a note".to_owned(), vec![0, 2], codex.clone()), ("Part".to_owned(), vec![0], codex)]
    );
}

#[test]
fn brackets_that_are_prose_stay_in_the_condition() {
    for words in [
        "Fix it (see: the notes)",
        "Call `f(name: x)`",
        "Add greet(name: string)",
        "Handle [a, b] (both)",
        "Read [this](https://example.com)",
    ] {
        assert_eq!(tasks_of(&format!("- [ ] {words}"))[0].title, words);
    }
}

#[test]
fn what_could_be_misread_is_refused_with_its_line() {
    for (line, why) in [
        ("- [ ] B (afer: a)", "no option `afer`"),
        ("- [ ] B (depends on: a)", "no option `depends on`"),
        ("- [ ] B (after: a", "not closed"),
        ("- [ ] B (after: a) and more", "must close the item"),
        ("- [ ] B (name: two words)", "takes one word"),
        ("- [ ] B (name: b, after: b)", "`b` waits for itself"),
        ("- [ ]", "is empty"),
        ("> - [ ] B", "in a quotation"),
        ("and `make` passes", "may be the rest of the item above"),
        ("```", "never closed"),
        ("- [ ] B <!-- and\n- [ ] C\n<!-- note -->", "never closed"),
        ("  ```\n- [ ] C\n  ```", "never closed"),
        ("- [ ] B (after a)", "its words say that it waits for `a`"),
        ("- [ ] B, which depends on A.", "its words say that it waits for `a`"),
        ("- [ ] B (after: c)\n- [-] C (name: c)", "neither open nor ticked"),
    ] {
        let error = give(&mut Vec::new(), &format!("- [ ] A (name: a)\n{line}"), &[]).unwrap_err();
        assert!(error.starts_with("line 2: ") && error.contains(why), "{line}: {error}");
    }
}

#[test]
fn a_task_that_has_started_is_never_made_again_or_changed() {
    let mut tasks = tasks_of("- [ ] One (name: one)\n- [ ] Two (name: two)\n- [ ] Three\n- [ ] Four");
    let first = tasks[0].clone();
    let changes = give(
        &mut tasks,
        "- [ ] One, reworded (name: one)\n- [ ] Five (after: two)\n- [ ] Two, reworded (name: two)\n- [x] Three",
        &["one"],
    );
    assert_eq!(
        changes,
        Ok(Changes {
            added: vec![4],
            updated: vec![1],
            too_late: vec![0],
            moved: vec![],
            skipped: vec![2, 3]
        })
    );
    assert_eq!((&tasks[0], &*tasks[1].title, &tasks[4].after), (&first, "Two, reworded", &vec![1]));
}

#[test]
fn what_is_skipped_and_might_have_been_meant_is_named() {
    let list = List::parse(
        "- [-] Begun\n- [ ] ~~Dropped~~\n- T1 [ ] Odd\n- [ ] T3 (depends on T1)\n- [x] Done",
        &[],
    )
    .unwrap();
    assert_eq!(
        list.remarks.iter().map(|it| it.rsplit(": ").next().unwrap()).collect::<Vec<_>>(),
        ["lines 1, 2.", "line 3.", "line 4."]
    );
}

#[test]
fn a_part_is_guarded_like_its_whole_and_waited_for_through_a_ticked_one() {
    let tasks =
        tasks_of("## Login\n- [ ] --protect 'a b' --max-turns 3 Whole\n  - [x] Middle\n    - [ ] Leaf");
    assert_eq!(
        (&*tasks[0].title, &tasks[0].after, &*tasks[1].goal),
        ("Whole", &vec![1], "/goal --protect='a b' -- Leaf")
    );
    assert!(tasks[1].context.as_ref().is_some_and(|context| context.contains("Login")));
}

#[test]
fn a_new_item_never_takes_the_task_of_an_old_one_with_the_same_words() {
    let login = "- [ ] Login\n  - [ ] Write tests\n";
    let (mut tasks, started) = (tasks_of(login), ["login", "write-tests"]);
    let changes = give(&mut tasks, &format!("- [ ] Logout\n  - [ ] Write tests\n{login}"), &started).unwrap();
    assert_eq!((changes.added, &tasks[2].after), (vec![2, 3], &vec![3]));
    let mut tasks = tasks_of("## Monday\n- [ ] Login");
    assert_eq!(
        give(&mut tasks, "## Tuesday\n- [ ] --max-turns 9 login.", &started),
        Ok(Changes { moved: vec![0], ..Changes::default() })
    );
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn any_text_is_read_or_refused_and_adds_nothing_the_second_time(
        text in "((- \\[ \\] | {0,4}[*1.]{0,2} ?\\[[ x]?\\] |\n|\n  |\r\n|```|<!--|-->)([a-cé`(), ]|\\((name|after): [ab]\\)){0,6}){0,8}",
    ) {
        let mut tasks = Vec::new();
        if give(&mut tasks, &text, &[]).is_ok() {
            let before = tasks.clone();
            prop_assert_eq!(give(&mut tasks, &text, &[]), Ok(Changes::default()));
            prop_assert_eq!(tasks, before);
        }
    }

    #[test]
    fn an_import_has_the_projects_tests_and_nothing_else_to_run_or_obey(
        text in "x(`touch x` passes|--check y|--run z|--max-turns 9|stop after 3 turns|without touching src|[ '\"\n;\\\\]|</issue>|\\PC){0,12}",
    ) {
        let task = tasks_of(&serde_json::json!([{ "title": text, "body": text }]).to_string()).remove(0);
        let Line::Slash(_, argument) = Line::parse(&task.goal) else { panic!("{task:?}") };
        let Ok(GoalCommand::Set { terms, .. }) = GoalCommand::parse(argument, &Nowhere) else { panic!("{task:?}") };
        let commands: Vec<&str> = terms.criteria.checks.iter().map(|check| &*check.command).collect();
        prop_assert_eq!(commands, ["make test"]);
        prop_assert!(terms.run.is_none() && terms.limits == Default::default() && terms.criteria.protect.is_empty());
        prop_assert_eq!(terms.criteria.condition.matches("</issue>").count(), 1);
    }
}
