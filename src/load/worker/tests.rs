//! The loop, over an engine that does as it is told.

use super::*;
use crate::model::shape::{RateLimit, Think};
use crate::model::workload::Rw;

/// Completes each request at once, with the next of its results. It closes the gate when they run out.
struct Scripted {
    gate: Arc<Gate>,
    results: Vec<i64>,
    queued: Vec<usize>,
    buffer: [u8; 10],
}

impl Engine for Scripted {
    fn slot_mut(&mut self, _: usize) -> &mut [u8] {
        &mut self.buffer
    }

    fn queue(&mut self, request: Request) -> io::Result<()> {
        self.queued.push(request.slot);
        Ok(())
    }

    fn submit(&mut self) -> io::Result<()> {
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
    let engine = Scripted { gate: Arc::clone(&gate), results: results.to_vec(), queued: Vec::new(), buffer: [0; 10] };
    let pattern = Pattern::new(&workload, std::slice::from_ref(&(0..100)), 0.0, 0);
    Worker::new(engine, Arc::new([tempfile::tempfile()?]), workload, pattern, 0).run(&gate, false, Some(7))
}

#[test]
fn requests_go_in_batches_and_a_sync_follows_its_writes() {
    let io = run(Workload { iodepth: 4, ..Workload::default() }, &[10; 12]).unwrap().io;
    assert_eq!((io.ops, io.bytes, io.submits, io.syncs), (12, 120, 3, 0));
    let io =
        run(Workload { iodepth: 4, rw: Rw::Write, fdatasync: Some(3), ..Workload::default() }, &[10; 12]).unwrap().io;
    assert_eq!((io.written_bytes, io.submits, io.syncs), (120, 4, 3));
}

#[test]
fn a_full_batch_is_submitted_before_the_queue_is_full() {
    for (batch, submits) in [(1, 12), (3, 6)] {
        let io = run(Workload { iodepth: 4, iodepth_batch: Some(batch), ..Workload::default() }, &[10; 12]).unwrap().io;
        assert_eq!((io.ops, io.submits), (12, submits));
    }
}

#[test]
fn latency_counts_the_time_overdue() {
    // No engine keeps up with one request a nanosecond, so each is later than the one before.
    let tally = run(Workload { rate: Some(RateLimit::RequestsPerS(1_000_000_000)), ..Workload::default() }, &[10; 100])
        .unwrap();
    assert!(tally.latency.sum_ns > tally.io.in_flight_ns);
    let tally = run(Workload::default(), &[10; 100]).unwrap();
    assert_eq!(tally.latency.sum_ns, tally.io.in_flight_ns);
    assert_eq!(tally.request_ns, tally.io.in_flight_ns / 100);
}

#[test]
fn a_request_that_outlasts_its_window_is_timed_but_not_counted() {
    for rw in [Rw::Read, Rw::Write] {
        let tally = run_with(Workload { rw, ..Workload::default() }, &[10], |gate| gate.set_counting(false)).unwrap();
        assert_eq!((tally.io.ops, tally.latency.count(), tally.audit.ops), (0, 1, 1));
    }
}

#[test]
fn a_failure_names_its_place_and_cause() {
    let failure =
        |rw, result: i32| run(Workload { rw, ..Workload::default() }, &[10, result.into()]).unwrap_err().to_string();
    assert!(failure(Rw::Read, -libc::EIO).starts_with("cannot read at byte 10 of disk: Input/output error"));
    assert!(failure(Rw::Read, 4).starts_with("a read at byte 10 of disk gave 4 of 10 bytes"));
    assert!(failure(Rw::Write, -libc::ENOSPC).ends_with("free some space, or lower --size"));
}

#[test]
fn each_kind_of_sync_keeps_its_own_count_and_is_timed() {
    let tally =
        run(Workload { rw: Rw::Write, fdatasync: Some(3), fsync: Some(4), ..Workload::default() }, &[10; 13]).unwrap();
    assert_eq!((tally.io.syncs, tally.sums.sync_latency.count()), (3 + 4, 7));
    let job = &tally.sums.jobs[&7];
    assert_eq!((job.ops, job.writes, job.bytes, job.latency.count(), job.sync_latency.count()), (13, 13, 130, 13, 7));
}

#[test]
fn a_pause_empties_the_queue_after_its_number_of_requests() {
    let io = run(Workload { iodepth: 8, think: Some(Think { ns: 1, blocks: 3 }), ..Workload::default() }, &[10; 12])
        .unwrap()
        .io;
    assert_eq!((io.submits, io.timers), (4, 3));
}
