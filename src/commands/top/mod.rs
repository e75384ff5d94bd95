//! `iotoll top`: a live view of the CPUs, and of what I/O costs.

mod feed;
mod hog_time;
mod interactive;
mod keys;
mod lab;
mod source;

use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};

use self::source::Source;
use super::console;
use crate::model::Outcome;
use crate::model::plan::{Format, SaveTo, Stream};
use crate::render;

pub struct Top {
    pub interval_ns: u64,
    pub count: Option<u64>,
    pub replay: Vec<PathBuf>,
    /// `None` for the full screen.
    pub format: Option<Format>,
    pub stream: Option<Stream>,
    pub save: Option<SaveTo>,
}

pub fn run(top: Top) -> Result<Outcome> {
    let Some(format) = top.format else { return interactive::run(top).map(|()| Outcome::Done) };
    let (stop, mut out) = (console::stop_on_signals()?, anstream::stdout());
    let source = Source::new(&top, format == Format::Text, stop)?;
    for activity in source.take(top.count.unwrap_or(u64::MAX) as usize) {
        let text = match format {
            Format::Json => serde_json::to_string(&activity)?,
            _ => render::top::classic(&activity).join("\n"),
        };
        match out.write_all((text + "\n").as_bytes()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => break,
            written => written.context("cannot write the output")?,
        }
    }
    Ok(Outcome::Done)
}
