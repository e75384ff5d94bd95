//! Commands of known cost, in turns on the simulated machine.

use crate::analysis::rounds::accounting::Accounting;
use crate::analysis::rounds::{Rounds, executions};
use crate::analysis::tests::*;
use crate::analysis::{has_enough, outcome};
use crate::model::Outcome;
use crate::model::choice::{Ranking, Versus};
use crate::model::experiment::{Disturbance, Experiment, Role};
use crate::model::figures::Verdict;
use crate::model::kinds::Kind;
use crate::model::work::Program;

/// The first command takes 0.4 cores for 0.3 s, and each of the others has `more` besides.
pub fn world(more: &[Cost]) -> World {
    let first = Cost { io_threads: 0.3, interrupts: 0.1, iops: 2000.0, ..Cost::default() };
    let mut world = runs::command(Program::Once { repeats: 1000 }, 0.3, first);
    for (at, more) in more.iter().enumerate() {
        let point = crate::model::experiment::Point { name: format!("rival --way {at}"), ..world.points[0].0.clone() };
        let cost = Cost { io_threads: first.io_threads + more.io_threads, kworker: more.kworker, ..first };
        world.points.push((point, cost));
    }
    World {
        kind: Some(Kind::Versus),
        runtime_s: 60,
        has_enough: |record| has_enough(&analyse(record), record),
        ..world
    }
}

fn gated(world: &World, limit: f64, seed: u64) -> (Experiment, Versus) {
    let record = Experiment { fail_above_share: Some(limit), ..world.record(seed) };
    let rival = analyse(&record).versus().unwrap().to_owned().remove(0);
    (record, rival)
}

#[test]
fn the_interval_covers_the_true_ratio_and_the_line_is_named() {
    let world = World { noise: 0.1, drift: 0.002, ..world(&[Cost { kworker: 0.1, ..Cost::default() }]) };
    let rivals = Vec::from_iter((0..60).map(|seed| gated(&world, 0.1, seed).1));
    let covers = |rival: &&Versus| rival.cpu_ratio.is_some_and(|ratio| (ratio.low..ratio.high).contains(&1.25));
    assert!(rivals.iter().filter(covers).count() >= 54);
    assert!(rivals.iter().filter(|rival| rival.turns < 40).count() >= 54);
    for rival in rivals {
        let ratio = rival.cpu_ratio.unwrap();
        let is_out_of_time = rival.turns == 40;
        assert!(rival.turns >= 8 && (ratio.high <= 1.05 * ratio.value || is_out_of_time), "{rival:?}");
        assert_eq!((rival.verdict, rival.lines[0].name), (Some(Verdict::Fail), "other_threads"));
        assert_near(Some(rival.lines[0].more_cpu_s), 0.03, 0.01);
        assert_near(rival.wall_ratio, 1.0, 1e-6);
    }
}

#[test]
fn the_gate_has_the_statuses_of_compare() {
    let status = |more: f64, limit: f64| {
        let (record, _) = gated(&world(&[Cost { io_threads: more, ..Cost::default() }]), limit, 1);
        outcome(&analyse(&record), &record)
    };
    assert_eq!(
        [status(0.0, 0.1), status(0.1, 0.1), status(0.1, 0.25)],
        [Outcome::Done, Outcome::LimitNotMet, Outcome::TooNoisy]
    );
}

#[test]
fn turns_are_in_random_order_and_end_within_the_runtime() {
    let world = World { has_enough: |_| false, runtime_s: 30, ..world(&[Cost::default(); 2]) };
    let record = world.record(0);
    let runs = Vec::from_iter(record.windows.iter().filter(|window| window.load_ended).map(|window| window.point));
    assert!(runs.chunks(3).all(|turn| (0..3).all(|point| turn.contains(&point))));
    assert!((0..3).all(|point| runs.chunks(3).any(|turn| turn[0] == point)));
    let (first, last) = (&record.windows[0], record.windows.last().unwrap());
    // The warm-up, of three runs, is before the first window.
    assert!(first.start_ns > 2_000_000_000 && (27..30).contains(&(last.start_ns / 1_000_000_000)));
}

#[test]
fn a_turn_that_lost_a_slice_is_left_out() {
    let (mut record, whole) = gated(&world(&[Cost::default()]), 0.1, 0);
    record.windows.iter_mut().find(|window| window.role == Role::Loaded).unwrap().disturbance =
        Some(Disturbance::Suspended);
    let rival = analyse(&record).versus().unwrap().to_owned().remove(0);
    assert_eq!(rival.turns, whole.turns - 1);
    assert_near(rival.cpu_ratio, 1.0, 0.03);
}

/// Commands whose runs scatter by about 4 %, for a minute. The last costs `saving` less than the others.
fn noisy(commands: usize, saving: f64) -> World {
    let mut more = vec![Cost::default(); commands - 1];
    more[commands - 2].io_threads = -0.4 * saving;
    World { noise: 0.05, drift: 0.002, has_enough: |_| false, ..world(&more) }
}

fn ranking(record: &Experiment) -> Ranking {
    analyse(record).ranking().unwrap().to_owned()
}

/// Whether somebody who looks after each turn ever sees a winner.
fn ever_has_winner(record: &Experiment) -> bool {
    let report = analyse(record);
    let runs_of = |(index, point)| {
        let executions = executions::of(record, index);
        super::runs(&Rounds::of(record, index, &executions), point, Accounting::detect(record))
    };
    let mut all = Vec::from_iter(report.points.iter().enumerate().map(runs_of));
    while let Some(ranking) = super::ranking::rank(&all) {
        if ranking.cheapest.is_some() {
            return true;
        }
        all.iter_mut().for_each(|runs| _ = runs.pop_last());
    }
    false
}

#[test]
fn equal_commands_seldom_get_a_winner_however_often_one_looks() {
    for (commands, most) in [(2, 5), (4, 1)] {
        let winners = (0..100).filter(|&seed| ever_has_winner(&noisy(commands, 0.0).record(seed))).count();
        assert!(winners <= most, "{winners} of 100 among {commands}");
    }
}

#[test]
fn a_command_a_tenth_cheaper_is_found() {
    let winners = Vec::from_iter((0..100).filter_map(|seed| ranking(&noisy(4, 0.1).record(seed)).cheapest));
    assert!(winners.len() >= 90 && winners.iter().all(|&point| point == 3), "{winners:?}");
}

#[test]
fn the_turns_go_on_until_a_lead_holds_or_none_can_matter() {
    for (saving, cheapest) in [(0.1, Some(1)), (0.0, None)] {
        let world = World { noise: 0.03, has_enough: world(&[]).has_enough, ..noisy(2, saving) };
        let record = world.record(0);
        let found = ranking(&record);
        assert!(found.cheapest == cheapest && found.ruled_out_share <= Some(0.05), "{found:?}");
        assert!(record.windows.last().unwrap().start_ns < 50_000_000_000);
    }
}

#[test]
fn two_that_beat_the_first_but_not_each_other_have_their_difference_bounded() {
    let cheaper = [-0.2, -0.196].map(|io_threads| Cost { io_threads, ..Cost::default() });
    let world = World { noise: 0.08, runtime_s: 20, has_enough: |_| false, ..world(&cheaper) };
    let ties = (0..20).map(|seed| ranking(&world.record(seed))).filter(|found| found.cheapest.is_none());
    let ties = Vec::from_iter(ties);
    assert!(ties.len() >= 18, "{}", ties.len());
    for found in ties {
        assert!(!found.contenders.contains(&0) && found.ruled_out_share > Some(0.02), "{found:?}");
    }
}

#[test]
fn no_winner_is_named_on_a_lead_that_disputed_writeback_could_undo() {
    let runs = |cpu_s: f64, disputed_s: f64| {
        let run = || super::Run { wall_s: 1.0, lines: [("io_threads", cpu_s)].into(), disputed_s };
        (0..8).map(|turn| (turn, run())).collect()
    };
    let verdict = |disputed_s| {
        let ranking = super::ranking::rank(&[runs(0.10, disputed_s), runs(0.12, 0.0)]).unwrap();
        (ranking.cheapest, ranking.lead_ratio.unwrap().low > 1.0)
    };
    assert_eq!([verdict(0.0), verdict(0.03)], [(Some(0), true), (None, false)]);
}
