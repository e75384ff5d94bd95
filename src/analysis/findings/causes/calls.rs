//! Causes in how a program calls the kernel.

use crate::analysis::findings::case::{Case, Cause, Claim, Scope, about, each, size};
use crate::analysis::findings::part::Part;
use crate::model::doings::Doing::*;
use crate::model::finding::{Code, Trial};
use crate::model::units::KIB;
use crate::model::watch::cost::Amount;

pub const SMALL_CALLS: Cause = Cause { code: Code::SmallCalls, scope: Scope::Program, judge: small_calls };

fn small_calls<'a>(case: &Case<'a>) -> Option<Claim<'a>> {
    let bytes_a_call = |part: &Part<'_>| {
        let cost = part.cost();
        each(cost.asked_read_bytes.sum() + cost.asked_written_bytes.sum(), cost.calls.sum())
    };
    // A program may write its log in small calls, and its data in large ones.
    let files = case.free.split(|key| key.object.file.clone());
    let small = |direction| {
        let mut found = Part::default();
        for file in files.values() {
            let calls = file.doing(&[direction]);
            // No buffer helps where each file is that small, or where reads only find its end.
            let is_long_file = calls.cost().calls.sum() >= 4.0 * file.doing(&[LookUp]).cost().calls.sum();
            if is_long_file && bytes_a_call(&calls).is_some_and(|bytes| (0.9..=KIB as f64).contains(&bytes)) {
                found = found.plus(&calls.not_doing(&[Fill]));
            }
        }
        found
    };
    let [reads, writes] = [Read, Write].map(small);
    let is_writing = writes.ns() >= reads.ns();
    let main = if is_writing { &writes } else { &reads };
    let rows = reads.clone().plus(&writes);
    (case.share(&rows) >= 0.25).then_some(())?;
    let bytes = bytes_a_call(main)?;
    let per_s = case.asked_per_s(main.cost().calls).filter(|&per_s| per_s >= 1000.0)?;
    let (verb, preposition) = if is_writing { ("writes", "to") } else { ("reads", "from") };
    let seen = format!(
        "{} {verb} {} at a time{}, {} times a second",
        case.who(main),
        size(bytes),
        case.place(preposition, main),
        about(per_s)
    );
    let cure = if is_writing {
        "Buffer them into writes of 64 KiB. A crash would lose what is in the buffer."
    } else {
        "Read 64 KiB at a time into a buffer, or map the file if the reads are scattered. That takes some memory."
    };
    let claim = Claim { trial: Some(Trial::CallSize(bytes.round() as u64)), ..Claim::new(rows, seen, cure) };
    Some(claim.figure("bytes_per_call", bytes).figure("calls_per_s", per_s))
}

pub const FREQUENT_SYNCS: Cause = Cause { code: Code::FrequentSyncs, scope: Scope::Program, judge: frequent_syncs };

/// Processes that sync one file side by side are a server's clients, whose commits it already groups.
fn may_be_group_commit(syncing: &Part<'_>, ended_processes: f64) -> bool {
    // A process for each commit is no server.
    if ended_processes >= 0.1 * syncing.cost().syncs.sum().max(1.0) {
        return false;
    }
    // Processes lose their names in the history, and in a watch if they are very brief.
    let unnamed = syncing.that(|key| key.owner.cgroup.is_some() && key.owner.pid.is_none());
    if unnamed.share_of(syncing) >= 0.5 {
        return true;
    }
    let file = syncing.main(0.0, |key| key.object.file.clone());
    let processes = syncing.that(|key| key.object.file == file).split(|key| key.owner.pid);
    let times = Vec::from_iter(processes.values().map(Part::ns));
    let largest = times.iter().copied().fold(0.0, f64::max);
    times.len() >= 4 && largest < 0.5 * times.iter().sum::<f64>()
}

fn frequent_syncs<'a>(case: &Case<'a>) -> Option<Claim<'a>> {
    let syncing = case.showing(&[Sync], 0.05)?;
    let cost = case.all.cost();
    // The writes that a sync causes end in interrupts, which can cost more than the call.
    let is_writer = cost.written_bytes.sum() >= cost.read_bytes.sum();
    case.showing(if is_writer { &[Sync, Request] } else { &[Sync] }, 0.2)?;
    // With O_SYNC or O_DSYNC, each write is one.
    let writes = case.all.doing(&[Write]);
    let writes_sync = writes.doing(&[Sync]).share_of(&syncing) >= 0.5;
    let syncs = if writes_sync { writes.cost().calls } else { cost.syncs };
    let flushes = case.seen.settings.flushes.filter(|_| syncs.sum() == 0.0);
    let per_s = case.asked_per_s(flushes.map_or(syncs, |count| Amount::exact(count as f64)));
    let per_s = per_s.filter(|&per_s| per_s >= 50.0)?;
    // What is written through a mapping is in no call.
    let asked_per_s = case.asked_per_s(cost.asked_written_bytes).filter(|&bytes| bytes > 0.0);
    let bytes = asked_per_s.unwrap_or(case.per_s(cost.written_bytes)) / per_s;
    let reaches_disk = case.per_s(cost.written_bytes) / per_s;
    (bytes <= 32.0 * KIB as f64 && reaches_disk <= 256.0 * KIB as f64).then_some(())?;
    (!may_be_group_commit(&syncing, cost.ended_processes.sum())).then_some(())?;

    // The writes, the journal's files and the interrupts all come with each commit.
    let mut rows = case.free.not_doing(&[Read, Map, Exit]);
    if cost.syncs.sum() >= 0.8 * case.seen.total.syncs.sum() {
        rows = rows.plus(&case.unowned.doing(&[Journal]));
    }
    let seen = format!(
        "{} syncs{}{} {} times a second, once for every {} written",
        case.who(&syncing),
        case.place("", &syncing),
        if flushes.is_some() { ", which flushes the disk" } else { "" },
        about(per_s),
        size(bytes)
    );
    let cure = "Commit many records with one sync: batch them in a transaction, or use a write-ahead log. \
                A crash would lose the open batch.";
    let claim = Claim { culprit: Some(syncing), ..Claim::new(rows, seen, cure) };
    let [rate, ratio] =
        if flushes.is_some() { ["flushes_per_s", "bytes_per_flush"] } else { ["syncs_per_s", "bytes_per_sync"] };
    Some(claim.figure(rate, per_s).figure(ratio, bytes))
}

pub const PATH_LOOKUPS: Cause = Cause { code: Code::PathLookups, scope: Scope::Program, judge: path_lookups };

fn path_lookups<'a>(case: &Case<'a>) -> Option<Claim<'a>> {
    let rows = case.free.doing(&[LookUp]).not_doing(&[Create, Exit]);
    let share = case.share(&rows);
    let moving = case.all.doing(&[Read, Write, Copy, Create]);
    (share >= 0.5 && case.share(&moving) < 0.3).then_some(())?;
    let cost = case.all.cost();
    let calls = rows.cost().calls;
    let bytes = each(cost.asked_read_bytes.sum() + cost.asked_written_bytes.sum(), calls.sum());
    bytes.map_or(share >= 0.7, |bytes| bytes < 256.0).then_some(())?;
    let per_s = case.asked_per_s(calls).filter(|&per_s| per_s > 0.0);
    let rate = per_s.map_or(String::new(), |per_s| format!(" {} times a second", about(per_s)));
    let seen = format!(
        "{} opens, lists or looks up files{}{rate}, and reads next to nothing",
        case.who(&rows),
        case.place("at", &rows)
    );
    let cure = "Narrow the walk, keep files open, or wait for changes with inotify instead of polling. \
                What is remembered can go stale.";
    Some(Claim::new(rows, seen, cure).figure("lookups_per_s", per_s).figure("bytes_per_lookup", bytes))
}

pub const REMAPPING: Cause = Cause { code: Code::Remapping, scope: Scope::Program, judge: remapping };

fn remapping<'a>(case: &Case<'a>) -> Option<Claim<'a>> {
    let rows = case.free.doing(&[Map, Unmap]).not_doing(&[Read, Write, Copy, Fill, Exit]);
    let unmapping = rows.doing(&[Unmap]).share_of(&rows);
    // Programs that start and end fault their own code in, and leave the unmapping to their exit.
    let is_cached = case.share(&case.all.doing(&[Fill, Request])) < 0.1;
    let has_files = case.share(&rows.doing(&[Map])) >= 0.1;
    (case.share(&rows) >= 0.6 && unmapping >= 0.1 && is_cached && has_files).then_some(())?;
    let faults_per_s = Some(case.per_s(case.all.cost().faults)).filter(|&per_s| per_s > 0.0);
    let rate = faults_per_s.map_or(String::new(), |per_s| format!(", with {} faults a second", about(per_s)));
    let seen = format!("{} maps and unmaps cached pages{}{rate}", case.who(&rows), case.place("of", &rows));
    let cure = "Keep the mapping instead of calling mmap and munmap each time, or use read. \
                A kept mapping holds its page tables.";
    Some(Claim::new(rows, seen, cure).figure("faults_per_s", faults_per_s).figure("unmapping_share", unmapping))
}
