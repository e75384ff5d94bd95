//! The default result: the answer, and as much of its evidence as fits a screen beside its warnings.

mod next;
#[cfg(test)]
mod tests;

use super::document::{Block, Document};
use super::format::{BAD, PLAIN, cut, tail};
use super::{bar, findings, headline, job, ledger, measure, parts, run, target, versus, warnings, watch};
use crate::model::kinds::Kind;
use crate::model::record::Record;
use crate::model::report::{Io, PointReport, Report};
use crate::model::units::{show_bytes, show_micros, show_number};

/// Of 24, one is for a note on standard error and one for the prompt.
const LINES: usize = 22;

/// What is given up to make room, in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cut {
    Nothing,
    Rows,
    Gaps,
    Advice,
    /// Each keeps its first sentence.
    Explanations,
    Systat,
    /// So many of the least grave.
    Warnings(usize),
}

fn causes(given_up: Cut) -> usize {
    if given_up < Cut::Advice { 2 } else { 1 }
}

fn speed(io: &Io) -> Option<String> {
    let latency = io.latency_us.map(|all| format!("; median {}, p99 {}", show_micros(all.p50), show_micros(all.p99)));
    Some(format!("{}/s, {} IOPS{}", show_bytes(io.bytes_per_s?), show_number(io.iops?), latency.unwrap_or_default()))
}

fn write_point(page: &mut Document, report: &Report, point: &PointReport, given_up: Cut) {
    page.add([Block::Verdict(headline::sentence(report, point))]);
    ledger::caveats(report, point).iter().for_each(|caveat| page.wrapped(BAD, caveat));
    if let Some((workload, facts)) = point.load.workload().zip(point.load.target()) {
        let facts = crate::model::target::TargetFacts { path: tail(&facts.path, 40), ..facts.clone() };
        page.wrapped(PLAIN, &cut(&format!("{}; on {}", measure::describe(workload), target::describe(&facts)), 220));
    }
    report.job().into_iter().for_each(|facts| page.wrapped(PLAIN, &job::origin(facts)));
    page.gap();
    // The hot path of iotoll's own load is what the user asked for.
    let has_findings = point.findings.iter().flatten().any(|it| it.cure.is_some() || point.load.is_command());
    if has_findings {
        findings::write(page, report, causes(given_up));
        page.gap();
    }
    // A cause and its cure say more than the bar does.
    if let Some(split) = point.systat.filter(|_| given_up < if has_findings { Cut::Rows } else { Cut::Systat }) {
        page.line(bar::figures(&split));
        page.line(ledger::ruler(report, point));
        page.drawing(bar::Bar::systat(&split).captioned("as top and systat see it"));
        page.gap();
    }
    parts::write(page, point, if given_up < Cut::Rows { 5 } else { 3 });
    page.gap();
    let facts = [
        ("CPU", measure::unit_costs(point)),
        ("Speed", speed(&point.io).filter(|_| !point.load.is_command())),
        ("Syncs", measure::syncs(&point.io)),
        ("Each run", point.runs.as_ref().and_then(run::traffic)),
    ];
    facts.iter().for_each(|(label, text)| text.iter().for_each(|text| page.field(label, text)));
    report.job().into_iter().for_each(|facts| job::write_ignored(page, facts));
}

fn write_warnings(page: &mut Document, all: &[String], given_up: Cut) {
    let dropped = if let Cut::Warnings(count) = given_up { count } else { 0 };
    let shorten = |text: &String| match text.split_once(". ") {
        _ if given_up < Cut::Explanations => text.clone(),
        Some((first, _)) => cut(first, 220) + ".",
        None => cut(text, 220),
    };
    let mut shown = Vec::from_iter(all[..all.len() - dropped].iter().map(shorten));
    if dropped > 0 {
        shown.push(format!("--verbose gives these in full, and {dropped} more."));
    } else if shown != all {
        shown.push("--verbose gives these in full.".to_owned());
    }
    page.warnings(shown);
}

/// `None` for a result of many points, whose tables are its answer.
pub fn of(report: &Report, record: &Record) -> Option<Document> {
    let point = report.points.first()?;
    let is_one_job = report.points.len() == 1 && point.jobs.len() == 1;
    (is_one_job || matches!(report.kind, Kind::Measure | Kind::Run | Kind::Watch | Kind::Versus)).then_some(())?;
    let (pressing, next) = (warnings::lines(report, warnings::is_pressing), next::of(report, record));
    let build = |given_up: Cut| {
        let mut page = Document::default();
        let rows = [Cut::Rows, Cut::Advice].iter().filter(|&&at| given_up < at).count() + 1;
        match report.kind {
            Kind::Watch => watch::write(&mut page, report, 3 * rows, causes(given_up)),
            Kind::Versus => {
                versus::write(&mut page, report, rows);
                page.gap();
                findings::write(&mut page, report, causes(given_up));
            }
            _ => write_point(&mut page, report, point, given_up),
        }
        if let Some((why, command)) = next.as_ref().filter(|_| given_up < Cut::Advice) {
            page.gap();
            page.wrapped(PLAIN, why);
            command.lines().for_each(|line| page.line(line));
        }
        write_warnings(&mut page, &pressing, given_up);
        page.is_dense = given_up >= Cut::Gaps;
        page
    };
    let cuts = [Cut::Nothing, Cut::Rows, Cut::Gaps, Cut::Advice, Cut::Explanations, Cut::Systat];
    let mut pages = cuts.into_iter().chain((1..pressing.len()).map(Cut::Warnings)).map(build).peekable();
    std::iter::from_fn(|| pages.next().map(|page| (page, pages.peek().is_none())))
        .find_map(|(page, is_last)| (is_last || page.text().lines().count() <= LINES).then_some(page))
}
