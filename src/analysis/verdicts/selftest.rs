//! Compares what the instrument measured with what the known loads cost.

use crate::model::experiment::Experiment;
use crate::model::figures::{Estimate, Verdict};
use crate::model::hogs::WakeupCheck;
use crate::model::kinds::KnownLoad;
use crate::model::load::Load;
use crate::model::report::{PointReport, Selftest, SelftestCase, Toll};
use crate::model::warning::{Warning, WarningCode};

/// In cores. It allows for the timer interrupts that wake a burner, which are real but not part of its share.
const TOLERANCE: f64 = 0.015;
/// The tick dodger wakes at every tick, which may be a thousand times a second.
const DODGER_TOLERANCE: f64 = 0.03;
/// An interval wider than this agrees with anything.
const WIDEST_MARGIN: f64 = 0.05;
/// A failure must be beyond this many margins. There are twenty checks, so at one margin, one would often fail by chance.
const SURE_MARGINS: f64 = 1.75;

#[derive(Default)]
struct Findings(Vec<(Verdict, String)>);

impl Findings {
    fn note(&mut self, verdict: Verdict, name: &str, found: Estimate, wanted: String) {
        let (value, margin) = (found.value * 100.0, found.margin() * 100.0);
        self.0.push((verdict, format!("{name} is {value:.1} ± {margin:.1}, and should be {wanted}")));
    }

    /// The value must be near `known`. With `loosely`, it is enough that the interval does not rule that out.
    fn expect(&mut self, name: &str, found: Option<Estimate>, known: f64, tolerance: f64, loosely: bool) {
        let Some(found) = found else { return };
        let excess = (found.value - known).abs() - tolerance;
        let wanted = format!("{:.1} ± {:.1}", known * 100.0, tolerance * 100.0);
        if excess > SURE_MARGINS * found.margin() {
            self.note(Verdict::Fail, name, found, wanted);
        } else if !loosely && (excess > 0.0 || found.margin() > WIDEST_MARGIN) {
            self.note(Verdict::TooNoisy, name, found, wanted);
        }
    }

    /// Where an interrupt is expensive, as under emulation, the timer that wakes a load really does add to its cost.
    fn allow_for_waking(&mut self, toll: &Toll, known: f64, tolerance: f64) {
        let Some(waking) = toll.parts.interrupts.filter(|waking| known > 0.0 && waking.value > 0.0) else { return };
        let mut rest = Self::default();
        let less_waking = |line: Option<Estimate>| Estimate::new(line?.value - waking.value, line?.margin());
        for line in [toll.taken, toll.total] {
            rest.expect("", less_waking(line), known, tolerance, true);
        }
        if rest.0.is_empty() {
            self.doubt("the interrupts that wake the load may be the cause");
        }
    }

    /// Failures that may not be the instrument's leave the case undecided.
    fn doubt(&mut self, reason: &str) {
        if self.0.iter().any(|&(verdict, _)| verdict == Verdict::Fail) {
            self.0.iter_mut().for_each(|(verdict, _)| *verdict = Verdict::TooNoisy);
            self.0.push((Verdict::TooNoisy, reason.to_owned()));
        }
    }

    /// Nobody knows a storm's price beforehand, but it must show, and mostly as interrupts.
    fn expect_storm(&mut self, interrupts: Option<Estimate>, taken: Estimate) {
        let Some(found) = interrupts else { return };
        let wanted = "most of the time taken".to_owned();
        if found.value + SURE_MARGINS * found.margin() < (taken.value - SURE_MARGINS * taken.margin()) / 2.0 {
            self.note(Verdict::Fail, "interrupts", found, wanted);
        } else if !found.is_positive() || found.value < taken.value / 2.0 {
            self.note(Verdict::TooNoisy, "interrupts", found, wanted);
        }
    }
}

fn own_line(load: KnownLoad, toll: &Toll) -> (&'static str, Option<Estimate>) {
    match load {
        KnownLoad::Neighbour { .. } => ("other_threads", toll.parts.other_threads),
        KnownLoad::TimerStorm { .. } => ("interrupts", toll.parts.interrupts),
        _ => ("io_threads", toll.parts.io_threads),
    }
}

fn judge_case(load: KnownLoad, point: &PointReport, is_disturbed: bool) -> SelftestCase {
    let toll = point.toll.clone().unwrap_or_default();
    let (line, in_line) = own_line(load, &toll);
    let mut findings = Findings::default();
    match (&point.skipped, toll.taken) {
        (Some(reason), _) => findings.0.push((Verdict::Skipped, reason.clone())),
        (None, None) => findings.0.push((Verdict::TooNoisy, "too few rounds, or the hogs were starved".to_owned())),
        (None, Some(taken)) => {
            let tolerance = if matches!(load, KnownLoad::DodgeTick { .. }) { DODGER_TOLERANCE } else { TOLERANCE };
            match load.cost() {
                Some(known) => {
                    findings.expect("taken", Some(taken), known, tolerance, false);
                    findings.expect("total", toll.total, known, tolerance, true);
                    findings.allow_for_waking(&toll, known, tolerance);
                    findings.expect(line, in_line, known, tolerance, false);
                }
                None => findings.expect_storm(in_line, taken),
            }
            // Where other threads cannot be seen, a neighbour's cost has nowhere else to go.
            let unexplained = toll.parts.unexplained.filter(|_| in_line.is_some());
            findings.expect("unexplained", unexplained, 0.0, (taken.value / 10.0).max(0.02), true);
        }
    }
    // A load that is throttled, or takes its time from other work, does not cost the hogs what it is known to.
    if is_disturbed {
        findings.doubt("other work or a CPU quota may be the cause");
    }
    SelftestCase {
        name: point.name.clone(),
        known: load.cost(),
        line,
        in_line,
        verdict: findings.0.iter().map(|&(verdict, _)| verdict).max().unwrap_or(Verdict::Pass),
        reasons: findings.0.into_iter().map(|(_, reason)| reason).collect(),
    }
}

pub fn judge(
    record: &Experiment,
    points: &[PointReport],
    warnings: &[Warning],
    wakeups: Option<WakeupCheck>,
) -> Selftest {
    let is_disturbed =
        warnings.iter().any(|warning| matches!(warning.code(), WarningCode::CpuThrottled | WarningCode::MachineBusy));
    let cases = record.points.iter().zip(points).filter_map(|(point, report)| match point.load {
        Load::Known(known) => Some(judge_case(known, report, is_disturbed)),
        _ => None,
    });
    let cases: Vec<SelftestCase> = cases.collect();
    let verdicts =
        cases.iter().map(|case| case.verdict).chain(wakeups.filter(|check| !check.ok).map(|_| Verdict::Fail));
    Selftest { verdict: verdicts.max().unwrap_or(Verdict::Skipped), wakeups, cases }
}
