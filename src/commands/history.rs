//! `iotoll history`: what the daemon has kept.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;

use super::console;
use super::output_file::OutputFile;
use super::watchdog::Watchdog;
use crate::model::Outcome;
use crate::model::plan::{Format, SaveTo};
use crate::model::status::History;
use crate::store::Form;
use crate::store::history::{self, Query, Reader, Step};
use crate::sys::clock;
use crate::{analysis, render};

/// The age that means all of the history.
pub const ALL_S: i64 = i64::MAX / 2;

fn open(directory: Option<PathBuf>) -> Result<Reader> {
    Reader::open(&directory.unwrap_or_else(history::directory_to_read))
}

pub fn show(
    directory: Option<PathBuf>,
    age_s: i64,
    step_s: Option<i64>,
    format: Format,
    each_probe: bool,
) -> Result<Outcome> {
    let step = match format {
        Format::Text => Step::Count(render::history::STEPS as i64),
        _ => Step::Seconds(step_s.unwrap_or(1)),
    };
    let mut query = Query::of_last(age_s, clock::wall_s(), step, u32::MAX);
    // All includes what was stored before the clock was set back.
    query.until_s = if age_s == ALL_S { ALL_S } else { query.until_s };
    let zone = jiff::tz::TimeZone::system();
    open(directory.clone())?.streamed(&query, |past, spans| {
        let spans = spans.take_while(|_| !each_probe);
        console::print(|out| match format {
            Format::Json => render::json::write_history(out, past, spans),
            Format::Csv if each_probe => render::history::csv::probes(out, &past.probes),
            Format::Csv => render::history::csv::samples(out, spans),
            _ => {
                let past = History { samples: spans.collect(), ..past };
                out.write_all(render::history::text(&past, each_probe, directory.as_deref(), &zone).as_bytes())
            }
        })
    })??;
    Ok(Outcome::Done)
}

/// Without an id, the newest probe that measured something.
pub fn export(directory: Option<PathBuf>, id: Option<i64>, save: Option<SaveTo>) -> Result<Outcome> {
    let reader = open(directory)?;
    let record = reader.record(id)?;
    let contents =
        |out: &mut dyn Write| render::json::write_result(out, &analysis::analyse_any(&record, None), &record);
    let watchdog = Watchdog::default();
    match OutputFile::check(save.as_ref(), Form::Result, reader.files().iter().map(PathBuf::as_path), &watchdog)? {
        Some(file) => file.write(record.is_complete(), &watchdog, contents)?,
        None => console::print(contents)?,
    }
    Ok(Outcome::Done)
}
