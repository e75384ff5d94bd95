//! What a file holds that an output would replace. It is judged by its contents, whatever its name.

use std::fs::File;
use std::io::{self, Read, Seek};

use super::saved;

/// Enough to tell any of the forms by.
const HEAD_BYTES: u64 = 1 << 20;

/// What iotoll is about to write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Result,
    Page,
    Metrics,
    Svg,
    Folded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occupant {
    /// An empty file, or one that iotoll wrote in this form.
    Replaceable,
    /// Like that, but worth more than a result that was cut short.
    CompleteResult,
    /// Of the form's kind, such as JSON, but not iotoll's own.
    SameKind,
    OtherKind,
}

fn is_sample(line: &str) -> bool {
    let (name, rest) = line.split_at(line.find(['{', ' ', '\t']).unwrap_or(0));
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_:".contains(c));
    let mut numbers = rest.rsplit('}').next().unwrap_or(rest).split_whitespace().peekable();
    is_name && numbers.peek().is_some() && numbers.all(|word| word.parse::<f64>().is_ok())
}

impl Form {
    pub fn name(self) -> &'static str {
        match self {
            Self::Result => "JSON",
            Self::Page => "a web page",
            Self::Metrics => "metrics",
            Self::Svg => "an SVG image",
            Self::Folded => "folded stacks",
        }
    }

    pub fn occupant(self, mut file: &File) -> io::Result<Occupant> {
        let mut head = Vec::new();
        file.take(HEAD_BYTES).read_to_end(&mut head)?;
        file.rewind()?;
        let text = saved::decode(&head);
        let (text, is_whole) = (text.trim_start(), (head.len() as u64) < HEAD_BYTES);
        let lines = text.lines().take(text.lines().count().saturating_sub(usize::from(!is_whole)));
        let (is_own, is_same_kind) = match self {
            _ if text.is_empty() && is_whole => (true, true),
            Self::Result => {
                let start = serde_json::Deserializer::from_str(text).into_iter::<serde::de::IgnoredAny>().next();
                let is_json =
                    text.starts_with(['{', '[']) && start.is_some_and(|read| read.err().is_none_or(|e| e.is_eof()));
                match is_json.then(|| saved::read(file).ok()).flatten() {
                    Some(record) if record.is_complete() => return Ok(Occupant::CompleteResult),
                    record => (record.is_some(), is_json),
                }
            }
            Self::Page => {
                let (top, _) = text.split_once("</title>").unwrap_or((text, ""));
                let is_own = text.starts_with("<!DOCTYPE html><html") && top.contains("<title>iotoll ");
                let lower = top.to_ascii_lowercase();
                (
                    is_own,
                    text.starts_with('<') && ["<!doctype html", "<html", "<body"].iter().any(|tag| lower.contains(tag)),
                )
            }
            Self::Svg => {
                let is_svg = ["<svg", "<?xml", "<!DOCTYPE svg"].iter().any(|start| text.starts_with(start))
                    && text.contains("<svg");
                (is_svg && text.split_once("<title>").is_some_and(|(_, title)| title.starts_with("iotoll ")), is_svg)
            }
            Self::Folded => {
                let has_count =
                    |line: &str| line.rsplit_once(' ').is_some_and(|(_, count)| count.parse::<u64>().is_ok());
                let are_stacks = text.contains(';') && lines.clone().next().is_some() && lines.clone().all(has_count);
                (are_stacks && lines.clone().all(|line| line.starts_with("iotoll;")), are_stacks)
            }
            Self::Metrics => {
                let samples = Vec::from_iter(lines.filter(|line| !line.starts_with('#') && !line.trim().is_empty()));
                let are_metrics =
                    samples.iter().all(|line| is_sample(line)) && (!samples.is_empty() || text.starts_with("# HELP"));
                (
                    are_metrics
                        && text.starts_with("# HELP iotoll_")
                        && samples.iter().all(|line| line.starts_with("iotoll_")),
                    are_metrics,
                )
            }
        };
        Ok(match (is_own, is_same_kind) {
            (true, _) => Occupant::Replaceable,
            (_, true) => Occupant::SameKind,
            _ => Occupant::OtherKind,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Occupant::*;
    use super::*;

    #[test]
    fn each_file_is_judged_for_each_form() {
        let result = include_str!("../../tests/fixtures/results-v1/measure.json");
        let record = saved::parse(result.as_bytes()).unwrap();
        let page = crate::render::pages::of_result(&crate::analysis::analyse_any(&record, None), &record).html();
        let metrics = crate::render::metrics::text(&crate::daemon::policy::samples::monitor().latest(true));
        let cases = [
            ("", [Replaceable; 3]),
            (result, [CompleteResult, OtherKind, OtherKind]),
            (&result.replace("\"complete\"", "\"interrupted\""), [Replaceable, OtherKind, OtherKind]),
            (&result[..result.find(",\"points").unwrap()], [SameKind, OtherKind, OtherKind]),
            ("\u{feff}{\"fio version\": \"3.33\"}\r\n", [SameKind, OtherKind, OtherKind]),
            (&page, [OtherKind, Replaceable, OtherKind]),
            ("<!doctype html>\n<title>iotoll notes</title>", [OtherKind, SameKind, OtherKind]),
            (&metrics, [OtherKind, OtherKind, Replaceable]),
            (&format!("{metrics}backup_age_seconds 7\n"), [OtherKind, OtherKind, SameKind]),
            ("up{a=\"} x\"} 1 1700000000\n", [OtherKind, OtherKind, SameKind]),
            ("[global]\nbs=4k\n", [OtherKind; 3]),
            ("# Notes\n\nSome text\n", [OtherKind; 3]),
            ("<svg></svg>", [OtherKind; 3]),
            (&"\0".repeat(2 << 20), [OtherKind; 3]),
        ];
        let file = tempfile::NamedTempFile::new().unwrap();
        for (text, occupants) in cases {
            std::fs::write(file.path(), text).unwrap();
            let found =
                [Form::Result, Form::Page, Form::Metrics].map(|form| form.occupant(&file.reopen().unwrap()).unwrap());
            assert_eq!(found, occupants, "{text:.60}");
        }
        let cases = [
            (
                &*crate::render::flame::draw(&crate::analysis::analyse_any(&record, None)).into_string(),
                [Replaceable, OtherKind],
            ),
            ("<?xml version=\"1.0\"?>\n<svg><title>logo</title></svg>", [SameKind, OtherKind]),
            ("iotoll;dd;vfs_read 12\n", [OtherKind, Replaceable]),
            ("dd;vfs_read 12\n", [OtherKind, SameKind]),
            (&page, [OtherKind; 2]),
            (result, [OtherKind; 2]),
        ];
        for (text, occupants) in cases {
            std::fs::write(file.path(), text).unwrap();
            assert_eq!(
                [Form::Svg, Form::Folded].map(|form| form.occupant(&file.reopen().unwrap()).unwrap()),
                occupants,
                "{text:.60}"
            );
        }
    }
}
