//! The worker's loop. Whatever it wastes is reported as the disk's cost, so it reads the clock once a batch, shares
//! nothing that it writes, and never allocates.

use std::fs::File;
use std::io;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use fastrand::Rng;

use super::Tally;
use super::engine::Engine;
use super::pattern::{Pace, Pattern};
use super::pool::Gate;
use super::stride::Stride;
use super::tally::LatencyRecorder;
use crate::model::{IoCounts, Workload};
use crate::sys::clock::now_ns;
use crate::sys::{Completion, Request};

#[derive(Clone, Copy, Default)]
struct InFlight {
    /// Latency counts from here, so that it includes the time that a paced request was overdue.
    due_ns: u64,
    submitted_ns: u64,
    offset: u64,
    write: bool,
}

pub struct Worker<E> {
    engine: E,
    file: Arc<File>,
    workload: Workload,
    pattern: Pattern,
    rng: Rng,
    slots: Vec<InFlight>,
    free: Vec<usize>,
    done: Vec<Completion>,
    latency: LatencyRecorder,
    tally: Tally,
    unsynced_writes: u64,
}

impl<E: Engine> Worker<E> {
    pub fn new(engine: E, file: Arc<File>, workload: Workload, pattern: Pattern, seed: u64) -> Self {
        let depth = workload.iodepth as usize;
        Self {
            engine,
            file,
            workload,
            pattern,
            rng: Rng::with_seed(seed),
            slots: vec![InFlight::default(); depth],
            free: (0..depth).rev().collect(),
            done: Vec::with_capacity(depth),
            latency: LatencyRecorder::default(),
            tally: Tally::default(),
            unsynced_writes: 0,
        }
    }

    /// Reads the first block, to find out before measuring whether this engine can use this target.
    pub fn try_out(&mut self) -> Result<()> {
        let request = Request { slot: 0, offset: 0, write: false };
        match self.engine.transfer(request, &mut self.done).with_context(|| self.refused())? {
            result if result == self.workload.bs as i64 => Ok(()),
            result => Err(self.failure(InFlight::default(), result)),
        }
    }

    pub fn run(&mut self, gate: &Gate, dry: bool) -> Result<Tally> {
        let per_s = self.workload.rate_iops.map(|rate| rate as f64 / f64::from(self.workload.numjobs));
        match per_s.map(|per_s| Pace::new(per_s, now_ns(), &mut self.rng)) {
            Some(pace) if dry => self.keep_pace(gate, pace),
            None if self.slots.len() == 1 && !self.workload.rw.writes() => self.read_one_by_one(gate)?,
            pace => self.stream(gate, pace)?,
        }
        if self.workload.defers_work() {
            self.sync()?;
        }
        Ok(Tally { latency: self.latency.take(), ..std::mem::take(&mut self.tally) })
    }

    fn keep_pace(&mut self, gate: &Gate, mut pace: Pace) {
        let mut now = now_ns();
        while gate.is_running() {
            now = self.sleep(gate, pace.due_ns(), now);
            pace.advance();
        }
    }

    fn sleep(&mut self, gate: &Gate, until_ns: u64, now: u64) -> u64 {
        let woken = gate.sleep_until(until_ns, now);
        self.tally.io.timers += u64::from(until_ns > now && gate.is_counting());
        woken
    }

    /// What `stream` comes to without a queue, a pace or writes. A cached read is so quick that those would show.
    fn read_one_by_one(&mut self, gate: &Gate) -> Result<()> {
        let (bytes, mut last_ns) = (self.workload.bs, now_ns());
        let (mut all, mut counted, mut in_flight_ns, mut stride) = (0, 0, 0, Stride::default());
        while gate.is_running() {
            self.read_one()?;
            let (first_ns, count) = (now_ns(), stride.reads());
            (1..count).try_for_each(|_| self.read_one())?;
            let now = if count > 1 { now_ns() } else { first_ns };
            let start_ns = std::mem::replace(&mut last_ns, now);
            let latencies = stride.latencies(first_ns - start_ns, now - first_ns);
            all += count;
            if gate.is_timing() {
                latencies
                    .into_iter()
                    .filter(|&(_, count)| count > 0)
                    .for_each(|(ns, count)| self.latency.record(ns, count));
            }
            if gate.is_counting() {
                (counted, in_flight_ns) = (counted + count, in_flight_ns + now - start_ns);
            }
        }
        self.tally.io =
            IoCounts { ops: counted, bytes: counted * bytes, submits: counted, in_flight_ns, ..IoCounts::default() };
        (self.tally.audit.ops, self.tally.audit.read_bytes) = (all, all * bytes);
        Ok(())
    }

    #[inline]
    fn read_one(&mut self) -> Result<()> {
        let (offset, write) = self.pattern.next();
        match self
            .engine
            .transfer(Request { slot: 0, offset, write }, &mut self.done)
            .with_context(|| self.refused())?
        {
            result if result == self.workload.bs as i64 => Ok(()),
            result => Err(self.failure(InFlight { offset, ..InFlight::default() }, result)),
        }
    }

    fn stream(&mut self, gate: &Gate, mut pace: Option<Pace>) -> Result<()> {
        let sync_every = self.workload.fdatasync.unwrap_or(u64::MAX);
        let mut now = now_ns();
        loop {
            let running = gate.is_running();
            let mut queued = false;
            let mut next_due_ns = None;
            while let Some(&slot) = self.free.last().filter(|_| running && self.unsynced_writes < sync_every) {
                let due_ns = pace.as_ref().map_or(now, Pace::due_ns);
                if due_ns > now {
                    next_due_ns = Some(due_ns);
                    break;
                }
                pace.iter_mut().for_each(Pace::advance);
                let (offset, write) = self.pattern.next();
                self.free.pop();
                self.slots[slot] = InFlight { due_ns, submitted_ns: now, offset, write };
                self.unsynced_writes += u64::from(write);
                self.engine.queue(Request { slot, offset, write })?;
                queued = true;
            }
            if self.free.len() < self.slots.len() {
                let timeout_ns = next_due_ns.map(|due_ns| due_ns - now);
                self.engine.complete(timeout_ns, &mut self.done).with_context(|| self.refused())?;
                now = now_ns();
                self.reap(now, gate, queued)?;
            } else if let Some(due_ns) = next_due_ns {
                now = self.sleep(gate, due_ns, now);
            } else if running {
                // The writes that the sync covers have all completed.
                self.sync()?;
                self.tally.io.syncs += u64::from(gate.is_counting());
                now = now_ns();
            } else {
                return Ok(());
            }
        }
    }

    #[inline]
    fn reap(&mut self, now: u64, gate: &Gate, submitted: bool) -> Result<()> {
        let timing = gate.is_timing();
        let (bytes, count) = (self.workload.bs, self.done.len() as u64);
        let (mut written_bytes, mut in_flight_ns) = (0, 0);
        // Requests of one batch share their latency, and are recorded together.
        let (mut run_due_ns, mut run_length) = (0, 0);
        for &(slot, result) in &self.done {
            let request = self.slots[slot];
            if result != bytes as i64 {
                return Err(self.failure(request, result));
            }
            self.free.push(slot);
            written_bytes += if request.write { bytes } else { 0 };
            in_flight_ns += now - request.submitted_ns;
            if timing && run_length > 0 && request.due_ns != run_due_ns {
                self.latency.record(now - run_due_ns, std::mem::take(&mut run_length));
            }
            (run_due_ns, run_length) = (request.due_ns, run_length + 1);
        }
        self.done.clear();
        let Tally { io, audit, .. } = &mut self.tally;
        audit.ops += count;
        audit.read_bytes += count * bytes - written_bytes;
        audit.written_bytes += written_bytes;
        if timing && run_length > 0 {
            self.latency.record(now - run_due_ns, run_length);
        }
        if gate.is_counting() {
            io.ops += count;
            io.bytes += count * bytes;
            io.written_bytes += written_bytes;
            io.in_flight_ns += in_flight_ns;
            io.submits += u64::from(submitted);
            // A wait that brought nothing ended by its timer.
            io.timers += u64::from(count == 0);
        }
        Ok(())
    }

    fn sync(&mut self) -> Result<()> {
        self.unsynced_writes = 0;
        self.file.sync_data().map_err(|error| self.explain("flush", &error))
    }

    fn refused(&self) -> String {
        format!("{} refused a request for {}; try another --ioengine", self.workload.ioengine, self.workload.target)
    }

    #[cold]
    fn failure(&self, request: InFlight, result: i64) -> anyhow::Error {
        let (target, offset) = (&self.workload.target, request.offset);
        match (result, request.write) {
            (..0, write) => {
                let action = format!("{} at byte {offset} of", if write { "write" } else { "read" });
                self.explain(&action, &io::Error::from_raw_os_error(-result as i32))
            }
            (_, true) => self.explain("write all of a block to", &io::Error::from_raw_os_error(libc::ENOSPC)),
            (_, false) => anyhow!(
                "a read at byte {offset} of {target} gave {result} of {} bytes: it was truncated or removed while \
                 being read; measure a target that nothing else changes, or a directory",
                self.workload.bs
            ),
        }
    }

    fn explain(&self, action: &str, error: &io::Error) -> anyhow::Error {
        let remedy = match error.raw_os_error() {
            Some(libc::EOPNOTSUPP) if self.workload.iopoll => "--iopoll needs a device with poll queues, such as NVMe",
            Some(libc::EINVAL) if !self.workload.buffered && !self.workload.bs.is_multiple_of(4096) => {
                "O_DIRECT may need a --bs that is a multiple of 4k; try that, or --buffered"
            }
            Some(libc::EINVAL | libc::EOPNOTSUPP) if !self.workload.buffered => {
                "O_DIRECT is refused there; use --buffered"
            }
            Some(libc::ENOSPC | libc::EDQUOT) => "free some space, or lower --size",
            _ => "check the device and the kernel's log (dmesg)",
        };
        anyhow!("cannot {action} {}: {error}; {remedy}", self.workload.target)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Rw;

    /// Completes each request at once, with the next of its results. It closes the gate when they run out.
    struct Scripted {
        gate: Arc<Gate>,
        results: Vec<i64>,
        queued: Vec<usize>,
    }

    impl Engine for Scripted {
        fn queue(&mut self, request: Request) -> io::Result<()> {
            self.queued.push(request.slot);
            Ok(())
        }

        fn complete(&mut self, _: Option<u64>, done: &mut Vec<Completion>) -> io::Result<()> {
            done.extend(self.queued.drain(..).map(|slot| (slot, self.results.remove(0))));
            self.gate.set_running(!self.results.is_empty());
            Ok(())
        }
    }

    fn run(workload: Workload, results: &[i64]) -> Result<Tally> {
        run_with(workload, results, |_| {})
    }

    fn run_with(workload: Workload, results: &[i64], before: fn(&Gate)) -> Result<Tally> {
        let (gate, workload) = (Arc::new(Gate::default()), Workload { bs: 10, target: "disk".into(), ..workload });
        gate.set_running(true);
        gate.set_counting(true);
        before(&gate);
        let engine = Scripted { gate: Arc::clone(&gate), results: results.to_vec(), queued: Vec::new() };
        let (file, pattern) = (Arc::new(tempfile::tempfile()?), Pattern::new(&workload, 100, 0, 0));
        Worker::new(engine, file, workload, pattern, 0).run(&gate, false)
    }

    #[test]
    fn requests_go_in_batches_and_a_sync_follows_its_writes() {
        let io = run(Workload { iodepth: 4, ..Workload::default() }, &[10; 12]).unwrap().io;
        assert_eq!((io.ops, io.bytes, io.submits, io.syncs), (12, 120, 3, 0));
        let io = run(Workload { iodepth: 4, rw: Rw::Write, fdatasync: Some(3), ..Workload::default() }, &[10; 12])
            .unwrap()
            .io;
        assert_eq!((io.written_bytes, io.submits, io.syncs), (120, 4, 3));
    }

    #[test]
    fn latency_counts_the_time_overdue() {
        // No engine keeps up with one request a nanosecond, so each is later than the one before.
        let tally = run(Workload { rate_iops: Some(1_000_000_000), ..Workload::default() }, &[10; 100]).unwrap();
        assert!(tally.latency.sum_ns > tally.io.in_flight_ns);
        let tally = run(Workload::default(), &[10; 100]).unwrap();
        assert_eq!(tally.latency.sum_ns, tally.io.in_flight_ns);
    }

    #[test]
    fn a_request_that_outlasts_its_window_is_timed_but_not_counted() {
        for rw in [Rw::Read, Rw::Write] {
            let tally =
                run_with(Workload { rw, ..Workload::default() }, &[10], |gate| gate.set_counting(false)).unwrap();
            assert_eq!((tally.io.ops, tally.latency.count(), tally.audit.ops), (0, 1, 1));
        }
    }

    #[test]
    fn a_failure_names_its_place_and_cause() {
        let failure = |rw, result: i32| {
            run(Workload { rw, ..Workload::default() }, &[10, result.into()]).unwrap_err().to_string()
        };
        assert!(failure(Rw::Read, -libc::EIO).starts_with("cannot read at byte 10 of disk: Input/output error"));
        assert!(failure(Rw::Read, 4).starts_with("a read at byte 10 of disk gave 4 of 10 bytes"));
        assert!(failure(Rw::Write, -libc::ENOSPC).ends_with("free some space, or lower --size"));
    }
}
