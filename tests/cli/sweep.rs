use rustix::process::Signal;

use crate::support::*;

#[test]
fn a_point_that_cannot_run_is_skipped_and_the_rest_share_their_rounds() {
    let place = Place::new();
    let report = place.json("sweep data --bs 4k,64k,8M --ioengine psync --iodepth 1,2 --runtime 500ms --project 1G/s");
    let points = report["points"].as_array().unwrap();
    let reasons: Vec<_> = points.iter().map(|point| point["skipped"].as_str().map(|reason| &reason[..17])).collect();
    let (small, deep) = (Some("data is too small"), Some("psync has one req"));
    assert_eq!(reasons, [None, None, small, deep, deep, deep]);
    assert!(points[0]["rounds"].as_u64() >= Some(2) && points[0]["rounds"] == points[1]["rounds"]);
    assert_eq!((&report["kind"], &report["sweep"]["projection"]["bytes_per_s"]), (&"sweep".into(), &(1 << 30).into()));
    assert_refused(&place.run("sweep data --bs 8M,16M"), 1, "data is too small");
}

#[test]
fn csv_has_a_row_for_each_point_and_keeps_names_as_text() {
    let place = Place::new();
    std::fs::rename(place.path("data"), place.path("=a,b")).unwrap();
    let output = place.run("sweep =a,b --bs 4k,8k --hog none --runtime 200ms --csv");
    let rows =
        csv::Reader::from_reader(&*output.stdout).into_deserialize::<std::collections::HashMap<String, String>>();
    let cells: Vec<_> =
        rows.map(|row| row.unwrap()).map(|row| ["target", "bs", "total"].map(|name| row[name].clone())).collect();
    assert_eq!(cells, [["'=a,b", "4096", ""], ["'=a,b", "8192", ""]]);
}

#[test]
fn an_interrupted_sweep_prints_its_points() {
    let place = Place::new();
    let running = place.start("sweep data --bs 4k,8k --json");
    running.signal(Signal::INT);
    assert_eq!(json(&running.output(), 130)["points"][1]["name"], "8 KiB");
}

#[test]
fn latency_has_an_entry_for_each_layer_with_the_times_of_its_own_reads() {
    let place = Place::new();
    let report = place.json("latency data /dev/zero --point target=data,buffered --bs 16k --runtime 2");
    let entries = report["latency"].as_array().unwrap();
    let names: Vec<_> = entries.iter().map(|entry| entry["name"].as_str().unwrap()).collect();
    assert_eq!(
        (names, report["points"].as_array().unwrap().len()),
        (vec!["data", "/dev/zero buffered", "data buffered"], 9)
    );
    for (entry, bs) in entries.iter().flat_map(|entry| [(entry, 4096), (entry, 8192)]) {
        let is_own = |index: &serde_json::Value| {
            let workload = &report["points"][index.as_u64().unwrap() as usize]["workload"];
            entry["points"].as_array().unwrap().contains(index) && workload["bs"] == bs
        };
        let windows = report["record"]["windows"].as_array().unwrap().iter().filter(|window| is_own(&window["point"]));
        let mean_us = |io: &serde_json::Value| io["in_flight_ns"].as_f64().unwrap() / 1e3 / io["ops"].as_f64().unwrap();
        let means = Vec::from_iter(windows.map(|window| mean_us(&window["io"])).filter(|us| us.is_finite()));
        let found = entry["classic"][format!("t{bs}_us")].as_f64().unwrap();
        assert!(means.iter().any(|&us| us <= found) && means.iter().any(|&us| us >= found), "{found} {means:?}");
    }
    assert_refused(&place.run("latency --point rw=write"), 2, "cannot set rw");
}
