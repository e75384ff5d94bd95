//! What the status page says first: what I/O costs now, or else why that is not known and what would tell.

use crate::model::{Coverage, DiskStatus, Latest};
use crate::render::document::Block;
use crate::render::format::{PLAIN, percent};
use crate::render::history::show_rate;
use crate::render::watch;

/// Why some of a disk's traffic has no estimate.
fn why_not(disk: &DiskStatus, latest: &Latest) -> &'static str {
    match disk.estimate.coverage {
        Coverage::Covered | Coverage::NoReads => "probes measure only reads, and this is writes",
        Coverage::MostlyWrites => "probes measure only reads, and this is mostly writes",
        Coverage::RateNotCovered => "the reads come at a rate far from any that was probed",
        Coverage::SizeNotCovered => "the reads are of a size far from any that was probed",
        Coverage::Probing => "a probe is reading the disk just now, and is part of that traffic",
        Coverage::NoModel if latest.targets.is_empty() => "the daemon neither traces nor probes",
        Coverage::NoModel => "no probe of this disk has given a figure",
    }
}

fn remedy(latest: &Latest) -> &'static str {
    match () {
        // The warning below it says what tracing lacks.
        _ if latest.health.trace_error.is_some() => "",
        _ if latest.targets.is_empty() => "To see what I/O costs, start the daemon with --trace or a --probe.",
        _ => "To measure the cost of all I/O, start the daemon with --trace.",
    }
}

/// A mapping's traffic and cost include those of the disks under it, so disks are never added up.
fn largest(latest: &Latest, size: fn(&DiskStatus) -> f64) -> Option<&DiskStatus> {
    let has_model = |disk: &DiskStatus| disk.estimate.model_age_s.is_some();
    let disks = latest.disks.iter().filter(|disk| size(disk) > 0.0);
    disks.max_by(|a, b| size(a).total_cmp(&size(b)).then(has_model(a).cmp(&has_model(b))))
}

/// The verdict, and what must be read with it.
fn untraced(latest: &Latest) -> (String, String) {
    let costliest = largest(latest, |disk| disk.estimate.cores.map_or(0.0, |cores| cores.value));
    let estimated = costliest.and_then(|disk| {
        Some(format!("Reads of {} cost an estimated {} of one CPU", disk.rate.name, percent(disk.estimate.cores?)))
    });
    let unknown = largest(latest, |disk| disk.estimate.uncovered_bytes_per_s)
        .map(|disk| (&disk.rate.name, show_rate(disk.estimate.uncovered_bytes_per_s), why_not(disk, latest)));
    let remedy = remedy(latest);
    match (estimated, unknown) {
        (Some(verdict), None) => (verdict, String::new()),
        (Some(verdict), Some((disk, rate, why))) => {
            (verdict, format!("There is no estimate for {rate} on {disk}: {why}. {remedy}"))
        }
        (None, Some((disk, rate, why))) => (
            format!("{disk} is moving {rate}, at an unknown CPU cost"),
            format!("There is no estimate: {why}. {remedy}"),
        ),
        (None, None) if latest.disks.is_empty() => ("No disk has been sampled".to_owned(), remedy.to_owned()),
        (None, None) => ("No disk is moving data just now".to_owned(), remedy.to_owned()),
    }
}

pub fn blocks(latest: &Latest) -> Vec<Block> {
    let (verdict, remark) = match &latest.traced {
        Some(traced) => (watch::verdict(&traced.watch), String::new()),
        None => untraced(latest),
    };
    let remark = (!remark.is_empty()).then(|| Block::Text(PLAIN, remark.trim_end().to_owned()));
    [Block::Verdict(verdict)].into_iter().chain(remark).collect()
}
