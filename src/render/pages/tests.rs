//! Whole pages, read back from their HTML.

use std::collections::{BTreeMap, BTreeSet};

use super::{of_result, of_status};
use crate::analysis::{analyse_any, tests::mixed};
use crate::daemon::policy::samples::{activity, monitor, traced};
use crate::measure::sim::World;
use crate::model::figures::Estimate;
use crate::model::record::Record;
use crate::model::report::Report;
use crate::model::status::History;
use crate::render::history::tests::history;

/// Each piece of `text` between `start` and the next `end`.
fn between<'a>(text: &'a str, start: &'a str, end: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(start).skip(1).map(move |rest| rest.split_once(end).unwrap().0)
}

/// A picture's legend as names and colours, and the colours that it is drawn in.
type Picture<'a> = (Vec<(&'a str, &'a str)>, BTreeSet<&'a str>);

fn pictures(page: &str) -> Vec<Picture<'_>> {
    let mut all = Vec::new();
    let mut rest = page;
    while let Some((drawing, after)) = rest.split_once("<p class=\"legend\">") {
        let legend;
        (legend, rest) = after.split_once("</p>").unwrap();
        let entries =
            between(legend, "--colour:", "</span>").map(|entry| (entry.split_once("</i>").unwrap().1, &entry[..7]));
        all.push((entries.collect(), between(drawing, "--colour:", "\"").map(|style| &style[..7]).collect()));
    }
    for flame in between(page, "<svg class=\"flame\"", "</svg>") {
        let entries = between(flame, "height=\"12\" fill=\"", "</text>")
            .map(|entry| (entry.rsplit_once('>').unwrap().1, &entry[..7]));
        // A frame of a layer, unlike one of a thread, names it after its time.
        let frames = between(flame, " ms, ", "\" stroke").map(|frame| &frame[frame.len() - 7..]);
        all.push((entries.collect(), frames.collect()));
    }
    all
}

fn fixture(name: &str) -> (Report, Record) {
    let path = format!("{}/tests/fixtures/results-v1/{name}.json", env!("CARGO_MANIFEST_DIR"));
    let record = crate::store::open(path.as_ref()).unwrap();
    (analyse_any(&record, None), record)
}

/// Its disks rank one way by cost and another by requests, and its hour and week have different ones.
fn status_page() -> String {
    let mut monitor = monitor();
    let mut week = History { samples: vec![traced(&mut monitor, 0)], ..history() };
    let hour = [monitor.sample(&activity(&[("sda", 1000.0, 0.0), ("vdb", 9e4, 0.0), ("md0", 5.0, 0.0)]), 9000)];
    week.samples.extend(hour.clone());
    of_status(&monitor.latest(true), &Ok([History { samples: hour.into(), ..history() }, week])).html()
}

#[test]
fn a_category_has_one_colour_on_every_page_and_shares_it_with_none_in_its_picture() {
    let fixtures = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/results-v1")).unwrap();
    let records = fixtures.map(|file| crate::store::open(&file.unwrap().path()).unwrap());
    let records = records.chain([World::with(mixed()).record(0).into()]);
    let pages = Vec::from_iter(
        records.map(|record| of_result(&analyse_any(&record, None), &record).html()).chain([status_page()]),
    );
    let mut colours = BTreeMap::new();
    for (legend, drawn) in pages.iter().flat_map(|page| pictures(page)).filter(|(legend, _)| !legend.is_empty()) {
        let listed = BTreeSet::from_iter(legend.iter().map(|&(_, colour)| colour));
        assert!(listed.len() == legend.len() && !drawn.is_empty() && drawn.is_subset(&listed), "{legend:?} {drawn:?}");
        for (name, colour) in legend {
            assert_eq!(*colours.entry(name.to_lowercase()).or_insert(colour), colour, "{name}");
        }
    }
    for [one, same] in [["steal", "hypervisor"], ["intr", "interrupts"], ["intr", "hardirq"], ["sys", "i/o threads"]] {
        assert_eq!(colours[one], colours[same], "{one}");
    }
    assert!(["sda", "unowned", "taken", "with hogs"].iter().all(|name| colours.contains_key(*name)), "{colours:?}");
}

#[test]
fn a_range_of_tolls_gives_a_bound_for_an_end_that_was_not_resolved() {
    let (mut report, record) = fixture("sweep");
    report.answer = crate::model::report::Answer::Points {};
    let mut verdict = |tolls: [(f64, f64); 3], is_saturated| {
        for (point, (value, margin)) in report.points.iter_mut().zip(tolls) {
            let toll = point.toll.as_mut().unwrap();
            [toll.total, toll.taken] = [Estimate::new(value / 64.0, margin / 64.0); 2];
            point.foreign.disk_saturated = is_saturated;
        }
        let page = of_result(&report, &record).html();
        between(&page, "\"verdict\">True overhead ", "<").collect::<String>()
    };
    let (one_resolved, none_resolved) =
        ([(8.0, 16.0), (16.0, 32.0), (32.0, 8.0)], [(8.0, 40.0), (8.0, 8.0), (16.0, 24.0)]);
    assert_eq!(verdict(one_resolved, false), "from under 37.5% to 50% ± 12 of one CPU");
    assert_eq!(verdict(one_resolved, true), "from 13% ± 25 to 50% ± 12 of one CPU");
    assert_eq!(verdict(none_resolved, false), "under 75.0% of one CPU wherever it was measured");
}

#[test]
fn only_a_resolved_cost_is_drawn_as_a_bar() {
    let figures = |name| {
        let (report, record) = fixture(name);
        between(&of_result(&report, &record).html(), "<span class=\"figure\">", "<").collect::<Vec<_>>().join(", ")
    };
    assert_eq!(
        ["run", "measure-traced", "measure"].map(figures),
        ["27.5% ± 2.2, 14% ± 4", "2.6% ± 0.7, under 5.3%", ""]
    );
}

#[test]
fn a_long_name_may_wrap_and_stays_text() {
    let (_, Record::Watch(mut watch)) = fixture("watch") else { unreachable!() };
    watch.seen.names.insert("/db".into(), "/system.slice/<script>.service".into());
    let record = Record::Watch(watch);
    let page = of_result(&analyse_any(&record, None), &record).html();
    assert!(page.contains("<td class=\"long\"> /system.slice/&lt;script&gt;.service<") && !page.contains("<script"));
    assert!(page.contains("<td class=\"whole\"> vda<"));
}
