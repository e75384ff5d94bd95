//! The same evidence for a load that iotoll ran: rows from a point's stacks, with the counts that its windows have.

use super::stacks::{self, Stack};
use crate::analysis::rounds::Rounds;
use crate::model::doings::Doing;
use crate::model::experiment::{Role, Window};
use crate::model::finding::Finding;
use crate::model::report::PointReport;
use crate::model::target::TargetKind;
use crate::model::trace::MachineCounts;
use crate::model::units::KIB;
use crate::model::watch::Slice;
use crate::model::watch::cost::{Amount, Cost};
use crate::model::watch::rows::{Key, Mount, Object, Owner};
use crate::model::work::Calls;
use crate::model::workload::{Rw, Workload};

/// A command's counts include pipes, sockets and all its programs. They are taken for its main program's files if
/// those have this share of the time of such calls.
const MOST_SHARE: f64 = 0.8;

fn sum(windows: &[&Window], count: impl Fn(&Window) -> u64) -> Amount {
    Amount::exact(windows.iter().map(|window| count(window) as f64).sum())
}

fn object(point: &PointReport) -> Object {
    let Some(target) = point.load.target() else { return Object::default() };
    let file = (target.kind != TargetKind::AllDisks).then(|| target.path.as_str().into());
    let mount = file.clone().zip(target.filesystem.as_deref());
    Object {
        disk: if let [disk] = &target.device.disks[..] { Some(disk.as_str().into()) } else { None },
        mount: mount.map(|(path, fs_type)| Mount { path, fs_type: fs_type.into(), volume: None }),
        file,
    }
}

/// What iotoll's own workers asked for, and what reached the disks.
fn counts_of_workers(windows: &[&Window], workload: Option<&Workload>) -> Vec<(Doing, Cost)> {
    let ops = sum(windows, |window| window.io.ops).sum();
    let bytes = sum(windows, |window| window.io.bytes).sum();
    let written = sum(windows, |window| window.io.written_bytes).sum();
    let syncs = sum(windows, |window| window.io.syncs);
    // A phase may count files or commits.
    let calls = if workload.is_some_and(|workload| ops * workload.bs as f64 == bytes) { ops } else { 0.0 };
    let calls_for = |part: f64| Amount::exact(calls * part / bytes.max(1.0));
    let disks = |window: &Window| window.audit.disks.unwrap_or_default();
    let requests = sum(windows, |window| disks(window).ops);
    let is_small_scan = workload.is_some_and(|it| it.rw == Rw::Read && it.bs <= 16 * KIB && it.aspects().is_empty());
    let traffic = Cost {
        requests,
        read_bytes: sum(windows, |window| disks(window).read_bytes),
        written_bytes: sum(windows, |window| disks(window).written_bytes),
        adjacent_reads: if is_small_scan { requests } else { Amount::default() },
        ..Cost::default()
    };
    let read = bytes - written;
    vec![
        (Doing::Read, Cost { calls: calls_for(read), asked_read_bytes: Amount::exact(read), ..Cost::default() }),
        (
            Doing::Write,
            Cost { calls: calls_for(written), asked_written_bytes: Amount::exact(written), ..Cost::default() },
        ),
        (Doing::Sync, Cost { calls: syncs, syncs, ..Cost::default() }),
        (Doing::Request, traffic),
    ]
}

fn counts_of_command(
    rounds: &Rounds<'_>,
    windows: &[&Window],
    stacks: &[Stack<'_>],
    program: &str,
) -> Vec<(Doing, Cost)> {
    let traffic = |window: &Window| window.traffic.unwrap_or_default();
    let traffic = Cost {
        requests: sum(windows, |window| traffic(window).reads + traffic(window).writes),
        read_bytes: sum(windows, |window| traffic(window).bytes.read),
        written_bytes: sum(windows, |window| traffic(window).bytes.written),
        ..Cost::default()
    };
    let exits = rounds.all.iter().filter_map(|window| window.exit?.calls);
    let Calls { reads, read_bytes, writes, written_bytes } =
        exits.fold(Calls::default(), |sum, calls| sum.combine(calls, u64::saturating_add));
    let is_on_files = |doing| {
        let calls = stacks.iter().filter(|stack| stack.doings.has(doing));
        let own = calls.clone().filter(|stack| stack.thread == program && stacks::is_io(stack));
        own.map(|stack| stack.ns as f64).sum::<f64>() > MOST_SHARE * calls.map(|stack| stack.ns as f64).sum::<f64>()
    };
    let exact = |count: u64| Amount::exact(count as f64);
    let calls = [
        (Doing::Read, Cost { calls: exact(reads), asked_read_bytes: exact(read_bytes), ..Cost::default() }),
        (Doing::Write, Cost { calls: exact(writes), asked_written_bytes: exact(written_bytes), ..Cost::default() }),
    ];
    calls.into_iter().filter(|&(doing, _)| is_on_files(doing)).chain([(Doing::Request, traffic)]).collect()
}

/// `None` unless it was traced.
pub fn of_point(rounds: &Rounds<'_>, point: &PointReport) -> Option<Vec<Finding>> {
    let period_ns = rounds.record.sample_period_ns()?;
    let has_stacks =
        |window: &&Window| window.trace.is_some() && !window.role.is_baseline() && window.disturbance.is_none();
    let windows = Vec::from_iter(rounds.all.iter().copied().filter(has_stacks));
    // What a run leaves for later counts towards the time for which it ran.
    let running = windows.iter().filter(|window| window.role != Role::Aftermath);
    let length_ns = running.flat_map(|window| &window.trace).map(|trace| trace.length_ns).fold(0, u64::saturating_add);
    let stacks = stacks::parse(&point.stacks);
    let program = stacks::main_program(&stacks);
    let object = object(point);
    let mut seen = Slice { length_ns, period_ns, counted_ns: length_ns, ..Slice::default() };
    stacks::add_rows(&mut seen, &stacks, program, &object);

    let machine = windows.iter().filter_map(|window| window.trace.as_ref()?.machine).reduce(MachineCounts::plus);
    let mut counts = match program {
        Some(program) if point.load.is_command() => counts_of_command(rounds, &windows, &stacks, program),
        _ => counts_of_workers(&windows, point.load.workload()),
    };
    if let Some(machine) = machine {
        seen.settings.refaulted_bytes = Some(machine.refaulted_bytes);
        seen.settings.flushes = point.load.is_command().then_some(machine.flushes);
        counts.push((Doing::Map, Cost { faults: Amount::exact(machine.faults as f64), ..Cost::default() }));
    }
    for (doing, cost) in counts {
        let owner = Owner { program: program.map(Into::into), ..Owner::default() };
        seen.bill(Key { owner, object: object.clone(), doings: doing.into() }, &cost);
    }
    // A setting in which the layers of a device differ lists them all.
    let settings = point.settings.iter().filter(|(_, value)| !value.contains(' '));
    let queue = settings.map(|(name, value)| (name.clone(), value.clone())).collect();
    seen.settings.disks.extend(object.disk.map(|disk| (disk, queue)));
    let options = point.settings.get("mount options").cloned();
    seen.settings.mounts.extend(object.mount.map(|mount| mount.path).zip(options));
    let of_io = Vec::from_iter(stacks.into_iter().filter(stacks::is_io));
    Some(if length_ns == 0 { Vec::new() } else { super::of_rows(&seen, &of_io, true) })
}
