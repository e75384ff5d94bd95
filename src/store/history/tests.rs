use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rusqlite::Connection;

use super::*;
use crate::analysis::tests::mixed;
use crate::daemon::policy::samples::{POINTS, activity, monitor, probe};
use crate::measure::sim::World;
use crate::model::figures::Estimate;
use crate::model::probe::{Probe, ProbeOutcome, Shift};
use crate::model::status::{History, Span};
use crate::model::units::MIB;

const DAY_S: i64 = 86_400;
const START_S: i64 = 20_000 * DAY_S;

/// Two seconds, with 2000 reads of `sda` that have an estimate, and 10 writes of `sdb`.
fn span(time_s: i64) -> Span {
    let mut span = monitor().sample(&activity(&[("sda", 1000.0, 0.0), ("sdb", 0.0, 5.0)]), time_s);
    span.disks.get_mut("sda").unwrap().estimated_cpu_s = Estimate::new(0.125, 0.0625);
    span
}

fn entry(time_s: i64) -> Entry {
    Entry { probe: probe(time_s, POINTS[0], 50.0), record: None, shift: None }
}

fn everything(directory: &Path, step: Step) -> History {
    Reader::open(directory).unwrap().history(&Query { since_s: 0, until_s: i64::MAX, step, probes: u32::MAX }).unwrap()
}

#[test]
fn what_was_written_is_read_back() {
    let directory = tempfile::tempdir().unwrap();
    let mut writer = Writer::new(directory.path().into(), MIB);
    let spans = [span(START_S), Span { cpu: None, ..span(START_S + 2) }];
    let record = World { runtime_s: 2, ..World::with(mixed()) }.record(0);
    let shift = Shift {
        time_s: 5,
        target: "disk".into(),
        ratio: 2.0,
        usual_spread: 0.1,
        changes: Vec::new(),
        in_traffic: false,
    };
    writer.add_spans(&spans, &[]).unwrap();
    let first =
        writer.add_probe(&Entry { record: Some(record.clone()), shift: Some(shift.clone()), ..entry(7) }).unwrap();
    let second = writer.add_probe(&entry(9)).unwrap();
    let probes = [(first, 7), (second, 9)].map(|(id, time_s)| Probe { id: Some(id), ..entry(time_s).probe });
    let read = everything(directory.path(), Step::Seconds(1));
    assert_eq!((&read.samples[..], &read.probes[..]), (&spans[..], &probes[..]));
    let reader = Reader::open(directory.path()).unwrap();
    assert_eq!(reader.recall("disk", 1).unwrap(), (probes[1..].to_vec(), Some(shift)));
    assert_eq!(reader.record(None).unwrap(), record.into());
    assert!(reader.record(Some(99)).unwrap_err().to_string().starts_with("there is no probe 99"));
    let [both] = &everything(directory.path(), Step::Seconds(60)).samples[..] else { panic!() };
    assert_eq!((both.sampled_s, both.cpu, both.rate("sda", |disk| disk.totals.reads)), (4.0, spans[0].cpu, 1000.0));
}

#[test]
fn skips_do_not_push_sound_probes_out_of_recall_and_the_future_is_left_out() {
    let directory = tempfile::tempdir().unwrap();
    let mut writer = Writer::new(directory.path().into(), MIB);
    for time_s in 0..6 {
        let mut entry = entry(time_s);
        entry.probe.outcome = if time_s < 2 { ProbeOutcome::Done } else { ProbeOutcome::Skipped };
        writer.add_probe(&entry).unwrap();
    }
    writer.add_spans(&[span(2), span(START_S)], &[]).unwrap();
    let reader = Reader::open(directory.path()).unwrap();
    assert_eq!(reader.recall("disk", 3).unwrap().0.iter().map(|probe| probe.time_s).collect::<Vec<_>>(), [0, 1, 5]);
    let past = reader.history(&Query::of_last(60, 9, Step::Count(36), 0)).unwrap();
    assert_eq!((past.step_s, past.samples.len()), (1, 1));
}

#[test]
fn thinning_keeps_every_sum() {
    let directory = tempfile::tempdir().unwrap();
    let (mut writer, each) = (Writer::new(directory.path().into(), 64 * MIB), span(0));
    for hour_s in (START_S..START_S + 3 * DAY_S).step_by(3600) {
        let spans = (hour_s..hour_s + 3600).step_by(20).map(|time_s| Span { time_s, ..each.clone() });
        writer.add_spans(&spans.collect::<Vec<_>>(), &[]).unwrap();
        writer.tidy(hour_s + 3600).unwrap();
    }
    let read = everything(directory.path(), Step::Seconds(1));
    let with_length = |length_s: f64| read.samples.iter().filter(|span| span.sampled_s == length_s).count();
    assert_eq!([360.0, 6.0, 2.0].map(with_length), [24, 47 * 60, 180]);
    assert_eq!(read.disks()[0].1.totals.reads, 72.0 * 180.0 * 2000.0);
    assert_eq!(read.disks()[0].1.estimated_cpu_s, Estimate::new(1620.0, 810.0));
    assert!(read.samples.iter().all(|span| span.cpu == each.cpu && span.disks["sdb"].estimated_cpu_s.is_none()));
    assert_eq!(everything(directory.path(), Step::Count(40)).step_s, 7200);
}

#[test]
fn a_year_stays_under_the_cap_and_keeps_the_newest_of_everything() {
    let directory = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
    let (mut writer, each) = (Writer::new(directory.path().into(), MIB), span(0));
    let record = World { runtime_s: 2, ..World::with(mixed()) }.record(0);
    let mut last = 0;
    for now_s in (START_S..START_S + 365 * DAY_S).step_by(6 * 3600) {
        let spans = (now_s - 6 * 3600..now_s).step_by(900).map(|time_s| Span { time_s, ..each.clone() });
        writer.add_spans(&spans.collect::<Vec<_>>(), &[]).unwrap();
        last = writer.add_probe(&Entry { record: Some(record.clone()), ..entry(now_s) }).unwrap();
        assert!(writer.size_bytes() <= MIB);
        writer.tidy(now_s).unwrap();
    }
    let read = everything(directory.path(), Step::Seconds(DAY_S));
    assert!(read.samples.len() > 20 && read.probes.len() > 200, "{} {}", read.samples.len(), read.probes.len());
    assert_eq!(Reader::open(directory.path()).unwrap().record(Some(last)).unwrap(), record.into());
}

#[test]
fn a_damaged_database_is_set_aside_whole_but_not_for_ever() {
    let directory = tempfile::tempdir().unwrap();
    for turn in 1..=4 {
        for suffix in ["-wal", "-shm"] {
            let _ = std::fs::remove_file(directory.path().join(format!("{FILE}{suffix}")));
        }
        let junk = vec![turn; 5000];
        std::fs::write(directory.path().join(FILE), &junk).unwrap();
        let mut writer = Writer::new(directory.path().into(), MIB);
        let added = writer.add_probe(&entry(1));
        assert_eq!(added.is_ok(), turn <= 3, "{added:?}");
        assert_eq!(std::fs::read(writer.set_aside.unwrap_or(directory.path().join(FILE))).unwrap(), junk);
    }
}

#[test]
fn a_newer_or_a_foreign_database_is_left_alone() {
    let newer = format!("PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = 99");
    for (statements, cause) in [(&*newer, "version 99"), ("CREATE TABLE theirs (a)", "another program's")] {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join(FILE);
        Connection::open(&path).unwrap().execute_batch(statements).unwrap();
        let before = std::fs::read(&path).unwrap();
        let error = Writer::new(directory.path().into(), MIB).add_spans(&[span(1)], &[]).unwrap_err();
        assert!(format!("{error:#}").contains(cause), "{error:#}");
        assert_eq!(std::fs::read(&path).unwrap(), before);
    }
}

#[test]
fn version_1_is_read_as_it_is_and_then_takes_traced_costs_through_thinning() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join(FILE), include_bytes!("../../../tests/fixtures/daemon-v1/history.sqlite"))
        .unwrap();
    let old = everything(directory.path(), Step::Seconds(3600));
    let (later_s, mut writer) = (old.samples[0].time_s + 10 * DAY_S, Writer::new(directory.path().into(), MIB));
    let spans = [0, 10].map(|offset_s| crate::daemon::policy::samples::traced(&mut monitor(), later_s + offset_s));
    let shift = Shift { time_s: later_s, in_traffic: true, ..old.shifts[0].clone() };
    writer.add_spans(&spans, std::slice::from_ref(&shift)).unwrap();
    writer.tidy(later_s + 3 * DAY_S).unwrap();
    let mut new = everything(directory.path(), Step::Seconds(3600));
    let (cpu, last_shift) = (new.samples.pop().unwrap().io_cpu, new.shifts.pop());
    let parts_s = |cost: &crate::model::watch::cost::Cost| cost.parts_s().map(|(_, seconds)| seconds);
    assert_eq!(
        (parts_s(&cpu.disks["nvme0n1"]), parts_s(&cpu.cgroups["unowned"]), last_shift),
        ([2.0, 0.7, 0.1], [0.0, 0.0, 0.1], Some(shift))
    );
    assert_eq!((new.probes, new.shifts, new.samples.len()), (old.probes, old.shifts, old.samples.len()));
}

#[test]
fn a_history_is_private_and_an_older_one_becomes_so() {
    let directory = tempfile::tempdir().unwrap();
    let files = || std::fs::read_dir(directory.path()).unwrap().map(|file| file.unwrap().path());
    let modes_after_writing = || {
        Writer::new(directory.path().into(), MIB).add_spans(&[span(1)], &[]).unwrap();
        Vec::from_iter(files().map(|file| file.metadata().unwrap().permissions().mode() & 0o777))
    };
    assert_eq!(Vec::from_iter(modes_after_writing().iter().map(|mode| mode & 0o727)), [0o600; 3]);
    std::fs::write(directory.path().join("damaged-2.sqlite"), "old").unwrap();
    files().for_each(|file| std::fs::set_permissions(file, PermissionsExt::from_mode(0o664)).unwrap());
    assert_eq!(modes_after_writing(), [0o660; 4]);
}

#[test]
fn a_link_that_takes_the_directorys_place_gets_none_of_sqlites_files() {
    let top = tempfile::tempdir().unwrap();
    let path = |name: &str| top.path().join(name);
    ["state", "elsewhere"].iter().for_each(|name| std::fs::create_dir(path(name)).unwrap());
    let database = database::Database::to_write(&path("state")).unwrap();
    std::fs::rename(path("state"), path("moved")).unwrap();
    std::os::unix::fs::symlink("elsewhere", path("state")).unwrap();
    database.connection.execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE late (a)").unwrap();
    assert_eq!(["moved", "elsewhere"].map(|name| std::fs::read_dir(path(name)).unwrap().count()), [3, 0]);
}
