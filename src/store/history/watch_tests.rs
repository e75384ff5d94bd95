use std::path::Path;

use super::{Query, ROWS_STORED, Reader, Step as Summed, Writer};
use crate::analysis::watch::{analyse, spike};
use crate::model::past::{Step, Wanted};
use crate::model::stretch::{Recalled, Stretch};
use crate::model::units::{MIB, SECOND_NS};
use crate::model::warning::WarningCode;
use crate::model::watch::cost::Cost;
use crate::model::watch::rows::{Cgroup, Key, Object, Owner};
use crate::model::watch::{Slice, WatchRecord};

const HOUR_S: i64 = 3600;
const START_S: i64 = 2900 * 7 * 86_400;

fn stretch(since_s: i64, until_s: i64) -> Stretch {
    Stretch { since_s: START_S + since_s, until_s: START_S + until_s }
}

fn bill(seen: &mut Slice, name: &str, cpu_s: f64) {
    let cgroup = Some(Cgroup::Path(format!("/system.slice/{name}.service").into()));
    let owner = Owner { cgroup, program: Some(name.into()), ..Owner::default() };
    let object = Object { file: Some(format!("/srv/{name}/data").into()), ..Object::default() };
    seen.bill(Key { owner, object, ..Key::default() }, &Cost::from_parts_s([cpu_s, 0.0, 0.0]));
    seen.stacks.add(format!("{name};vfs_write"), (cpu_s * 1e9) as u64);
}

/// `db` always costs an eighth of a core. In a spike, `hog` costs a whole one.
fn step(since_s: i64, until_s: i64, spike_s: Option<i64>) -> Step {
    let length_s = until_s - since_s;
    let mut seen = Slice { length_ns: length_s as u64 * SECOND_NS, period_ns: 10_000_000, ..Slice::default() };
    bill(&mut seen, "db", length_s as f64 / 8.0);
    if spike_s.is_some() {
        bill(&mut seen, "hog", length_s as f64);
    }
    let spike = spike_s.map(|spike_s| spike::describe(&seen, stretch(spike_s, until_s), 0.125));
    Step { stretch: stretch(since_s, until_s), machine: Default::default(), seen, spike }
}

/// Two hours and 20 s. There is a spike from 720 s to 740 s, and the daemon is down from 2010 s to 2030 s.
fn two_hours() -> (tempfile::TempDir, Writer) {
    let directory = tempfile::tempdir().unwrap();
    let mut writer = Writer::new(directory.path().into(), 64 * MIB);
    let starts = (0..2 * HOUR_S + 20).step_by(10).filter(|since_s| !(2010..2030).contains(since_s));
    let steps = starts.map(|since_s| step(since_s, since_s + 10, (720..740).contains(&since_s).then_some(720)));
    Vec::from_iter(steps).chunks(7).for_each(|steps| writer.add_steps(steps).unwrap());
    (directory, writer)
}

fn recall(directory: &Path, asked: Stretch, wanted: Option<Wanted>) -> Result<WatchRecord, String> {
    Reader::open(directory).unwrap().watch(asked, wanted.as_ref()).unwrap().map_err(|why| why.to_string())
}

/// What it covers, the seconds that were not recorded, and the seconds of CPU.
fn figures(directory: &Path, since_s: i64, until_s: i64) -> (i64, i64, f64, f64) {
    let record = recall(directory, stretch(since_s, until_s), None).unwrap();
    let Recalled { covered, unrecorded_s, .. } = record.recalled.unwrap();
    (covered.since_s - START_S, covered.until_s - START_S, unrecorded_s, record.seen.total.cpu_s())
}

#[test]
fn any_stretch_holds_each_of_its_seconds_once() {
    let (directory, _writer) = two_hours();
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..30 {
        let since_s = 10 * rng.i64(0..200);
        let until_s = since_s + 10 * rng.i64(1..520);
        let within = |from_s: i64, to_s: i64| (to_s.min(until_s) - from_s.max(since_s)).max(0) as f64;
        let down_s = within(2010, 2030);
        let cpu_s = ((until_s - since_s) as f64 - down_s) / 8.0 + within(720, 740);
        let (.., found_down_s, found_cpu_s) = figures(directory.path(), since_s, until_s);
        assert_eq!((found_down_s, found_cpu_s), (down_s, cpu_s), "{since_s} {until_s}");
    }
    assert_eq!(figures(directory.path(), 103, 127), (100, 130, 0.0, 3.75));
    assert_eq!(figures(directory.path(), 108, 122), (110, 120, 0.0, 1.25));
    assert_eq!(figures(directory.path(), 104, 105), (100, 110, 0.0, 1.25));
    assert_eq!(figures(directory.path(), -100, 8000), (0, 7220, 900.0, 920.0));
    assert!(recall(directory.path(), stretch(2012, 2028), None).unwrap_err().starts_with("nothing was recorded"));
}

#[test]
fn old_steps_grow_longer_but_a_spike_stays_whole() {
    let (directory, mut writer) = two_hours();
    writer.tidy(START_S + 2 * HOUR_S).unwrap();
    assert_eq!(figures(directory.path(), 100, 110), (60, 120, 0.0, 7.5));
    assert_eq!(figures(directory.path(), 4000, 4010), (4000, 4010, 0.0, 1.25));
    writer.tidy(START_S + 30 * 24 * HOUR_S).unwrap();
    assert_eq!(figures(directory.path(), 100, 110), (0, 3600, 20.0, 467.5));
    assert_eq!(figures(directory.path(), 720, 740), (720, 740, 0.0, 22.5));
    assert_eq!(figures(directory.path(), 0, 7220), (0, 7220, 20.0, 920.0));
    let query = Query { since_s: 0, until_s: i64::MAX, step: Summed::Seconds(1), probes: 9 };
    let [spike] = &Reader::open(directory.path()).unwrap().history(&query).unwrap().spikes[..] else { panic!() };
    let names = [&spike.program, &spike.path].map(|name| name.as_deref().unwrap());
    assert_eq!((spike.stretch, names), (stretch(720, 740), ["hog", "/srv/hog/data"]));
}

#[test]
fn a_narrowed_watch_has_only_its_own_cost_and_stacks() {
    let (directory, _writer) = two_hours();
    let narrowed = |wanted| recall(directory.path(), stretch(0, HOUR_S), Some(wanted));
    let by_path = ["/system.slice/hog.service", "/sys/fs/cgroup/unified/system.slice/hog.service/"];
    for wanted in by_path.map(|path| Wanted::Cgroup(path.into())).into_iter().chain([Wanted::Unit("hog".into())]) {
        let record = narrowed(wanted).unwrap();
        assert_eq!(record.seen.total.cpu_s(), 20.0);
        assert_eq!(Vec::from_iter(record.seen.stacks.0.keys()), ["hog;vfs_write"]);
        assert_eq!(analyse(&record).points[0].layers, None);
    }
    assert_eq!(narrowed(Wanted::Cgroup("system.slice".into())).unwrap().seen.total.cpu_s(), 467.5);
    assert!(narrowed(Wanted::Cgroup("/system".into())).unwrap_err().contains("no I/O of cgroup /system from"));
}

#[test]
fn a_crowded_step_keeps_its_cost_and_says_when_names_are_missing() {
    let directory = tempfile::tempdir().unwrap();
    let mut crowded = step(0, 10, None);
    (0..512).for_each(|job| bill(&mut crowded.seen, &format!("job{job}"), 1.0 / 512.0));
    crowded.seen.shorten(ROWS_STORED);
    assert!(crowded.seen.rows.iter().count() <= ROWS_STORED && crowded.seen.stacks.0.len() <= ROWS_STORED);
    Writer::new(directory.path().into(), MIB).add_steps(&[crowded]).unwrap();
    let whole = recall(directory.path(), stretch(0, 10), None).unwrap();
    assert_eq!(whole.seen.rows.iter().map(|(_, cost)| cost.cpu_s()).sum::<f64>(), 2.25);
    let narrowed = recall(directory.path(), stretch(0, 60), Some(Wanted::Unit("db".into()))).unwrap();
    let codes = |record| Vec::from_iter(analyse(record).warnings.iter().map(|warning| warning.code()));
    assert_eq!((codes(&whole), codes(&narrowed)), (vec![], vec![WarningCode::NamesNotKept, WarningCode::NotRecorded]));
}

#[test]
fn a_full_history_gives_up_short_steps_and_keeps_its_spikes_and_its_sum() {
    let directory = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
    let mut writer = Writer::new(directory.path().into(), MIB);
    for hour_s in (0..36 * HOUR_S).step_by(HOUR_S as usize) {
        let minutes = (hour_s..hour_s + HOUR_S).step_by(60);
        let steps = minutes.map(|since_s| step(since_s, since_s + 60, (since_s == hour_s).then_some(hour_s)));
        writer.add_steps(&Vec::from_iter(steps)).unwrap();
        writer.tidy(START_S + hour_s + HOUR_S).unwrap();
        assert!(writer.size_bytes() <= MIB);
    }
    assert_eq!(figures(directory.path(), 0, 36 * HOUR_S), (0, 36 * HOUR_S, 0.0, 36.0 * 510.0));
    assert_eq!(figures(directory.path(), 0, 60), (0, 60, 0.0, 67.5));
    assert!(figures(directory.path(), 120, 180).1 > 180);
}

#[test]
fn a_damaged_step_is_named_and_does_not_stop_the_history() {
    let directory = tempfile::tempdir().unwrap();
    let mut writer = Writer::new(directory.path().into(), MIB);
    writer.add_steps(&[step(0, 10, None), step(10, 20, None)]).unwrap();
    let connection = rusqlite::Connection::open(directory.path().join(super::FILE)).unwrap();
    connection.execute("UPDATE slices SET data = x'00' WHERE id = 2", []).unwrap();
    let error = Reader::open(directory.path()).unwrap().watch(stretch(0, 20), None).unwrap_err();
    assert!(format!("{error:#}").contains("is damaged"), "{error:#}");
    writer.add_steps(&[step(20, 60, None)]).unwrap();
    assert_eq!(figures(directory.path(), 0, 60), (0, 60, 10.0, 6.25));
}
