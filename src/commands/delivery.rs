//! Where a new result goes: the screen, and the files that were asked for.

use std::io::Write;
use std::path::Path;

use anyhow::{Result, ensure};

use super::output_file::OutputFile;
use super::stack_files::StackOutputs;
use super::watchdog::Watchdog;
use super::{console, report};
use crate::model::kinds::Kind;
use crate::model::plan::{Format, Output};
use crate::model::record::Record;
use crate::model::report::Report;
use crate::model::trace::Untraceable;
use crate::render;
use crate::store::Form;

pub struct Delivery {
    output: Output,
    saved: Option<OutputFile>,
    stacks: StackOutputs,
}

impl Delivery {
    /// `inputs` are files that must not be replaced.
    pub fn check(output: Output, inputs: &[&Path], watchdog: &Watchdog) -> Result<Self> {
        let saved = OutputFile::check(output.save.as_ref(), Form::Result, inputs.iter().copied(), watchdog)?;
        Ok(Self { stacks: StackOutputs::check(&output.stacks, saved.as_ref(), inputs, watchdog)?, saved, output })
    }

    /// A measurement can, but its stacks' files cannot.
    pub fn do_without_tracer(&self, why: &Untraceable) -> Result<()> {
        ensure!(!self.output.stacks.are_wanted(), "cannot trace for --flamegraph or --folded: {why}; {}", why.remedy());
        Ok(())
    }

    /// Neither a dead or full disk nor a closed pipe keeps the result from going the other way.
    pub fn deliver(&self, report: &Report, record: &Record, watchdog: &Watchdog) -> Result<()> {
        let contents = |out: &mut dyn Write| report::write(out, report, record, &self.output);
        let is_aside = report.kind == Kind::Run && self.output.format == Format::Text;
        let printed = if is_aside { console::print_aside(contents) } else { console::print(contents) };
        let json = |out: &mut dyn Write| render::json::write_result(out, report, record);
        // Ctrl-C has ended the run, and must not cost the files as well.
        let watchdog = watchdog.despite_stop();
        let saved = self.saved.as_ref().map_or(Ok(()), |file| file.write(record.is_complete(), &watchdog, json));
        saved.and(self.stacks.write(report, &watchdog)).and(printed)
    }
}
