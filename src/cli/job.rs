//! The flags of `iotoll job`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueHint};

use super::flags::{self, MeasureFlags, OutputFlags};
use crate::commands::job::{self, Overrides, Source};
use crate::model::plan::Work;
use crate::model::{Outcome, units};

#[derive(Args)]
pub struct Job {
    /// A fio job file, or - for standard input
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,
    /// The size of each job's files or regions together, whatever the job file says
    #[arg(long, value_name = "SIZE", value_parser = units::parse_size)]
    size: Option<u64>,
    #[command(flatten)]
    flags: JobFlags,
}

// What a job file and a line of fio's flags have in common.
#[derive(Args)]
pub struct JobFlags {
    /// Where scratch files go [default: where fio would put the job's files]
    #[arg(value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub directory: Option<PathBuf>,
    /// Run only this section; repeat it for several
    #[arg(long = "section", value_name = "NAME")]
    sections: Vec<String>,
    /// Show what would run, and touch nothing
    #[arg(long, conflicts_with_all = ["save", "flamegraph", "folded"])]
    dry_run: bool,
    #[command(flatten)]
    measure: MeasureFlags,
    #[command(flatten)]
    output: OutputFlags,
    /// Also show the cost on each CPU
    #[arg(long, help_heading = "Output")]
    per_cpu: bool,
}

impl JobFlags {
    pub fn run(self, source: &Source, size: Option<u64>) -> Result<Outcome> {
        let Self { directory, sections, dry_run: is_dry_run, measure, output, per_cpu } = self;
        let output = output.with(&measure.hogs.stacks).per_cpu(per_cpu);
        let file = job::read(source, &Overrides { directory, size, sections, hog: measure.hogs.hog, is_dry_run })?;
        if is_dry_run {
            return job::show(&file, output.format);
        }
        let (notes, default_ns) = (file.facts.notes.clone(), flags::runtime_for(file.groups.len()));
        job::run(&notes, measure.plan(Work::Jobs(file), default_ns)?, output)
    }
}

impl Job {
    pub fn run(self) -> Result<Outcome> {
        self.flags.run(&Source { flags: Vec::new(), file: Some(self.file) }, self.size)
    }
}
