//! Each default result, as an 80 × 24 screen shows it.

use crate::analysis::analyse_any;
use crate::analysis::tests::*;
use crate::measure::sim::Stranger;
use crate::model::experiment::{Ending, Experiment};
use crate::model::plan::Detail;
use crate::model::record::Record;
use crate::model::report::Report;
use crate::model::warning::{Concern, Warning};
use crate::model::watch::WatchRecord;
use crate::model::watch::summary::Method;
use crate::model::work::Program;
use crate::render::tests::plain;

fn shown(report: &Report, record: &Record) -> String {
    let page = plain(&crate::render::text(report, record, Detail::default()));
    assert!(page.lines().count() <= super::LINES, "{page}");
    page
}

fn screen(record: Experiment, line: &str) -> String {
    let record = Experiment { command_line: shlex::split(line).unwrap(), ..record };
    shown(&analyse(&record), &record.into())
}

fn troubled(world: World) -> World {
    let stranger = Some(Stranger { name: "dd", during_s: 0.0..999.0, cores: 0.3, iops: 3000.0, kept_share: 1.0 });
    World { stranger, ..world }
}

fn backup() -> World {
    runs::command(Program::Once { repeats: 1 }, 4.0, Cost { writeback: 0.3, ..mixed() })
}

fn rivals() -> World {
    versus::world(&[Cost { kworker: 0.1, ..Cost::default() }])
}

fn watch(method: Method) -> WatchRecord {
    crate::analysis::watch::tests::record(method, 400)
}

fn screen_of_watch(record: WatchRecord) -> String {
    let record = Record::Watch(record.into());
    shown(&analyse_any(&record, None), &record)
}

#[test]
fn a_measurement() {
    insta::assert_snapshot!(screen(World::with(mixed()).record(0), "iotoll '/my data' --save a.json"));
}

#[test]
fn a_measurement_with_warnings() {
    insta::assert_snapshot!(screen(World { from_device: 0.5, ..troubled(World::with(mixed())) }.record(0), "iotoll"));
}

#[test]
fn a_traced_measurement() {
    insta::assert_snapshot!(screen(
        World { trace: true, runtime_s: 30, ..World::with(mixed()) }.record(0),
        "iotoll --trace"
    ));
}

#[test]
fn a_command() {
    insta::assert_snapshot!(screen(backup().record(0), "iotoll run backup"));
}

#[test]
fn a_command_with_warnings() {
    insta::assert_snapshot!(screen(troubled(backup()).record(0), "iotoll run backup"));
}

#[test]
fn a_watch() {
    insta::assert_snapshot!(screen_of_watch(watch(Method::Traced)));
}

#[test]
fn a_watch_with_warnings() {
    insta::assert_snapshot!(screen_of_watch(WatchRecord { ending: Ending::Interrupted, ..watch(Method::Counters) }));
}

#[test]
fn commands_in_turns() {
    insta::assert_snapshot!(screen(
        Experiment { fail_above_share: Some(0.1), ..rivals().record(0) },
        "iotoll versus a b"
    ));
}

#[test]
fn commands_in_turns_with_warnings() {
    insta::assert_snapshot!(screen(troubled(rivals()).record(0), "iotoll versus a b"));
}

#[test]
fn any_number_of_warnings_fits_and_none_goes_unmentioned() {
    let concerns = [
        Concern::Incomplete { failed: true },
        Concern::TargetStalled { times: 2 },
        Concern::StdinConsumed,
        Concern::LeftRunning { processes: 2 },
        Concern::CpuThrottled { periods: 9 },
        Concern::HogsDelayWakeups { delay_us: 900.0 },
        Concern::RateNotReached { asked: 10, reached: 5.0 },
        Concern::ShortWindows { settle_ms: 9 },
        Concern::HogsCannotYield { reason: "why ".repeat(200), remedy: None },
    ];
    let many = World { runtime_s: 1, ..versus::world(&[Cost { kworker: 0.1, ..Cost::default() }; 9]) };
    let experiments = [World::with(mixed()), backup(), many].map(|world| world.record(0).into());
    for record in experiments.into_iter().chain([Record::Watch(watch(Method::Traced).into())]) {
        for count in 1..=concerns.len() {
            let warnings =
                concerns[..count].iter().map(|concern| Warning { concern: concern.clone(), point: None }).collect();
            let page = shown(&Report { warnings, ..analyse_any(&record, None) }, &record);
            let listed =
                page.lines().filter(|line| line.starts_with("! ") && !line.contains("--verbose gives")).count();
            assert!(listed == count || page.contains(&format!("and {} more.", count - listed)), "{page}");
            assert!(page.contains("! The run ended with an error."), "{page}");
        }
    }
}

#[test]
fn a_cost_that_was_not_resolved_is_a_bound() {
    for seed in 0..30 {
        let page = screen(World::with(Cost { iops: 1000.0, ..Cost::default() }).record(seed), "iotoll");
        assert!(
            !page.split([' ', '\n']).any(|word| word.len() > 1 && word.starts_with('-') && !word.starts_with("--")),
            "{page}"
        );
    }
    let page = screen(World::with(Cost { iops: 1000.0, ..Cost::default() }).record(0), "iotoll");
    assert!(page.starts_with("True overhead: this I/O takes under 0."), "{page}");
}

#[test]
fn the_next_step_keeps_the_users_words_and_replaces_none_of_their_files() {
    let in_threads = World::with(Cost { io_threads: 0.3, iops: 1000.0, ..Cost::default() });
    let page = screen(in_threads.record(0), "iotoll measure '$(x); y' --save=a.json --bs 1m --flamegraph f");
    assert!(page.ends_with("\n  sudo iotoll --trace '$(x); y' --bs 1m\n"), "{page}");
    assert!(!screen(in_threads.record(0), "iotoll --victim 'TOKEN=*** x'").contains("sudo iotoll"));
}

#[test]
fn long_commands_are_told_apart_by_the_words_that_differ() {
    let mut record = rivals().record(0);
    for (point, size) in record.points.iter_mut().zip(["4k", "1M"]) {
        point.name = format!("dd if=/data/a-long-name of=/dev/null bs={size} count=9");
    }
    let page = screen(record, "iotoll versus a b");
    assert!(page.contains("\n1 ..bs=4k count=9 ") && page.contains("\n2 ..bs=1M count=9 "), "{page}");
}

fn first_sentence(record: Experiment) -> String {
    screen(record, "iotoll").replace('\n', " ").split_once(". ").unwrap().0.to_owned()
}

#[test]
fn steal_that_the_hogs_brought_about_gives_a_second_figure() {
    let mut record = World { noise: 0.0, ..World::with(mixed()) }.record(0);
    let start = "True overhead: this I/O takes 53.0% ± 0.1 of one CPU from other work";
    assert_eq!(first_sentence(record.clone()), start);
    for window in record.windows.iter_mut().filter(|window| window.role == crate::model::experiment::Role::Alone) {
        window.cpus.iter_mut().for_each(|cpu| cpu.times.as_mut().unwrap().steal_ns /= 4);
    }
    assert_eq!(first_sentence(record.clone()), format!("{start} with every CPU busy, and 38.0% ± 0.1 with some idle"));
    assert!(!screen(record.clone(), "iotoll").contains("iotoll sweep"));
    record.machine.online_cpu_count = 3;
    assert!(first_sentence(record).contains(" with the measured CPUs busy, and 38.0%"));
}

#[test]
fn a_command_never_runs_without_hogs_so_its_second_figure_is_a_bound() {
    let cost = |steal| Cost { io_threads: 0.2, steal, iops: 1000.0, ..Cost::default() };
    let run = |steal| World { noise: 0.0, ..runs::command(Program::Once { repeats: 3 }, 4.0, cost(steal)) }.record(0);
    insta::assert_snapshot!([0.0, 0.01, 0.5].map(|steal| first_sentence(run(steal))).join("\n"));
}

#[test]
fn commands_in_turns_each_have_a_second_figure() {
    let mut world = World { noise: 0.0, ..rivals() };
    world.points[0].1.steal = 0.4;
    insta::assert_snapshot!(first_sentence(world.record(0)));
}

#[test]
fn a_gain_in_speed_is_shown_so_that_the_parts_add_up() {
    let cost = Cost { io_threads: 0.3, slowdown: -0.1, iops: 1000.0, ..Cost::default() };
    let page = screen(World { noise: 0.0, ..World::with(cost) }.record(0), "iotoll");
    let figure =
        |after: &str| page.split_once(after).unwrap().1.split(['%', '±']).next().unwrap().trim().parse::<f64>();
    let figures = ["this I/O takes", "the threads that do the I/O", "less a gain in the CPUs' speed"].map(figure);
    assert!(!page.contains("± -") && page.contains("~~~~~~~~\n"), "{page}");
    assert_eq!(figures.map(|figure| figure.unwrap().round()), [20.0, 30.0, 10.0], "{page}");
}
