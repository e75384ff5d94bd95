//! The flags of `iotoll report` and `iotoll compare`.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::{Args, ValueHint};

use super::flags::{Force, StackFlags, TableFlag};
use crate::commands;
use crate::model::plan::{Detail, Format, Output};
use crate::model::{Outcome, UsageError, units};

#[derive(Args)]
#[group(id = "form", multiple = false)]
struct Form {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print Markdown
    #[arg(long)]
    markdown: bool,
    /// Write one self-contained page to this file, or with - to standard output
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    html: Option<PathBuf>,
}

impl Form {
    fn output(self, otherwise: Format, force: Force) -> Output {
        let chosen =
            [(self.json, Format::Json), (self.markdown, Format::Markdown), (self.html.is_some(), Format::Html)];
        let format = chosen.into_iter().find_map(|(wanted, format)| wanted.then_some(format)).unwrap_or(otherwise);
        Output { format, save: force.save_to(self.html.filter(|path| path.as_os_str() != "-")), ..Output::default() }
    }
}

#[derive(Args)]
pub struct Report {
    /// A result from --save or --json, of at most 256 MiB
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,
    #[command(flatten)]
    form: Form,
    #[command(flatten)]
    force: Force,
    /// Print one row of CSV for each point
    #[arg(long, conflicts_with = "form")]
    csv: bool,
    /// Print every figure and warning, and not only the answer
    #[arg(long, short)]
    verbose: bool,
    /// Also show the cost on each CPU
    #[arg(long)]
    per_cpu: bool,
    #[command(flatten)]
    table: TableFlag,
    #[command(flatten)]
    stacks: StackFlags,
}

impl Report {
    pub fn run(self) -> Result<Outcome> {
        let output = self.form.output(if self.csv { Format::Csv } else { Format::Text }, self.force);
        let detail = Detail { verbose: self.verbose, per_cpu: self.per_cpu, by: self.table.by };
        commands::report::run(&self.file, &self.stacks.added_to(Output { detail, ..output }, self.force))
    }
}

#[derive(Args)]
pub struct Compare {
    /// Two saved results, A and B; or with --vs, all of A's
    #[arg(value_name = "FILE", required = true, value_hint = ValueHint::FilePath)]
    files: Vec<PathBuf>,
    /// All of B's results. More runs a side give narrower intervals, most of all if the sides took turns
    #[arg(long, value_name = "FILE", num_args = 1.., value_hint = ValueHint::FilePath)]
    vs: Vec<PathBuf>,
    /// Exit 3 if B's CPU per I/O is surely more than this above A's, and 4 if that cannot be told
    #[arg(long, value_name = "PERCENT", value_parser = units::parse_percent)]
    fail_above: Option<f64>,
    /// The standard deviation to assume between separate runs of the same work
    #[arg(long, value_name = "PERCENT", default_value = "8%", value_parser = units::parse_percent)]
    run_spread: f64,
    #[command(flatten)]
    form: Form,
    #[command(flatten)]
    force: Force,
}

impl Compare {
    pub fn run(self) -> Result<Outcome> {
        let (a, b) = match (self.files.len(), self.vs.is_empty()) {
            (_, false) => (&self.files[..], &self.vs[..]),
            (2, true) => self.files.split_at(1),
            _ => bail!(UsageError("give two files, or A's files and then --vs and B's".to_owned())),
        };
        commands::compare::run(a, b, self.run_spread, self.fail_above, &self.form.output(Format::Text, self.force))
    }
}
