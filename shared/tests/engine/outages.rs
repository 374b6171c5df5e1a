use crate::rig::*;
use fleetsh_shared::{
    model::{
        AgentEvent, Answer, Event, Failure, FailureClass, GoalStatus, Reason, Request, RequestKind, Span,
        TurnEnd, Usage,
    },
    session::Effect,
    verify::JobResult,
};

#[test]
fn an_outage_is_waited_out_for_an_hour_through_crashes_and_costs_no_turn() {
    let mut rig = Rig::new();
    rig.line("/goal --check true");
    while rig.in_turn {
        rig.fail(FailureClass::Outage, None);
        if let Some(at) = rig.row().wakes_at {
            assert_eq!(rig.row().reason, Reason::Outage);
            rig.crash(Span::ZERO);
            rig.pass(Span::between(rig.now, at));
        }
    }
    assert_eq!(rig.prompt_times()[..9], [0, 5, 15, 35, 75, 155, 315, 615, 915]);
    assert!((3600..3900).contains(rig.prompt_times().last().unwrap()));
    let goal = rig.row().goal.unwrap();
    assert_eq!((goal.state, goal.turns), (GoalStatus::Error, 0));
    assert!(goal.reason.unwrap().contains("could not be reached"));
}

#[test]
fn work_between_outages_starts_the_hour_again_and_a_prompt_is_continued() {
    let mut rig = Rig::new();
    rig.line("one");
    for _ in 0..30 {
        rig.call_tool();
        rig.fail(FailureClass::Outage, None);
        rig.pass(Span::seconds(5));
    }
    assert!(rig.in_turn && rig.prompts[30].1.starts_with("Your last turn stopped early"));
}

#[test]
fn a_judges_outage_is_waited_out_and_then_ends_the_goal() {
    let mut rig = Rig::prompt();
    rig.line("/goal it holds");
    while rig.job.is_some() {
        rig.finish(JobResult::Postponed(Failure::new(FailureClass::Outage, "502")));
        rig.pass(Span::minutes(5));
    }
    assert!(rig.now > START + Span::minutes(60));
    assert_eq!((rig.goal_state(), rig.prompts.len()), (GoalStatus::Error, 1));
}

fn impatient() -> Rig {
    let mut rig = Rig::new();
    rig.machine.policy.silence_timeout = Span::minutes(15);
    rig.line("one");
    rig
}

#[test]
fn a_silence_shows_in_the_row_and_then_the_turn_is_continued_by_a_new_process() {
    let mut rig = impatient();
    rig.pass(Span::minutes(14));
    assert_eq!(rig.row().detail, "silent for 14m");
    rig.agent(AgentEvent::Alive);
    assert_eq!(rig.row().detail, "working");
    let stops = |rig: &Rig| rig.effects.iter().filter(|it| **it == Effect::StopAgent).count();
    rig.pass(Span::minutes(15));
    assert_eq!((rig.prompt_times(), stops(&rig)), (vec![0, 29 * 60], 1));
    assert!(rig.prompts[1].1.contains("it said nothing for 15m"));
    rig.pass(Span::days(1));
    assert_eq!((rig.prompts.len(), rig.row().reason), (3, Reason::Failed));
}

#[test]
fn a_long_command_or_a_waiting_request_is_no_silence_but_a_subagent_can_be() {
    let mut rig = impatient();
    let request = Request {
        id: "r".into(),
        kind: RequestKind::Permission,
        title: "ls".into(),
        body: String::new(),
        options: vec![],
        always: None,
        is_plan: false,
    };
    rig.agent(AgentEvent::Request(request));
    rig.pass(Span::minutes(100));
    rig.step(|step| step.answer(None, Answer::Approve)).unwrap();
    rig.call_tool();
    rig.pass(Span::minutes(100));
    rig.agent(AgentEvent::Did(Event::ToolEnded {
        id: "t".into(),
        failed: false,
        exit_code: None,
        output: String::new(),
        lines_cut: None,
    }));
    rig.call_tool();
    assert_eq!(rig.prompts.len(), 1);
    rig.agent(AgentEvent::Delegated("t".into()));
    rig.pass(Span::minutes(15));
    assert_eq!(rig.prompts.len(), 2);
}

#[test]
fn an_agent_that_cannot_resume_is_not_put_to_sleep() {
    let mut rig = Rig::new();
    rig.line("one");
    rig.agent(AgentEvent::CannotResume);
    rig.work();
    rig.pass(Span::days(1));
    assert!(!rig.effects.contains(&Effect::StopAgent));
}

#[test]
fn tokens_that_are_not_settled_stop_a_turn_and_are_counted_once() {
    let mut rig = Rig::new();
    rig.machine.policy.agent.as_mut().unwrap().reports_tokens = true;
    rig.line("/goal --max-tokens 1000 --check false");
    rig.agent(AgentEvent::Unsettled(300));
    rig.crash(Span::ZERO);
    assert_eq!(rig.row().usage.tokens(), 300);
    rig.agent(AgentEvent::Unsettled(200));
    rig.agent(AgentEvent::Unsettled(0));
    rig.agent(AgentEvent::Spent(Usage { input_tokens: 150, output_tokens: 60, cost_usd: None }));
    assert!(!rig.effects.contains(&Effect::InterruptAgent));
    rig.agent(AgentEvent::Unsettled(490));
    assert_eq!(rig.effects.last(), Some(&Effect::InterruptAgent));
    rig.end_turn(TurnEnd::Interrupted);
    assert_eq!(rig.row().usage.tokens(), 1000);
}
