//! Reading when a reminder is for.

use crate::{
    model::{Refusal, Span, Time},
    text::first_word,
};
use chrono::{DateTime, Days, TimeZone, Weekday};

const FURTHEST: Span = Span::days(366);

/// `WHEN TEXT`, as in "20m stretch", "me in 20 minutes to stretch" or "tomorrow 9am call Ana".
pub fn parse<'a, Zone: TimeZone>(
    argument: &'a str,
    now: &DateTime<Zone>,
) -> Result<(Time, &'a str), Refusal> {
    let asked = without(argument, &["me"]);
    if ["every", "each", "daily", "hourly", "weekly"].contains(&&*first_word(asked).0.to_lowercase()) {
        return Err(Refusal::usage("A reminder comes once. To repeat something, use /loop or /schedule."));
    }
    let rest = without(asked, &["in", "after", "at", "on"]);
    let (at, text) = match Span::leading(rest) {
        Some((span, text)) => (now.to_utc() + span, text),
        None => leading_moment(rest, now).ok_or_else(|| {
            Refusal::usage(
                "Say when first, as in: /remind 20m TEXT, /remind 15:30 TEXT or /remind tomorrow 9am TEXT",
            )
        })?,
    };
    super::recurrence::refuse_more_time(text)?;
    let text = without(text, &["to", "that", "--"]);
    if text.is_empty() {
        return Err(Refusal::usage("Say what to remind you of, after the time."));
    }
    if at <= now.to_utc() || at > now.to_utc() + FURTHEST {
        return Err(Refusal::usage("A reminder must be for a time to come, within a year."));
    }
    Ok((at, text))
}

/// Whether a line starts by naming one time, as "at 3pm, push" does.
pub fn is_for_a_time(line: &str, now: Time) -> bool {
    starts_with_time(line) && parse(line, &now).is_ok()
}

fn starts_with_time(text: &str) -> bool {
    ["in", "at", "tomorrow"].contains(&&*first_word(text).0.to_lowercase())
}

/// A plain line that asks for a reminder, reworded as the argument of `/remind`.
pub fn in_plain_line(line: &str) -> Option<String> {
    let lower = line.to_ascii_lowercase();
    let at = lower.find("remind me ")?;
    let (before, after) = (line[..at].trim().trim_end_matches(','), &line[at + "remind me ".len()..]);

    if !before.is_empty() {
        return (starts_with_time(before) && before.split_whitespace().count() <= 5)
            .then(|| format!("{before} {after}"));
    }
    if starts_with_time(after) {
        return Some(after.to_owned());
    }
    let split =
        lower.rfind(" in ").filter(|split| *split > line.len() - after.len() && after.starts_with("to "))?;
    let span: Span = line[split + 4..].trim_end_matches('.').parse().ok()?;
    Some(format!("{span} {}", &line[line.len() - after.len()..split]))
}

fn without<'a>(text: &'a str, words: &[&str]) -> &'a str {
    let (word, rest) = first_word(text);
    if words.iter().any(|known| known.eq_ignore_ascii_case(word)) { rest } else { text.trim_start() }
}

/// The longest run of leading words that names a time of day, with or without a day.
fn leading_moment<'a, Zone: TimeZone>(text: &'a str, now: &DateTime<Zone>) -> Option<(Time, &'a str)> {
    let mut rest = text;
    let mut words: Vec<String> = Vec::new();
    let mut found = None;
    for _ in 0..5 {
        let (word, after) = first_word(rest);
        rest = after;
        let word = word.to_lowercase().trim_end_matches(',').replace("noon", "12pm");
        let digits = word.trim_end_matches("am").trim_end_matches("pm");
        let ends_time = (digits != word && digits.chars().all(|c| c.is_ascii_digit())) || word.contains(':');
        if word == "at" {
            continue;
        }
        words.push(word);
        // The parser passes over words it does not know, so it is asked only at a time's last word.
        let is_day = words == ["tomorrow"];
        if !(ends_time || is_day)
            || words.concat().len() > 40
            // It panics at a long word or number.
            || words.iter().any(|word| word.split(|c: char| !c.is_alphanumeric() && c != '_').any(|run| run.len() > 12))
            || words.iter().any(|word| word.split(|c: char| !c.is_ascii_digit()).any(|run| run.len() > 4))
        {
            continue;
        }
        if let Ok(at) = interim::parse_date_string(&words.join(" "), now.clone(), interim::Dialect::Us) {
            let names_day = words.len() > 2 || (words.len() == 2 && !matches!(&*words[1], "am" | "pm"));
            let at = if at <= *now && !names_day { at.checked_add_days(Days::new(1))? } else { at };
            found = Some((at.to_utc(), rest));
        }
        if ends_time && !matches!(&*first_word(rest).0.to_lowercase(), "am" | "pm") {
            break;
        }
    }
    let (at, rest) = found?;
    // The parser takes a day only before the time.
    let (day, after) = first_word(without(rest, &["on"]));
    let day = day.trim_end_matches(',').to_lowercase();
    if text.starts_with(|c: char| c.is_ascii_digit())
        && (day == "tomorrow" || (day.len() > 4 && day.parse::<Weekday>().is_ok()))
    {
        let reordered = format!("{day} {}", words.join(" "));
        return Some((
            interim::parse_date_string(&reordered, now.clone(), interim::Dialect::Us).ok()?.to_utc(),
            after,
        ));
    }
    Some((at, rest))
}

#[cfg(test)]
mod tests {
    use super::*;
    use chrono_tz::Europe::Berlin;

    #[test]
    fn times_are_read_in_the_local_zone() {
        let now = Berlin.with_ymd_and_hms(2027, 3, 1, 14, 0, 0).unwrap();
        for (typed, at, text) in [
            ("20m stretch", "03-01 14:20", "stretch"),
            ("me in 1 hour to push it", "03-01 15:00", "push it"),
            ("at 15:30 call at 5pm", "03-01 15:30", "call at 5pm"),
            ("9am stand up", "03-02 09:00", "stand up"),
            ("3:15 PM tea", "03-01 15:15", "tea"),
            ("tomorrow at 9am ship", "03-02 09:00", "ship"),
            ("friday 8pm rest", "03-05 20:00", "rest"),
            ("3pm tomorrow call", "03-02 15:00", "call"),
            ("at 3 pm on thursday call", "03-04 15:00", "call"),
            ("20m that tomorrow is the day", "03-01 14:20", "tomorrow is the day"),
        ] {
            let (time, rest) = parse(typed, &now).unwrap();
            assert_eq!(
                (&*time.with_timezone(&Berlin).format("%m-%d %H:%M").to_string(), rest),
                (at, text),
                "{typed}"
            );
        }
        for typed in [
            "",
            "20m",
            "sometime stretch",
            "0s now",
            "2001-01-01 10:00 late",
            "friday 5 internationalization: do it",
            "9am on jan 15 taxes",
            "tomorrow at 3 call",
            "tomorrow evening tea",
            "in 2 days at 5pm renew",
            "every day at 9am stretch",
            "in an hour and a half tea",
            "3pm EST call",
        ] {
            assert!(parse(typed, &now).is_err(), "{typed}");
        }
    }

    #[test]
    fn only_a_line_that_asks_for_a_reminder_becomes_one() {
        assert_eq!(in_plain_line("In 20 minutes, remind me to stretch").unwrap(), "In 20 minutes to stretch");
        assert_eq!(in_plain_line("remind me to log in in 5 min.").unwrap(), "5m to log in");
        assert_eq!(in_plain_line("remind me how the parser works"), None);
        assert_eq!(in_plain_line("fix the bug and remind me in an hour"), None);
    }
}
