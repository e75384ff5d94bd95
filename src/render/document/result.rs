//! A result as a document: the verdict first, and the evidence after it.

use super::{Block, Document, cores, plots, table};
use crate::model::units::show_cpus;
use crate::model::{Estimate, Kind, PointReport, Record, Report, Suite, Toll};
use crate::render::page::{count, percent, with_margin};
use crate::render::{doctor, ledger, measure, run, selftest, target};

fn verdict(report: &Report) -> String {
    let tolls = || report.points.iter().filter_map(|point| point.toll.as_ref()?.headline());
    let by_value = |a: &Estimate, b: &Estimate| a.value.total_cmp(&b.value);
    let (least, most) = (tolls().min_by(by_value), tolls().max_by(by_value));
    let cheapest = report.sweep.as_ref().and_then(|sweep| sweep.cheapest);
    let overheads = report
        .latency
        .iter()
        .flatten()
        .filter_map(|entry| Some(format!("{} µs for {}", with_margin(entry.overhead_us?), entry.name)));
    match (&report.points[..], &report.selftest, least.zip(most)) {
        (_, Some(test), _) => selftest::summary(test.verdict).to_owned(),
        _ if report.kind == Kind::Latency => format!("Command overhead: {}", overheads.collect::<Vec<_>>().join("; ")),
        ([point @ PointReport { toll: Some(_), runs: Some(runs), workload: None, .. }], ..) => {
            format!("CPU time: {}", run::cpu_time(point, runs))
        }
        ([point @ PointReport { toll: Some(toll), .. }], ..) => {
            format!("True overhead: {}", ledger::verdict(point, toll))
        }
        ([PointReport { victim: Some(victim), .. }], ..) => format!("The victim {}", measure::victim_verdict(victim)),
        (points, _, Some((least, most))) => {
            let best = cheapest.map_or(String::new(), |point| format!("; {} is cheapest per MiB", points[point].name));
            format!("True overhead from {} to {} of one CPU{best}", percent(least), percent(most))
        }
        _ => "No toll was measured".to_owned(),
    }
}

fn ledger_blocks(report: &Report, point: &PointReport, toll: &Toll) -> Vec<Block> {
    let scale = count(point.involved_cpus.len(), "CPU");
    let facts = match point.runs.as_ref().filter(|_| point.workload.is_none()) {
        Some(runs) => [run::time_shows(runs).map(|shown| format!("`time` shows {shown}.")), None],
        None => [
            ledger::guest_and_host(report, toll).map(|split| format!("That is {split}.")),
            ledger::accounting(report, toll).map(|shown| format!("The accounting shows {shown}.")),
        ],
    };
    let units = format!("Percentages are of one CPU, with 95% intervals. A full bar is {scale}.");
    let sentences: Vec<String> =
        facts.into_iter().flatten().chain(ledger::caveats(report, point)).chain([units]).collect();
    vec![Block::Text(sentences.join(" ")), plots::accounted_against_true(toll, point.involved_cpus.len())]
}

fn evidence(report: &Report, record: &Record, toll: &Toll) -> Vec<Block> {
    let lines =
        ledger::lines(report, toll).into_iter().map(|line| [line.name, cores(line.cores), line.meaning.to_owned()]);
    let cpus =
        toll.per_cpu.iter().map(|cpu| [cpu.cpu.to_string(), cores(cpu.total), cores(cpu.taken), cores(cpu.interrupts)]);
    let blocks = [
        Some(Block::Heading("Ledger".into())),
        Some(table(["Line", "Of one CPU", "Meaning"], lines)),
        plots::over_time(toll),
        plots::latency(&record.points[0]),
        Some(Block::Heading("Each CPU".into())),
        plots::per_cpu(toll),
        Some(table(["CPU", "total", "taken", "interrupts"], cpus)),
    ];
    blocks.into_iter().flatten().collect()
}

fn setting(report: &Report, record: &Record) -> Block {
    let mut targets: Vec<String> = report.points.iter().flat_map(|point| &point.target).map(target::describe).collect();
    targets.dedup();
    let rows = [
        ("Command line", record.command_line.join(" ")),
        ("Started", record.started.clone()),
        ("Target", targets.join("; ")),
        ("Host", report.machine.hostname.clone().unwrap_or_default()),
        ("System", report.machine.os.clone().unwrap_or_default()),
        ("Machine", doctor::describe(&report.machine)),
        ("Measured CPUs", show_cpus(&record.cpus)),
        ("iotoll", record.iotoll_version.clone()),
    ];
    let known = rows.into_iter().filter(|(_, value)| !value.is_empty());
    table(["Item", "Value"], known.map(|(name, value)| [name.to_owned(), value]))
}

pub fn build(report: &Report, record: &Record) -> Document {
    let single = report.points.first().filter(|_| report.points.len() == 1);
    let toll = single.and_then(|point| point.toll.as_ref()).filter(|toll| toll.total.is_some());
    let mut blocks = vec![Block::Verdict(verdict(report))];
    blocks.extend(single.zip(toll).into_iter().flat_map(|(point, toll)| ledger_blocks(report, point, toll)));
    let warnings = crate::render::warning_lines(report);
    blocks.extend((!warnings.is_empty()).then_some(Block::Warnings(warnings)));
    match (toll, report.kind) {
        (Some(toll), _) => blocks.extend(evidence(report, record, toll)),
        (None, Kind::Sweep | Kind::Latency) => blocks.extend(plots::curves(report)),
        (None, _) if report.fs.as_ref().is_some_and(|fs| fs.suite == Suite::Iozone) => {
            blocks.extend(["write", "read"].map(|test| plots::iozone(report, test)));
        }
        (None, _) => blocks.extend(single.and_then(|_| plots::latency(&record.points[0]))),
    }
    let details = anstream::adapter::strip_str(&crate::render::body(report, false).finish()).to_string();
    blocks.extend([Block::Heading("All figures".into()), Block::Preformatted(details)]);
    blocks.extend([Block::Heading("Setting".into()), setting(report, record)]);
    let subject = single.map(|point| point.workload.as_ref().map_or(point.name.clone(), measure::describe));
    let subject =
        subject.or(report.fs.as_ref().map(|fs| fs.suite.to_string())).map_or(String::new(), |text| format!(": {text}"));
    Document { title: format!("iotoll {}{subject}", report.kind), blocks }
}
