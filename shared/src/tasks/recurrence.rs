//! Reading a time that comes round by the calendar, as in "every weekday at 9am".

use super::timing::last_words;
use crate::{
    model::{Refusal, Span, Time},
    text::{first_word, head},
};
use chrono::{Month, NaiveTime, Timelike, Weekday};

/// For days that are named with no time of day.
const USUAL_HOUR: u32 = 9;
const NIGHT: u32 = 22;
const PARTS_OF_DAY: [(&str, u32); 4] = [("morning", 9), ("afternoon", 14), ("evening", 18), ("night", NIGHT)];
const ZONES: [&str; 10] = ["utc", "gmt", "et", "est", "edt", "pt", "pst", "pdt", "cet", "cest"];

#[derive(Debug, Clone, PartialEq)]
pub struct Recurrence {
    /// Five fields of Unix cron.
    pub cron: String,
    /// It names no day or time, as "daily" does, and so could as well be a plain interval.
    pub is_vague: bool,
}

/// The words that are left, which are read in lower case and without their punctuation.
#[derive(Clone, Copy)]
struct Words<'a>(&'a str);

impl Words<'_> {
    fn take<T>(&mut self, read: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let (word, rest) = first_word(self.0);
        let value = read(word.to_lowercase().trim_end_matches([',', '.', ':']))?;
        self.0 = rest;
        Some(value)
    }

    fn skip(&mut self, known: &[&str]) -> bool {
        self.take(|word| known.contains(&word).then_some(())).is_some()
    }

    fn weekday(&mut self) -> Option<String> {
        self.take(|word| match word.strip_suffix('s').unwrap_or(word) {
            "weekday" | "workday" => Some("1-5".to_owned()),
            "weekend" => Some("0,6".to_owned()),
            name if let Some((first, last)) = name.split_once('-') => {
                Some(format!("{}-{}", number_of(first)?, number_of(last)?.replace('0', "7")))
            }
            name => number_of(name),
        })
    }

    /// As cron's field of weekdays.
    fn weekdays(&mut self) -> Option<String> {
        let mut field = self.weekday()?;
        loop {
            let mut ahead = *self;
            let is_range = ahead.skip(&["to", "through"]);
            ahead.skip(&["and"]);
            let Some(next) = ahead.weekday() else { return Some(field) };
            field += &if is_range { format!("-{}", next.replace('0', "7")) } else { format!(",{next}") };
            *self = ahead;
        }
    }

    fn part_of_day(&mut self) -> Option<u32> {
        self.take(|word| PARTS_OF_DAY.iter().find(|(name, _)| *name == word).map(|(_, hour)| *hour))
    }

    /// The time after "at", or one that has its colon, am or pm. `part` is the usual hour of the part of the day, if that was named.
    fn time(&mut self, mut part: Option<u32>) -> Result<Option<NaiveTime>, Refusal> {
        let mut ahead = *self;
        let has_at = ahead.skip(&["at"]);
        let Some(mut typed) = ahead.take(|word| match word {
            "noon" => Some("12:00".to_owned()),
            "midnight" => Some("0:00".to_owned()),
            _ => word
                .starts_with(|c: char| c.is_ascii_digit())
                .then(|| word.replace("a.m", "am").replace("p.m", "pm")),
        }) else {
            return Ok(None);
        };
        typed.extend(ahead.take(|word| ["am", "pm"].into_iter().find(|it| word.replace('.', "") == *it)));
        let is_marked = typed.contains(':') || typed.ends_with("am") || typed.ends_with("pm");
        if !has_at && !is_marked {
            return Ok(None);
        }
        let mut further = ahead;
        if further.skip(&["in", "at"]) {
            further.skip(&["the"]);
            if let Some(usual) = further.part_of_day() {
                (part, ahead) = (Some(usual), further);
            }
        }
        let time = match (is_marked, part) {
            (true, _) => time_of_day(&typed),
            (false, Some(_)) => time_of_day(&format!("{typed}:00")),
            (false, None) => None,
        };
        let mut time = time.ok_or_else(|| {
            Refusal::usage(format!("`{typed}` is not a time of day. Write it like 9am or 21:30."))
        })?;
        // In the evening, 6:30 is 18:30. At night, 2:00 is not 14:00.
        if !typed.ends_with("am")
            && part.is_some_and(|usual| time.hour() < 12 && (time.hour() + 12).abs_diff(usual) <= 5)
        {
            time += chrono::TimeDelta::hours(12);
        }
        *self = ahead;
        if ahead.skip(&["and"]) && ahead.time(part)?.is_some() {
            return Err(Refusal::usage("Give one time of day, and add the line again for another."));
        }
        Ok(Some(time))
    }
}

fn number_of(weekday: &str) -> Option<String> {
    weekday.parse::<Weekday>().ok().map(|day| day.num_days_from_sunday().to_string())
}

fn time_of_day(typed: &str) -> Option<NaiveTime> {
    // The parser passes over what it does not know, and takes a long number for a year.
    let digits = typed.trim_end_matches("am").trim_end_matches("pm");
    if !digits.split([':', '.']).all(|part| part.len() <= 2 && part.parse::<u8>().is_ok()) {
        return None;
    }
    let midnight = Time::default();
    let at = interim::parse_date_string(typed, midnight, interim::Dialect::Us).ok()?;
    (at.date_naive() == midnight.date_naive()).then(|| at.time())
}

/// The recurrence that `text` starts with, and what follows it.
pub fn leading(text: &str) -> Result<Option<(Recurrence, &str)>, Refusal> {
    let mut words = Words(text);
    let early_time = if first_word(text).0.eq_ignore_ascii_case("at") { words.time(None)? } else { None };
    let is_announced = words.skip(&["every", "each"]);
    let mut is_unit = |noun: &str, adverb: &str| words.skip(&[if is_announced { noun } else { adverb }]);
    let unit = [("day", "daily", "* * *"), ("week", "weekly", "* * 1"), ("month", "monthly", "1 * *")]
        .into_iter()
        .find(|(noun, adverb, _)| is_unit(noun, adverb));
    let mut ahead = words;
    ahead.skip(&["on"]);
    let weekdays = if unit.is_none_or(|(noun, ..)| noun == "week") { ahead.weekdays() } else { None };
    if weekdays.is_some() {
        words = ahead;
    }
    let part = if is_announced {
        words.part_of_day()
    } else {
        words.take(|word| (word == "nightly").then_some(NIGHT))
    };
    let days = match (&weekdays, unit, part) {
        (Some(weekdays), ..) => format!("* * {weekdays}"),
        (_, Some((.., days)), _) => days.to_owned(),
        (.., Some(_)) => "* * *".to_owned(),
        _ => return Ok(None),
    };
    let time = if early_time.is_some() { early_time } else { words.time(part)? };
    // A prompt may well start with the name of a day, or of a nightly build.
    if !is_announced && unit.is_none() && time.is_none() {
        return Ok(None);
    }
    let (hour, minute) = time.map_or((part.unwrap_or(USUAL_HOUR), 0), |time| (time.hour(), time.minute()));
    let is_vague = weekdays.is_none() && part.is_none() && time.is_none();
    Ok(Some((Recurrence { cron: format!("{minute} {hour} {days}"), is_vague }, words.0)))
}

/// Refuses what follows a time if it goes on about that time, since it would be taken for the line and not obeyed.
pub fn refuse_more_time(rest: &str) -> Result<(), Refusal> {
    let lower = head(rest, 60).to_lowercase();
    let words: Vec<&str> = lower.split_whitespace().map(|word| word.trim_end_matches([',', '.'])).collect();
    let is_day = |word: &str| {
        ["tomorrow", "tonight", "today"].contains(&word)
            || (word.len() > 4 && Words(word).weekday().is_some())
    };
    let is_time = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_digit()) || ["noon", "midnight"].contains(&word) || is_day(word)
    };
    let is_part = |word: &str| Words(word).part_of_day().is_some();
    let length = match words[..] {
        ["and", "a", "half", ..] => 3,
        ["on" | "in" | "during", "the", word, ..] if is_time(word) || is_part(word) => 3,
        ["on", month, day, ..] if month.parse::<Month>().is_ok() && is_time(day) => 3,
        [
            "at" | "on" | "until" | "till" | "from" | "between" | "before" | "after" | "starting" | "next",
            word,
            ..,
        ] if is_time(word) => 2,
        ["except" | "excluding", word, ..] if word == "on" || is_day(word) => 2,
        [word, ..] if is_day(word) || is_part(word) => 1,
        [zone, ..] if ZONES.contains(&zone) => {
            return Err(Refusal::usage(
                "Times are in this machine's time zone. Give the time that it is here.",
            ));
        }
        _ => return Ok(()),
    };
    Err(Refusal::usage(format!(
        "`{}` cannot be part of this time. Say the time in another way, or put `--` between the time and the line.",
        words[..length].join(" ")
    )))
}

/// A recurrence, or an interval that cron can keep exactly, as in "every 15 minutes". Gives the cron time.
pub fn leading_cron(text: &str) -> Result<Option<(String, &str)>, Refusal> {
    if let Some((recurrence, rest)) = leading(text)? {
        refuse_more_time(rest)?;
        return Ok(Some((recurrence.cron, rest)));
    }
    if !Words(text).skip(&["every", "each", "hourly"]) {
        return Ok(None);
    }
    let (span, rest) = Span::leading(text).unwrap_or((Span::ZERO, text));
    refuse_more_time(rest)?;
    let minutes = span.as_millis() / 60_000;
    match minutes {
        1..60 if span == Span::minutes(minutes) && 60 % minutes == 0 => {
            Ok(Some((format!("*/{minutes} * * * *"), rest)))
        }
        60.. if span == Span::minutes(minutes / 60 * 60) && 24 % (minutes / 60) == 0 => {
            Ok(Some((format!("0 */{} * * *", minutes / 60), rest)))
        }
        _ => Err(Refusal::usage(
            "Write the time like `every weekday at 9am`, `every 15 minutes` or '0 9 * * 1-5'. An interval must divide an hour or a day; /loop takes any.",
        )),
    }
}

/// The cron time that `text` ends with, and what comes before it.
pub fn trailing_cron(text: &str) -> Option<(String, &str)> {
    last_words(text).find_map(|at| match leading_cron(&text[at..]) {
        Ok(Some((cron, ""))) => Some((cron, text[..at].trim_end().trim_end_matches(','))),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn days_and_times_are_read_as_people_say_them() {
        for (typed, cron, rest) in [
            ("every weekday at 9am check the queue", "0 9 * * 1-5", "check the queue"),
            ("Every Morning, look", "0 9 * * *", "look"),
            ("each evening at 6:30 look", "30 18 * * *", "look"),
            ("every night at 2:00 look", "0 2 * * *", "look"),
            ("every day at 12am look", "0 0 * * *", "look"),
            ("daily at 12:15 p.m. look", "15 12 * * *", "look"),
            ("at noon every weekend look", "0 12 * * 0,6", "look"),
            ("every Monday, Wed and friday at 5 PM: look", "0 17 * * 1,3,5", "look"),
            ("every tuesday to sunday 21:30 look", "30 21 * * 2-7", "look"),
            ("every friday and then rest", "0 9 * * 5", "and then rest"),
            ("weekly on thursday 3 things", "0 9 * * 4", "3 things"),
            ("mondays at 8am look", "0 8 * * 1", "look"),
            ("every weekday morning look", "0 9 * * 1-5", "look"),
            ("monthly look", "0 9 1 * *", "look"),
            ("every night at 11 look", "0 23 * * *", "look"),
            ("every day at 8 in the evening look", "0 20 * * *", "look"),
            ("nightly at 1am look", "0 1 * * *", "look"),
            ("every monday-friday at 9am look", "0 9 * * 1-5", "look"),
            ("every 15 minutes look", "*/15 * * * *", "look"),
            ("hourly look", "0 */1 * * *", "look"),
        ] {
            assert_eq!(leading_cron(typed), Ok(Some((cron.to_owned(), rest))), "{typed}");
        }
        for typed in ["monday is busy", "at least look", "look daily", "0 9 * * 1 look"] {
            assert_eq!(leading_cron(typed), Ok(None), "{typed}");
        }
    }

    #[test]
    fn a_time_that_would_have_to_be_guessed_is_refused() {
        for typed in [
            "every day at 9 look",
            "every day at 25:00 look",
            "every day at 9am UTC look",
            "every day at 9am and 5pm look",
            "every 7 minutes look",
            "every other tuesday look",
            "every month on the 15th look",
            "every day except sunday look",
            "every 30 minutes on weekdays look",
            "every hour from 9 to 5 look",
        ] {
            assert!(leading_cron(typed).is_err(), "{typed}");
        }
    }
}
