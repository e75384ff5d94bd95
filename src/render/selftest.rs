//! The self-test's table.

use anstyle::Style;

use super::page::{BAD, GOOD, PLAIN, Page, STRONG, WARNING, paint, percent_cell};
use crate::model::units::show_micros;
use crate::model::{Report, Verdict};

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

pub fn write(page: &mut Page, report: &Report) {
    let Some(selftest) = &report.selftest else { return };
    page.wrapped(PLAIN, "Loads of known cost, in % of one CPU, with 95% intervals.");
    page.gap();
    let heading = format!("{:<15}known{:>7}{:>14}{:>18}{:>13}", "Load", "taken", "total", "its own line", "accounted");
    page.line(paint(STRONG, &heading));
    for (case, point) in selftest.cases.iter().zip(&report.points) {
        let toll = point.toll.clone().unwrap_or_default();
        let known = case.known.map_or("-".to_owned(), |cores| format!("{:.1}", cores * 100.0));
        let cells = [toll.taken, toll.total, case.in_line].map(percent_cell).concat();
        let accounted = toll.accounted.map_or("-".to_owned(), |cores| format!("{:.1}", cores.value * 100.0));
        let (style, word) = word(case.verdict);
        page.line(format!("{:<15}{known:>5} {cells}{accounted:>9}  {}", case.name, paint(style, word)));
    }
    page.gap();
    page.wrapped(
        PLAIN,
        "A load's own line is I/O threads; the neighbour's is other threads, and the storm's interrupts.",
    );
    page.gap();
    if let Some(check) = selftest.wakeups {
        let (style, word) = word(if check.ok { Verdict::Pass } else { Verdict::Fail });
        let (delay, limit) = (show_micros(check.delay_us), show_micros(check.limit_us));
        page.line(format!("Hogs delay a wake-up by {delay}, and the limit is {limit}: {}", paint(style, word)));
    }
    for case in &selftest.cases {
        case.reasons.iter().for_each(|reason| page.hanging(PLAIN, "- ", &format!("{}: {reason}", case.name)));
    }
    page.gap();
    page.wrapped(word(selftest.verdict).0.bold(), summary(selftest.verdict));
    super::ledger::write_instrument(page, report);
}
