//! Lengths of time, as people type and read them.

use super::{Refusal, Time};
use chrono::TimeDelta;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{
    fmt,
    ops::{Add, Sub},
    str::FromStr,
    time::Duration,
};

const NUMBERS: [(&str, &str); 10] = [
    ("two", "2"),
    ("three", "3"),
    ("four", "4"),
    ("five", "5"),
    ("six", "6"),
    ("ten", "10"),
    ("twelve", "12"),
    ("fifteen", "15"),
    ("twenty", "20"),
    ("thirty", "30"),
];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Span(u64);

impl Span {
    pub const ZERO: Self = Self(0);
    /// Far above any real use, and low enough that adding it to a date cannot overflow.
    const LONGEST: Self = Self::days(36_500);

    pub const fn millis(millis: u64) -> Self {
        Self(millis)
    }

    pub const fn seconds(seconds: u64) -> Self {
        Self(seconds * 1000)
    }

    pub const fn minutes(minutes: u64) -> Self {
        Self::seconds(minutes * 60)
    }

    pub const fn days(days: u64) -> Self {
        Self::minutes(days * 24 * 60)
    }

    /// Zero when `to` is not after `from`, as after a clock is set back.
    pub fn between(from: Time, to: Time) -> Self {
        Self((to - from).num_milliseconds().max(0).unsigned_abs())
    }

    pub fn as_millis(self) -> u64 {
        self.0
    }

    pub fn duration(self) -> Duration {
        Duration::from_millis(self.0)
    }

    pub fn times(self, factor: u64) -> Self {
        Self(self.0.saturating_mul(factor)).min(Self::LONGEST)
    }

    /// Without the seconds, once it is an hour or more.
    pub fn rounded(self) -> Self {
        if self < Self::minutes(60) { self } else { Self::minutes(self.0.div_ceil(60_000)) }
    }

    pub fn rounded_down_to(self, step: Self) -> Self {
        Self(self.0 - self.0.checked_rem(step.0).unwrap_or(0))
    }

    /// The largest unit alone, for narrow columns.
    pub fn rough(self) -> String {
        match self.0 / 1000 {
            seconds @ ..60 => format!("{seconds}s"),
            seconds @ ..3600 => format!("{}m", seconds / 60),
            seconds @ ..86_400 => format!("{}h", seconds / 3600),
            seconds => format!("{}d", seconds / 86_400),
        }
    }

    /// The longest run of words at the start of `text` that is a span, and what follows it.
    pub fn leading(text: &str) -> Option<(Self, &str)> {
        let mut rest = text;
        let mut found = None;
        for _ in 0..6 {
            rest = crate::text::first_word(rest).1;
            let words = &text[..text.len() - rest.len()];
            if let Ok(span) = words.trim_end().trim_end_matches([',', ':']).parse() {
                found = Some((span, rest));
            }
        }
        found
    }
}

impl FromStr for Span {
    type Err = Refusal;

    fn from_str(typed: &str) -> Result<Self, Refusal> {
        // Lower case first: to humantime, `5M` is five months.
        let lower = typed.to_lowercase();
        let in_digits =
            |word| NUMBERS.iter().find(|(name, _)| *name == word).map_or(word, |(_, digits)| *digits);
        let words: Vec<&str> = lower.split_whitespace().map(in_digits).collect();
        let normal = match words[..] {
            ["half", "an", "hour"] | ["every", "half", "hour"] => "30m".to_owned(),
            ["hourly"] => "1h".to_owned(),
            ["daily"] => "1d".to_owned(),
            ["weekly"] => "7d".to_owned(),
            ["monthly"] => "30d".to_owned(),
            ["every" | "each" | "a" | "an" | "one", unit] if unit.starts_with(char::is_alphabetic) => {
                format!("1{unit}")
            }
            ["every", ..] => words[1..].join(" "),
            _ => words.join(" "),
        };
        let duration = humantime::parse_duration(&normal).map_err(|_| {
            Refusal::usage(format!("`{typed}` is not a length of time. Write it like 30s, 5m, 1h30m or 2d."))
        })?;
        u64::try_from(duration.as_millis())
            .map(Self)
            .ok()
            .filter(|span| *span <= Self::LONGEST)
            .ok_or_else(|| Refusal::usage(format!("`{typed}` is more than a hundred years.")))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.0 / 1000;
        if seconds == 0 {
            return if self.0 == 0 { f.write_str("0s") } else { write!(f, "{}ms", self.0) };
        }
        let parts = [
            (seconds / 86_400, 'd'),
            (seconds / 3600 % 24, 'h'),
            (seconds / 60 % 60, 'm'),
            (seconds % 60, 's'),
        ];
        parts.iter().filter(|(count, _)| *count > 0).try_for_each(|(count, unit)| write!(f, "{count}{unit}"))
    }
}

impl TryFrom<String> for Span {
    type Error = Refusal;

    fn try_from(text: String) -> Result<Self, Refusal> {
        text.parse()
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        match span.0 % 1000 {
            millis if millis > 0 && span.0 > 1000 => format!("{span}{millis}ms"),
            _ => span.to_string(),
        }
    }
}

impl Add for Span {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0).min(Self::LONGEST)
    }
}

impl Add<Span> for Time {
    type Output = Time;

    fn add(self, span: Span) -> Time {
        self + TimeDelta::milliseconds(span.min(Span::LONGEST).0.cast_signed())
    }
}

impl Sub<Span> for Time {
    type Output = Time;

    fn sub(self, span: Span) -> Time {
        self - TimeDelta::milliseconds(span.min(Span::LONGEST).0.cast_signed())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_are_read_as_people_type_them() {
        for (typed, seconds) in [
            ("5m", 300),
            ("5M", 300),
            ("5 min", 300),
            (" 5  Minutes ", 300),
            ("1h30m", 5400),
            ("90m", 5400),
            ("1.5h", 5400),
            ("every hour", 3600),
            ("every 10 minutes", 600),
            ("half an hour", 1800),
            ("2d", 172_800),
        ] {
            assert_eq!(typed.parse(), Ok(Span::seconds(seconds)), "{typed}");
        }
        for typed in ["", "5", "soon", "-5m", "every", "99999999999d"] {
            assert!(typed.parse::<Span>().is_err(), "{typed}");
        }
    }

    #[test]
    fn a_stored_span_comes_back_exactly() {
        for millis in [0, 7, 1000, 1001, 90_061_250] {
            assert_eq!(String::from(Span(millis)).parse(), Ok(Span(millis)));
        }
    }
}
