//! A result as a document: the verdict first, and the evidence after it.

use super::plots;
use crate::model::figures::Estimate;
use crate::model::kinds::{Kind, Phase, Suite};
use crate::model::plan::Detail;
use crate::model::record::Record;
use crate::model::report::{PointReport, Report};
use crate::model::units::show_cpus;
use crate::render::document::{Block, Document, Table};
use crate::render::format::{PLAIN, percent, percent_bound, with_margin};
use crate::render::{
    doctor, flame, headline, ledger, measure, result, selftest, sweep, target, versus, warnings, watch,
};

fn verdict(report: &Report) -> String {
    let tolls = || report.points.iter().filter_map(|point| point.toll.as_ref()?.headline());
    let by_value = |a: &Estimate, b: &Estimate| a.value.total_cmp(&b.value);
    let (least, most) = (tolls().min_by(by_value), tolls().max_by(by_value));
    let cheapest = report.sweep().and_then(|sweep| sweep.cheapest);
    let overheads = report
        .latency()
        .into_iter()
        .flatten()
        .filter_map(|entry| Some(format!("{} µs for {}", with_margin(entry.overhead_us?), entry.name)));
    match (&report.points[..], report.selftest(), least.zip(most)) {
        (_, Some(test), _) => selftest::summary(test.verdict).to_owned(),
        _ if let Some(found) = report.watch() => watch::verdict(found),
        _ if report.kind == Kind::Versus => versus::verdict(report),
        _ if let Some(advice) = sweep::advice(report) => advice,
        _ if report.kind == Kind::Latency => format!("Command overhead: {}", overheads.collect::<Vec<_>>().join("; ")),
        ([point], ..) => headline::sentence(report, point),
        (points, _, Some((least, most))) => {
            let best = cheapest.map_or(String::new(), |point| format!("; {} is cheapest per MiB", points[point].name));
            format!("True overhead {}{best}", range(points, least, most))
        }
        _ => "No cost was measured".to_owned(),
    }
}

/// An end that was not resolved is given as a bound, unless a saturated disk may have made it read low.
fn range(points: &[PointReport], least: Estimate, most: Estimate) -> String {
    let has_bounds = !points.iter().any(|point| point.foreign.disk_saturated);
    let is_bound = |cores: Estimate| has_bounds && !cores.is_positive() && cores.high >= 0.0;
    if is_bound(most) {
        let tolls = points.iter().filter_map(|point| point.toll.as_ref()?.headline());
        let highest = tolls.fold(most, |highest, cores| if cores.high > highest.high { cores } else { highest });
        return format!("under {} of one CPU wherever it was measured", percent_bound(highest));
    }
    let least = if is_bound(least) { format!("under {}", percent_bound(least)) } else { percent(least) };
    format!("from {least} to {} of one CPU", percent(most))
}

fn setting(report: &Report, record: &Record) -> Table {
    let mut targets: Vec<String> =
        report.points.iter().flat_map(|point| point.load.target()).map(target::describe).collect();
    targets.dedup();
    let rows = [
        ("Command line", record.command_line().join(" ")),
        ("Started", report.started.clone()),
        ("Target", targets.join("; ")),
        ("Host", report.machine.hostname.clone().unwrap_or_default()),
        ("System", report.machine.os.clone().unwrap_or_default()),
        ("Machine", doctor::describe(&report.machine)),
        ("Measured CPUs", show_cpus(&report.instrument.cpus)),
        ("iotoll", record.iotoll_version().to_owned()),
    ];
    let known = rows.into_iter().filter(|(_, value)| !value.is_empty());
    Table::new("=<", ["Item", "Value"]).with(known.map(|(name, value)| [name.to_owned(), value]))
}

pub fn build(report: &Report, record: &Record) -> Document {
    let single = report.points.first().filter(|_| report.points.len() == 1);
    let toll = single.and_then(|point| point.toll.as_ref()).filter(|toll| toll.total.is_some());
    let subject = single.map(|point| point.load.workload().map_or(point.name.clone(), measure::describe));
    let subject =
        subject.or(report.fs().map(|fs| fs.suite.to_string())).map_or(String::new(), |text| format!(": {text}"));
    let mut page = Document::titled(format!("iotoll {}{subject}", report.kind));
    page.add([Block::Verdict(verdict(report))]);
    single.into_iter().for_each(|point| ledger::write_caveats(&mut page, report, point));
    if let Some(toll) = toll.filter(|toll| toll.headline().is_some_and(|cores| cores.is_positive())) {
        page.add([plots::accounted_against_true(toll)]);
        page.wrapped(PLAIN, "Percentages are of one CPU, with 95% confidence intervals.");
    }
    page.warnings(warnings::lines(report, |_| true));
    if matches!(report.kind, Kind::Sweep | Kind::Latency) && toll.is_none() {
        page.add(plots::curves(report));
    } else if report.fs().is_some_and(|fs| fs.suite == Suite::Iozone) {
        page.add([Phase::Write, Phase::Read].map(|test| plots::iozone(report, test)));
    }
    page.add([Block::Heading("Figures".into())]);
    result::write(&mut page, report, Detail { verbose: true, per_cpu: true, by: None });
    page.add(report.points.iter().any(|point| !point.stacks.is_empty()).then(|| Block::Svg(flame::draw(report))));
    page.add(toll.into_iter().flat_map(|toll| [plots::over_time(toll), plots::per_cpu(toll)]).flatten());
    page.add(single.and(record.experiment()).and_then(|experiment| plots::latency(&experiment.points[0])));
    page.add([Block::Heading("Setting".into()), Block::Table(setting(report, record))]);
    page
}
