//! What each of a group's jobs did.

use super::{REACHED_SHARE, latency};
use crate::analysis::estimates::divide;
use crate::analysis::rounds::Rounds;
use crate::model::job::{JobCounts, JobReport, Sums};
use crate::model::load::Job;

pub fn main_sums<'a>(rounds: &Rounds<'a>) -> &'a Sums {
    if rounds.has_hogs() { &rounds.point.loaded_sums } else { &rounds.point.alone_sums }
}

pub fn of(rounds: &Rounds<'_>) -> Vec<JobReport> {
    let (main, alone, nothing) = (main_sums(rounds), &rounds.point.alone_sums, JobCounts::default());
    let per_s = |count: u64, sums: &Sums| divide(count as f64 * 1e9, sums.length_ns as f64);
    let report = |(number, job): (u32, &Job)| {
        let [own, by_itself] = [main, alone].map(|sums| sums.jobs.get(&number).unwrap_or(&nothing));
        JobReport {
            name: job.name.clone(),
            workload: job.requests.workload.clone(),
            ops: own.ops,
            iops: per_s(own.ops, main),
            bytes_per_s: per_s(own.bytes, main),
            read_share: divide(own.ops.saturating_sub(own.writes) as f64, own.ops as f64),
            latency_us: latency(&own.latency),
            sync_latency_us: latency(&own.sync_latency),
            alone_iops: per_s(by_itself.ops, alone),
            alone_latency_us: latency(&by_itself.latency),
            alone_sync_latency_us: latency(&by_itself.sync_latency),
        }
    };
    (0..).zip(rounds.point.load.jobs()).map(report).collect()
}

/// The rate that a job was given, if it fell short. Random arrivals scatter by the square root of their count.
pub fn missed_rate(job: &JobReport, number: u32, rounds: &Rounds<'_>) -> Option<u64> {
    // One that rests has its rate only in its turns.
    main_sums(rounds).jobs.get(&number).filter(|counts| !counts.has_rested)?;
    let due = job.workload.requests_per_s()? * main_sums(rounds).length_ns as f64 / 1e9;
    let by_chance = if job.workload.poisson { 3.0 * due.sqrt() } else { 0.0 };
    let by_phase = (rounds.main().len() * job.workload.numjobs as usize) as f64;
    job.workload.rate_iops().filter(|_| job.ops as f64 + by_phase + by_chance < REACHED_SHARE * due)
}
