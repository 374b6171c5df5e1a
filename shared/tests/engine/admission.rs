use crate::{machine::SharedState, rig::*};
use fleetsh_shared::{
    model::{Failure, FailureClass, Reason, Span, TurnEnd},
    session::Input,
};
use proptest::prelude::*;
use std::{cell::RefCell, num::NonZeroUsize, rc::Rc};

pub fn fleet<const N: usize>(max_running: usize) -> (Rc<RefCell<SharedState>>, [Rig; N]) {
    let shared = Rc::new(RefCell::new(SharedState::default()));
    shared.borrow_mut().limits.max_running = NonZeroUsize::new(max_running);
    let rigs = std::array::from_fn(|number| {
        let mut rig = Rig::new();
        (rig.machine.shared, rig.machine.number) = (shared.clone(), number);
        rig
    });
    (shared, rigs)
}

#[test]
fn a_session_with_more_to_do_goes_to_the_back_of_the_queue() {
    let (_, [mut first, mut second]) = fleet(1);
    first.line("one");
    first.line("two");
    second.line("three");
    assert_eq!(second.row().reason, Reason::Slot);
    first.work();
    second.pass(Span::seconds(1));
    first.pass(Span::seconds(1));
    assert_eq!((first.in_turn, second.in_turn), (false, true));
    second.work();
    first.pass(Span::seconds(1));
    assert_eq!(first.prompts.len(), 2);
}

#[test]
fn the_queue_moves_after_the_clock_goes_back_an_hour() {
    let (_, [mut first, mut second]) = fleet(1);
    second.now = START + Span::minutes(60);
    first.line("one");
    second.line("two");
    second.now = START;
    second.input(Input::Tick);
    first.work();
    second.pass(Span::seconds(1));
    assert!(second.in_turn);
}

#[test]
fn a_locked_queue_is_tried_again_while_lines_are_still_taken() {
    let (shared, [mut rig]) = fleet(1);
    shared.borrow_mut().is_queue_locked = true;
    rig.line("one");
    rig.line("/rename answered");
    rig.pass(Span::seconds(1));
    assert_eq!((rig.row().reason, &*rig.row().name), (Reason::Slot, "answered"));
    shared.borrow_mut().is_queue_locked = false;
    rig.pass(Span::millis(20));
    assert!(rig.in_turn);
}

#[test]
fn a_session_that_is_stopped_or_interrupted_gives_up_its_place() {
    for input in [Input::Stop, Input::Interrupt] {
        let (shared, [mut first, mut second]) = fleet(1);
        first.line("one");
        second.line("two");
        second.input(input);
        assert_eq!(shared.borrow().queue, [0]);
    }
}

#[test]
fn a_spent_or_unreadable_budget_holds_agents_back_but_not_commands() {
    let (shared, [mut agent, mut command]) = fleet(0);
    shared.borrow_mut().limits.daily_budget_usd = Some(5.0.into());
    shared.borrow_mut().spent_today = 5.0.into();
    agent.line("one");
    command.line("/goal --run make --check true");
    assert_eq!((agent.row().reason, command.row().reason), (Reason::DailyBudget, Reason::Command));

    shared.borrow_mut().spent_today = 0.0.into();
    shared.borrow_mut().ledger_error = Some("it is torn".into());
    agent.pass(Span::minutes(1));
    assert_eq!(agent.row().detail, "the daily budget cannot be checked: it is torn");
    shared.borrow_mut().ledger_error = None;
    agent.pass(Span::seconds(5));
    assert!(agent.in_turn);
}

#[test]
fn one_sessions_rate_limit_holds_the_others_for_five_minutes_at_most() {
    let (_, [mut first, mut second]) = fleet(0);
    first.line("one");
    let resets_at = Some(START + Span::days(2));
    first.end_turn(TurnEnd::Failed(Failure { resets_at, ..Failure::new(FailureClass::RateLimit, "429") }));
    second.line("two");
    second.pass(Span::minutes(60));
    assert_eq!((second.prompt_times(), first.row().wakes_at), (vec![300], resets_at));
}

#[test]
fn a_rate_limit_with_no_reset_waits_twice_as_long_each_time_up_to_half_an_hour() {
    let mut rig = Rig::new();
    rig.line("one");
    for minutes in [1, 2, 4, 8, 16, 30, 30] {
        rig.end_turn(TurnEnd::Failed(Failure::new(FailureClass::RateLimit, "429")));
        assert_eq!(rig.row().wakes_at, Some(rig.now + Span::minutes(minutes)));
        rig.pass(Span::minutes(minutes));
    }
}

#[test]
fn the_user_can_have_a_session_try_before_a_rate_limit_has_passed() {
    for line in ["hello", "/goal resume"] {
        let (_, [mut own, mut other]) = fleet(0);
        own.line("/goal --check true");
        own.fail(FailureClass::RateLimit, Some(Span::days(1)));
        other.line("/goal --check true");
        for rig in [&mut own, &mut other] {
            assert!(!rig.in_turn);
            rig.line(line);
            assert!(rig.in_turn, "{line}");
        }
    }
}

proptest! {
    #![proptest_config(crate::seeded(100))]
    #[test]
    fn no_more_than_the_limit_ever_run_and_every_line_gets_its_turn(
        max_running in 1..3usize,
        moves in prop::collection::vec((0..4usize, 0..4u8), 0..60),
    ) {
        let (_, mut rigs) = fleet::<4>(max_running);
        let mut sent = [0; 4];
        let drain = (0..60 * 4).flat_map(|at| [(at % 4, 1), (at % 4, 2)]);
        for (who, choice) in moves.into_iter().chain(drain) {
            let rig = &mut rigs[who];
            match choice {
                0 => {
                    rig.line("work");
                    sent[who] += 1;
                }
                1 if rig.in_turn => rig.work(),
                _ => rig.pass(Span::millis(200)),
            }
            prop_assert!(rigs.iter().filter(|rig| rig.in_turn).count() <= max_running);
        }
        prop_assert_eq!(rigs.map(|rig| rig.prompts.len()), sent);
    }
}
