//! Loads whose requests take longer than a window.

use crate::analysis::tests::*;
use crate::measure::sim::stream;
use crate::model::experiment::Role;
use crate::model::kinds::Kind;
use crate::model::shape::RateLimit;
use crate::model::units::MILLISECOND_NS;
use crate::model::workload::Workload;

/// A full queue completes all at once, every so many milliseconds.
fn in_batches(ms: u64) -> Cost {
    Cost { io_threads: 0.2, iops: 1000.0, batch_ns: ms * MILLISECOND_NS, ..Cost::default() }
}

#[test]
fn slow_requests_get_their_speed_and_their_cost_with_or_without_a_pace() {
    for rate in [None, Some(RateLimit::RequestsPerS(1000))] {
        for ms in [70, 350, 1000, 2500] {
            let points = vec![(stream(Workload { rate, ..Workload::default() }), in_batches(ms))];
            let point = analyse(&World { points, ..World::with(mixed()) }.record(1)).points.remove(0);
            assert_eq!([point.io.iops, point.io.alone_iops].map(|iops| iops.unwrap().round()), [1000.0; 2], "{ms} ms");
            assert_near(point.toll.unwrap().us_per_io, 200.0, 20.0);
        }
    }
}

#[test]
fn a_sweep_stretches_only_the_windows_of_its_slow_points() {
    let points = vec![(stream(Workload::default()), mixed()), (stream(Workload::default()), in_batches(1000))];
    let record = World { points, kind: Some(Kind::Sweep), ..World::with(mixed()) }.record(1);
    let lengths_ms = |point| {
        let loaded = record.windows.iter().filter(|window| window.point == point && window.role == Role::Loaded);
        Vec::from_iter(loaded.map(|window| window.length_ns / MILLISECOND_NS))
    };
    assert_eq!(lengths_ms(1)[..4], [1000; 4]);
    assert_eq!(lengths_ms(0)[..4], [record.timing.window_ns / MILLISECOND_NS; 4]);
}
