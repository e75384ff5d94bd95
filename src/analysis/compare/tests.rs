//! Separate simulated runs, each with a cost of its own.

use super::compare;
use crate::analysis::tests::*;
use crate::measure::sim::{Stranger, stream};
use crate::model::comparison::{Comparison, DoubtReason};
use crate::model::experiment::Experiment;
use crate::model::figures::{Basis, Verdict};
use crate::model::record::Record;
use crate::model::shape::RateLimit;
use crate::model::work::Program;
use crate::model::workload::{EngineKind, Workload};

/// Runs whose cost is `factor` times the usual, and scatters between runs by 8 %.
pub fn side(workload: &Workload, factor: f64, runs: u64, seed: u64) -> Vec<(String, Record)> {
    runs_of(workload, (0..runs).map(|_| factor), seed)
}

fn runs_of(workload: &Workload, factors: impl Iterator<Item = f64>, seed: u64) -> Vec<(String, Record)> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let run = |(number, factor): (usize, f64)| {
        let luck = 1.0 + 0.08 * ((0..12).map(|_| rng.f64()).sum::<f64>() - 6.0);
        let cost =
            Cost { io_threads: 0.2 * factor * luck, interrupts: 0.1 * factor * luck, iops: 5000.0, ..Cost::default() };
        let world = World { points: vec![(stream(workload.clone()), cost)], ..World::with(cost) };
        (format!("{seed}-{number}.json"), world.record(rng.u64(..)).into())
    };
    factors.enumerate().map(run).collect()
}

fn compared(factor: f64, runs: u64, seed: u64) -> Comparison {
    let workload = Workload::default();
    compare(&side(&workload, 1.0, runs, 2 * seed), &side(&workload, factor, runs, 2 * seed + 1), 0.08, Some(0.1))
        .unwrap()
}

#[test]
fn the_change_is_covered_by_its_interval() {
    for runs in [1, 3] {
        let changes = (0..300).map(|seed| compared(1.2, runs, seed).points[0].changes[0].relative_share.unwrap());
        let covered = changes.filter(|change| (change.low..change.high).contains(&0.2)).count();
        assert!((279..300).contains(&covered), "{covered} of 300");
    }
}

#[test]
fn the_gate_catches_half_as_much_again_and_spares_the_same() {
    let count =
        |factor, runs, verdict| (0..100).filter(|&seed| compared(factor, runs, seed).verdict == Some(verdict)).count();
    assert!(count(1.0, 1, Verdict::Fail) <= 1 && count(1.5, 3, Verdict::Fail) >= 95);
    assert!(count(0.7, 3, Verdict::Pass) >= 95 && count(1.1, 1, Verdict::TooNoisy) >= 90);
}

/// Each letter is a run, in order of time. The machine's own cost drifts twofold from one pair to another.
fn in_order(order: &str, factor: f64, seed: u64) -> Comparison {
    let [a, b] = [('A', 1.0, 2 * seed), ('B', factor, 2 * seed + 1)].map(|(letter, factor, seed)| {
        let minutes = || order.match_indices(letter).map(|(minute, _)| minute);
        let factors = minutes().map(|minute| factor * [1.0, 0.6, 1.2, 0.8][minute / 2]);
        let mut runs = runs_of(&Workload::default(), factors, seed);
        for ((_, record), minute) in runs.iter_mut().zip(minutes()) {
            let Record::Experiment(record) = record else { unreachable!() };
            record.started = format!("2001-02-03T04:{minute:02}:00Z");
        }
        // A shell lists files by name, not by time.
        runs.rotate_left(usize::from(letter == 'B'));
        runs
    });
    compare(&a, &b, 0.08, Some(0.1)).unwrap()
}

#[test]
fn only_sides_that_took_turns_are_paired() {
    let orders = ["ABAB", "BAABBA", "AB", "AABB", "ABABA", "ABAABB"];
    assert_eq!(orders.map(|order| in_order(order, 1.0, 0).paired), [true, true, false, false, false, false]);
    assert!(!compared(1.0, 3, 0).paired, "runs that started together have no order");
}

#[test]
fn drift_cancels_between_sides_that_took_turns() {
    let trials = |factor, count| (0..count).map(move |seed| in_order("ABABABAB", factor, seed));
    let costlier: Vec<Comparison> = trials(1.5, 600).collect();
    let changes = costlier.iter().map(|found| found.points[0].changes[0].relative_share.unwrap());
    let covered = changes.filter(|change| (change.low..change.high).contains(&0.5)).count();
    let caught = costlier.iter().filter(|found| found.verdict == Some(Verdict::Fail)).count();
    assert!((552..=588).contains(&covered) && caught >= 570, "of 600, {covered} covered, {caught} caught");
    assert!(trials(1.0, 100).all(|found| found.verdict != Some(Verdict::Fail)));
}

#[test]
fn other_means_are_listed_and_other_work_is_refused() {
    let against =
        |other: Workload| compare(&side(&Workload::default(), 1.0, 1, 0), &side(&other, 1.0, 1, 1), 0.08, None);
    let found = against(Workload { ioengine: EngineKind::IoUring, iodepth: 8, ..Workload::default() }).unwrap();
    let listed: Vec<_> = found.differences.iter().map(|d| (&*d.what, &*d.a, &*d.b)).collect();
    assert_eq!(listed, [("engine", "psync", "io_uring"), ("depth", "1", "8")]);
    let refusal =
        against(Workload { bs: 4096, rate: Some(RateLimit::RequestsPerS(9)), ..Workload::default() }).unwrap_err();
    assert_eq!(refusal, "1-0.json did other work: block size 1 MiB against 4 KiB, rate none against 9 IOPS");
}

fn against(a: Experiment, b: Experiment) -> Comparison {
    compare(&[("a".into(), a.into())], &[("b".into(), b.into())], 0.01, Some(0.5)).unwrap()
}

#[test]
fn both_sides_come_from_one_line_of_the_ledger() {
    let run = |slowdown, noise| {
        let cost = Cost { io_threads: 0.05, slowdown, iops: 1000.0, ..Cost::default() };
        World { noise, ..runs::command(Program::Once { repeats: 1 }, 2.0, cost) }.record(1)
    };
    let (a, b) = (run(0.1, 0.0), run(0.0, 0.08));
    assert_eq!(
        [&a, &b].map(|record| analyse(record).points[0].toll.as_ref().unwrap().basis),
        [Basis::Total, Basis::Taken]
    );
    let point = against(a, b).points.remove(0);
    assert_eq!((point.basis, point.changes[0].metric), (Basis::Taken, crate::model::comparison::Metric::CpuS));
    assert_near(Some(point.changes[0].a), 0.1, 1e-4);
}

#[test]
fn the_gate_does_not_pass_a_run_that_it_cannot_vouch_for() {
    let sound = World { noise: 0.002, ..World::with(mixed()) };
    let judged = |a: &World, b: Experiment| {
        let found = against(a.record(0), b);
        (found.verdict.unwrap(), Vec::from_iter(found.doubts.iter().map(|doubt| (doubt.file.clone(), doubt.reason))))
    };
    let refused = |reason| (Verdict::TooNoisy, vec![("b".to_owned(), reason)]);
    assert_eq!(judged(&sound, sound.record(1)), (Verdict::Pass, Vec::new()));
    assert_eq!(judged(&sound, World { from_device: 0.0, ..sound.clone() }.record(1)), refused(DoubtReason::NotOnDisk));
    let stranger = Some(Stranger { name: "dd", during_s: 0.0..99.0, cores: 0.01, iops: 9900.0, kept_share: 0.1 });
    assert_eq!(judged(&sound, World { stranger, ..sound.clone() }.record(1)), refused(DoubtReason::DiskSaturated));
    let mut sweep = sound.record(1);
    sweep
        .points
        .push(crate::model::experiment::Point { skipped: Some("too small".into()), ..stream(Workload::default()) });
    assert_eq!(judged(&sound, sweep), refused(DoubtReason::Skipped));
    let interrupted = World { stop_at_s: Some(10.0), ..sound.clone() };
    assert_eq!(judged(&sound, interrupted.record(1)), refused(DoubtReason::Interrupted));
    let mut longer = sound.clone();
    longer.points.push((stream(Workload { bs: 4096, ..Workload::default() }), mixed()));
    assert_eq!(judged(&sound, longer.record(1)), refused(DoubtReason::NoPartner));
    let mut unreached = sound.record(1);
    unreached.points.push(longer.points[1].0.clone());
    assert_eq!(judged(&sound, unreached), refused(DoubtReason::NoPartner));
    let command = World { noise: 0.002, ..runs::command(Program::Once { repeats: 1 }, 2.0, mixed()) };
    let mut cut_off = command.record(1);
    cut_off.windows.iter_mut().for_each(|window| window.cut_short = window.load_ended);
    assert_eq!(judged(&command, cut_off), refused(DoubtReason::CutShort));
    let mut failed = command.record(1);
    failed.windows.iter_mut().flat_map(|window| &mut window.exit).for_each(|exit| exit.status = 1);
    assert_eq!(judged(&command, failed), refused(DoubtReason::CommandFailed));
}

#[test]
fn hogs_of_different_kinds_are_pointed_out() {
    let (new, mut old) = (World::with(mixed()).record(0), World::with(mixed()).record(1));
    assert!(!against(new.clone(), old.clone()).hogs_differ);
    old.hogs.iter_mut().flat_map(|hogs| &mut hogs.calibration).for_each(|hog| hog.yields = None);
    let found = against(old, new);
    assert_eq!((found.hogs_differ, &*found.differences[0].a), (true, "never yielding"));
}
