//! The self-test's table.

use anstyle::Style;

use super::document::{Cell, Document, Table};
use super::format::{BAD, GOOD, PLAIN, WARNING, or_dash, percent_cell};
use crate::model::figures::Verdict;
use crate::model::report::Report;
use crate::model::units::show_micros;

fn word(verdict: Verdict) -> (Style, &'static str) {
    match verdict {
        Verdict::Skipped => (PLAIN, "skip"),
        Verdict::Pass => (GOOD, "pass"),
        Verdict::TooNoisy => (WARNING, "noisy"),
        Verdict::Fail => (BAD, "FAIL"),
    }
}

pub fn summary(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Pass => "Passed: iotoll measures known costs correctly on this machine.",
        Verdict::Fail => "Failed: do not trust iotoll on this machine. `iotoll doctor` may say why.",
        Verdict::TooNoisy | Verdict::Skipped => "Too noisy to decide. Raise --runtime, or try at a quieter time.",
    }
}

pub fn write(page: &mut Document, report: &Report) {
    let Some(selftest) = report.selftest() else { return };
    page.wrapped(PLAIN, "Loads of known cost, in % of one CPU, with 95% intervals.");
    page.gap();
    let rows = selftest.cases.iter().zip(&report.points).map(|(case, point)| {
        let (toll, (style, word)) = (point.toll.clone().unwrap_or_default(), word(case.verdict));
        let [known, accounted] = [case.known, toll.accounted.map(|cores| cores.value)]
            .map(|cores| or_dash(cores, |cores| format!("{:.1}", cores * 100.0)));
        let [taken, total, own] = [toll.taken, toll.total, case.in_line].map(percent_cell);
        [case.name.clone(), known, taken, total, own, accounted]
            .map(Cell::from)
            .into_iter()
            .chain([Cell(style, word.into())])
    });
    page.table(Table::new("<>>>>>=", ["Load", "known", "taken", "total", "own line", "accounted", ""]).with(rows));
    page.gap();
    page.wrapped(
        PLAIN,
        "A load's own line is I/O threads; the neighbour's is other threads, and the storm's interrupts.",
    );
    page.gap();
    if let Some(check) = selftest.wakeups {
        let (style, word) = word(if check.ok { Verdict::Pass } else { Verdict::Fail });
        let (delay, limit) = (show_micros(check.delay_us), show_micros(check.limit_us));
        page.wrapped(style, &format!("Hogs delay a wake-up by {delay}, and the limit is {limit}: {word}"));
    }
    for case in &selftest.cases {
        case.reasons.iter().for_each(|reason| page.hanging(PLAIN, "- ", &format!("{}: {reason}", case.name)));
    }
    page.gap();
    page.wrapped(word(selftest.verdict).0.bold(), summary(selftest.verdict));
    super::ledger::write_instrument(page, report);
}
