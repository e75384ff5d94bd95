//! Joins the slices of a load that ends by itself into windows that can be compared.

use std::collections::BTreeMap;

use crate::model::experiment::{CpuWindow, Experiment, HogCounts, Role, Window};
use crate::model::units::MIB;
use crate::model::work::{Program, WRITEBACK_FLOOR_BYTES};

/// The most parts that a run is cut into, to see how the hogs' speed wandered.
const BLOCKS: usize = 4;
/// A quiet slice in which more is written each second holds other people's writeback.
const CALM_BYTES_PER_S: f64 = 10.0 * MIB as f64;
/// Processes that outlive a command spoil a quiet slice if they use this share of a CPU in it.
const LEFTOVER_SHARE: f64 = 0.01;

/// One run of a load. Each window is the sum of its slices.
pub struct Execution<'a> {
    pub round: u32,
    pub quiet_slices: Vec<&'a Window>,
    pub quiet: Option<Window>,
    /// Where others wrote in the quiet slices, the nearest in which they did not. A flush takes their writes too, at
    /// a pace of its own, so a baseline that has them cannot cancel them.
    pub calm: Option<Window>,
    /// The quiet slices before the load, and those after it.
    pub ends: Option<(Window, Window)>,
    pub during: Option<Window>,
    pub blocks: Vec<Window>,
    /// Only the slices in which something was written, since a wait for writeback adds nothing but noise.
    pub aftermath: Option<Window>,
    pub set_aside: usize,
}

fn add_counts<K: Ord + Clone>(sum: &mut BTreeMap<K, u64>, more: &BTreeMap<K, u64>) {
    more.iter().for_each(|(key, count)| *sum.entry(key.clone()).or_default() += count);
}

fn add_cpu(sum: &mut CpuWindow, more: &CpuWindow) {
    sum.times = sum.times.zip(more.times).map(|(sum, more)| sum.plus(&more));
    sum.hog = sum.hog.zip(more.hog).map(|(sum, more)| HogCounts {
        count: sum.count + more.count,
        running_ns: sum.running_ns + more.running_ns,
        stalled_ns: sum.stalled_ns + more.stalled_ns,
        gaps: sum.gaps + more.gaps,
    });
}

/// The windows must have the same CPUs.
fn join(windows: &[&Window]) -> Option<Window> {
    let (&first, rest) = windows.split_first()?;
    let mut sum = first.clone();
    for more in rest {
        sum.length_ns += more.length_ns;
        sum.io_cpu_ns += more.io_cpu_ns;
        (sum.io, sum.audit) = (sum.io.plus(&more.io), sum.audit.plus(&more.audit));
        sum.cpus.iter_mut().zip(&more.cpus).for_each(|(sum, more)| add_cpu(sum, more));
        sum.all_times = sum.all_times.zip(more.all_times).map(|(sum, more)| sum.plus(&more));
        // Beside one of iotoll's own loads, a slice has none.
        sum.traffic = sum.traffic.zip(more.traffic).map(|(sum, more)| sum.plus(&more));
        if let Some((sum, more)) = sum.tasks.as_mut().zip(more.tasks.as_ref()) {
            sum.add(more);
        }
        if let Some((sum, more)) = sum.trace.as_mut().zip(more.trace.as_ref()) {
            sum.add(more);
        }
        if let Some((sum, more)) = sum.interrupts.as_mut().zip(more.interrupts.as_ref()) {
            sum.length_ns += more.length_ns;
            add_counts(&mut sum.all, &more.all);
            add_counts(&mut sum.device, &more.device);
        }
    }
    Some(sum)
}

fn writing(slices: &[&Window], dirty_before: Option<u64>) -> Vec<bool> {
    let mut previous = (dirty_before, true);
    let flags = slices.iter().map(|slice| {
        let moved =
            slice.dirty_bytes.zip(previous.0).is_some_and(|(now, then)| now.abs_diff(then) > WRITEBACK_FLOOR_BYTES);
        let busy = moved || slice.io.ops > 0;
        // The slice after a busy one holds its late cost.
        std::mem::replace(&mut previous, (slice.dirty_bytes, busy)).1 || busy
    });
    flags.collect()
}

impl Execution<'_> {
    /// What the aftermath is set against.
    pub fn late_baseline(&self) -> Option<&Window> {
        self.calm.as_ref().or(self.quiet.as_ref())
    }
}

fn is_calm(slice: &Window) -> bool {
    slice.traffic.is_none_or(|traffic| slice.per_s(traffic.bytes.written) < CALM_BYTES_PER_S)
}

/// The two calm quiet slices that are nearest to an aftermath.
fn calm_near(aftermath: &Window, all: &[&Window]) -> Option<Window> {
    let is_sound = |slice: &Window| slice.disturbance.is_none() && slice.has_cpus_of(aftermath);
    let mut calm = Vec::from_iter(all.iter().copied().filter(|s| s.role == Role::Quiet && is_sound(s) && is_calm(s)));
    calm.sort_by_key(|slice| slice.start_ns.abs_diff(aftermath.start_ns));
    join(&calm[..calm.len().min(2)])
}

/// `all` are the slices of its point.
fn execution<'a>(slices: &[&'a Window], all: &[&Window]) -> Execution<'a> {
    let is_sound = |slice: &&Window| slice.disturbance.is_none() && slice.has_cpus_of(slices[0]);
    let with_role = |roles: &[Role]| -> Vec<&'a Window> {
        slices.iter().copied().filter(is_sound).filter(|slice| roles.contains(&slice.role)).collect()
    };
    let (mut quiet_slices, after) = (with_role(&[Role::Quiet]), with_role(&[Role::Aftermath]));
    // A load that failed or was interrupted has not said what it did.
    let last = slices.iter().find(|slice| slice.load_ended);
    // The work of what the command left running would be subtracted from its cost.
    if let Some(last) = last.filter(|last| last.exit.is_some_and(|exit| exit.left_running > 0)) {
        quiet_slices.retain(|quiet| quiet.start_ns < last.start_ns || quiet.share(quiet.io_cpu_ns) < LEFTOVER_SHARE);
    }
    // A phase says what it did only once, for all of its slices, so none of them can be left out.
    let is_whole =
        last.is_some_and(|last| last.exit.is_some() || slices.iter().all(|s| s.role.is_baseline() || is_sound(s)));
    let loaded = if is_whole { with_role(&[Role::Loaded, Role::Alone]) } else { Vec::new() };
    let (early, late) =
        quiet_slices.split_at(quiet_slices.partition_point(|q| last.is_some_and(|l| q.start_ns < l.start_ns)));
    let flags = writing(&after, last.and_then(|last| last.dirty_bytes));
    let aftermath =
        join(&after.iter().zip(flags).filter_map(|(&slice, flag)| flag.then_some(slice)).collect::<Vec<_>>());
    let (quiet, mut during) = (join(&quiet_slices), join(&loaded));
    if let Some(during) = &mut during {
        // The requests of a command are the disks' own count, which has its writeback late and other people's too.
        let length_ns = during.length_ns + aftermath.as_ref().map_or(0, |window| window.length_ns);
        let foreign = quiet.as_ref().map_or(0.0, |quiet| quiet.share(quiet.io.ops) * length_ns as f64);
        during.io.ops =
            (during.io.ops + aftermath.as_ref().map_or(0, |w| w.io.ops)).saturating_sub(foreign.round() as u64);
    }
    let was_flushed = || all.iter().any(|slice| slice.exit.is_some_and(|exit| exit.dirtied_bytes > Some(0)));
    let needs_calm = !quiet_slices.iter().all(|slice| is_calm(slice)) && was_flushed();
    Execution {
        round: slices[0].round,
        calm: aftermath.as_ref().filter(|_| needs_calm).and_then(|aftermath| calm_near(aftermath, all)),
        ends: join(early).zip(join(late)),
        blocks: loaded
            .chunks(loaded.len().div_ceil(BLOCKS).max(2))
            .filter(|block| block.len() > 1)
            .filter_map(join)
            .collect(),
        set_aside: slices.iter().filter(|slice| !is_sound(slice)).count(),
        quiet_slices,
        quiet,
        during,
        aftermath,
    }
}

/// Those of one point. A command that was paused has only its aftermaths here; the rest of it is ordinary rounds.
pub fn of(record: &Experiment, point: usize) -> Vec<Execution<'_>> {
    let slices: Vec<&Window> = record.windows.iter().filter(|window| window.point == point).collect();
    let rounds = slices.chunk_by(|a, b| a.round == b.round).filter(|slices| match record.program {
        Program::Rounds => false,
        Program::Once { .. } => true,
        Program::Paused { .. } => slices[0].role == Role::Aftermath,
    });
    rounds.map(|round| execution(round, &slices)).collect()
}
