//! The JSON form of a result, which is also its saved form.

use std::io::{self, Write};

use serde::Serialize;

use crate::model::{Record, Report};

#[derive(Serialize)]
struct Document<'a> {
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
