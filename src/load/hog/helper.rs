//! The process that the hogs live in.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use anyhow::{Context, Result};
use crossbeam_channel::Sender;

use super::board::{Board, Slot};
use super::counter::Counter;
use super::stopwatch::{GapLog, Stopwatch};
use super::work::{Arithmetic, Walk, Work};
use super::{Duty, Setup};
use crate::model::Cpu;
use crate::model::foreign::HOGS_NAME;
use crate::model::hogs::Calibration;
use crate::sys::memory::SharedWords;
use crate::sys::sched;

/// The helper's main function. Standard input is a socket to the parent, and standard output the shared memory.
pub fn serve(cpus: &[Cpu], duty: Duty) -> Result<()> {
    let board = Box::leak(Box::new(Board::new(SharedWords::map(io::stdout().as_fd())?)));
    let mut parent = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    // The socket is enough unless this process is stopped when the parent dies.
    let _ = rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL));
    let _ = rustix::thread::set_name(HOGS_NAME);
    // The parent may first move this process to another cgroup, which can reset the affinity of its threads.
    parent.read_exact(&mut [0])?;
    let timed = cpus.iter().filter(|_| matches!(duty, Duty::TimeGaps));
    let logs = &*Vec::from_iter(timed.map(|&cpu| GapLog::new(cpu))).leak();
    let answer = start(cpus, duty, board, logs).map_err(|error| format!("{error:#}"));
    writeln!(parent, "{}", serde_json::to_string(&answer)?)?;
    // The parent may ask for the gaps. This ends when it is gone, and the hogs end with the process.
    while parent.read_exact(&mut [0]).is_ok() {
        writeln!(parent, "{}", serde_json::to_string(&Vec::from_iter(logs.iter().flat_map(GapLog::gaps)))?)?;
    }
    Ok(())
}

type Announcement = Result<(Calibration, Option<io::Error>)>;

fn count(counter: Counter<impl Work>, announce: &Sender<Announcement>, board: &Board, slot: Slot<'_>) -> ! {
    let _ = announce.send(Ok((counter.calibration, sched::become_idle().err())));
    counter.run(board, slot)
}

fn start(cpus: &[Cpu], duty: Duty, board: &'static Board, logs: &'static [GapLog]) -> Result<Setup> {
    let (announce, announced) = crossbeam_channel::unbounded();
    for (index, (&cpu, slot)) in cpus.iter().zip(board.slots()).enumerate() {
        let announce = announce.clone();
        let hog = move || {
            // Calibrated at normal priority: in the idle class it could take seconds on a busy machine.
            match sched::pin(&[cpu]).with_context(|| format!("cannot run on CPU {cpu}")) {
                Err(error) => drop(announce.send(Err(error))),
                Ok(()) => match duty {
                    Duty::TimeGaps => {
                        count(Counter::calibrate(Stopwatch::new(&logs[index]), cpu), &announce, board, slot)
                    }
                    Duty::Count => count(Counter::calibrate(Arithmetic::calibrated(), cpu), &announce, board, slot),
                    Duty::Walk(bytes) => count(Counter::calibrate(Walk::over(bytes), cpu), &announce, board, slot),
                },
            }
        };
        std::thread::Builder::new().name(format!("iotoll-hog/{cpu}")).stack_size(128 << 10).spawn(hog)?;
    }
    let mut hogs = announced.iter().take(cpus.len()).collect::<Result<Vec<_>>>()?;
    hogs.sort_by_key(|(calibration, _)| calibration.cpu);
    Ok(Setup {
        calibration: hogs.iter().map(|(calibration, _)| *calibration).collect(),
        idle_class_error: hogs.iter().find_map(|(_, error)| error.as_ref().map(io::Error::to_string)),
        autogroup_error: leave_session().err().map(|error| error.to_string()),
    })
}

/// Moves to an autogroup of its own, at the lowest weight.
fn leave_session() -> io::Result<()> {
    // Without this the write would renice the user's whole login session.
    rustix::process::setsid()?;
    let mut tries = 0;
    loop {
        match std::fs::write("/proc/self/autogroup", "19") {
            // Without privilege, the whole machine may do this ten times a second.
            Err(error) if error.kind() == io::ErrorKind::WouldBlock && tries < 40 => tries += 1,
            result => return result,
        }
        std::thread::sleep(Duration::from_millis(fastrand::u64(50..150)));
    }
}
