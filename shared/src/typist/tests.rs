use super::*;

struct Rig {
    typist: Typist,
    screen: Screen,
    now: Time,
    typed: Vec<String>,
    events: Vec<AgentEvent>,
}

impl Rig {
    fn new(screen: &str) -> Self {
        let patience = Patience { quiet: Span::seconds(3), lost_signal: Span::seconds(60) };
        let mut typist = Typist::new(Time::default(), patience);
        typist.prompt("fix the\nbuild", "fix the\nbuild");
        Self {
            typist,
            screen: Screen { text: screen.into(), ..Screen::default() },
            now: Time::default(),
            typed: vec![],
            events: vec![],
        }
    }

    fn take(&mut self, moves: Vec<Move>) {
        for step in moves {
            match step {
                Move::Type(keys) => self.typed.push(keys),
                Move::Report(event) => self.events.push(event),
            }
        }
    }

    fn wait(&mut self, seconds: u64) {
        for _ in 0..seconds * 10 {
            self.now = self.now + Span::millis(100);
            let moves = self.typist.look(&self.screen, self.now);
            self.take(moves);
        }
    }

    fn print(&mut self, text: &str) {
        self.now = self.now + Span::millis(1);
        self.screen.text += text;
        self.typist.output(self.now);
    }

    fn signal(&mut self, signal: Signal) {
        let moves = self.typist.signal(signal, self.now);
        self.take(moves);
    }

    fn sent() -> Self {
        let mut rig = Self::new("> ");
        rig.wait(4);
        rig.print("fix the build");
        rig.wait(1);
        assert_eq!(rig.typed, ["fix the build", "\r"]);
        rig
    }

    fn ended(&self) -> Option<&TurnEnd> {
        self.events
            .iter()
            .find_map(|event| if let AgentEvent::TurnEnded(end) = event { Some(end) } else { None })
    }
}

#[test]
fn nothing_is_typed_into_a_menu() {
    for menu in [
        "Trust this folder?\n❯ 1. Yes\n  2. No",
        "Delete all? [y/N] ",
        "1) a\n2) b\nChoose: ",
        "(a) Keep\n(b) Delete\nYour answer: ",
        "Select an action:\n  A. Keep\n  B. Delete\n> ",
        "[k] Keep\n[d] Delete\n",
        "(a)bort or (r)etry? ",
        "Stage this hunk [y,n,q,a,d]? ",
    ] {
        let mut rig = Rig::new(menu);
        rig.wait(60);
        assert_eq!(
            (rig.typed.len(), &rig.events[..]),
            (0, &[AgentEvent::NeedsPerson(Some(MENU.into()))][..]),
            "{menu}"
        );
    }
    assert!(!shows_menu("Plan:\n1. Read\n2. Write\n> "));
}

#[test]
fn nothing_is_typed_into_a_half_typed_line() {
    let mut rig = Rig::new("> ");
    rig.typist.keys("ab", rig.now);
    rig.wait(20);
    assert!(rig.typed.is_empty());
    rig.typist.keys("\x7f\x7f", rig.now);
    rig.wait(1);
    assert_eq!(rig.typed, ["fix the build"]);
}

#[test]
fn a_signalled_turn_runs_through_thirty_seconds_of_silence() {
    let mut rig = Rig::sent();
    rig.signal(Signal::Working);
    rig.wait(31);
    assert_eq!(rig.ended(), None);
    rig.signal(Signal::Idle);
    assert_eq!(
        rig.events[rig.events.len() - 2..],
        [AgentEvent::Inferred(false), AgentEvent::TurnEnded(TurnEnd::Finished)]
    );
}

#[test]
fn a_lost_end_signal_is_corrected_and_marked_as_inferred() {
    let mut rig = Rig::sent();
    rig.signal(Signal::Working);
    rig.wait(61);
    assert_eq!(
        rig.events[rig.events.len() - 2..],
        [AgentEvent::Inferred(true), AgentEvent::TurnEnded(TurnEnd::Finished)]
    );
}

#[test]
fn a_prompt_that_never_shows_is_reported_and_never_sent() {
    let mut rig = Rig::new("> ");
    rig.wait(30);
    assert!(!rig.typed.contains(&"\r".to_owned()));
    assert!(
        matches!(rig.ended(), Some(TurnEnd::Failed(failure)) if failure.message.contains("not delivered"))
    );
}
