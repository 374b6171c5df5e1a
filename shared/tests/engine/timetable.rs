use chrono::{DateTime, TimeDelta, TimeZone};
use chrono_tz::{America::New_York, Tz};
use fleetsh_shared::{
    model::SessionId,
    tasks::timetable::{Decision, Timetable, Trigger},
};

fn at(month: u32, day: u32, hour: u32) -> DateTime<Tz> {
    New_York.with_ymd_and_hms(2027, month, day, hour, 0, 0).unwrap()
}

/// Looks every minute, and gives the local times at which runs start. Each run takes `minutes`.
fn starts(cron: &str, from: DateTime<Tz>, until: DateTime<Tz>, minutes: i64) -> Vec<String> {
    let mut timetable = Timetable::new(cron.parse().unwrap(), &from);
    let mut runs: Vec<(SessionId, DateTime<Tz>)> = Vec::new();
    for now in (0..).map(|minute| from + TimeDelta::minutes(minute)).take_while(|now| *now < until) {
        let id = SessionId::from(now.to_rfc3339());
        let is_unfinished =
            |id: &SessionId| runs.iter().any(|run| run.0 == *id && now < run.1 + TimeDelta::minutes(minutes));
        if timetable.trigger(Trigger::Clock, &now, &id, is_unfinished) == Decision::Start {
            runs.push((id, now));
        }
    }
    runs.iter().map(|(_, at)| at.format("%d %H:%M").to_string()).collect()
}

#[test]
fn a_run_that_is_unfinished_makes_the_next_times_skip() {
    assert_eq!(starts("*/20 * * * *", at(1, 4, 9), at(1, 4, 12), 45), ["04 09:20", "04 10:20", "04 11:20"]);
}

#[test]
fn a_run_that_never_ends_is_not_forgotten_after_a_day_of_skips() {
    assert_eq!(starts("* * * * *", at(1, 4, 9), at(1, 5, 9), 10_000), ["04 09:01"]);
}

#[test]
fn a_nightly_run_happens_once_when_the_clocks_change() {
    assert_eq!(starts("30 1 * * *", at(11, 6, 0), at(11, 9, 0), 1), ["06 01:30", "07 01:30", "08 01:30"]);
    assert_eq!(starts("30 2 * * *", at(3, 13, 0), at(3, 16, 0), 1).len(), 3);
}

#[test]
fn times_that_were_missed_merge_into_one_run() {
    let mut timetable = Timetable::new("0 * * * *".parse().unwrap(), &at(1, 4, 9));
    let mut look = |id: &str| timetable.trigger(Trigger::Clock, &at(1, 6, 9), &id.into(), |_| false);
    assert_eq!([look("a"), look("b")], [Decision::Start, Decision::NotDue]);
    assert_eq!(timetable.next_at(), Some(at(1, 6, 10).to_utc()));
}

#[test]
fn a_manual_run_keeps_the_next_time_and_a_failed_start_blocks_nothing() {
    let (now, first) = (at(1, 4, 9), SessionId::from("a"));
    let mut timetable = Timetable::new("0 12 * * *".parse().unwrap(), &now);
    assert_eq!(timetable.trigger(Trigger::Manual, &now, &first, |_| true), Decision::Start);
    assert!(matches!(timetable.trigger(Trigger::Manual, &now, &"b".into(), |_| true), Decision::Skip(_)));
    timetable.note_no_session(&first, "failed: no agent");
    assert_eq!(timetable.trigger(Trigger::Manual, &now, &"c".into(), |_| true), Decision::Start);
    assert_eq!(timetable.next_at(), Some(at(1, 4, 12).to_utc()));
}
