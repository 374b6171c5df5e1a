//! Five-field Unix cron, on a crate that speaks another dialect.
//!
//! The `cron` crate numbers Sunday 1, requires both day fields where Unix takes either, and
//! mishandles daylight saving. So it is given normalised fields and a zone with no changes.

use crate::model::{Refusal, Time};
use chrono::{DateTime, NaiveDateTime, TimeDelta, TimeZone};
use cron::Schedule;
use std::{collections::BTreeSet, str::FromStr};

struct Field {
    name: &'static str,
    low: u32,
    high: u32,
    words: &'static [&'static str],
}

const FIELDS: [Field; 5] = [
    Field { name: "minute", low: 0, high: 59, words: &[] },
    Field { name: "hour", low: 0, high: 23, words: &[] },
    Field { name: "day of month", low: 1, high: 31, words: &[] },
    Field {
        name: "month",
        low: 1,
        high: 12,
        words: &["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"],
    },
    Field { name: "weekday", low: 0, high: 7, words: &["sun", "mon", "tue", "wed", "thu", "fri", "sat"] },
];

impl Field {
    fn number(&self, word: &str) -> Option<u32> {
        let named = (self.low..).zip(self.words).find(|(_, name)| **name == word).map(|(number, _)| number);
        named.or(word.parse().ok()).filter(|number| (self.low..=self.high).contains(number))
    }

    fn values(&self, text: &str) -> Option<BTreeSet<u32>> {
        let mut values = BTreeSet::new();
        for part in text.split(',') {
            let (range, step) =
                part.split_once('/').map_or((part, None), |(range, step)| (range, Some(step)));
            let (low, high) = match range.split_once('-') {
                _ if range == "*" => (self.low, self.high),
                Some((low, "sun")) if self.high == 7 && low != "sun" => (self.number(low)?, 7),
                Some((low, high)) => (self.number(low)?, self.number(high)?),
                None => (self.number(range)?, if step.is_some() { self.high } else { self.number(range)? }),
            };
            let step =
                step.map_or(Some(1), |step| step.parse().ok()).filter(|step| *step > 0 && low <= high)?;
            values.extend((low..=high).step_by(step));
        }
        Some(values)
    }
}

#[derive(Debug, Clone)]
pub struct Cron {
    /// A time matches if it matches any of them.
    alternatives: Vec<Schedule>,
    /// Its hour field is a wildcard, so it runs in both passes of an hour that daylight saving repeats.
    every_hour: bool,
}

impl FromStr for Cron {
    type Err = Refusal;

    fn from_str(typed: &str) -> Result<Self, Refusal> {
        let lower = typed.trim().to_lowercase();
        let expanded = match lower.as_str() {
            "@hourly" => "0 * * * *",
            "@daily" | "@midnight" => "0 0 * * *",
            "@weekly" => "0 0 * * 0",
            "@monthly" => "0 0 1 * *",
            "@yearly" | "@annually" => "0 0 1 1 *",
            fields => fields,
        };
        let texts: Vec<&str> = expanded.split_whitespace().collect();
        if texts.len() != 5 {
            return Err(Refusal::usage(format!(
                "A cron time has five fields (minute, hour, day of month, month, weekday), and `{typed}` has {}. Quote it, as in '0 9 * * 1-5'.",
                texts.len()
            )));
        }
        let mut lists = Vec::new();
        for (field, text) in FIELDS.iter().zip(&texts) {
            let values = field.values(text).ok_or_else(|| {
                Refusal::usage(format!(
                    "`{text}` is not a cron {}: it takes {} to {}, `*`, lists, rising ranges and steps.",
                    field.name, field.low, field.high
                ))
            })?;
            let numbered = values.iter().map(|value| if field.high == 7 { value % 7 + 1 } else { *value });
            lists.push(numbered.map(|value| value.to_string()).collect::<Vec<_>>().join(","));
        }
        let (day, weekday) = (lists[2].as_str(), lists[4].as_str());
        let takes_either = !texts[2].starts_with('*') && !texts[4].starts_with('*');
        let days = if takes_either { vec![(day, "*"), ("*", weekday)] } else { vec![(day, weekday)] };
        let schedule =
            |(day, weekday)| format!("0 {} {} {day} {} {weekday}", lists[0], lists[1], lists[3]).parse();
        let alternatives: Vec<Schedule> = days
            .into_iter()
            .map(schedule)
            .collect::<Result<_, _>>()
            .map_err(|error| Refusal::usage(format!("`{typed}`: {error}")))?;
        let cron = Self { alternatives, every_hour: texts[1].starts_with('*') };
        match cron.next_on_wall(Time::default().naive_utc()) {
            Some(_) => Ok(cron),
            None => Err(Refusal::usage(format!("`{typed}` names a day that never comes."))),
        }
    }
}

impl Cron {
    fn next_on_wall(&self, after: NaiveDateTime) -> Option<NaiveDateTime> {
        self.alternatives
            .iter()
            .filter_map(|schedule| schedule.after(&after.and_utc()).next())
            .min()
            .map(|at| at.naive_utc())
    }

    /// A time that daylight saving skips runs when the clock resumes; one that it repeats runs once.
    pub fn next_after<Zone: TimeZone>(&self, after: &DateTime<Zone>) -> Option<Time> {
        let (zone, moment) = (after.timezone(), after.to_utc());
        // Around a change, wall order is not real order, so the hours on both sides are looked at.
        let margin = TimeDelta::hours(2);
        let mut wall = after.naive_local() - margin;
        let mut best: Option<(Time, NaiveDateTime)> = None;
        while let Some(next) =
            self.next_on_wall(wall).filter(|next| best.is_none_or(|(_, found)| *next <= found + margin))
        {
            wall = next;
            let mapped =
                (0..=24 * 60).map(|minutes| zone.from_local_datetime(&(wall + TimeDelta::minutes(minutes))));
            let readings = mapped
                .map(|local| [local.clone().earliest(), local.latest()])
                .find(|readings| readings[0].is_some())?;
            let mut readings: Vec<Time> = readings.iter().flatten().map(DateTime::to_utc).collect();
            readings.sort();
            readings.truncate(if self.every_hour { 2 } else { 1 });
            if let Some(at) =
                readings.into_iter().find(|at| *at > moment && best.is_none_or(|(found, _)| *at < found))
            {
                best = Some((at, wall));
            }
        }
        best.map(|(at, _)| at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use chrono_tz::{America::New_York, Europe::Berlin, Tz};

    fn runs(cron: &str, zone: Tz, from: (i32, u32, u32), count: usize) -> Vec<String> {
        let cron: Cron = cron.parse().unwrap();
        let start = zone.with_ymd_and_hms(from.0, from.1, from.2, 0, 0, 0).unwrap();
        let times = std::iter::successors(Some(start), |at| Some(cron.next_after(at)?.with_timezone(&zone)));
        times.skip(1).take(count).map(|at| at.format("%d %H:%M %Z").to_string()).collect()
    }

    #[test]
    fn a_daily_time_runs_once_on_both_daylight_saving_days() {
        assert_eq!(
            runs("30 2 * * *", Berlin, (2027, 3, 27), 3),
            ["27 02:30 CET", "28 03:00 CEST", "29 02:30 CEST"]
        );
        assert_eq!(
            runs("30 2 * * *", Berlin, (2027, 10, 30), 3),
            ["30 02:30 CEST", "31 02:30 CEST", "01 02:30 CET"]
        );
        assert_eq!(runs("30 2 * * *", New_York, (2027, 3, 14), 2), ["14 03:00 EDT", "15 02:30 EDT"]);
    }

    #[test]
    fn an_hourly_time_keeps_its_rhythm_through_the_repeated_hour() {
        assert_eq!(
            runs("0 * * * *", Berlin, (2027, 10, 31), 4),
            ["31 01:00 CEST", "31 02:00 CEST", "31 02:00 CET", "31 03:00 CET"]
        );
    }

    #[test]
    fn a_bad_field_is_named() {
        for (typed, named) in [
            ("60 * * * *", "minute"),
            ("* * * * 8", "weekday"),
            ("*/0 * * * *", "minute"),
            ("* * * *", "five"),
            ("0 0 31 2 *", "never"),
        ] {
            assert!(typed.parse::<Cron>().unwrap_err().to_string().contains(named), "{typed}");
        }
    }
}
