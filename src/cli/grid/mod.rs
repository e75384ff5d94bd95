//! From lists of settings and `--point` to the workloads of a sweep.

use std::fmt::Display;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Result, bail};
use clap::{Args, ValueHint};
use itertools::Itertools;
use strum::VariantArray;

use super::flags::{self, CpuList};
use super::workload;
use crate::model::UsageError;
use crate::model::choice::Setup;
use crate::model::plan::{MAX_POINTS, Stream};
use crate::model::shape::RateLimit;
use crate::model::units::KIB;
use crate::model::workload::{EngineKind, Rw, Workload};

const KEYS: &str =
    "target, rw, rwmixread, bs, iodepth, ioengine, numjobs, io-cpus, rate-iops, fdatasync, buffered, sqpoll or iopoll";

/// Settings that override the flags, as `key=value` pairs that are known to be valid.
#[derive(Clone, Debug, Default)]
pub struct PointSpec(Vec<(String, String)>);

impl PointSpec {
    fn sets(&self, key: &str) -> bool {
        self.0.iter().any(|(own, _)| own == key)
    }
}

/// A comma separates points here, so `+` joins the CPUs of one.
fn parse_cpu_set(text: &str) -> Result<CpuList, String> {
    flags::parse_cpu_list(&text.replace('+', ","))
}

fn parse_name<T: FromStr + Display + VariantArray>(text: &str) -> Result<T, String> {
    text.parse().map_err(|_| format!("expected {}", T::VARIANTS.iter().join(", ")))
}

fn parse_switch(text: &str) -> Result<bool, String> {
    match text {
        "" | "1" | "true" | "yes" => Ok(true),
        "0" | "false" | "no" => Ok(false),
        _ => Err("expected 1 or 0".to_owned()),
    }
}

fn apply(stream: &mut Stream, key: &str, value: &str) -> Result<(), String> {
    let workload = &mut stream.workload;
    match key {
        "target" if value.is_empty() => return Err("expected a path".to_owned()),
        "target" => stream.target = Some(value.into()),
        "rw" => workload.rw = parse_name::<Rw>(value)?,
        "rwmixread" => workload.rwmixread = value.parse().ok().filter(|&n| n <= 100).ok_or("expected 0 to 100")?,
        "bs" => workload.bs = flags::parse_block_size(value)?,
        "iodepth" => workload.iodepth = flags::parse_depth(value)?,
        "ioengine" => workload.ioengine = parse_name(value)?,
        "numjobs" => workload.numjobs = flags::parse_jobs(value)?,
        "io-cpus" => workload.io_cpus = Some(parse_cpu_set(value)?.0),
        "rate-iops" => workload.rate = Some(RateLimit::RequestsPerS(flags::parse_rate(value)?)),
        "fdatasync" => workload.fdatasync = Some(flags::parse_rate(value)?),
        "buffered" => workload.buffered = parse_switch(value)?,
        "sqpoll" => workload.sqpoll = parse_switch(value)?,
        "iopoll" => workload.iopoll = parse_switch(value)?,
        _ => return Err(format!("no such key; expected {KEYS}")),
    }
    Ok(())
}

fn parse_point(text: &str) -> Result<PointSpec, String> {
    let mut spec = PointSpec::default();
    for setting in text.split(',') {
        let (key, value) = setting.split_once('=').unwrap_or((setting, ""));
        let (key, value) = (key.trim().replace('_', "-"), value.trim().to_owned());
        apply(&mut Stream::default(), &key, &value).map_err(|error| format!("'{setting}': {error}"))?;
        if spec.sets(&key) {
            return Err(format!("{key} is given twice; use another --point"));
        }
        spec.0.push((key, value));
    }
    Ok(spec)
}

// The targets, and the variants to try on them. A doc comment here would replace the commands' own in the help.
#[derive(Args)]
pub struct Subjects {
    /// Files or block devices to read, or directories for scratch files
    #[arg(value_name = "TARGET", value_hint = ValueHint::AnyPath)]
    targets: Vec<PathBuf>,
    /// Settings that go together, such as ioengine=psync,numjobs=16; repeat it for each point
    ///
    /// The keys are target, rw, rwmixread, bs, iodepth, ioengine, numjobs, io-cpus, rate-iops, fdatasync, buffered,
    /// sqpoll and iopoll. Flags give the rest. A point runs on every TARGET, unless it names a target of its own: then
    /// it is added to them.
    #[arg(long = "point", value_name = "KEY=VALUE,...", value_parser = parse_point, help_heading = "Workload")]
    points: Vec<PointSpec>,
}

impl Subjects {
    /// Each point on each target with each of `grid`, without repeats.
    fn streams(&self, grid: &[Workload]) -> Result<Vec<Stream>> {
        let (own_target, mut shared): (Vec<&PointSpec>, Vec<&PointSpec>) =
            self.points.iter().partition(|spec| spec.sets("target"));
        let mut targets: Vec<Option<&PathBuf>> = self.targets.iter().map(Some).collect();
        if targets.is_empty() && (own_target.is_empty() || !shared.is_empty()) {
            targets.push(None);
        }
        let plain = PointSpec::default();
        shared.extend(shared.is_empty().then_some(&plain));
        let on_targets = targets.iter().flat_map(|&target| shared.iter().map(move |&spec| (target, spec)));
        let mut streams = Vec::new();
        for (target, spec) in on_targets.chain(own_target.into_iter().map(|spec| (None, spec))) {
            for workload in grid {
                let mut stream = Stream { target: target.cloned(), workload: workload.clone() };
                spec.0.iter().try_for_each(|(key, value)| apply(&mut stream, key, value)).map_err(UsageError)?;
                if spec.sets("rwmixread") && !stream.workload.rw.is_mixed() {
                    bail!(UsageError("a --point's rwmixread needs rw=randrw".to_owned()));
                }
                stream.workload = workload::checked(stream.workload)?;
                if !streams.contains(&stream) {
                    streams.push(stream);
                }
                check_count(streams.len())?;
            }
        }
        Ok(streams)
    }
}

fn check_count(points: usize) -> Result<()> {
    if points > MAX_POINTS {
        bail!(UsageError(format!("that makes more than {MAX_POINTS} points; shorten the lists, or use --point")));
    }
    Ok(())
}

/// Each of `grid` with each of `values`, if there are any.
fn cross<T>(grid: Vec<Workload>, values: &[T], set: impl Fn(&mut Workload, &T)) -> Result<Vec<Workload>> {
    check_count(grid.len() * values.len())?;
    let with = |workload: &Workload, value| {
        let mut workload = workload.clone();
        set(&mut workload, value);
        workload
    };
    let crossed = grid.iter().flat_map(|workload| values.iter().map(|value| with(workload, value)));
    Ok(if values.is_empty() { grid.clone() } else { crossed.collect() })
}

#[derive(Args)]
#[command(next_help_heading = "Workload")]
pub struct Lists {
    /// Request sizes [default: 512 to 1M by doubling; 1M beside another list, --point or --setup]
    #[arg(long, value_name = "SIZES", value_delimiter = ',', value_parser = flags::parse_block_size)]
    bs: Vec<u64>,
    /// Requests in flight for each job [default: 1]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = flags::parse_depth)]
    iodepth: Vec<u32>,
    /// Engines [default: auto]
    #[arg(long, value_name = "ENGINES", value_delimiter = ',', value_parser = workload::engine())]
    ioengine: Vec<EngineKind>,
    /// Numbers of worker threads [default: 1]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = flags::parse_jobs)]
    numjobs: Vec<u32>,
    /// Places for the workers, each a CPU, a range, or several joined by +: 0,1,2-3,4+6 is four points
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = parse_cpu_set)]
    io_cpus: Vec<CpuList>,
    /// A state of the machine as a point: a name, and a line for the shell that brings it about; repeat it for each
    ///
    /// The line runs before each visit to its point, outside the measured time. The first is the one that advice is
    /// given against. An empty line leaves the machine as it is.
    #[arg(long = "setup", value_name = "NAME=COMMAND", value_parser = parse_setup)]
    pub setups: Vec<Setup>,
    /// A line for the shell that undoes any set-up; it runs after each visit, and however iotoll ends
    #[arg(long, value_name = "COMMAND", requires = "setups", value_hint = ValueHint::CommandString)]
    pub cleanup: Option<String>,
}

fn parse_setup(text: &str) -> Result<Setup, String> {
    // A line that was given without a name can hold an equals sign of its own.
    let is_name = |name: &str| (1..=40).contains(&name.chars().count()) && !name.contains(['>', '|', ';', '$', '&']);
    match text.split_once('=').map(|(name, command)| (name.trim(), command)) {
        Some((name, command)) if is_name(name) => Ok(Setup { name: name.to_owned(), command: command.to_owned() }),
        _ => Err("expected a short name, =, and a line for the shell, such as 'none=echo none > FILE'".to_owned()),
    }
}

pub fn sweep(subjects: &Subjects, lists: &Lists, base: Workload) -> Result<Vec<Stream>> {
    let lengths =
        [lists.iodepth.len(), lists.ioengine.len(), lists.numjobs.len(), lists.io_cpus.len(), subjects.points.len()];
    let mut sizes = lists.bs.clone();
    if let Some(name) = lists.setups.iter().map(|setup| &setup.name).duplicates().next() {
        bail!(UsageError(format!("two of --setup are named {name}; give each a name of its own")));
    }
    if sizes.is_empty()
        && subjects.points.is_empty()
        && lists.setups.is_empty()
        && lengths.iter().all(|&length| length < 2)
    {
        sizes.extend((9..=20).map(|shift| 1 << shift).filter(|&bs| base.size.is_none_or(|size| bs <= size)));
    }
    let mut grid = cross(vec![base], &lists.setups, |workload, setup| workload.setup = Some(setup.name.clone()))?;
    grid = cross(grid, &lists.ioengine, |workload, &engine| workload.ioengine = engine)?;
    grid = cross(grid, &lists.io_cpus, |workload, cpus| workload.io_cpus = Some(cpus.0.clone()))?;
    grid = cross(grid, &lists.numjobs, |workload, &jobs| workload.numjobs = jobs)?;
    grid = cross(grid, &lists.iodepth, |workload, &depth| workload.iodepth = depth)?;
    subjects.streams(&cross(grid, &sizes, |workload, &bs| workload.bs = bs)?)
}

/// Each variant at each size, and always at the classic two. Each reads one block, again and again.
pub fn latency(subjects: &Subjects, sizes: &[u64], base: Workload) -> Result<Vec<Stream>> {
    let fixed = ["rw", "rwmixread", "bs", "fdatasync"];
    if let Some(key) = fixed.into_iter().find(|key| subjects.points.iter().any(|spec| spec.sets(key))) {
        bail!(UsageError(format!("latency reads one block at several sizes, so a --point cannot set {key}")));
    }
    let sizes: std::collections::BTreeSet<u64> = sizes.iter().copied().chain([4 * KIB, 8 * KIB]).collect();
    let grid =
        cross(vec![base], &Vec::from_iter(sizes), |workload, &bs| (workload.bs, workload.size) = (bs, Some(bs)))?;
    let mut streams = subjects.streams(&grid)?;
    // It has no cache to bypass.
    let zero = streams.iter_mut().filter(|stream| stream.target.as_deref() == Some("/dev/zero".as_ref()));
    zero.for_each(|stream| stream.workload.buffered = true);
    Ok(streams)
}

#[cfg(test)]
mod properties;

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        subjects: Subjects,
        #[command(flatten)]
        lists: Lists,
    }

    fn points(arguments: &str) -> Result<String> {
        let line = Line::try_parse_from(format!("sweep {arguments}").split_whitespace())?;
        let workloads = sweep(&line.subjects, &line.lists, Workload::default())?.into_iter().map(|stream| Workload {
            target: stream.target.unwrap_or_default().display().to_string(),
            ..stream.workload
        });
        let workloads: Vec<Workload> = workloads.collect();
        Ok(crate::model::naming::distinctions(&workloads.iter().collect::<Vec<_>>()).join(", "))
    }

    #[test]
    fn lists_make_a_grid_and_points_do_not() {
        assert!(
            points("").unwrap().starts_with("512 B, 1 KiB, 2 KiB") && points("").unwrap().ends_with("512 KiB, 1 MiB")
        );
        assert_eq!(
            points("--bs 4k,8k,4096 --numjobs 1,2").unwrap(),
            "4 KiB jobs 1, 8 KiB jobs 1, 4 KiB jobs 2, 8 KiB jobs 2"
        );
        assert_eq!(points("--io-cpus 0,1+3").unwrap(), "CPU 0, CPU 1,3");
        let pairs = "--point ioengine=psync,numjobs=16 --point ioengine=io_uring,iodepth=16";
        assert_eq!(points(pairs).unwrap(), "psync depth 1 jobs 16, io_uring depth 16 jobs 1");
        assert_eq!(points("a b --point target=a,buffered").unwrap(), "a, b, a buffered");
    }

    #[test]
    fn a_mistake_is_named() {
        let long = (1..=20).map(|n| n.to_string()).collect::<Vec<_>>().join(",");
        let cases = [
            ("--point depth=4", "'depth=4': no such key"),
            ("--point bs=big", "'bs=big': expected a size"),
            ("--point bs=4k,bs=8k", "bs is given twice"),
            ("--point rwmixread=70", "needs rw=randrw"),
            ("--point fdatasync=1", "needs writes"),
            (&format!("--iodepth {long} --numjobs {long}"), "more than 256 points"),
        ];
        for (arguments, cause) in cases {
            let message = points(arguments).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
