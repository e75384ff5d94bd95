//! A command pays for the writeback of what it dirtied, and of nothing else.

use super::runs::command;
use crate::analysis::tests::*;
use crate::measure::sim::{Stranger, Writes};
use crate::model::kinds::Kind;
use crate::model::report::Report;
use crate::model::warning::WarningCode;
use crate::model::work::{Program, Runs};

/// It dirties 64 MiB in a second, for 0.1 s of CPU, and their writeback takes 0.05 s.
fn writer() -> World {
    let cost = Cost { io_threads: 0.1, writeback: 0.05, iops: 16_384.0, ..Cost::default() };
    World { noise: 0.0, ..command(Program::Once { repeats: 1 }, 1.0, cost) }
}

/// The neighbour writes 512 MiB in each half second. The command starts after about 1.1 s.
fn beside(during_s: std::ops::Range<f64>, writes: Writes, world: World) -> World {
    let stranger = Some(Stranger { name: "dd", during_s, cores: 0.1, iops: 262_144.0, kept_share: 1.0 });
    World { stranger, stranger_writes: Some(writes), ..world }
}

fn runs(report: &Report) -> &Runs {
    report.points[0].runs.as_ref().unwrap()
}

fn is_missed(report: &Report) -> bool {
    report.warnings.iter().any(|warning| warning.code() == WarningCode::WritebackMissed)
}

#[test]
fn dirty_data_is_flushed_at_once_however_little_there_is() {
    for (iops, bytes) in [(16_384.0, 64 << 20), (200.0, 800 << 10)] {
        let mut world = writer();
        world.points[0].1.iops = iops;
        let report = analyse(&world.record(0));
        let after = runs(&report).aftermath.unwrap();
        assert_near(runs(&report).cpu_s, 0.15, 1e-3);
        assert_eq!((after.dirty_bytes, after.unwritten_bytes, is_missed(&report)), (Some(bytes), Some(0), false));
        assert!(after.elapsed_s < 1.2 && (runs(&report).ops.unwrap() - iops).abs() <= 2.0, "{:?}", runs(&report));
    }
}

#[test]
fn a_neighbours_writeback_is_left_out_whenever_it_was_dirtied_or_written() {
    let neighbours = [
        (0.0..0.5, Writes::Buffered),
        (1.3..1.8, Writes::Buffered),
        (1.3..1.8, Writes::Flushed),
        (2.3..2.8, Writes::Flushed),
        (0.0..1e9, Writes::Flushed),
    ];
    for (during_s, writes) in neighbours {
        let report = analyse(&beside(during_s.clone(), writes, writer()).record(0));
        let cpu_s = runs(&report).cpu_s.unwrap();
        assert!((cpu_s.value - 0.15).abs() < 0.005 && !is_missed(&report), "{during_s:?} {writes:?} {cpu_s:?}");
        assert!(runs(&report).ops.is_none_or(|ops| (ops - 16_384.0).abs() < 500.0), "{:?}", runs(&report));
    }
}

#[test]
fn the_interval_holds_a_cost_whose_bytes_are_dearer_than_the_neighbours() {
    let world = World { stranger_saves: 0.9, ..beside(2.3..2.8, Writes::Flushed, writer()) };
    let cpu_s = runs(&analyse(&world.record(0))).cpu_s.unwrap();
    assert!(cpu_s.value < 0.12 && cpu_s.high >= 0.15, "{cpu_s:?}");
    assert!(runs(&analyse(&writer().record(0))).cpu_s.unwrap().margin() < 0.01);
}

#[test]
fn a_paused_command_is_not_charged_for_what_a_neighbour_left_dirty() {
    let world = World { program: Program::Paused { repeats: 1 }, ..writer() };
    let report = analyse(&beside(0.0..0.5, Writes::Buffered, world).record(0));
    assert_near(runs(&report).aftermath.map(|after| after.cpu_s), 0.05, 0.002);
}

#[test]
fn a_command_that_wrote_nothing_flushes_nothing() {
    let mut world = beside(0.0..0.5, Writes::Buffered, writer());
    world.points[0].1.iops = 0.0;
    let record = world.record(0);
    assert!(record.windows.last().unwrap().dirty_bytes > Some(500 << 20));
    assert_near(runs(&analyse(&record)).cpu_s, 0.1, 1e-3);
}

#[test]
fn neither_a_preparations_dirty_data_nor_a_neighbours_changes_a_ratio() {
    let points = vec![writer().points.remove(0); 2];
    let twice = World { kind: Some(Kind::Versus), program: Program::Once { repeats: 3 }, points, ..writer() };
    let prepared = World { prepared_bytes: vec![0.0, 128e6], ..twice.clone() };
    for world in [prepared, beside(6.0..6.5, Writes::Buffered, World { runtime_s: 100, ..twice })] {
        let report = analyse(&world.record(0));
        assert_near(report.versus().unwrap()[0].cpu_ratio, 1.0, 0.02);
        assert_near(runs(&report).cpu_s, 0.15, 0.003);
    }
}
