//! The JSON form of a result, which is also its saved form.

use std::io::{self, Write};

use serde::Serialize;

use crate::model::{Record, Report};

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
