//! `iotoll report`: a saved result again, computed afresh from its record.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Result, ensure};

use super::console;
use super::output_file::OutputFile;
use super::stack_files::StackOutputs;
use super::watchdog::Watchdog;
use crate::model::Outcome;
use crate::model::plan::{Format, Output};
use crate::model::record::Record;
use crate::model::report::Report;
use crate::render::{self, pages};
use crate::{analysis, store};

pub fn write(out: &mut dyn Write, report: &Report, record: &Record, output: &Output) -> io::Result<()> {
    match output.format {
        Format::Text => out.write_all(render::text(report, record, output.detail).as_bytes()),
        Format::Json => render::json::write_result(out, report, record),
        Format::Csv => render::csv::write(out, report),
        Format::Markdown => out.write_all(pages::of_result(report, record).markdown().as_bytes()),
        Format::Html => out.write_all(pages::of_result(report, record).html().as_bytes()),
    }
}

pub fn run(file: &Path, output: &Output) -> Result<Outcome> {
    let watchdog = Watchdog::default();
    let page = OutputFile::check(output.save.as_ref(), store::Form::Page, [file], &watchdog)?;
    let stacks = StackOutputs::check(&output.stacks, page.as_ref(), &[file], &watchdog)?;
    let record = store::open(file)?;
    let report = analysis::analyse_any(&record, None);
    let has_stacks = report.points.iter().any(|point| point.layers.is_some());
    ensure!(
        has_stacks || !output.stacks.are_wanted(),
        "{} holds no stacks; measure again with --trace",
        file.display()
    );
    stacks.write(&report, &watchdog)?;
    let contents = |out: &mut dyn Write| write(out, &report, &record, output);
    match page {
        Some(page) => page.write(true, &watchdog, contents)?,
        None => console::print(contents)?,
    }
    Ok(Outcome::Done)
}
