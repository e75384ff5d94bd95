//! The JSON form of a result, which is also its saved form.

use std::cell::RefCell;
use std::io::{self, Write};

use serde::{Serialize, Serializer};

use crate::model::comparison::Comparison;
use crate::model::finding::Finding;
use crate::model::job::{Approximation, JobFile, JobTarget, PlannedJob};
use crate::model::record::Record;
use crate::model::report::Report;
use crate::model::status::{History, Span};
use crate::model::warning::WarningCode;
use crate::model::workload::Workload;

/// Costs are in cores unless a name gives a unit. Sizes are in bytes. Unknown is null.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct Document<'a> {
    #[serde(flatten)]
    report: &'a Report,
    /// Why the I/O is expensive, the most expensive first. Null unless it was traced.
    findings: Option<Vec<Finding>>,
    warnings: Vec<Warning>,
    /// The raw counts, from which all the rest is computed. Its shape may change with its `version`.
    record: &'a Record,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct Warning {
    code: WarningCode,
    /// What was seen, why it matters, and what to try.
    message: String,
    /// The index of the point that it concerns, unless it concerns the whole run.
    point: Option<usize>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct ComparisonDocument<'a> {
    #[serde(flatten)]
    comparison: &'a Comparison,
    /// The results' own gravest warnings.
    warnings: Vec<FileWarning<'a>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct FileWarning<'a> {
    code: WarningCode,
    message: String,
    file: &'a str,
}

pub fn write(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}

pub fn write_result(out: &mut dyn Write, report: &Report, record: &Record) -> io::Result<()> {
    let warnings = report.warnings.iter().map(|warning| Warning {
        code: warning.code(),
        message: super::warnings::word(&warning.concern, Some(report.kind)),
        point: warning.point,
    });
    write(out, &Document { report, findings: report.findings(), warnings: warnings.collect(), record })
}

pub fn write_comparison(out: &mut dyn Write, comparison: &Comparison) -> io::Result<()> {
    let warnings = super::compare::worded(comparison).into_iter();
    let warnings = warnings.map(|(code, message, file)| FileWarning { code, message, file }).collect();
    write(out, &ComparisonDocument { comparison, warnings })
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct DryRun<'a> {
    /// The jobs of one group run at once.
    groups: Vec<Group>,
    /// The options that cannot change the cost.
    ignored: &'a [String],
    approximated: &'a [Approximation],
    notes: &'a [String],
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct Group {
    jobs: Vec<DryJob>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct DryJob {
    name: String,
    /// If so, `target` is its directory. Both are of the job's first file.
    scratch: bool,
    #[serde(flatten)]
    workload: Workload,
}

pub fn write_dry_run(out: &mut dyn Write, JobFile { groups, facts }: &JobFile) -> io::Result<()> {
    let job = |job: &PlannedJob| DryJob {
        name: job.name.clone(),
        scratch: matches!(job.first_file(), JobTarget::Scratch { .. }),
        workload: Workload { target: job.first_file().path().display().to_string(), ..job.workload.clone() },
    };
    let groups = groups.iter().map(|jobs| Group { jobs: jobs.iter().map(job).collect() }).collect();
    write(out, &DryRun { groups, ignored: &facts.ignored, approximated: &facts.approximated, notes: &facts.notes })
}

struct Streamed<I>(RefCell<I>);

impl<I: Iterator<Item: Serialize>> Serialize for Streamed<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(&mut *self.0.borrow_mut())
    }
}

/// With `spans` as its samples.
pub fn write_history(out: &mut dyn Write, past: History, spans: impl Iterator<Item = Span>) -> io::Result<()> {
    let History { format, version, kind, step_s, probes, shifts, spikes, containers, .. } = past;
    let samples = Streamed(RefCell::new(spans));
    write(out, &History { format, version, kind, step_s, samples, probes, shifts, spikes, containers })
}
