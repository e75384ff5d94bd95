//! Which points of two sets of results did the same work, which runs were neighbours, and what else differs.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::model::comparison::Difference;
use crate::model::load::Job;
use crate::model::machine::Tuning;
use crate::model::report::{PointReport, Report};
use crate::model::units::{show_bytes, show_cpus, show_size};

/// Each file's name and what it says.
pub type Side = [(String, Report)];

/// One point from each file of each side.
pub struct Match<'a> {
    pub a: Vec<&'a PointReport>,
    pub b: Vec<&'a PointReport>,
    /// Which of `a` goes with which of `b`, if the sides took turns.
    pub turns: Option<&'a [(usize, usize)]>,
}

type Aspect<T> = (&'static str, fn(&T) -> Option<String>);

/// `None` for one job, whose workload is its point's.
fn of_jobs(point: &PointReport, words: fn(&Job) -> String) -> Option<String> {
    (point.load.jobs().len() > 1).then(|| point.load.jobs().iter().map(words).join("; "))
}

/// Points that differ in any of these cannot be ranked.
const WORK: [Aspect<PointReport>; 11] = [
    ("method of watching", |point| Some(point.watched?.1.to_string())),
    ("phase", |point| Some(point.load.phase()?.to_string())),
    ("pattern", |point| {
        let workload = point.load.workload()?;
        Some(if workload.rw.is_mixed() {
            format!("{} {}%", workload.rw, workload.rwmixread)
        } else {
            workload.rw.to_string()
        })
    }),
    ("block size", |point| Some(show_size(point.load.workload()?.bs))),
    ("buffering", |point| Some(if point.load.workload()?.buffered { "buffered" } else { "direct" }.to_owned())),
    ("rate", |point| Some(format!("{} IOPS", point.load.workload()?.rate_iops()?))),
    ("fdatasync", |point| Some(point.load.workload()?.fdatasync?.to_string())),
    ("file size", |point| Some(show_size(point.load.phase().and(point.load.workload()?.size)?))),
    ("hog", |point| Some(point.load.workloads().next()?.hog.to_string())),
    ("shape", |point| Some(point.load.workload()?.aspects().join(", ")).filter(|words| !words.is_empty())),
    ("jobs", |point| {
        of_jobs(point, |Job { requests, .. }| {
            let w = &requests.workload;
            let sync = w.fdatasync.map(|writes| format!("fdatasync every {writes}"));
            let rate = w.rate_iops().map(|rate| format!("{rate} IOPS"));
            let (mix, buffered) =
                (w.rw.is_mixed().then(|| format!("{}%", w.rwmixread)), w.buffered.then(|| "buffered".into()));
            [Some(w.name()), mix, buffered, rate, sync].into_iter().flatten().chain(w.aspects()).join(" ")
        })
    }),
];

/// These may differ: they are what users compare.
const MEANS: [Aspect<PointReport>; 12] = [
    ("set-up", |point| point.load.workload()?.setup.clone()),
    ("group", |point| point.load.jobs().first().map(|_| point.name.clone())),
    ("jobs' engines", |point| {
        of_jobs(point, |Job { requests, .. }| {
            format!(
                "{} x {} at depth {}",
                requests.workload.numjobs, requests.workload.ioengine, requests.workload.iodepth
            )
        })
    }),
    ("watched", |point| point.watched.map(|_| point.name.clone())),
    ("command", |point| point.load.is_command().then(|| point.name.clone())),
    ("target", |point| Some(point.load.workload()?.target.clone())),
    ("engine", |point| {
        let workload = point.load.workload()?;
        Some(format!(
            "{}{}{}",
            workload.ioengine,
            ["", " sqpoll"][usize::from(workload.sqpoll)],
            ["", " iopoll"][usize::from(workload.iopoll)]
        ))
    }),
    ("depth", |point| Some(point.load.workload()?.iodepth.to_string())),
    ("jobs", |point| Some(point.load.workload()?.numjobs.to_string())),
    ("workers' CPUs", |point| Some(show_cpus(point.load.workload()?.io_cpus.as_ref()?))),
    ("file system", |point| point.load.target()?.filesystem.clone()),
    ("driver", |point| Some(point.load.target()?.device.drivers.join(" on "))),
];

/// Hogs that never yield slow work that sleeps and wakes, and so change its cost.
pub fn hogs(report: &Report) -> Option<String> {
    let kind = if report.instrument.yield_every_ns.is_some() { "calling sched_yield" } else { "never yielding" };
    report.instrument.gap_threshold_ns.map(|_| kind.to_owned())
}

const MACHINE: [Aspect<Report>; 9] = [
    ("hogs", hogs),
    ("host", |report| report.machine.hostname.clone()),
    ("system", |report| report.machine.os.clone()),
    ("kernel", |report| report.machine.kernel.clone()),
    ("CPU", |report| report.machine.cpu_model.clone()),
    ("measured CPUs", |report| Some(show_cpus(&report.instrument.cpus))),
    ("memory", |report| Some(show_bytes(report.machine.memory_bytes as f64))),
    ("virtual machine", |report| Some(report.machine.virtual_machine.to_string())),
    ("interrupt accounting", |report| Some(report.instrument.irq_time_accounted.to_string())),
];

fn agree(aspects: &[Aspect<PointReport>], a: &PointReport, b: &PointReport) -> usize {
    aspects.iter().filter(|(_, value)| value(a) == value(b)).count()
}

fn is_like(a: &PointReport, b: &PointReport) -> bool {
    a.load.is_command() == b.load.is_command() && agree(&WORK, a, b) == WORK.len()
}

fn measured(report: &Report) -> impl Iterator<Item = &PointReport> {
    report.points.iter().filter(|point| point.rounds > 0)
}

/// Of the points that did the same work, the one that did it most alike. A tie has no answer.
fn closest<'a>(point: &PointReport, report: &'a Report) -> Option<&'a PointReport> {
    let likes = || measured(report).filter(|other| is_like(point, other));
    let best = likes().map(|other| agree(&MEANS, point, other)).max()?;
    let mut closest = likes().filter(|other| agree(&MEANS, point, other) == best);
    closest.next().filter(|_| closest.next().is_none())
}

fn why_unlike(point: Option<&PointReport>, files: &[&(String, Report)]) -> String {
    let Some((name, report)) = files.iter().find(|(_, report)| point.is_none_or(|p| closest(p, report).is_none()))
    else {
        return "no point of one side is the single closest to a point of the other".to_owned();
    };
    let Some((point, other)) = point.zip(measured(report).next()) else {
        return format!("{name} has no measured point");
    };
    let shown = |value: Option<String>| value.unwrap_or_else(|| "none".to_owned());
    let unlike = WORK.iter().filter(|(_, value)| value(point) != value(other));
    let unlike: Vec<String> =
        unlike.map(|(what, value)| format!("{what} {} against {}", shown(value(point)), shown(value(other)))).collect();
    if unlike.is_empty() {
        format!("several points of {name} match equally well")
    } else {
        format!("{name} did other work: {}", unlike.join(", "))
    }
}

/// Each run of A with its neighbour of B, if there are several such pairs and each began after the last.
pub fn turns(a: &Side, b: &Side) -> Option<Vec<(usize, usize)>> {
    let [a, b] = [a, b].map(|side| {
        let mut starts: Vec<(&str, usize)> = side.iter().map(|(_, report)| &*report.started).zip(0..).collect();
        starts.sort_unstable();
        starts
    });
    let in_turn = a.windows(2).zip(b.windows(2)).all(|(a, b)| a[0].0.max(b[0].0) < a[1].0.min(b[1].0));
    (a.len() > 1 && a.len() == b.len() && in_turn).then(|| a.iter().zip(&b).map(|(a, b)| (a.1, b.1)).collect())
}

/// The matches, and the names of the points left over.
pub fn match_points<'a>(
    a: &'a Side,
    b: &'a Side,
    turns: Option<&'a [(usize, usize)]>,
) -> Result<(Vec<Match<'a>>, Vec<String>), String> {
    let (Some((_, first)), Some((_, first_b))) = (a.first(), b.first()) else {
        return Err("a side has no result".to_owned());
    };
    // Both ways, so that no point is claimed twice.
    let like_in = |point: &PointReport, report| {
        closest(point, report).filter(|like| closest(like, first).is_some_and(|back| std::ptr::eq(back, point)))
    };
    let on = |side: &'a Side, point| side.iter().map(|(_, report)| like_in(point, report)).collect::<Option<Vec<_>>>();
    let matches: Vec<Match<'_>> =
        measured(first).filter_map(|point| Some(Match { a: on(a, point)?, b: on(b, point)?, turns })).collect();
    if matches.is_empty() {
        return Err(why_unlike(measured(first).next(), &a.iter().chain(b).collect::<Vec<_>>()));
    }
    let is_matched = |point: &PointReport| {
        matches.iter().any(|found| std::ptr::eq(found.a[0], point) || std::ptr::eq(found.b[0], point))
    };
    let left = [("A", first), ("B", first_b)].into_iter().flat_map(|(side, report)| {
        report.points.iter().filter(|point| !is_matched(point)).map(move |point| format!("{side}: {}", point.name))
    });
    let unmatched = left.collect();
    Ok((matches, unmatched))
}

fn differing<T>(aspects: &[Aspect<T>], a: &[&T], b: &[&T]) -> Vec<Difference> {
    let found = aspects.iter().filter_map(|&(what, value)| {
        let values = |side: &[&T]| {
            side.iter().map(|item| value(item).unwrap_or_else(|| "-".to_owned())).collect::<BTreeSet<_>>()
        };
        let [a, b] = [a, b].map(|side| Vec::from_iter(values(side)).join(", "));
        (a != b).then_some(Difference { what: what.to_owned(), a, b })
    });
    found.collect()
}

/// Settings that a result does not have are no difference.
fn differing_settings(prefix: &str, a: Vec<&Tuning>, b: Vec<&Tuning>) -> Vec<Difference> {
    let sides = [a, b].map(|side| Vec::from_iter(side.into_iter().filter(|settings| !settings.is_empty())));
    let names = BTreeSet::from_iter(sides.iter().flatten().flat_map(|settings| settings.keys()));
    let found = names.into_iter().filter_map(|name| {
        let values = |side: &Vec<&Tuning>| {
            BTreeSet::from_iter(side.iter().map(|own| own.get(name).map_or("-", String::as_str))).iter().join("; ")
        };
        let [a, b] = sides.each_ref().map(values);
        (a != b && sides.iter().all(|side| !side.is_empty())).then(|| Difference {
            what: format!("{prefix}{name}"),
            a,
            b,
        })
    });
    found.collect()
}

pub fn differences(a: &Side, b: &Side, matches: &[Match<'_>]) -> Vec<Difference> {
    let [reports_a, reports_b] = [a, b].map(|side| side.iter().map(|(_, report)| report).collect::<Vec<_>>());
    let points_a: Vec<&PointReport> = matches.iter().flat_map(|found| found.a.clone()).collect();
    let points_b: Vec<&PointReport> = matches.iter().flat_map(|found| found.b.clone()).collect();
    let [settings_a, settings_b] =
        [&points_a, &points_b].map(|side| side.iter().map(|point| &point.settings).collect());
    let [mitigations_a, mitigations_b] =
        [a, b].map(|side| side.iter().map(|(_, report)| &report.machine.mitigations).collect());
    [
        differing(&MACHINE, &reports_a, &reports_b),
        differing(&MEANS, &points_a, &points_b),
        differing_settings("", settings_a, settings_b),
        differing_settings("mitigation of ", mitigations_a, mitigations_b),
    ]
    .concat()
}
