use crate::analysis::compare;
use crate::analysis::tests::*;
use crate::measure::sim::{ENTRY_SHARE, Stranger, TRACER_SHARE, stream};
use crate::model::kinds::{HogKind, Kind};
use crate::model::layers::KernelLayer::{self, *};
use crate::model::report::PointReport;
use crate::model::trace::LayerCost;
use crate::model::work::Program;
use crate::model::workload::Workload;

fn traced(world: World) -> PointReport {
    analyse(&World { trace: true, runtime_s: 30, noise: 0.002, ..world }.record(0)).points.remove(0)
}

fn layer(point: &PointReport, name: KernelLayer) -> LayerCost {
    *point.layers.as_ref().unwrap().iter().find(|layer| layer.name == name).unwrap()
}

#[test]
fn the_layers_with_entry_and_exit_explain_the_toll_and_do_not_change_it() {
    for (irq_accounting, interrupts_on_worker) in [(false, 0.0), (true, 0.0), (false, 0.5)] {
        let cost = Cost { interrupts_on_worker, ..mixed() };
        let world = World { irq_accounting, trace: true, runtime_s: 600, noise: 0.002, ..World::with(cost) };
        let point = analyse(&world.record(0)).points.remove(0);
        assert_near(point.toll.as_ref().unwrap().taken, cost.taken(), 0.004);
        assert_near(layer(&point, Driver).cores, 0.04, 0.001);
        assert_near(layer(&point, Driver).us_per_io, 2.0, 0.05);
        assert_near(layer(&point, Other).cores, 0.0, 0.001);
        let trace = point.trace.unwrap();
        // The irq columns count in steps of 10 ms.
        let slack = if irq_accounting { 4.0 } else { 1.0 };
        assert_near(trace.entry_exit.cores, 0.12 * ENTRY_SHARE * (1.0 - interrupts_on_worker), 0.006 * slack);
        assert_near(trace.explained_share, 1.0, 0.03 * slack);
        assert_near(trace.entry_exit_us, 6.0 * ENTRY_SHARE, 0.3 * slack);
        assert_near(trace.lines[0].handler_us, 6.0 * (1.0 - ENTRY_SHARE), 0.01);
        assert_eq!(trace.tracer, None);
    }
}

#[test]
fn a_handler_is_timed_although_no_interrupt_lands_on_a_hog() {
    let trace = traced(World::with(Cost { interrupts_on_worker: 1.0, ..mixed() })).trace.unwrap();
    assert_near(trace.lines[0].handler_us, 6.0 * (1.0 - ENTRY_SHARE), 0.01);
    assert_eq!(trace.entry_exit_us, None);
}

#[test]
fn a_server_is_counted_and_a_stranger_is_not() {
    let stranger = Some(Stranger { name: "make", during_s: 0.0..99.0, cores: 0.3, iops: 0.0, kept_share: 0.5 });
    let point = traced(World { stranger, ..World::with(Cost { server: 0.1, ..mixed() }) });
    assert_near(layer(&point, User).cores, 0.1, 0.003);
    let has = |thread: &str| point.stacks.0.keys().any(|stack| stack.starts_with(thread));
    assert_eq!((has("postgres;"), has("make;")), (true, false));
}

#[test]
fn one_run_states_the_tracers_cost_and_its_writeback_counts_for_each_request() {
    let cost = Cost { io_threads: 0.2, writeback: 0.4, iops: 1000.0, ..Cost::default() };
    let point = traced(runs::command(Program::Once { repeats: 1 }, 2.0, cost));
    assert_near(layer(&point, Filesystem).cores, 0.2, 0.001);
    assert_near(layer(&point, Driver).us_per_io, 0.4e6 / 2000.0, 2.0);
    assert_near(point.trace.unwrap().tracer.unwrap().sampling, 2.0 * TRACER_SHARE, 0.002);
}

#[test]
fn without_hogs_there_are_layers_but_nothing_to_explain() {
    let point = stream(Workload { hog: HogKind::None, ..Workload::default() });
    let point = traced(World { points: vec![(point, mixed())], ..World::with(mixed()) });
    // Only hogs can price the sampling.
    assert_near(layer(&point, Filesystem).cores, 0.1 / (1.0 - TRACER_SHARE), 0.001);
    assert_eq!(point.trace.map(|trace| (trace.entry_exit.cores, trace.explained_share)), Some((None, None)));
}

#[test]
fn a_comparison_and_a_sweep_name_the_layer_that_changed() {
    let costlier = Cost { kworker: 0.24, ..mixed() };
    let side =
        |cost, seed| [(String::new(), World { trace: true, runtime_s: 30, ..World::with(cost) }.record(seed).into())];
    let compared = compare(&side(mixed(), 1), &side(costlier, 2), 0.08, None).unwrap().points.remove(0).layers.unwrap();

    let points = vec![
        (stream(Workload::default()), mixed()),
        (stream(Workload { iodepth: 2, ..Workload::default() }), costlier),
    ];
    let mut record = World { trace: true, runtime_s: 60, points, ..World::with(mixed()) }.record(0);
    record.kind = Kind::Sweep;
    let swept = analyse(&record).sweep().unwrap().to_owned().layer_changes.remove(0).layers;
    for changes in [compared, swept] {
        assert_eq!(Vec::from_iter(changes.iter().map(|change| change.name)), [Driver]);
        assert_near(Some(changes[0].us_per_io), 10.0, 0.1);
    }
}
