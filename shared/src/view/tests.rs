use super::{paint::Palette, *};
use crate::model::{Mode, Plan, PlanWindow, Request, RequestKind, Span, Status, Time};
use proptest::prelude::*;
use unicode_width::UnicodeWidthStr;

fn row(id: &str, status: Status, detail: &str) -> Row {
    let (name, cwd) = (format!("job-{id}"), "/home/me/app".to_owned());
    Row { id: id.into(), name, agent: "claude".into(), cwd, status, detail: detail.into(), ..Row::default() }
        .upgraded()
}

fn view(rows: Vec<Row>) -> View {
    let mut view = View { home: "/home/me".into(), ..View::default() };
    update(&mut view, rows);
    view
}

fn update(view: &mut View, rows: Vec<Row>) -> Vec<Row> {
    view.apply(
        None,
        Changes { rows: rows.into_iter().map(|row| (String::new(), row)).collect(), ..Changes::default() },
    )
}

fn screen(view: &mut View, width: usize, height: usize) -> String {
    view.draw(width, height, None, Time::default())
        .iter()
        .map(|line| line.trim_end().to_owned() + "\n")
        .collect()
}

fn three() -> View {
    view(vec![
        row("a", Status::Done, "achieved"),
        row("b", Status::Running, "check: make"),
        row("c", Status::Blocked, "stalled"),
    ])
}

#[test]
fn a_narrow_pane_gives_the_selected_row_more_lines_for_its_reason() {
    let why = "`make test` fails on main, with or without the work";
    let mut view = view(vec![row("a", Status::Blocked, why), row("b", Status::Blocked, why)]);
    let shown = screen(&mut view, 26, 24);
    assert!(
        shown.contains("   blocked: `make test`\n   fails on main, with or\n   without the work\n"),
        "{shown}"
    );
    assert_eq!(shown.matches("without").count(), 1);
}

#[test]
fn the_selected_row_is_shown_whole_however_tall_those_above_it_are() {
    let tall = |id| Row { mode: Some(Mode::Auto), ..row(id, Status::Done, "achieved") };
    let mut view = view(["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"].map(tall).into());
    for address in view.fleet.order.clone() {
        let identity = format!("   {} claude ~/app\n", view.fleet.row(&address).unwrap().id);
        view.selected = Some(address);
        assert!(screen(&mut view, 30, 24).contains(&identity), "{identity}");
    }
}

#[test]
fn forty_columns_without_colour_say_who_needs_you() {
    let expected = "\
fleet  1 blocked · 1 running · 1 done
Blocked 1
▸  job-c                             <1m
   blocked: stalled
   c claude ~/app
Running 1
   job-b                             <1m
   running: check: make
Done 1
   job-a                             <1m
   achieved

› type to start a session
? keys · Space peek · Enter attach
";
    assert_eq!(screen(&mut three(), 40, 14), expected);
    assert_eq!(
        screen(&mut three(), 70, 1),
        "fleet  1 blocked · 1 running · 1 done  job-c: blocked: stalled\n"
    );
}

#[test]
fn only_the_request_on_the_screen_can_be_approved() {
    let mut view = three();
    assert_eq!(view.tap(Key::Ctrl('y')), None);
    assert_eq!(view.tap(Key::Ctrl('y')), None, "the peek has not loaded");
    assert!(view.refresh().is_some() && view.refresh().is_none());
    let request = Request::new("r1".into(), RequestKind::Permission, "Bash: ls".into(), "ls".into());
    view.finished(
        Call::Peek(Address::local("c")),
        Ok(serde_json::to_string(&Peek { request: Some(request), ..Peek::default() }).unwrap()),
    );
    let Some(Action::Call(call)) = view.tap(Key::Ctrl('y')) else { panic!() };
    assert_eq!(call.arguments(), ["approve", "--request=r1", "--", "c"]);
}

#[test]
fn a_reply_goes_to_the_peeked_session_although_rows_move() {
    let mut view = three();
    view.tap(Key::Char(' '));
    view.tap(Key::Paste("--force; yes".into()));
    assert_eq!(
        update(&mut view, vec![row("c", Status::Done, "replied"), row("b", Status::Blocked, "limit")]).len(),
        1
    );
    let Some(Action::Call(call)) = view.tap(Key::Enter) else { panic!() };
    assert_eq!(call.arguments(), ["send", "--", "c", "--force; yes"]);
    view.finished(call, Err("refused".into()));
    assert!(screen(&mut view, 80, 24).contains("--force; yes▏\nrefused"), "a refused line is given back");
}

#[test]
fn tab_goes_to_the_longest_blocked_and_a_filter_narrows() {
    let late = Row {
        status_since: Time::default() + Span::minutes(1),
        pinned: true,
        ..row("d", Status::Blocked, "limit")
    };
    let mut view = three();
    update(&mut view, vec![late]);
    view.tap(Key::Tab);
    assert_eq!(view.tap(Key::Enter), Some(Action::Attach(Address::local("c"))));
    [Key::Esc, Key::Ctrl('f'), Key::Paste("ACHIEVED".into()), Key::Enter]
        .into_iter()
        .for_each(|key| assert_eq!(view.tap(key), None));
    assert_eq!(view.fleet.order, [Address::local("a")]);
}

#[test]
fn a_click_selects_the_row_under_it() {
    let mut view = three();
    let line = screen(&mut view, 80, 24).lines().position(|line| line.contains("job-a")).unwrap();
    view.tap(Key::Click { line });
    assert_eq!(view.tap(Key::Right), Some(Action::Attach(Address::local("a"))));
}

proptest! {
    #![proptest_config(crate::seeded(200))]
    #[test]
    fn every_frame_fits_and_holds_text_only(
        text in "(\\PC|\x1b\\[31m|\x07|\n){0,50}", width in 0usize..200, height in 0usize..40, count in 0usize..30,
        keys in prop::collection::vec(prop::sample::select(vec![Key::Down, Key::End, Key::Char(' '), Key::Char('?'), Key::PageDown, Key::Ctrl('x'), Key::Char('日')]), 0..6),
    ) {
        let hostile = |id: usize| Row { name: text.clone(), cwd: text.clone(), last_response: text.clone(), ..row(&id.to_string(), Status::Failed, &text) };
        let mut view = view((0..count).map(hostile).collect());
        keys.into_iter().for_each(|key| drop(view.tap(key)));
        let frame = view.draw(width, height, None, Time::default());
        prop_assert_eq!(frame.len(), height);
        prop_assert!(frame.iter().all(|line| line.width() <= width && !line.contains(char::is_control)));
        prop_assert_eq!(view.draw(width, height, Some(Palette::TERMINAL), Time::default()).len(), height);
    }
}

#[test]
fn the_header_shows_each_agents_latest_plan_while_it_fits_and_has_not_reset() {
    let with_plan = |id: &str, agent: &str, seen: u64, used_percent: u8, lasts: u64| {
        let window =
            PlanWindow { name: "5h".into(), used_percent, resets_at: Time::default() + Span::minutes(lasts) };
        let plan = Plan {
            agent: agent.into(),
            seen_at: Time::default() + Span::millis(seen),
            windows: vec![window],
        };
        Row { plan: Some(plan), ..row(id, Status::Done, "replied") }
    };
    let mut view = view(vec![
        with_plan("a", "one", 2, 42, 9),
        with_plan("b", "one", 1, 70, 9),
        with_plan("c", "two", 1, 99, 0),
    ]);
    assert_eq!(screen(&mut view, 80, 1), "fleet  0 blocked · 0 running · 3 done  one 5h 42%\n");
    assert_eq!(screen(&mut view, 44, 1), "fleet  0 blocked · 0 running · 3 done\n");
    update(&mut view, vec![with_plan("d", "two", 2, 93, 9)]);
    assert_eq!(screen(&mut view, 44, 9).lines().next(), Some("0 blocked  0 running  4 done  two 5h 93%"));
}

impl View {
    /// A press, long after the last.
    fn tap(&mut self, key: Key) -> Option<Action> {
        self.press(key, self.last_key.unwrap_or_default().0 + crate::model::Span::seconds(5))
    }
}

#[test]
fn a_held_key_approves_nothing_and_neither_does_one_before_the_end_of_a_request_has_shown() {
    let (mut view, at) = (three(), |millis| Time::default() + crate::model::Span::millis(millis));
    view.press(Key::Ctrl('y'), at(0));
    let request = Request::new(
        "r1".into(),
        RequestKind::Permission,
        "Bash".into(),
        "echo\n".repeat(25) + "touch hidden",
    );
    view.finished(
        Call::Peek(Address::local("c")),
        Ok(serde_json::to_string(&Peek { request: Some(request), ..Peek::default() }).unwrap()),
    );
    for millis in [500, 1000, 1500, 5000] {
        assert!(!view.draw(80, 24, None, at(0)).concat().contains("touch hidden"));
        assert_eq!(view.press(Key::Ctrl('y'), at(millis)), None);
    }
    assert!(view.draw(80, 24, None, at(0)).concat().contains("touch hidden"));
    assert!(view.press(Key::Ctrl('y'), at(9000)).is_some());
}

#[test]
fn a_call_that_ends_late_with_nothing_to_say_leaves_the_message() {
    let mut view = three();
    view.finished(Call::Merge(Address::local("a")), Ok("There was nothing new to merge.\n".to_owned()));
    view.finished(Call::Merge(Address::local("b")), Ok("\n".to_owned()));
    assert!(screen(&mut view, 80, 24).contains("There was nothing new to merge."));
}

#[test]
fn a_new_session_takes_the_selection_unless_the_user_has_moved_it_since() {
    for (meanwhile, selected) in [(Key::Char('x'), "new"), (Key::Down, "b")] {
        let mut view = three();
        view.press(Key::Paste("work".into()), Time::default());
        let Some(Action::Call(start)) = view.press(Key::Enter, Time::default()) else { panic!("no call") };
        view.press(meanwhile, Time::default());
        update(&mut view, vec![row("new", Status::Running, "")]);
        view.finished(start, Ok("new\n".to_owned()));
        assert_eq!(view.current(), Some(&Address::local(selected)));
    }
}
