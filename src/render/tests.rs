//! Whole pages, from the simulated machine.

use crate::analysis::analyse;
use crate::analysis::tests::mixed;
use crate::measure::sim::{Cost, Stranger, World};
use crate::model::experiment::Experiment;
use crate::model::plan::Detail;

/// A page as a pipe gets it.
pub fn plain(page: &str) -> String {
    let page = anstream::adapter::strip_str(page).to_string();
    assert!(page.lines().all(|line| line.chars().count() <= 80), "{page}");
    page
}

pub fn page(record: &Experiment) -> String {
    plain(&super::text(
        &analyse(record),
        &record.clone().into(),
        Detail { verbose: true, per_cpu: record.cpus.len() == 2, by: None },
    ))
}

#[test]
fn a_result() {
    insta::assert_snapshot!(page(&World::with(mixed()).record(0)));
}

#[test]
fn a_large_machine() {
    insta::assert_snapshot!(page(&World { cpus: 128, irq_accounting: true, ..World::with(mixed()) }.record(0)));
}

#[test]
fn progress() {
    let record = World { stop_at_s: Some(6.0), ..World::with(mixed()) }.record(0);
    insta::assert_snapshot!(plain(&super::progress::of_run(&record, &analyse(&record), 6_000_000_000).text));
}

#[test]
fn no_number_is_claimed_that_was_not_resolved() {
    let headline =
        |world: World| page(&world.record(0)).lines().find(|l| l.starts_with("True")).unwrap()[18..].to_owned();
    assert!(headline(World::with(Cost { iops: 1.0, ..Cost::default() })).starts_with("under 0."));
    assert_eq!(headline(World { foreign: vec![1.0], ..World::with(mixed()) }), "unknown: other work starved the hogs");
    assert_eq!(
        headline(World { stop_at_s: Some(0.1), ..World::with(mixed()) }),
        "unknown: it takes two complete rounds"
    );
}

#[test]
fn the_headline_agrees_with_the_ledger_and_says_what_changes_its_meaning() {
    let top = |world: World| page(&world.record(0)).split("\n\n").nth(1).unwrap().replace("\n", " ");
    let small = World { host_steal: 0.3, ..World::with(Cost { io_threads: 0.01, iops: 1.0, ..Cost::default() }) };
    assert!(top(small).starts_with("True overhead     at least 1.0% of one CPU"));
    assert!(
        top(World { speed_beside_hogs: 0.7, ..World::with(mixed()) }).contains("The hogs changed throughput by -30%")
    );
    let stranger = Some(Stranger { name: "dd", during_s: 0.0..99.0, cores: 0.01, iops: 9900.0, kept_share: 0.5 });
    let busy = top(World { stranger, ..World::with(Cost { interrupts: 0.0495, iops: 4950.0, ..Cost::default() }) });
    assert!(busy.starts_with("True overhead     unknown") && busy.contains("The disk was busy"), "{busy}");
}

#[test]
fn a_comparison() {
    use crate::analysis::tests::side;
    let (plain_work, deep) =
        (Default::default(), crate::model::workload::Workload { iodepth: 2, ..Default::default() });
    let comparison = crate::analysis::compare(&side(&plain_work, 1.0, 3, 0), &side(&deep, 1.5, 3, 1), 0.08, Some(0.1));
    insta::assert_snapshot!(plain(&super::compare::document(&comparison.unwrap()).text()));
}

#[test]
fn a_page_states_no_toll_without_its_interval() {
    use crate::analysis::tests::curves::{record, sizes};
    let record = record(crate::model::kinds::Kind::Sweep, sizes("/a", (100.0, 3000.0), (20.0, 400.0)), 0.005, 0);
    let page = super::pages::of_result(&analyse(&record), &record.into()).markdown();
    let verdict = page.lines().find(|line| line.starts_with("**True overhead from")).unwrap();
    assert_eq!(verdict.matches('±').count(), 2, "{verdict}");
}

#[test]
fn a_sweep() {
    use crate::analysis::tests::curves::{record, sizes};
    let points = [sizes("/a", (100.0, 3000.0), (20.0, 400.0)), sizes("/b", (162.5, 1000.0), (120.0, 200.0))].concat();
    let record = Experiment {
        project_bytes_per_s: Some(500 << 20),
        ..record(crate::model::kinds::Kind::Sweep, points, 0.005, 0)
    };
    insta::assert_snapshot!(page(&record));
}

#[test]
fn a_sweep_of_settings_ends_in_advice() {
    let ending = |setups: &[_]| page(&crate::analysis::tests::advice::record(setups, 0.02, 0));
    insta::assert_snapshot!(ending(&[("old", 0.4, 1000.0), ("worse", 0.5, 1000.0), ("new", 0.375, 1250.0)]));
    assert!(ending(&[("old", 0.4, 1000.0), ("worse", 0.5, 1000.0)]).contains("Advice: keep old."));
}

#[test]
fn latency() {
    let targets: [(&str, &[f64]); 2] = [("/dev/sda", &[1223.0, 1689.0]), ("/dev/sdb", &[13_943.0, 13_940.0])];
    insta::assert_snapshot!(page(&crate::analysis::tests::latency::record(&targets, 1.0)));
}

#[test]
fn a_command() {
    let (program, cost) = (crate::model::work::Program::Once { repeats: 1 }, Cost { writeback: 0.3, ..mixed() });
    insta::assert_snapshot!(page(&crate::analysis::tests::runs::command(program, 4.0, cost).record(0)));
}

#[test]
fn layers() {
    insta::assert_snapshot!(page(&World { trace: true, runtime_s: 30, ..World::with(mixed()) }.record(0)));
}

#[test]
fn a_watch_by_each_method() {
    use crate::analysis::watch::tests::record;
    use crate::model::watch::summary::Method;
    let page = |method| {
        let record = crate::model::record::Record::Watch(record(method, 400).into());
        plain(&super::text(
            &crate::analysis::analyse_any(&record, None),
            &record,
            Detail { verbose: true, ..Detail::default() },
        ))
    };
    insta::assert_snapshot!([Method::Traced, Method::Counters].map(page).join("\n"));
}

#[test]
fn no_form_passes_on_a_character_that_drives_a_terminal_or_reorders_a_line() {
    let hostile = "<\u{1b}[2J\r\u{9b}\u{202e}\u{2066}\u{200f}\u{2028}>";
    let in_json = serde_json::to_string(hostile).unwrap();
    let mut shown = 0;
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/results-v1")).unwrap() {
        let json = serde_json::to_string(&crate::store::open(&file.unwrap().path()).unwrap()).unwrap();
        let spoil = |json: String, key| {
            json.replace(&format!("\"{key}\":\""), &format!("\"{key}\":{}", in_json.trim_end_matches('"')))
        };
        let json = ["name", "path", "hostname", "disk"].into_iter().fold(json, spoil);
        let record =
            crate::store::parse(format!(r#"{{"format": "iotoll", "version": 1, "record": {json}}}"#).as_bytes())
                .unwrap();
        let (report, mut tables) = (crate::analysis::analyse_any(&record, None), Vec::new());
        super::csv::write(&mut tables, &report).unwrap();
        super::flame::write_folded(&mut tables, &report).unwrap();
        let document = super::pages::of_result(&report, &record);
        let [brief, verbose] =
            [false, true].map(|verbose| super::text(&report, &record, Detail { verbose, per_cpu: true, by: None }));
        for form in [brief, verbose, document.html(), document.markdown(), String::from_utf8(tables).unwrap()] {
            assert!(
                !form.contains("\u{1b}[2J")
                    && !form.contains(['\r', '\u{9b}', '\u{202e}', '\u{2066}', '\u{200f}', '\u{2028}']),
                "{form}"
            );
            shown += usize::from(form.contains("2J??????"));
        }
    }
    assert!(shown > 20, "{shown}");
}

#[test]
fn a_markdown_table_has_a_rule_for_each_heading() {
    let mut page = super::document::Document::default();
    page.table(super::document::Table::new("<>>", ["a", "b"]).with([["1", "2"]]));
    assert!(page.markdown().ends_with("| a | b |\n|---|--:|\n| 1 | 2 |\n"));
}
