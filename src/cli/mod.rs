//! The command line: flags in, exit status out.

mod checks;
mod daemon;
mod fio_line;
mod flags;
mod fs;
mod grid;
mod job;
mod manual;
mod overview;
mod run;
mod saved;
mod streams;
mod top;
mod versus;
mod watch;
mod workload;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::fio_line::FioLine;
use crate::commands::{self, Stopped, helpers};
use crate::daemon::{probe, textfile};
use crate::model::work::CannotRun;
use crate::model::{Cpu, Outcome, UsageError, secrets, units};

/// Measure how much CPU disk I/O really costs
///
/// The cost includes the interrupts, kernel threads and hypervisor time that top and a benchmark's %CPU leave out.
/// Only tracing needs root, and existing files and devices are only ever read.
#[derive(Parser)]
#[command(name = "iotoll", version, args_conflicts_with_subcommands = true, max_term_width = 100)]
#[command(after_long_help = manual::after_help())]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    measure: streams::Measure,
}

#[derive(Subcommand)]
// Building every command's flags would double the time to parse, which counts in a short `top --plain`.
#[command(defer = true)]
enum Command {
    /// Measure the cost of one workload (the default command)
    ///
    /// Workers turn the I/O on and off, while a hog, a counting thread of the lowest priority on each CPU, measures how
    /// much time it loses.
    Measure(streams::Measure),
    /// Compare block sizes, depths, engines, targets or settings
    ///
    /// The points take turns in one run. It marks the knee and the cheapest point, finds where one target overtakes
    /// another, and fits the model CPU = a x requests + b x bytes. Among ways to do the same work it ends in advice,
    /// tested in fresh rounds. A point that cannot run is skipped, with its reason.
    Sweep(streams::Sweep),
    /// Split a read's time into command overhead and transfer speed
    ///
    /// Reads the same block again and again at several sizes, without hogs. Several targets give the cost of each
    /// layer: a disk, a partition, a loop device, a file, the page cache, and /dev/zero for the bare system call.
    Latency(streams::Latency),
    /// Measure the cost of any command
    ///
    /// The command keeps its standard streams, signals and exit status. The report goes to standard error; with
    /// --json it goes to standard output, and the command's output to standard error. iotoll's own failures exit 125,
    /// a command that cannot be run 126, and one that is not found 127.
    Run(run::Run),
    /// Say which command costs the least CPU, and by how much
    ///
    /// After a warm-up the commands run in random turns, until each ratio is known to within 5% or the runtime is up.
    /// Each is a line for /bin/sh, whose output is discarded. One that fails ends the measurement.
    Versus(versus::Versus),
    /// Measure the cost of a fio job file
    ///
    /// Each group of concurrent jobs is one point. Each option is honoured, approximated with a warning, listed as
    /// ignored, or refused with its line. Writes go only to scratch files. fio's flags also work without this command,
    /// as in: iotoll --name=x --rw=randread --direct=1.
    Job(job::Job),
    /// Measure file-system workloads, with the cost of each phase
    #[command(subcommand)]
    Fs(fs::Fs),
    /// Show what running I/O costs, whose it is, why, and the cure
    ///
    /// It does no I/O. As root it traces the kernel with eBPF, and gives each file, process, cgroup and disk its kernel
    /// time, interrupts and kernel workers. Without privilege it gives upper bounds from counters.
    Watch(watch::Watch),
    /// Show the cost of running I/O live, with CPUs and disks
    ///
    /// It is passive unless you give a TARGET and press r for reads or h for hogs. With both on, the true cost appears
    /// under what the kernel's accounting shows. ? lists the keys.
    Top(top::Top),
    /// Show a saved result as text, JSON, CSV, Markdown or a web page
    Report(saved::Report),
    /// Compare saved results, and optionally gate on the change in cost
    ///
    /// Points are matched by pattern, block size, buffering and rate. Engine, depth, target and machine may differ.
    Compare(saved::Compare),
    /// Watch the cost of I/O all day, and serve it to Prometheus
    ///
    /// It samples CPUs, disks and their interrupts each second, keeps a history, and serves /metrics, /healthz,
    /// /api/v1/latest and a status page. Whenever it may trace, it measures what all I/O costs, by disk and by cgroup.
    /// Only with --probe does it read a disk. SIGHUP reloads, and SIGTERM stops it.
    Daemon(daemon::Daemon),
    /// Show the daemon's history, or export one of its probes
    History(daemon::History),
    /// Check iotoll on this machine against loads of known cost
    ///
    /// The loads are: none; a thread that burns 5, 20 and 50% of a CPU; one that dodges the timer tick; another
    /// process; and a storm of timer interrupts. No disk is used. Exits 3 if a result is wrong, and 4 if the machine
    /// is too noisy to tell.
    Selftest(checks::Selftest),
    /// Show what iotoll can see here, and the hardware under a target
    Doctor(checks::Doctor),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Write the man pages to a directory
    #[command(hide = true)]
    Manual { directory: PathBuf },
}

fn parse() -> Result<Cli, clap::Error> {
    let mut command = overview::lead(Cli::command());
    let matches = command.try_get_matches_from_mut(std::env::args_os())?;
    Cli::from_arg_matches(&matches).map_err(|error| error.format(&mut command))
}

fn run(command: Command) -> Result<Outcome> {
    match command {
        Command::Measure(flags) => flags.run(),
        Command::Sweep(flags) => flags.run(),
        Command::Latency(flags) => flags.run(),
        Command::Run(flags) => flags.run(),
        Command::Versus(flags) => flags.run(),
        Command::Job(flags) => flags.run(),
        Command::Fs(flags) => flags.run(),
        Command::Watch(flags) => flags.run(),
        Command::Top(flags) => flags.run(),
        Command::Report(flags) => flags.run(),
        Command::Compare(flags) => flags.run(),
        Command::Daemon(flags) => flags.run(),
        Command::History(flags) => flags.run(),
        Command::Selftest(flags) => flags.run(),
        Command::Doctor(flags) => flags.run(),
        Command::Completions { shell } => manual::print_completions(shell).map(|()| Outcome::Done),
        Command::Manual { directory } => manual::write_pages(&directory).map(|()| Outcome::Done),
    }
}

/// The helpers' arguments are iotoll's own, so they are kept out of the help and the completions.
fn run_helper() -> Option<Result<()>> {
    let mut words = std::env::args_os().skip(1);
    let (name, path) = (words.next()?, PathBuf::from(words.next()?));
    let (argument, next) = (path.to_string_lossy(), words.next().and_then(|word| word.into_string().ok()));
    match name.to_str()? {
        helpers::HOGS => {
            let duty = serde_json::from_str(&next?).ok()?;
            units::parse_cpus(&argument).ok().map(|cpus: Vec<Cpu>| helpers::hogs(&cpus, duty))
        }
        helpers::NEIGHBOUR => argument.parse().ok().map(helpers::neighbour),
        probe::SUBCOMMAND => Some(probe::serve(&path)),
        textfile::SUBCOMMAND => Some(textfile::serve(path.clone(), next.is_some())),
        helpers::KEEPER => Some(helpers::keeper(&argument)),
        helpers::GUARD => Some(helpers::guard()),
        _ => None,
    }
}

pub fn main() -> ExitCode {
    // The low statuses are a wrapped command's own.
    let wraps = std::env::args_os().nth(1).is_some_and(|word| word == "run");
    let (failed, misused) = if wraps { (125, 125) } else { (1, 2) };
    let result = match run_helper() {
        Some(ended) => ended.map(|()| Outcome::Done),
        None if let Some(line) = FioLine::find(&Vec::from_iter(std::env::args_os().skip(1)), Cli::command) => {
            line.run()
        }
        None => match parse() {
            Ok(cli) => run(cli.command.unwrap_or(Command::Measure(cli.measure))),
            Err(error) if let Some(cause) = fio_line::misplaced(&error) => Err(cause.into()),
            Err(error) => {
                // clap repeats the words that it refuses.
                let plain = error.to_string();
                let _ = match secrets::mask(&plain) {
                    masked if error.use_stderr() && masked != plain => std::io::stderr().write_all(masked.as_bytes()),
                    _ => error.print(),
                };
                return ExitCode::from(if error.use_stderr() { misused } else { 0 });
            }
        },
    };
    ExitCode::from(match result {
        Ok(Outcome::Done) => 0,
        Ok(Outcome::LimitNotMet) => 3,
        Ok(Outcome::TooNoisy) => 4,
        Ok(Outcome::Interrupted) => 130,
        Ok(Outcome::Command(status)) => status,
        Err(error) => {
            let (status, message) = match &error {
                _ if error.is::<Stopped>() => (130, "interrupted before anything was measured".to_owned()),
                _ if error.is::<UsageError>() => (misused, format!("{error:#}")),
                _ => (error.downcast_ref::<CannotRun>().map_or(failed, |cause| cause.status), format!("{error:#}")),
            };
            commands::complain(&message);
            status
        }
    })
}
