//! The JSON form of a result, which is also its saved form.

use std::cell::RefCell;
use std::io::{self, Write};

use serde::{Serialize, Serializer};

use crate::model::{History, Record, Report, Span};

/// Costs are in cores unless a name gives a unit. Sizes are in bytes. Unknown is null.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct Document<'a> {
    #[serde(flatten)]
    report: &'a Report,
    record: &'a Record,
}

pub fn write(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}

pub fn write_result(out: &mut dyn Write, report: &Report, record: &Record) -> io::Result<()> {
    write(out, &Document { report, record })
}

struct Streamed<I>(RefCell<I>);

impl<I: Iterator<Item: Serialize>> Serialize for Streamed<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(&mut *self.0.borrow_mut())
    }
}

/// With `spans` as its samples.
pub fn write_history(out: &mut dyn Write, past: History, spans: impl Iterator<Item = Span>) -> io::Result<()> {
    let History { format, version, kind, step_s, probes, shifts, .. } = past;
    write(out, &History { format, version, kind, step_s, samples: Streamed(RefCell::new(spans)), probes, shifts })
}
