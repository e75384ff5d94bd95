//! Small appends, each made durable, as a database's log does. Unlike the other phases it goes on until it is stopped.

use std::os::unix::fs::FileExt;

use anyhow::Result;

use crate::load::pool::{Gate, Job};
use crate::load::tally::LatencyRecorder;
use crate::load::{Stop, Tally, Target, WorkerPool};
use crate::model::Cpu;
use crate::model::workload::Workload;
use crate::sys::clock::now_ns;

pub fn spawn(target: &Target, workload: &Workload, cpus: &[Cpu], stop: &Stop) -> Result<WorkerPool> {
    let (file, log_bytes, bytes) = (target.open_for(workload)?, target.size(), workload.bs);
    let (mut entry, mut latency, mut end) = (vec![0; bytes as usize], LatencyRecorder::default(), 0);
    fastrand::fill(&mut entry);
    let mut commit = move |gate: &Gate| {
        let mut tally = Tally::default();
        while gate.is_running() {
            // A full log starts afresh, as a database would start a new segment.
            if end + bytes > log_bytes {
                file.set_len(0)?;
                end = 0;
            }
            let start_ns = now_ns();
            file.write_all_at(&entry, end)?;
            file.sync_data()?;
            end += bytes;
            (tally.audit.ops, tally.audit.written_bytes) = (tally.audit.ops + 1, tally.audit.written_bytes + bytes);
            tally.io.ops += u64::from(gate.is_counting());
            if gate.is_timing() {
                latency.record(now_ns() - start_ns, 1);
            }
        }
        (tally.io.syncs, tally.io.bytes, tally.io.written_bytes) =
            (tally.io.ops, tally.io.ops * bytes, tally.io.ops * bytes);
        Ok(Tally { latency: latency.take(), ..tally })
    };
    let mut pool = WorkerPool::default();
    pool.spawn(cpus.to_vec(), stop, move || {
        let job: Job = Box::new(move |gate, _| {
            commit(gate).map_err(|error| super::failure(crate::model::kinds::Phase::Commit, &error))
        });
        Ok((job, ()))
    })?;
    Ok(pool)
}
