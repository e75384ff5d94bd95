//! `iotoll compare`: one set of saved results against another.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use super::console;
use super::output_file::OutputFile;
use super::watchdog::Watchdog;
use crate::model::figures::Verdict;
use crate::model::kinds::Kind;
use crate::model::plan::{Format, Output};
use crate::model::record::Record;
use crate::model::{Outcome, UsageError};
use crate::{analysis, render, store};

fn side(files: &[PathBuf]) -> Result<Vec<(String, Record)>> {
    let (mut seeds, mut records) = (Vec::new(), Vec::new());
    for file in files {
        let record = store::open(file)?;
        if record.experiment().is_some_and(|experiment| experiment.kind == Kind::Selftest) {
            bail!("{} is a self-test, which has no workload to compare", file.display());
        } else if seeds.contains(&record.seed()) {
            // It would narrow the intervals without adding evidence.
            bail!(UsageError(format!("{} repeats a run of the same side; give each run once", file.display())));
        }
        seeds.push(record.seed());
        records.push((file.to_string_lossy().into_owned(), record));
    }
    Ok(records)
}

pub fn run(a: &[PathBuf], b: &[PathBuf], run_spread: f64, fail_above: Option<f64>, output: &Output) -> Result<Outcome> {
    let (watchdog, inputs) = (Watchdog::default(), a.iter().chain(b).map(PathBuf::as_path));
    let page = OutputFile::check(output.save.as_ref(), store::Form::Page, inputs, &watchdog)?;
    let comparison = match analysis::compare(&side(a)?, &side(b)?, run_spread, fail_above) {
        Ok(comparison) => comparison,
        Err(reason) => {
            let refusal = format!("cannot rank these results: {reason}; measure the same workload on both sides");
            ensure!(fail_above.is_some(), refusal);
            console::complain(&refusal);
            return Ok(Outcome::TooNoisy);
        }
    };
    let document = render::compare::document(&comparison);
    let write = |out: &mut dyn Write, format| match format {
        Format::Json => render::json::write_comparison(out, &comparison),
        Format::Markdown => out.write_all(document.markdown().as_bytes()),
        Format::Html => out.write_all(document.html().as_bytes()),
        Format::Text | Format::Csv => out.write_all(document.text().as_bytes()),
    };
    // Beside a page, the text still goes to the log of whatever is being gated.
    let printed = console::print(|out| write(out, if page.is_some() { Format::Text } else { output.format }));
    page.map_or(Ok(()), |page| page.write(true, &watchdog, |out| write(out, output.format))).and(printed)?;
    Ok(match comparison.verdict {
        None | Some(Verdict::Pass) => Outcome::Done,
        Some(Verdict::Fail) => Outcome::LimitNotMet,
        Some(Verdict::TooNoisy | Verdict::Skipped) => Outcome::TooNoisy,
    })
}
