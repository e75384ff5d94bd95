//! The next thing to try, where the evidence points to one: the user's own line, with one change.

use crate::model::choice::Versus;
use crate::model::figures::Estimate;
use crate::model::finding::{Finding, Trial};
use crate::model::kinds::Kind;
use crate::model::record::Record;
use crate::model::report::Report;
use crate::model::secrets::MASK;
use crate::model::warning::Severity;
use crate::model::watch::rows::By;
use crate::model::watch::summary::{Label, Method};
use crate::render::findings;
use crate::render::format::clean;

/// A cost whose margin is a larger share of it is worth measuring for longer.
const LOOSE_SHARE: f64 = 0.25;
/// A part with this share of the cost is worth a closer look.
const LARGE_SHARE: f64 = 0.4;
const WIDTH: usize = 76;
const MOST_LINES: usize = 3;

/// The words of the user's line, without the program, the command's name and any flag that writes a file.
struct Line<'a> {
    own: Vec<&'a str>,
    /// A wrapped command's.
    wrapped: &'a [String],
}

impl<'a> Line<'a> {
    fn of(record: &'a Record, kind: Kind) -> Option<Self> {
        // With a secret masked, the line would not work.
        let words = record.command_line().get(1..).filter(|words| !words.iter().any(|word| word.contains(MASK)))?;
        let words = words.strip_prefix(&[kind.to_string()]).unwrap_or(words);
        let start = match kind {
            Kind::Run => {
                words.len().checked_sub(record.command_line().len() - record.experiment()?.command_start()?)?
            }
            _ => words.len(),
        };
        let (mut own, mut rest) = (Vec::new(), words[..start].iter());
        while let Some(word) = rest.next() {
            match word.split('=').next() {
                Some("--save" | "--flamegraph" | "--folded") => {
                    rest.by_ref().take(usize::from(!word.contains('='))).for_each(drop)
                }
                Some("--json" | "--force") => {}
                Some("--") if kind == Kind::Run => {}
                _ => own.push(word.as_str()),
            }
        }
        Some(Self { own, wrapped: &words[start..] })
    }

    fn lacks(&self, flags: &[&str]) -> bool {
        !self.own.iter().any(|word| flags.iter().any(|flag| word.split('=').next() == Some(flag)))
    }

    /// Its own words, less a flag and its value.
    fn without(&self, flag: &str) -> Vec<&'a str> {
        let is_of_flag = |at: usize| self.own[at].split('=').next() == Some(flag) || at > 0 && self.own[at - 1] == flag;
        (0..self.own.len()).filter(|&at| !is_of_flag(at)).map(|at| self.own[at]).collect()
    }

    fn after(&self, start: &str) -> Option<String> {
        let dashes = (!self.wrapped.is_empty()).then_some("--");
        let words = self.own.iter().copied().chain(dashes).chain(self.wrapped.iter().map(String::as_str));
        command(start, words, MOST_LINES)
    }
}

/// `start` is iotoll's own, and the words are quoted. `None` if it is too long or cannot be shown as typed.
fn command<'a>(start: &str, words: impl IntoIterator<Item = &'a str>, most_lines: usize) -> Option<String> {
    let mut lines = vec![format!("  {start}")];
    for word in words {
        let is_plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-=,./_".contains(c));
        let word = if is_plain { word.into() } else { shlex::try_quote(word).ok()? };
        (clean(&word) == word && word.len() < WIDTH - 4 && !word.contains('\u{fffd}')).then_some(())?;
        match lines.last_mut().filter(|line| line.len() + word.len() < WIDTH) {
            Some(line) => line.extend([" ", &word]),
            None => lines.push(format!("    {word}")),
        }
    }
    (lines.len() <= most_lines).then(|| lines.join(" \\\n"))
}

/// The command that tries a finding's cure, and leaves the machine as it was.
fn trial(finding: &Finding, kind: Kind, line: &Line<'_>) -> Option<(&'static str, String)> {
    let (file, now, cured, disk) = match finding.trial.as_ref()? {
        Trial::Setting { file, now, cured, disk } => (file, now, cured, disk),
        Trial::CallSize(bytes) => {
            (kind == Kind::Measure && line.lacks(&["--precision"])).then_some(())?;
            let start = format!("sudo iotoll sweep --bs {bytes},128k");
            return Some(("To measure larger calls beside these:", command(&start, line.without("--bs"), MOST_LINES)?));
        }
    };
    let set = |value: &str| Some(format!("echo {} >{}", shlex::try_quote(value).ok()?, shlex::try_quote(file).ok()?));
    let (now, cured) = (set(now)?, set(cured)?);
    let why = "To measure the cure, which changes that setting for all while it runs:";
    if kind == Kind::Run {
        // sudo would run a user's command as root, and a traced run was root's already.
        let wrapped = shlex::try_join(line.wrapped.iter().map(String::as_str)).ok()?;
        let words = ["--prepare", &now, "--prepare", &cured, &wrapped, &wrapped];
        return Some((why, format!("{}\n  {now}", command("iotoll versus", words, 4)?)));
    }
    let setups = [format!("now={now}"), format!("cured={cured}")];
    let words = ["--setup", &setups[0], "--setup", &setups[1], "--cleanup", &now];
    let device = disk.as_ref().map(|disk| format!("/dev/{disk}"));
    let load = match (kind, &device) {
        (Kind::Measure, _) if line.lacks(&["--precision"]) => line.own.clone(),
        (Kind::Watch, Some(device)) => vec![device, "--rw=randread", "--bs=4k", "--iodepth=32"],
        _ => return None,
    };
    Some((why, command("sudo iotoll sweep", load.into_iter().chain(words), 5)?))
}

fn of_watch(report: &Report, line: &Line<'_>) -> Option<(&'static str, String)> {
    let watch = report.watch().filter(|watch| watch.method == Method::Traced && watch.only.is_none())?;
    // A process of the past may be gone, and its number another's.
    if watch.recalled.is_some() {
        return None;
    }
    let (largest, total) = (watch.tables[By::Process].first()?, watch.total.cores.filter(|cores| cores.low > 0.01)?);
    let Label::Process { pid, .. } = largest.label else { return None };
    (largest.rates.cores?.value >= LARGE_SHARE * total.value).then_some(())?;
    let start = format!("sudo iotoll watch --pid {pid} --flamegraph io.svg");
    Some(("One process has much of that. To see its kernel stacks:", line.after(&start)?))
}

/// Why, and the command.
pub fn of(report: &Report, record: &Record) -> Option<(&'static str, String)> {
    // Graver warnings have advice of their own, which comes first.
    let is_sound =
        record.is_complete() && report.warnings.iter().all(|warning| warning.concern.severity() < Severity::Partial);
    let point = report.points.first().filter(|_| is_sound)?;
    let line = Line::of(record, report.kind)?;
    let findings = findings::in_order(report);
    if let Some(first) = findings.first().filter(|first| first.cure.is_some()) {
        // The command would put back a setting of the past, which may since have been cured.
        let is_past = report.watch().is_some_and(|watch| watch.recalled.is_some());
        return trial(first, report.kind, &line).filter(|_| !is_past);
    }
    let command = match report.kind {
        Kind::Watch => return of_watch(report, &line).filter(|_| findings.is_empty()),
        Kind::Measure => "iotoll".to_owned(),
        Kind::Job if report.job()?.file.is_none() => "iotoll".to_owned(),
        kind => format!("iotoll {kind}"),
    };
    let toll = point.toll.as_ref()?;
    let cost = toll.headline().filter(Estimate::is_positive)?;
    let is_large = |parts: &[Option<Estimate>]| {
        parts.iter().flatten().filter(|part| part.is_positive()).map(|part| part.value).sum::<f64>()
            >= LARGE_SHARE * cost.value
    };
    // Steal that the hogs may have brought about says nothing of the requests.
    let steal = toll.parts.hypervisor.filter(|_| toll.with_idle_cpus.is_none());
    let can_trace = record.experiment()?.tracing.is_none();
    let for_each_request = point.interrupts.as_ref().and_then(|seen| seen.per_io).is_some_and(|each| each.low > 0.5);
    let can_queue = report.kind == Kind::Measure
        && point.load.workload().is_some_and(|w| {
            !w.buffered && w.rate.is_none() && w.fdatasync.is_none() && w.offset == 0 && w.aspects().is_empty()
        })
        && line.lacks(&["--iodepth", "--ioengine", "--io-cpus", "--per-cpu", "--runtime", "--precision"]);
    let (why, start) = match report.kind {
        Kind::Versus => {
            let is_loose = |rival: &Versus| rival.cpu_ratio.is_some_and(|ratio| ratio.margin() > 0.1 * ratio.value);
            (report.versus().into_iter().flatten().any(is_loose) && line.lacks(&["--runtime"])).then_some(())?;
            ("More turns narrow the interval:", format!("{command} --runtime 5m"))
        }
        Kind::Run if cost.margin() > LOOSE_SHARE * cost.value && line.lacks(&["--repeat"]) => {
            ("If it can safely run again, more runs narrow the interval:", format!("{command} --repeat 5"))
        }
        _ if cost.margin() > LOOSE_SHARE * cost.value => {
            (report.kind != Kind::Run && line.lacks(&["--runtime", "--precision"])).then_some(())?;
            ("A longer run narrows the interval:", format!("{command} --runtime 2m"))
        }
        _ if can_queue && for_each_request && is_large(&[toll.parts.interrupts, steal]) => (
            "Each request has its own interrupt. To see if a deeper queue is cheaper:",
            "iotoll sweep --iodepth 1,8,32".to_owned(),
        ),
        // sudo would run a user's command as root.
        Kind::Run => return None,
        _ if can_trace && is_large(&[toll.parts.io_threads, toll.parts.other_threads]) => {
            ("Much of it is in threads. To see in which layers of the kernel:", format!("sudo {command} --trace"))
        }
        _ => return None,
    };
    Some((why, line.after(&start)?))
}
