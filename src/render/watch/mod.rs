//! What watched I/O cost, who caused it, and on what.

mod tables;

pub use self::tables::{figures, is_shown, write_culprits, write_parts};
use super::document::{Block, Document};
use super::findings;
use super::format::{PLAIN, percent, percent_bound, tail};
use crate::model::figures::Estimate;
use crate::model::report::Report;
use crate::model::trace::LayerCost;
use crate::model::units::show_number;
use crate::model::watch::rows::By;
use crate::model::watch::summary::{KernelTime, Method, Watch};

/// With fewer cores, the kernel's time is not worth dividing.
const NOTABLE_CORES: f64 = 0.02;
/// With fewer a second, the entry and exit of interrupts cost next to nothing.
const NOTABLE_INTERRUPTS_PER_S: f64 = 300.0;

/// As a share of one CPU. `None` if it is unknown.
pub fn amount(watch: &Watch) -> Option<String> {
    Some(match watch.total.cores? {
        cores if watch.method == Method::Counters => format!("at most {}", percent_bound(cores)),
        cores if cores.value < cores.margin() => format!("under {}", percent_bound(cores)),
        cores => percent(cores),
    })
}

fn notable_kernel_time(watch: &Watch) -> Option<(Estimate, Estimate, Estimate)> {
    let KernelTime { cores, not_io, undecided } = watch.kernel;
    Some((cores.filter(|cores| cores.value >= NOTABLE_CORES)?, not_io?, undecided?))
}

pub fn verdict(watch: &Watch) -> String {
    let whose = watch.only.as_ref().map_or("I/O".to_owned(), |only| format!("The I/O of {}", tail(only, 60)));
    let cost = amount(watch).unwrap_or("an unknown share".to_owned());
    let beside = match (watch.total.interrupts, watch.total.workers) {
        (None, None) => ", without its interrupts and kernel threads",
        (None, _) => ", without its interrupts",
        _ => "",
    };
    let contrast = match notable_kernel_time(watch) {
        Some((all, not_io, _)) if not_io.value > all.value / 2.0 => {
            let whose = if watch.only.is_some() { "its kernel time of" } else { "the kernel's" };
            format!("; most of {whose} {} was not I/O", percent(all))
        }
        _ => String::new(),
    };
    format!("{whose} cost {cost} of one CPU over {} s{beside}{contrast}", show_number(watch.elapsed_s))
}

/// The largest, each as a share of all.
fn layers(layers: &[LayerCost]) -> Option<String> {
    let mut all = Vec::from_iter(layers.iter().filter_map(|layer| Some((layer.name, layer.cores?.value))));
    let sum: f64 = all.iter().map(|(_, cores)| cores).sum();
    all.sort_by(|a, b| b.1.total_cmp(&a.1));
    all.retain(|(_, cores)| *cores >= 0.02 * sum);
    let shares = all.iter().take(4).map(|(name, cores)| format!("{name} {:.0}%", 100.0 * cores / sum));
    (sum >= NOTABLE_CORES / 4.0).then(|| Vec::from_iter(shares).join(", "))
}

/// What the figures hold, and what they leave out.
pub fn write_notes(page: &mut Document, watch: &Watch) {
    if let Some(recalled) = &watch.recalled {
        page.hanging(PLAIN, "From the history: ", &super::recalled::origin(recalled));
    }
    if let Some((all, not_io, undecided)) = notable_kernel_time(watch) {
        let [not_io, undecided] = [not_io, undecided].map(|part| (100.0 * part.value / all.value).round());
        let io = 100.0 - not_io - undecided;
        page.hanging(PLAIN, "Kernel time: ", &format!("{io}% I/O, {not_io}% not I/O, {undecided}% undecided"));
    }
    if watch.method == Method::Counters {
        page.wrapped(PLAIN, "Times are bounds: all kernel time, and all that of whoever did disk I/O.");
    } else if watch.entry_exit_us.is_none() && watch.interrupts_per_s >= Some(NOTABLE_INTERRUPTS_PER_S) {
        page.wrapped(PLAIN, "The entry and exit of interrupts are left out, since no hog timed them.");
    }
}

/// With at most `rows` owners and `causes` findings. A page has its own verdict.
pub fn write(page: &mut Document, report: &Report, rows: usize, causes: usize) {
    let Some(watch) = report.watch() else { return };
    page.add((!page.is_titled()).then(|| Block::Verdict(verdict(watch) + ".")));
    page.gap();
    findings::write(page, report, causes);
    page.gap();
    write_culprits(page, watch, rows);
    page.gap();
    // A finding says more than the layers do.
    let has_room = causes == usize::MAX || watch.findings.as_ref().is_none_or(Vec::is_empty);
    if let Some(text) = report.points.first().filter(|_| has_room).and_then(|point| layers(point.layers.as_ref()?)) {
        page.hanging(PLAIN, "Layers: ", &text);
    }
    write_notes(page, watch);
}

/// The answer, and one table at full length.
pub fn write_by(page: &mut Document, watch: &Watch, by: By) {
    page.add([Block::Verdict(verdict(watch) + ".")]);
    page.gap();
    tables::write_in_full(page, watch, by);
    page.gap();
    write_notes(page, watch);
}
