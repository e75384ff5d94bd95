//! The files of `--flamegraph` and `--folded`.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use super::output_file::OutputFile;
use super::watchdog::Watchdog;
use crate::model::UsageError;
use crate::model::plan::StackFiles;
use crate::model::report::Report;
use crate::render::flame;
use crate::store::Form;

pub struct StackOutputs {
    flamegraph: Option<OutputFile>,
    folded: Option<OutputFile>,
}

impl StackOutputs {
    /// `beside` is the command's other output, and `inputs` are files that must not be replaced.
    pub fn check(
        wanted: &StackFiles,
        beside: Option<&OutputFile>,
        inputs: &[&Path],
        watchdog: &Watchdog,
    ) -> Result<Self> {
        let check = |to: &Option<_>, form| OutputFile::check(to.as_ref(), form, inputs.iter().copied(), watchdog);
        let files =
            Self { flamegraph: check(&wanted.flamegraph, Form::Svg)?, folded: check(&wanted.folded, Form::Folded)? };
        let mut seen = BTreeSet::new();
        let mut places = files.flamegraph.iter().chain(&files.folded).chain(beside).map(OutputFile::place);
        match places.find(|place| !seen.insert(place.clone())) {
            Some(path) => {
                Err(UsageError(format!("two outputs would go to {}; give each its own name", path.display())).into())
            }
            None => Ok(files),
        }
    }

    pub fn write(&self, report: &Report, watchdog: &Watchdog) -> Result<()> {
        let svg = |file: &OutputFile| {
            file.write(true, watchdog, |out| writeln!(out, "{}", flame::draw(report).into_string()))
        };
        let folded = |file: &OutputFile| file.write(true, watchdog, |out| flame::write_folded(out, report));
        self.flamegraph.as_ref().map_or(Ok(()), svg).and(self.folded.as_ref().map_or(Ok(()), folded))
    }
}
