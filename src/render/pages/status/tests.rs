use super::*;
use crate::daemon::policy::Monitor;
use crate::daemon::policy::samples::{activity, monitor, traced};
use crate::render::history::tests::history;

/// All that stands above the first heading.
fn answer(mut monitor: Monitor) -> String {
    monitor.sample(&activity(&[("sda", 1000.0, 0.0)]), 160);
    let text = build(&monitor.latest(true), &Ok(Default::default())).text();
    anstream::adapter::strip_str(text.split("\n\n").next().unwrap()).to_string().trim_end().to_owned()
}

#[test]
fn without_tracing_the_answer_is_no_cost_even_for_a_probed_disk() {
    let verdict = "There is no cost for running I/O without tracing";
    assert_eq!(answer(monitor()), format!("{verdict}\nIt is turned off, by --no-trace or `trace = false`."));
    let mut unable = monitor();
    unable.health.trace_error = Some("it needs root".into());
    assert_eq!(answer(unable), format!("{verdict}\nThe daemon cannot trace: it needs root."));
}

#[test]
fn what_was_traced_leads_the_page() {
    let mut monitor = monitor();
    let past =
        History { samples: [150, 160].map(|time_s| traced(&mut monitor, time_s)).into(), step_s: 10, ..history() };
    let page = build(&monitor.latest(true), &Ok([past.clone(), past])).html();
    let parts =
        ["\"verdict\">I/O cost 14.0% ± ", "Cost of I/O by cgroup", "db &lt;writer&gt; 812", "Cost of I/O by disk"];
    assert!(parts.map(|part| page.find(part).expect(part)).is_sorted());
}

#[test]
fn the_page_charts_stored_estimates_escapes_names_and_breaks_lines_at_gaps() {
    let mut monitor = monitor();
    monitor.sample(&activity(&[("sda", 1000.0, 0.0), ("<b>", 1.0, 0.0)]), 160);
    let page = build(&monitor.latest(true), &Ok([history(), history()])).html();
    assert!(page.contains("Reads that have an estimate") && page.contains(">&lt;b&gt;</td>"));
    // Two pieces each for the estimate, six modes and the requests, and one for the probes.
    assert_eq!((page.matches("<polyline").count(), page.contains("NaN")), (17, false));
}

#[test]
fn a_chart_says_when_it_leaves_disks_out() {
    let mut monitor = monitor();
    let disks = ["a", "b", "c", "d", "e", "f", "g", "h"].map(|name| (name, 10.0, 0.0));
    let past = History { samples: vec![monitor.sample(&activity(&disks), 160)], ..History::default() };
    assert!(build(&monitor.latest(true), &Ok([past.clone(), past])).html().contains("Disk requests a second (6 of 8)"));
}

#[test]
fn an_age_is_a_whole_number_of_one_unit() {
    let ages = [-5, 0, 24, 119, 150, 7199, 5 * 3600 + 7, 700_000].map(ago).join(", ");
    assert_eq!(ages, "just now, just now, 24 s ago, 119 s ago, 3 min ago, 120 min ago, 5 h ago, 8 days ago");
}
