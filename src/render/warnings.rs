//! Warnings in words: what was seen, why it matters, and what to try.

use itertools::Itertools;

use super::format::cut;
use crate::model::foreign::ForeignProcess;
use crate::model::kinds::Kind;
use crate::model::machine::Lack;
use crate::model::report::Report;
use crate::model::units::{show_bytes, show_cpus, show_micros, show_number};
use crate::model::warning::{Busy, Concern, IoChange, ProbeDoubt, ReadSource, Severity, Unproven, Unrelated};

/// Those of a command's flags that advice may name.
fn flags_of(kind: Kind) -> &'static str {
    match kind {
        Kind::Measure | Kind::Sweep => {
            "--buffered --size --bs --cpus --io-cpus --rate-iops --iodepth --rw --numjobs --runtime --precision"
        }
        Kind::Latency => "--buffered --bs --io-cpus --runtime",
        Kind::Run => "--interleave --repeat --sync --cpus",
        Kind::Fs | Kind::Selftest => "--runtime --cpus",
        Kind::Watch => "--runtime",
        Kind::Job => "--size --cpus --runtime --precision",
        Kind::Versus => "--sync --cpus --runtime",
    }
}

fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

fn names<'a>(all: impl Iterator<Item = &'a ForeignProcess>, size: fn(&ForeignProcess) -> String) -> String {
    let named: Vec<String> = all.take(3).map(|process| format!("{} {}", process.name, size(process))).collect();
    if named.is_empty() { String::new() } else { format!(" ({})", named.join(", ")) }
}

fn foreign_cpu(other_iotoll: bool, unrelated: Option<&Unrelated>, in_step: &[ForeignProcess]) -> String {
    let by_cpu = |all: &[ForeignProcess]| names(all.iter().filter(|p| p.cores >= 0.005), |p| percent(p.cores));
    let sentences = [
        other_iotoll
            .then(|| "Another iotoll was measuring, and each disturbs the other. Run one at a time.".to_owned()),
        unrelated.map(|Unrelated { cores, processes, is_left_out }| {
            let fate = if *is_left_out { "is left out of" } else { "could not be taken out of" };
            format!("Unrelated work used {} of a CPU{}, which {fate} the cost.", percent(*cores), by_cpu(processes))
        }),
        (!in_step.is_empty()).then(|| {
            format!(
                "Other processes{} are counted only because they ran exactly while the load did. If they are \
                 unrelated, measure again.",
                by_cpu(in_step)
            )
        }),
    ];
    Vec::from_iter(sentences.into_iter().flatten()).join(" ")
}

/// The pieces of advice are alternatives, the best first.
type Wording = (String, &'static [&'static str]);

fn not_from_device(share: Option<f64>, source: ReadSource, kind: Option<Kind>) -> Wording {
    let seen = match share {
        Some(0.0) => "None of the I/O reached a disk".to_owned(),
        Some(share) => format!("Only {:.0}% of the bytes read came from a disk", (share * 100.0).floor()),
        None => "Some reads cannot have come from a disk".to_owned(),
    };
    let (cause, advice): (_, &[_]) = match source {
        ReadSource::Zero => ("the target is /dev/zero", &["Name a directory on a disk."]),
        ReadSource::Memory => ("the target is in memory", &["Name a directory on a disk."]),
        ReadSource::Holes => ("the file is sparse or preallocated", &["Name its directory instead."]),
        ReadSource::PageCache if kind == Some(Kind::Fs) => {
            ("the page cache served them", &["`fs iozone --direct` bypasses it."])
        }
        ReadSource::PageCache if kind == Some(Kind::Job) => ("the page cache served them", &["Set direct=1."]),
        ReadSource::PageCache => ("the page cache served them", &["Leave out --buffered."]),
        ReadSource::LoopFile => {
            ("the loop device's file is cached or sparse", &["Use `losetup --direct-io` on a written file."])
        }
        ReadSource::Filesystem => ("the file system cached, compressed or made them up", &["Try the block device."]),
    };
    (format!("{seen}: {cause}. This is not a disk's cost."), advice)
}

fn unverified(reason: Unproven, kind: &str, disks: &[String]) -> Wording {
    let (reason, advice): (_, &[_]) = match reason {
        Unproven::Zfs => ("ZFS counts hits in its own cache as reads".to_owned(), &["Check with `zpool iostat`."]),
        Unproven::Remote => (format!("on {kind}, a server may answer from its cache"), &["Measure on the server too."]),
        Unproven::Fuse => (format!("on {kind}, they are served outside this kernel"), &["Try the disk under it."]),
        Unproven::DiskUncounted => (
            format!("/proc/diskstats stays at zero for {}", disks.join(", ")),
            &["Check queue/iostats; some drivers count nothing."],
        ),
        Unproven::ProcessUncounted => ("/proc/self/io stays at zero".to_owned(), &["Run iotoll outside the sandbox."]),
        Unproven::NoCounts => ("the kernel does not show it".to_owned(), &["Try the disk's own block device."]),
    };
    (format!("Whether these reads reached a disk is not verified: {reason}. This may be the cost of a cache."), advice)
}

fn wording(concern: &Concern, kind: Option<Kind>) -> Wording {
    use Concern::*;
    match concern {
        ReadsNotFromDevice { share, source, .. } => not_from_device(*share, *source, kind),
        ReadsUnverified { reason, filesystem, disks } => unverified(*reason, filesystem, disks),
        WritesNotToDevice { share, .. } => (
            format!(
                "Only {:.0}% of the bytes written reached a disk: they were compressed, or overwritten in a cache. \
                     This is not a disk's cost.",
                (share * 100.0).floor()
            ),
            &[
                "Try a larger --size or --bs, or a file system without compression.",
                "Try a file system without compression.",
            ],
        ),
        CommandFailed(exit) => (format!("The command {exit}. This is the cost of what it did until then."), &[]),
        Incomplete { failed } => (
            format!(
                "The run {}. This is what it had measured by then.",
                if *failed { "ended with an error" } else { "was interrupted" }
            ),
            &[],
        ),
        NotRecorded { seconds, gaps } => (
            super::recalled::not_recorded(*seconds, gaps),
            &["The daemon did not trace then, has yet to write it, or has made room for newer steps."],
        ),
        HostHidden(lacks) => (hidden(lacks), &[]),
        NamesNotKept { cores } => (
            format!(
                "This may be too low. Cgroups that were too cheap to be kept by name cost {}% of one CPU together.",
                show_number(cores * 100.0)
            ),
            &[],
        ),
        WatchedEnded { what } => (format!("The watch ended early, since {what} did."), &[]),
        TargetStalled { times } => (
            format!(
                "Times that the target stopped answering for seconds: {times}. The latencies include that, and the \
                     other figures do not."
            ),
            &["Check the device and the kernel's log (dmesg)."],
        ),
        StdinConsumed => (
            "One run used up standard input, which is a pipe, so later runs had less to do and the means are wrong."
                .into(),
            &["Redirect the input from a file."],
        ),
        TooShort { elapsed_s, paused: true } => (
            format!("It ran for {}, too short to be paused twice.", show_micros(elapsed_s * 1e6)),
            &["Leave out --interleave."],
        ),
        TooShort { elapsed_s, .. } => (
            format!("It ran for {}, too short to measure well.", show_micros(elapsed_s * 1e6)),
            &["Use --repeat, or give it more to do.", "Give it more to do."],
        ),
        CutShort { bytes, ops } => (
            format!(
                "Its time was up after {}. Phases that read what it wrote have no more than that.",
                if *bytes > 0 { show_bytes(*bytes as f64) } else { format!("{ops} operations") }
            ),
            &["Raise --runtime."],
        ),
        WritebackMissed { unwritten_bytes: None } => (
            "Writeback went on while the command was paused, so the cost reads low.".into(),
            &["Leave out --interleave."],
        ),
        WritebackMissed { unwritten_bytes: Some(bytes) } => (
            format!(
                "{} that it wrote could not be flushed, so the cost of writing that back is missing.",
                show_bytes(*bytes as f64)
            ),
            &["On a remote file system or disk, add --sync."],
        ),
        LeftRunning { processes } => (
            format!("Processes that outlived the command: {processes}. Their later work is not counted."),
            &["Make the command wait for them."],
        ),
        CpuThrottled { periods } => (
            format!(
                "A CPU quota throttled iotoll in {periods} periods, which stops hogs and workers alike, so the \
                     figures are not reliable."
            ),
            &["Lift the quota, or measure fewer --cpus than it allows.", "Lift the quota."],
        ),
        HogsDelayWakeups { delay_us } => (
            format!(
                "The hogs kept woken threads waiting for {}. That slows commits and forks, in this load and in \
                     other work, and changes their cost.",
                show_micros(*delay_us)
            ),
            &["Spare some CPUs with --cpus."],
        ),
        ForeignIo { bytes_per_s, movers, saturated_share } => {
            let who = names(movers.iter(), |process| format!("{}/s", show_bytes(process.bytes_per_s.unwrap_or(0.0))));
            let effect = saturated_share.map_or(
                "Where that was not steady, its requests and interrupts cannot be told from the load's.".to_owned(),
                |share| {
                    format!(
                        "That kept it busy for {} of the time, so the load displaced that work and its cost, \
                                 and the cost reads low.",
                        percent(share)
                    )
                },
            );
            (format!("Other work moved {}/s on the same disk{who}. {effect}", show_bytes(*bytes_per_s)), &[])
        }
        ForeignCpu { other_iotoll, unrelated, in_step } => {
            (foreign_cpu(*other_iotoll, unrelated.as_ref(), in_step), &[])
        }
        MachineBusy(Busy::Starved(cpus)) => (
            format!("Other work starved the hogs on CPU {}, so the cost there is unknown.", show_cpus(cpus)),
            &["Wait for a quieter time, or leave them out with --cpus."],
        ),
        MachineBusy(Busy::Share(share)) => (
            format!(
                "Other work used {} of the measured CPUs. That widens the intervals, and what the I/O took from it \
                     is not counted.",
                percent(*share)
            ),
            &["Try a quieter time, or other --cpus."],
        ),
        InterruptsOnUnmeasuredCpu { share, cpus } => (
            format!(
                "{} of the device's interrupts went to CPU {}, which had no hog, so the cost leaves them out.",
                percent(*share),
                show_cpus(cpus)
            ),
            &["Add it to --cpus."],
        ),
        RateNotReached { asked, reached } => (
            format!(
                "The load reached {} of the {asked} IOPS asked for, and its latency includes the backlog.",
                show_number(*reached)
            ),
            &["Lower --rate-iops, or raise --iodepth."],
        ),
        DepthNotReached { reached: None, .. } => {
            ("libaio blocks on buffered I/O, so the depth was 1.".into(), &["Use io_uring, or direct I/O."])
        }
        DepthNotReached { asked, reached: Some(reached) } => (
            format!(
                "On average {} of {asked} requests were at the device: they were merged, or the workers could not \
                     keep its queue full.",
                show_number(*reached)
            ),
            &["Try --rw randread, or more --numjobs."],
        ),
        FallbackEngine { fallback, used, iodepth } => (
            format!(
                "{} is not available: {}. This is the cost of {used} at depth {iodepth} instead.",
                fallback.wanted, fallback.reason
            ),
            &[],
        ),
        OptionsApproximated(all) => {
            let alike = all.chunk_by(|a, b| a.instead == b.instead);
            let mut each =
                alike.map(|alike| format!("{} ({})", alike.iter().map(|one| &one.option).join(", "), alike[0].instead));
            (format!("These options are only approximated: {}.", each.join("; ")), &[])
        }
        TraceUnavailable(why) => (format!("Nothing was traced: {why}. To trace, {}.", why.remedy()), &[]),
        TraceIncomplete(unseen) => (format!("On this kernel the tracer misses {}.", unseen.iter().join("; and ")), &[]),
        TraceLostData(missing) => (lost(*missing), &["Measure fewer --cpus."]),
        PrecisionNotReached { cores } => (
            format!(
                "The run ended before ten rounds or more had narrowed the interval to ± {}%.",
                (cores * 1e6).round() / 1e4
            ),
            &["Raise --runtime or --precision."],
        ),
        ShortWindows { settle_ms } => (
            format!(
                "So short a run leaves {settle_ms} ms between windows. Cost that arrives later falls in the wrong \
                     one, and the cost reads low."
            ),
            &["Raise --runtime."],
        ),
        RoundsSetAside { count, are_slices, stalled } => {
            let cause = match stalled {
                true => "the target stalled",
                false => "iotoll was suspended or starved of CPU, or a CPU came or went",
            };
            let text = match are_slices {
                true => format!(
                    "Slices set aside because {cause}: {count}. A command's totals leave them out, and a \
                                 phase that had one has no result."
                ),
                false => format!("Rounds set aside because {cause}: {count}."),
            };
            (text, &[])
        }
        HogsCannotYield { reason, remedy } => (
            format!(
                "The hogs may have slowed other people's work: {reason}. Try: {}",
                remedy.as_deref().unwrap_or("iotoll doctor")
            ),
            &[],
        ),
        StealOnlyUnderLoad { beside_hogs, alone } => (
            format!(
                "The hypervisor took {} of a CPU beside the hogs, but {} without them. That part is paid only while \
                     the guest is busy, as under a host's quota.",
                percent(*beside_hogs),
                percent(*alone)
            ),
            &["Fewer --cpus show the other case."],
        ),
        HogsChangedIo(change) => {
            let seen = match *change {
                IoChange::Throughput { share } => format!("throughput by {:+.0}%", 100.0 * share),
                IoChange::MedianLatency { alone_us, beside_us } => {
                    format!("the median latency from {} to {}", show_micros(alone_us), show_micros(beside_us))
                }
            };
            (
                format!("The hogs changed {seen}. The cost is that of a busy machine."),
                &["Compare cost per I/O, at one --rate-iops.", "Compare cost per I/O."],
            )
        }
        InterruptsInsideIoThreads { share } => (
            format!(
                "About {} of the device's interrupts came in bursts or hit a busy worker, and then their time is \
                     under I/O threads.",
                percent(*share)
            ),
            &["To see it apart, lower --rate-iops or choose other --io-cpus."],
        ),
        CoarseGapThreshold { ns } => (
            format!(
                "This machine's clock is slow to read, so interrupts under {:.1} µs count as slowdown. The total is \
                     unaffected.",
                *ns as f64 / 1e3
            ),
            &["See `iotoll doctor`."],
        ),
        AccountingMissing { stat, interrupts, kernel_threads } => {
            let all =
                [("/proc/stat", stat), ("/proc/interrupts", interrupts), ("the kernel's threads", kernel_threads)];
            let missing = Vec::from_iter(all.into_iter().filter_map(|(name, missing)| missing.then_some(name)));
            (
                format!(
                    "iotoll cannot see or trust {} here. The total holds, but some of its parts are unknown.",
                    missing.join(" or ")
                ),
                &["`iotoll doctor` says what it needs."],
            )
        }
        IrqTimeNotAccounted => {
            ("This kernel does not account hard interrupts, so top and Intr miss them. The hogs do not.".into(), &[])
        }
    }
}

/// With the best advice that names only flags of `kind`. A probe has none. What is in backticks is another command's.
pub fn word(concern: &Concern, kind: Option<Kind>) -> String {
    let ((seen, advice), flags) = (wording(concern, kind), kind.map_or("", flags_of));
    let can_follow = |advice: &&&str| {
        let words = advice.split('`').step_by(2).flat_map(|part| part.split([' ', ',', '.']));
        words.filter(|word| word.starts_with("--")).all(|named| flags.split(' ').any(|flag| flag == named))
    };
    advice.iter().find(can_follow).map_or(seen.clone(), |advice| format!("{seen} {advice}"))
}

pub fn lost(crate::model::trace::Lost { samples, updates, time_ns }: crate::model::trace::Lost) -> String {
    let parts = [
        (samples, format!("{samples} samples, for which the others were scaled up")),
        (updates, format!("{updates} names or counts, which are missing")),
        (time_ns, format!("{} s in which it failed, which no figure covers", show_number(time_ns as f64 / 1e9))),
    ];
    let parts = Vec::from_iter(parts.into_iter().filter(|(count, _)| *count > 0).map(|(_, words)| words));
    format!("The tracer lost {}.", parts.join("; and "))
}

/// The others only explain a figure, and most hold for every run on a machine. `doctor` and `--verbose` have them.
pub fn is_pressing(concern: &Concern) -> bool {
    concern.severity() > Severity::Note || matches!(concern, Concern::WatchedEnded { .. })
}

pub fn hidden(lacks: &[Lack]) -> String {
    let list = |words: fn(Lack) -> &'static str| Vec::from_iter(lacks.iter().copied().map(words)).join(", and ");
    format!("This container hides {}. Give it {}.", list(Lack::loss), list(Lack::remedy))
}

/// One entry for each kind, however many points it concerns.
pub fn lines(report: &Report, is_wanted: fn(&Concern) -> bool) -> Vec<String> {
    let wanted = Vec::from_iter(report.warnings.iter().filter(|warning| is_wanted(&warning.concern)));
    let lines = wanted.chunk_by(|a, b| a.code() == b.code()).map(|alike| {
        let first = &alike[0];
        let name = first.point.filter(|_| report.points.len() > 1).map(|index| cut(&report.points[index].name, 40));
        let about = match (name, alike.len() - 1) {
            (None, _) => String::new(),
            (Some(name), 0) => format!("{name}: "),
            (Some(name), more) => format!("{name} and {more} more: "),
        };
        format!("{about}{}", word(&first.concern, Some(report.kind)))
    });
    lines.collect()
}

pub fn word_doubt(doubt: &ProbeDoubt) -> String {
    match doubt {
        ProbeDoubt::Warning(concern) => word(concern, None),
        ProbeDoubt::NoToll => "Its hogs were starved, or it had too few rounds.".to_owned(),
        ProbeDoubt::LostInNoise => "Its cost was lost in the noise of other work.".to_owned(),
        ProbeDoubt::UnseenInterrupts { cpus_are_known } => format!(
            "The disk's own interrupts cannot be seen, and may have gone to CPUs without a hog. {}.",
            if *cpus_are_known { "The next probe puts hogs there" } else { "Use `iotoll measure` instead" }
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn advice_names_only_flags_that_the_command_has() {
        let ending = |concern: &Concern, kind| word(concern, kind).rsplit(". ").next().unwrap().to_owned();
        let changed = Concern::HogsChangedIo(IoChange::Throughput { share: 0.5 });
        assert_eq!(ending(&changed, Some(Kind::Measure)), "Compare cost per I/O, at one --rate-iops.");
        assert_eq!(ending(&changed, Some(Kind::Fs)), "Compare cost per I/O.");
        assert_eq!(ending(&Concern::CpuThrottled { periods: 1 }, None), "Lift the quota.");
        let on_loop = Concern::ReadsNotFromDevice { share: None, source: ReadSource::LoopFile, is_direct: true };
        assert_eq!(ending(&on_loop, None), "Use `losetup --direct-io` on a written file.");
        for line in include_str!("../../tests/fixtures/interface-v1/flags.txt").lines() {
            let (command, flags) = line.split_once(": ").unwrap();
            let kind = command.split(' ').next().unwrap().parse().ok().filter(|_| command != "fs");
            let mut named = kind.into_iter().flat_map(|kind| flags_of(kind).split(' '));
            assert_eq!(named.find(|&flag| !flags.split(' ').any(|own| own == flag)), None, "{command}");
        }
    }
}
