//! A stretch of the past: how users name one, and how much of it the history had.

use std::fmt;

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};

use super::units::{SECOND_NS, parse_duration_ns};

const FORMS: &str = "an age such as 10m, a local time such as 14:39 or '2026-03-01 14:39', or RFC 3339";

/// In seconds since 1970. The end is no part of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Stretch {
    pub since_s: i64,
    pub until_s: i64,
}

/// Where a watch that was read from the daemon's history lies in time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Recalled {
    pub asked: Stretch,
    /// From the first stored step that is in the figures to the last.
    pub covered: Stretch,
    /// The parts of `asked` that have no step.
    pub gaps: Vec<Stretch>,
    /// Those, and the time within steps that was not traced. No figure covers it.
    pub unrecorded_s: f64,
    /// For a narrowed watch: the cost of cgroups that were too cheap to be kept by name, which may have been in it.
    pub unnamed_cores: f64,
}

/// A time beyond the calendar is shown as its edge.
pub fn zoned(time_s: i64, zone: &TimeZone) -> ZonedDateTime {
    let edge = if time_s < 0 { Timestamp::MIN } else { Timestamp::MAX };
    Timestamp::from_second(time_s).unwrap_or(edge).to_zoned_datetime(zone.clone())
}

/// RFC 3339, in UTC.
pub fn show_utc(time_s: i64) -> String {
    zoned(time_s, &TimeZone::UTC).timestamp().to_string()
}

/// The two times that the clocks showed as `local`. They are the same, except around a change of the clocks.
fn readings(local: DateTime, zone: &TimeZone) -> Result<[ZonedDateTime; 2], String> {
    let either = zone.to_ambiguous_zoned_datetime(local);
    let earlier = either.clone().earlier().map_err(|error| error.to_string())?;
    Ok([earlier, either.later().map_err(|error| error.to_string())?])
}

/// Of a time that came twice, the second counts only once it has come.
fn from_local(local: DateTime, now: &ZonedDateTime) -> Result<i64, String> {
    let [earlier, later] = readings(local, now.time_zone())?;
    let [first, second] = [&earlier, &later].map(|time| time.strftime("%Y-%m-%dT%H:%M:%S%:z"));
    match now.time_zone().to_ambiguous_zoned_datetime(local).offset() {
        AmbiguousOffset::Gap { .. } => Err(format!("the clocks skipped that time on {}", local.date())),
        AmbiguousOffset::Fold { .. } if later <= *now => {
            Err(format!("the clocks showed that time twice; give {first} or {second}"))
        }
        _ => Ok(earlier.timestamp().as_second()),
    }
}

/// `day_of` gives the day of a time that has none.
fn parse_time(text: &str, now: &ZonedDateTime, day_of: impl Fn(Time) -> Date) -> Result<i64, String> {
    let now_s = now.timestamp().as_second();
    let unknown = || format!("expected {FORMS}");
    if text == "now" {
        return Ok(now_s);
    }
    if let Some(seconds) = text.strip_prefix('@') {
        let time = seconds.parse().ok().and_then(|seconds| Timestamp::from_second(seconds).ok());
        return time.map(Timestamp::as_second).ok_or_else(unknown);
    }
    if let Ok(time) = text.parse::<Timestamp>() {
        return Ok(time.as_second());
    }
    // A zone in brackets would be passed over.
    if text.contains('-') && !text.contains('[') {
        return from_local(text.parse().map_err(|_| unknown())?, now);
    }
    if text.contains(':') {
        let time = Time::strptime("%H:%M:%S", text).or_else(|_| Time::strptime("%H:%M", text));
        let time = time.map_err(|_| unknown())?;
        return from_local(day_of(time).to_datetime(time), now);
    }
    let age_ns = parse_duration_ns(text).map_err(|_| unknown())?;
    Ok(now_s - (age_ns / SECOND_NS) as i64)
}

impl Stretch {
    /// A start without a day is the last such time, and an end the first such time after the start. An end in the
    /// future is now.
    pub fn parse(since: &str, until: Option<&str>, now: &ZonedDateTime) -> Result<Self, String> {
        let now_s = now.timestamp().as_second();
        let zone = now.time_zone();
        let has_come = |local: DateTime| readings(local, zone).is_ok_and(|[earlier, _]| earlier <= *now);
        let today = now.date();
        let last_day = |time| {
            if has_come(today.to_datetime(time)) { today } else { today.yesterday().unwrap_or(today) }
        };
        let since_s =
            parse_time(since.trim(), now, last_day).map_err(|why| format!("cannot start at `{since}`: {why}"))?;
        if since_s >= now_s {
            return Err(format!("cannot start at `{since}`: that is not in the past"));
        }

        let start = zoned(since_s, zone).datetime();
        let next_day = |time| match start.date().tomorrow() {
            Ok(tomorrow) if time <= start.time() && has_come(tomorrow.to_datetime(time)) => tomorrow,
            _ => start.date(),
        };
        let until = until.unwrap_or("now");
        let until_s =
            parse_time(until.trim(), now, next_day).map_err(|why| format!("cannot end at `{until}`: {why}"))?;
        if until_s <= since_s {
            let [start, end] = [since_s, until_s].map(|time_s| zoned(time_s, zone).strftime("%F %T %Z").to_string());
            return Err(format!("the end `{until}` ({end}) is not after the start `{since}` ({start})"));
        }
        Ok(Self { since_s, until_s: until_s.min(now_s) })
    }

    pub fn length_s(self) -> i64 {
        self.until_s - self.since_s
    }

    pub fn holds(self, other: Self) -> bool {
        self.since_s <= other.since_s && other.until_s <= self.until_s
    }

    /// The time that both have.
    pub fn shared(self, other: Self) -> Option<Self> {
        let shared = Self { since_s: self.since_s.max(other.since_s), until_s: self.until_s.min(other.until_s) };
        (shared.length_s() > 0).then_some(shared)
    }

    /// Both, and the time between them.
    pub fn joined(self, other: Self) -> Self {
        Self { since_s: self.since_s.min(other.since_s), until_s: self.until_s.max(other.until_s) }
    }

    /// Its parts that are in none of `others`, in order.
    pub fn without(self, others: impl Iterator<Item = Self>) -> Vec<Self> {
        let mut others = Vec::from_iter(others.filter_map(|other| self.shared(other)));
        others.sort();
        let mut parts = Vec::new();
        let mut since_s = self.since_s;
        for other in others {
            parts.push(Self { since_s, until_s: other.since_s });
            since_s = since_s.max(other.until_s);
        }
        parts.push(Self { since_s, ..self });
        parts.retain(|part| part.length_s() > 0);
        parts
    }

    pub fn show(self, zone: &TimeZone) -> String {
        let [since, until] = [self.since_s, self.until_s].map(|time_s| zoned(time_s, zone));
        let start = if since.offset() == until.offset() { "%F %T" } else { "%F %T %Z" };
        let end = if since.date() == until.date() { "%T %Z" } else { "%F %T %Z" };
        format!("{} to {}", since.strftime(start), until.strftime(end))
    }
}

/// In local time.
impl fmt::Display for Stretch {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.show(&TimeZone::system()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In central Europe, whose clocks go forward on 29 March 2026 and back on 25 October.
    fn parsed(now: &str, since: &str, until: Option<&str>) -> String {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let now = now.parse::<Timestamp>().unwrap().to_zoned_datetime(zone.clone());
        match Stretch::parse(since, until, &now) {
            Ok(stretch) => format!("{}, {} s", stretch.show(&zone), stretch.length_s()),
            Err(why) => why,
        }
    }

    #[test]
    fn each_form_names_its_time() {
        let cases = [
            ("10m", None, "2026-01-10 14:32:00 to 14:42:00 CET, 600 s"),
            ("10m", Some("9m"), "2026-01-10 14:32:00 to 14:33:00 CET, 60 s"),
            ("3:12", Some("03:12:20"), "2026-01-10 03:12:00 to 03:12:20 CET, 20 s"),
            ("14:39", Some("14:45"), "2026-01-10 14:39:00 to 14:42:00 CET, 180 s"),
            ("23:50", Some("00:10"), "2026-01-09 23:50:00 to 2026-01-10 00:10:00 CET, 1200 s"),
            ("2026-01-02 03:00", Some("03:30"), "2026-01-02 03:00:00 to 03:30:00 CET, 1800 s"),
            ("2026-01-02T03:00:00Z", Some("@1767322860"), "2026-01-02 04:00:00 to 04:01:00 CET, 60 s"),
        ];
        for (since, until, expected) in cases {
            assert_eq!(parsed("2026-01-10T13:42:00Z", since, until), expected);
        }
    }

    #[test]
    fn a_bad_or_reversed_time_is_named() {
        let cases = [
            ("25:00", None, "cannot start at `25:00`: expected an age"),
            ("", None, "cannot start at ``: expected an age"),
            ("2026-01-02T03:00[Asia/Tokyo]", None, "cannot start at `2026-01-02T03:00[Asia/Tokyo]`: expected an age"),
            ("-5m", None, "cannot start at `-5m`: expected an age"),
            ("@99999999999999999", None, "cannot start at `@99999999999999999`: expected an age"),
            ("1h", Some("2026-02-30"), "cannot end at `2026-02-30`: expected an age"),
            ("2027-01-01", None, "cannot start at `2027-01-01`: that is not in the past"),
            ("5m", Some("10m"), "the end `10m` (2026-01-10 14:32:00 CET) is not after the start `5m`"),
            ("14:39", Some("14:30"), "the end `14:30` (2026-01-10 14:30:00 CET) is not after the start `14:39`"),
        ];
        for (since, until, expected) in cases {
            let found = parsed("2026-01-10T13:42:00Z", since, until);
            assert!(found.starts_with(expected), "{found}");
        }
    }

    #[test]
    fn local_times_are_right_across_a_change_of_the_clocks() {
        let [spring, autumn] = ["2026-03-29T10:00:00Z", "2026-10-25T10:00:00Z"];
        assert_eq!(parsed(spring, "01:30", Some("03:30")), "2026-03-29 01:30:00 CET to 03:30:00 CEST, 3600 s");
        assert_eq!(parsed(autumn, "01:30", Some("03:30")), "2026-10-25 01:30:00 CEST to 03:30:00 CET, 10800 s");
        assert_eq!(parsed(spring, "13:00", None), "2026-03-28 13:00:00 CET to 2026-03-29 12:00:00 CEST, 79200 s");
        assert_eq!(
            parsed(spring, "02:30", None),
            "cannot start at `02:30`: the clocks skipped that time on 2026-03-29"
        );
        assert!(parsed(autumn, "02:30", None).ends_with("give 2026-10-25T02:30:00+02:00 or 2026-10-25T02:30:00+01:00"));
        // It is 02:10 for the second time, so the first 02:30 has been.
        assert_eq!(parsed("2026-10-25T01:10:00Z", "02:30", None), "2026-10-25 02:30:00 CEST to 02:10:00 CET, 2400 s");
    }
}
