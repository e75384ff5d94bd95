//! `iotoll history`: what the daemon has kept.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::console;
use crate::model::{Format, Outcome};
use crate::store::Destination;
use crate::store::history::{self, Query, Reader, Step};
use crate::sys::clock;
use crate::{analysis, render};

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
    let mut past = open(directory)?.chronicle(&Query::of_last(age_s, clock::wall_s(), step, u32::MAX))?;
    past.samples.retain(|_| !each_probe);
    console::print(|out| match format {
        Format::Json => render::json::write(out, &past),
        Format::Csv => render::history::csv::write(out, &past, each_probe),
        _ => out.write_all(render::history::text(&past, each_probe).as_bytes()),
    })?;
    Ok(Outcome::Done)
}

/// Without an id, the newest probe that measured something.
pub fn export(directory: Option<PathBuf>, id: Option<i64>, save: Option<&Path>) -> Result<Outcome> {
    let reader = open(directory)?;
    let record = reader.record(id)?;
    let contents = |out: &mut dyn Write| render::json::write_result(out, &analysis::analyse(&record), &record);
    match save {
        Some(path) => Destination::new(path, reader.files().iter().map(PathBuf::as_path))?.write(contents)?,
        None => console::print(contents)?,
    }
    Ok(Outcome::Done)
}
