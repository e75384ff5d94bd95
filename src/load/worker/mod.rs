//! The worker's loop. Whatever it wastes is reported as the disk's cost, so it reads the clock once a batch, shares
//! nothing that it writes, and never allocates.

use std::fs::File;
use std::io;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use fastrand::Rng;
use rustix::fs::{Advice, FallocateFlags};
use rustix::io::Errno;

use super::Tally;
use super::data::Stamps;
use super::engine::Engine;
use super::pace::{Pace, Pacer};
use super::pattern::Pattern;
use super::pool::Gate;
use super::stride::Stride;
use super::tally::LatencyRecorder;
use super::turns::Turns;
use crate::model::experiment::IoCounts;
use crate::model::job::JobCounts;
use crate::model::shape::Fresh;
use crate::model::workload::Workload;
use crate::sys::clock::now_ns;
use crate::sys::file::write_back;
use crate::sys::{Completion, Request};

#[derive(Clone, Copy, Default)]
struct InFlight {
    /// Latency counts from here, so that it includes the time that a paced request was overdue.
    due_ns: u64,
    submitted_ns: u64,
    request: Request,
}

pub struct Worker<E> {
    engine: E,
    files: Arc<[File]>,
    /// Which of them have been written since they were flushed, and which was written last.
    is_dirty: Vec<bool>,
    last_written: usize,
    pub turns: Option<Turns>,
    workload: Workload,
    pattern: Pattern,
    rng: Rng,
    slots: Vec<InFlight>,
    free: Vec<usize>,
    done: Vec<Completion>,
    latency: LatencyRecorder,
    tally: Tally,
    stamps: Stamps,
    /// Where the slots for writes begin.
    write_slots: usize,
    /// Only if the workload asks for syncs, since it is large.
    sync_latency: Option<LatencyRecorder>,
    counted_writes: u64,
    has_rested: bool,
    /// Summed over all requests since the start.
    in_flight_ns: u64,
    /// What is left until the worker lets its queue empty, and then syncs, thinks or begins another pass.
    writes_to_sync: [u64; 2],
    requests_to_think: u64,
    think_left_ns: u64,
    is_pass_over: bool,
}

fn sync_intervals(workload: &Workload) -> [u64; 2] {
    [workload.fsync, workload.fdatasync].map(|writes| writes.unwrap_or(u64::MAX))
}

impl<E: Engine> Worker<E> {
    pub fn new(engine: E, files: Arc<[File]>, workload: Workload, pattern: Pattern, seed: u64) -> Self {
        let depth = workload.iodepth as usize;
        Self {
            engine,
            is_dirty: vec![false; files.len()],
            files,
            last_written: 0,
            turns: None,
            pattern,
            rng: Rng::with_seed(seed),
            slots: vec![InFlight::default(); depth],
            free: (0..depth).rev().collect(),
            done: Vec::with_capacity(depth),
            latency: LatencyRecorder::default(),
            tally: Tally::default(),
            stamps: Stamps::new(workload.dedupe_percent, !seed),
            write_slots: workload.buffer_slots() - depth,
            sync_latency: workload.fsync.or(workload.fdatasync).map(|_| LatencyRecorder::default()),
            counted_writes: 0,
            has_rested: false,
            in_flight_ns: 0,
            writes_to_sync: sync_intervals(&workload),
            requests_to_think: workload.think.map_or(u64::MAX, |think| think.blocks),
            think_left_ns: workload.think.map_or(0, |think| think.ns),
            is_pass_over: false,
            workload,
        }
    }

    /// Reads the first block, to find out before measuring whether this engine can use this target.
    pub fn try_out(&mut self) -> Result<()> {
        let request = Request { bytes: self.workload.largest_bs() as u32, ..Request::default() };
        if self.workload.fresh.is_none() {
            self.transfer(request)?;
        }
        if self.workload.fadvise {
            let advice = if self.workload.rw.is_random() { Advice::Random } else { Advice::Sequential };
            self.advise(advice);
        }
        self.allocate()?;
        self.invalidate();
        Ok(())
    }

    /// With a `job`, the counts are also kept under its number.
    pub fn run(&mut self, gate: &Gate, dry: bool, job: Option<u32>) -> Result<Tally> {
        let Workload { rw, iodepth, sizes, think, invalidate, stint, .. } = &self.workload;
        let never_pauses = think.is_none() && !invalidate && stint.is_none();
        let is_plain_read = *iodepth == 1 && !rw.writes() && sizes.is_none() && never_pauses;
        match Pacer::of(&self.workload, now_ns(), &mut self.rng) {
            Pacer::All(pace) if dry => self.keep_pace(gate, pace),
            Pacer::None if is_plain_read => self.read_one_by_one(gate)?,
            pacer => self.stream(gate, pacer)?,
        }
        self.flush(gate)?;
        let mut tally = Tally { latency: self.latency.take(), ..std::mem::take(&mut self.tally) };
        tally.sums.sync_latency = self.sync_latency.as_mut().map(LatencyRecorder::take).unwrap_or_default();
        let syncs = &tally.sums.sync_latency;
        let sync_ns = syncs.sum_ns / syncs.count().max(1);
        tally.request_ns = sync_ns.max(std::mem::take(&mut self.in_flight_ns) / tally.audit.ops.max(1));
        let has_rested = std::mem::take(&mut self.has_rested);
        let (IoCounts { ops, bytes, .. }, writes) = (tally.io, std::mem::take(&mut self.counted_writes));
        let counts = |job| {
            let (latency, sync_latency) = (tally.latency.clone(), tally.sums.sync_latency.clone());
            (job, JobCounts { ops, writes, bytes, has_rested, latency, sync_latency })
        };
        tally.sums.jobs = job.map(counts).into_iter().collect();
        Ok(tally)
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
            self.in_flight_ns += now - start_ns;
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
        let request = self.pattern.next(Some(false));
        self.transfer(request)
    }

    #[inline]
    fn transfer(&mut self, request: Request) -> Result<()> {
        match self.engine.transfer(request, &mut self.done).with_context(|| self.refused())? {
            result if result == i64::from(request.bytes) => Ok(()),
            result => Err(self.failure(request, result)),
        }
    }

    #[inline]
    fn must_pause(&self) -> bool {
        self.writes_to_sync.contains(&0) || self.requests_to_think == 0 || self.is_pass_over
    }

    #[inline]
    fn queue(&mut self, slot: usize, write: Option<bool>, due_ns: u64, now: u64) -> io::Result<()> {
        let mut request = Request { slot, ..self.pattern.next(write) };
        if request.write {
            request.slot += self.write_slots;
            self.is_dirty[request.file] = true;
            self.last_written = request.file;
            self.stamps.apply(&mut self.engine.slot_mut(request.slot)[..request.bytes as usize]);
            self.writes_to_sync = self.writes_to_sync.map(|left| left - 1);
        }
        self.requests_to_think -= 1;
        self.is_pass_over = self.pattern.has_ended_pass();
        self.slots[slot] = InFlight { due_ns, submitted_ns: now, request };
        self.engine.queue(request)
    }

    fn stream(&mut self, gate: &Gate, mut pacer: Pacer) -> Result<()> {
        let (mut now, batch) = (now_ns(), self.workload.iodepth_batch.unwrap_or(u32::MAX));
        self.turns.iter_mut().for_each(|turns| turns.start(now));
        loop {
            let running = gate.is_running();
            let is_idle = self.free.len() == self.slots.len();
            let rest_until_ns = self.turns.as_mut().and_then(|turns| turns.rest_until(now, is_idle));
            let may_queue = running && rest_until_ns.is_none();
            let mut queued = 0;
            let mut next_due_ns = None;
            while let Some(&slot) = self.free.last().filter(|_| may_queue && !self.must_pause()) {
                let (due_ns, write) = pacer.take(now);
                if due_ns > now {
                    next_due_ns = Some(self.turns.as_ref().map_or(due_ns, |turns| due_ns.min(turns.end_ns()).max(now)));
                    break;
                }
                self.free.pop();
                self.queue(slot, write, due_ns, now)?;
                queued += 1;
                if queued == batch && !self.free.is_empty() {
                    self.engine.submit().with_context(|| self.refused())?;
                    self.tally.io.submits += u64::from(gate.is_counting());
                    (now, queued) = (now_ns(), 0);
                }
            }
            if self.free.len() < self.slots.len() {
                let timeout_ns = next_due_ns.map(|due_ns| due_ns - now);
                self.engine.complete(timeout_ns, &mut self.done).with_context(|| self.refused())?;
                now = now_ns();
                self.reap(now, gate, queued > 0)?;
            } else if let Some(due_ns) = next_due_ns {
                now = self.sleep(gate, due_ns, now);
            } else if let Some(until_ns) = rest_until_ns.filter(|_| running) {
                let woken = gate.sleep_until(until_ns, now);
                pacer.put_off(woken - now);
                self.has_rested = true;
                now = woken;
            } else if running {
                now = self.pause(gate, now)?;
            } else {
                self.turns.iter_mut().for_each(|turns| turns.stop(now));
                return Ok(());
            }
        }
    }

    /// Does one of the things that need an empty queue. Returns the time after it.
    fn pause(&mut self, gate: &Gate, before_ns: u64) -> Result<u64> {
        if let Some(kind) = self.writes_to_sync.iter().position(|&left| left == 0) {
            self.writes_to_sync[kind] = sync_intervals(&self.workload)[kind];
            self.sync(self.last_written, kind == 0)?;
            self.tally.io.syncs += u64::from(gate.is_counting());
            let now = now_ns();
            self.sync_latency
                .iter_mut()
                .filter(|_| gate.is_timing())
                .for_each(|syncs| syncs.record(now - before_ns, 1));
            Ok(now)
        } else if let Some(think) = self.workload.think.filter(|_| self.requests_to_think == 0) {
            // What a stop cuts short is slept at the next start, or each window would begin with a burst.
            let now = self.sleep(gate, before_ns + self.think_left_ns, before_ns);
            self.think_left_ns = self.think_left_ns.saturating_sub(now - before_ns);
            if self.think_left_ns == 0 {
                (self.requests_to_think, self.think_left_ns) = (think.blocks, think.ns);
            }
            Ok(now)
        } else {
            self.begin_pass(gate).map(|()| now_ns())
        }
    }

    /// Only a scratch file is open for writing, and so only that can be emptied.
    fn begin_pass(&mut self, gate: &Gate) -> Result<()> {
        self.is_pass_over = false;
        if self.workload.renews_files() {
            // Data that is thrown away unwritten would cost nothing to write.
            self.flush(gate)?;
            let emptied = self.files.iter().try_for_each(|file| file.set_len(0).map(|()| gate.answer()));
            emptied.map_err(|error| self.explain("empty the scratch file in", &error))?;
            self.allocate()?;
        }
        self.invalidate();
        Ok(())
    }

    /// Gives new files the length and the blocks that they have before they are written.
    fn allocate(&self) -> Result<()> {
        for (number, file) in self.files.iter().enumerate() {
            let end = self.pattern.end(number);
            let allocated = match self.workload.fresh {
                None | Some(Fresh::Extended) => Ok(()),
                // Another thread may need it longer.
                Some(Fresh::Sparse) => rustix::fs::ftruncate(file, end.max(file.metadata()?.len())),
                Some(Fresh::Reserved) => rustix::fs::fallocate(file, FallocateFlags::KEEP_SIZE, 0, end),
                Some(Fresh::Preallocated) => rustix::fs::fallocate(file, FallocateFlags::empty(), 0, end),
            };
            // Where the file system cannot, fio goes without too.
            if let Some(errno) = allocated.err().filter(|&errno| errno != Errno::OPNOTSUPP) {
                return Err(self.explain("preallocate the scratch file in", &errno.into()));
            }
        }
        Ok(())
    }

    fn invalidate(&self) {
        if self.workload.invalidate {
            self.advise(Advice::DontNeed);
        }
    }

    fn advise(&self, advice: Advice) {
        for file in self.files.iter() {
            let _ = rustix::fs::fadvise(file, 0, None, advice);
        }
    }

    #[inline]
    fn reap(&mut self, now: u64, gate: &Gate, submitted: bool) -> Result<()> {
        let timing = gate.is_timing();
        let (count, mut bytes, mut writes, mut written_bytes, mut in_flight_ns) = (self.done.len() as u64, 0, 0, 0, 0);
        // Requests of one batch share their latency, and are recorded together.
        let (mut run_due_ns, mut run_length) = (0, 0);
        for &(slot, result) in &self.done {
            let slot = slot.checked_sub(self.write_slots).unwrap_or(slot);
            let InFlight { due_ns, submitted_ns, request } = self.slots[slot];
            if result != i64::from(request.bytes) {
                return Err(self.failure(request, result));
            }
            self.free.push(slot);
            bytes += u64::from(request.bytes);
            if request.write {
                (writes, written_bytes) = (writes + 1, written_bytes + u64::from(request.bytes));
            }
            in_flight_ns += now - submitted_ns;
            if timing && run_length > 0 && due_ns != run_due_ns {
                self.latency.record(now - run_due_ns, std::mem::take(&mut run_length));
            }
            (run_due_ns, run_length) = (due_ns, run_length + 1);
        }
        self.done.clear();
        self.in_flight_ns += in_flight_ns;
        self.turns.iter_mut().for_each(|turns| turns.bytes += bytes);
        let Tally { io, audit, .. } = &mut self.tally;
        audit.ops += count;
        audit.read_bytes += bytes - written_bytes;
        audit.written_bytes += written_bytes;
        if timing && run_length > 0 {
            self.latency.record(now - run_due_ns, run_length);
        }
        if gate.is_counting() {
            io.ops += count;
            io.bytes += bytes;
            self.counted_writes += writes;
            io.written_bytes += written_bytes;
            io.in_flight_ns += in_flight_ns;
            io.submits += u64::from(submitted);
            // A wait that brought nothing ended by its timer.
            io.timers += u64::from(count == 0);
        }
        Ok(())
    }

    /// Waits for whatever work the writes have left.
    fn flush(&mut self, gate: &Gate) -> Result<()> {
        if !self.workload.defers_work() {
            return Ok(());
        }
        // Many files are written side by side, as the kernel would do, so that they share the journal's commits.
        if self.files.len() > 1 {
            for (file, _) in self.files.iter().zip(&self.is_dirty).filter(|&(_, &is_dirty)| is_dirty) {
                let _ = write_back(file, false);
                gate.answer();
            }
        }
        for file in 0..self.files.len() {
            if std::mem::take(&mut self.is_dirty[file]) {
                self.sync(file, self.workload.end_fsync)?;
                gate.answer();
            }
        }
        Ok(())
    }

    fn sync(&self, file: usize, with_metadata: bool) -> Result<()> {
        if with_metadata { self.files[file].sync_all() } else { self.files[file].sync_data() }
            .map_err(|error| self.explain("flush", &error))
    }

    fn refused(&self) -> String {
        format!("{} refused a request for {}; try another --ioengine", self.workload.ioengine, self.workload.target)
    }

    #[cold]
    fn failure(&self, request: Request, result: i64) -> anyhow::Error {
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
                request.bytes
            ),
        }
    }

    fn explain(&self, action: &str, error: &io::Error) -> anyhow::Error {
        let remedy = match error.raw_os_error() {
            Some(libc::EOPNOTSUPP) if self.workload.iopoll => "--iopoll needs a device with poll queues, such as NVMe",
            Some(libc::EINVAL) if !self.workload.buffered && !self.workload.bs.is_multiple_of(4096) => {
                "O_DIRECT may need a --bs that is a multiple of 4k; try that, or --buffered (in a fio job, direct=0)"
            }
            Some(libc::EINVAL | libc::EOPNOTSUPP) if !self.workload.buffered => {
                "O_DIRECT is refused there; use --buffered (in a fio job, direct=0)"
            }
            Some(libc::ENOSPC | libc::EDQUOT) => "free some space, or lower --size",
            _ => "check the device and the kernel's log (dmesg)",
        };
        anyhow!("cannot {action} {}: {error}; {remedy}", self.workload.target)
    }
}

#[cfg(test)]
mod tests;
