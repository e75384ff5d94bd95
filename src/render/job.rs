//! A job file: what would run, and what each group of it cost.

use std::collections::BTreeSet;

use super::document::{Block, Document, Table};
use super::format::{PLAIN, count, cut, or_dash, tail};
use super::{headline, ledger, measure, parts, target, warnings};
use crate::model::figures::Latency;
use crate::model::job::{JobFacts, JobFile, JobReport, JobTarget};
use crate::model::plan::Detail;
use crate::model::report::{PointReport, Report};
use crate::model::units::{MIB, show_micros, show_number, show_size};
use crate::model::warning::Concern;

/// Says that the workload was not read as iotoll's own flags are.
pub fn origin(facts: &JobFacts) -> String {
    match &facts.file {
        Some(file) => format!("From the fio job file {}", tail(file, 56)),
        None => "Read as a fio job, with fio's meanings: buffered unless --direct=1".to_owned(),
    }
}

pub fn write_ignored(page: &mut Document, facts: &JobFacts) {
    if !facts.ignored.is_empty() {
        page.field("Ignored", &format!("{}, which cannot change the cost", facts.ignored.join(", ")));
    }
}

pub fn dry_run(JobFile { groups, facts }: &JobFile) -> String {
    let mut page = Document::default();
    page.wrapped(PLAIN, &format!("{}. Nothing was run.", origin(facts)));
    for (number, jobs) in (1..).zip(groups) {
        page.add([Block::Heading(format!("Group {number}: {}", count(jobs.len(), "job")))]);
        for job in jobs {
            let files = BTreeSet::from_iter(job.extents().map(|extent| &extent.file));
            let file = match (job.first_file(), files.len()) {
                (JobTarget::Existing(path), 1) => path.display().to_string(),
                (JobTarget::Existing(path), all) => format!("{} and {} more", path.display(), all - 1),
                (JobTarget::Scratch { .. }, all) => {
                    let places = BTreeSet::from_iter(files.iter().map(|file| file.path().display().to_string()));
                    format!("{} in {}", count(all, "scratch file"), Vec::from_iter(places).join(", "))
                }
            };
            let size = job.workload.size.map_or(String::new(), |size| format!("{} a thread, of ", show_size(size)));
            page.wrapped(PLAIN, &format!("{}: {}; on {size}{file}", job.name, measure::describe(&job.workload)));
        }
    }
    page.gap();
    facts.notes.iter().for_each(|note| page.wrapped(PLAIN, note));
    write_ignored(&mut page, facts);
    let approximated =
        (!facts.approximated.is_empty()).then(|| Concern::OptionsApproximated(facts.approximated.clone()));
    page.warnings(approximated.iter().map(|concern| warnings::word(concern, None)).collect());
    page.text()
}

fn write_jobs(page: &mut Document, jobs: &[JobReport]) {
    let columns = if jobs.iter().any(|job| job.sync_latency_us.is_some()) { 7 } else { 6 };
    let row = |job: &JobReport| {
        let latency = |all: Option<Latency>, part: fn(Latency) -> f64| or_dash(all.map(part), show_micros);
        let cells = [
            cut(&job.name, 40),
            job.workload.name(),
            or_dash(job.iops, show_number),
            or_dash(job.bytes_per_s, |rate| show_number(rate / MIB as f64)),
            latency(job.latency_us, |all| all.p50),
            latency(job.latency_us, |all| all.p99),
            latency(job.sync_latency_us, |all| all.p99),
        ];
        cells.into_iter().take(columns)
    };
    let heading = ["Job", "I/O", "IOPS", "MiB/s", "median", "p99", "sync p99"].into_iter().take(columns);
    page.table(Table::new("<<>>>>>", heading).with(jobs.iter().map(row)));
}

fn write_group(page: &mut Document, report: &Report, (number, point): (usize, &PointReport), detail: Detail) {
    let cost = point.toll.as_ref().map_or(String::new(), |toll| format!(": {}", headline::phrase(report, point, toll)));
    page.add([Block::Heading(format!("Group {number}{cost}"))]);
    write_jobs(page, &point.jobs);
    if detail.verbose {
        for job in point.load.jobs() {
            let (workload, target) =
                (measure::describe(&job.requests.workload), target::describe(&job.requests.target));
            page.wrapped(PLAIN, &format!("{}: {workload}; on {target}", job.name));
        }
        return measure::write_details(page, report, point, detail.per_cpu);
    }
    measure::unit_costs(point).iter().for_each(|costs| page.field("CPU", costs));
    parts::in_a_line(point).iter().for_each(|parts| page.field("Mostly in", parts));
    point.toll.iter().filter(|_| detail.per_cpu).for_each(|toll| ledger::write_per_cpu(page, toll));
}

pub fn write(page: &mut Document, report: &Report, detail: Detail) {
    let Some(facts) = report.job() else { return };
    page.wrapped(PLAIN, &format!("{}: {}", origin(facts), count(report.points.len(), "group")));
    (1..).zip(&report.points).for_each(|group| write_group(page, report, group, detail));
    page.gap();
    facts.notes.iter().filter(|_| detail.verbose).for_each(|note| page.wrapped(PLAIN, note));
    write_ignored(page, facts);
}
