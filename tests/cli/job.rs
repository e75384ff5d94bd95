use serde_json::{Value, json};

use crate::schema::misfit;
use crate::support::*;

fn with_job(text: &str) -> Place {
    let place = Place::new();
    std::fs::write(place.path("a.fio"), text.replace(' ', "\n")).unwrap();
    place
}

fn each(list: &Value, field: &str) -> Vec<Value> {
    list.as_array().unwrap().iter().map(|item| item.pointer(field).unwrap().clone()).collect()
}

#[test]
fn each_group_is_a_point_whose_jobs_add_up_and_no_file_is_touched() {
    let place = with_job(
        "[global] size=1t group_reporting io_submit_mode=offload [r] filename=data rw=randread [w] filename=data rw=write \
         bs=8k fsync=4 [both] stonewall rw=randrw numjobs=2 bssplit=4k/50:16k/50",
    );
    let output = place.run("job a.fio . --size 1m --runtime 1 --save out.json --json");
    let (report, points) = (json(&output, 0), json(&output, 0)["points"].take());
    assert_eq!((&report["kind"], each(&points, "/name")), (&json!("job"), vec![json!("r + w"), json!("both")]));
    assert_eq!(each(&points[0]["jobs"], "/read_share"), [1.0, 0.0]);
    for point in points.as_array().unwrap() {
        let ops: u64 = each(&point["jobs"], "/ops").iter().map(|ops| ops.as_u64().unwrap()).sum();
        assert!(ops > 0 && point["io"]["ops"] == ops, "{point}");
    }
    assert!(
        warnings(&report).contains(&"options_approximated") && report["job"]["ignored"] == json!(["group_reporting"])
    );
    assert!(text(&output.stderr).contains("A scratch file stands in for data"));
    assert!(
        std::fs::read(place.path("data")).unwrap() == Place::data() && place.names() == ["a.fio", "data", "out.json"]
    );
    assert_eq!(place.json("report out.json"), report);
    assert_eq!(misfit("result", &report), None);
    assert!(text(&place.run("report out.json").stdout).contains("Group 2: "));
    assert_refused(&place.run("job a.fio . --size 1m --save a.fio --force"), 2, "a.fio");
}

#[test]
fn a_dry_run_shows_the_groups_and_makes_nothing() {
    let place =
        with_job("[j] directory=/gone rw=randrw rwmixread=70 bsrange=4k-12k numjobs=3 size=1t ioengine=pvsync loops=2");
    let mut found = place.json("job a.fio --dry-run");
    assert_eq!(misfit("dry-run", &found), None);
    let fields = ["name", "rw", "bs", "iodepth", "ioengine", "numjobs", "rate_iops", "rwmixread", "buffered", "size"];
    let job = fields.map(|field| found["groups"][0]["jobs"][0][field].take());
    assert_eq!(json!(job), json!(["j", "randrw", 8192, 1, "psync", 3, null, 70, true, 1u64 << 40]));
    assert_eq!(found["ignored"], json!(["loops"]));
    assert_refused(&place.run("job a.fio"), 2, "a.fio:2: directory=/gone: there is no directory");
    assert_refused(&place.run("job a.fio ."), 1, "lower --size");
    assert_refused(&place.run("job a.fio --section k"), 2, "--section can name j");
    assert_eq!(place.names(), ["a.fio", "data"]);
}

#[test]
fn the_etcd_check_works_as_it_is_typed_for_fio() {
    let place = Place::new();
    let line = "--rw=write --ioengine=sync --fdatasync=1 --directory=. --size=22m --bs=2300 --name=x --runtime=1 --save=out.json";
    let page = text(&place.run(line).stdout);
    assert!(
        page.contains("fio's meanings") && page.lines().any(|line| line.starts_with("Syncs") && line.contains("p99")),
        "{page}"
    );
    let point = read_json(&place.path("out.json"))["points"][0].take();
    let workload = &point["workload"];
    assert_eq!(
        json!([workload["bs"], workload["buffered"], workload["shape"]["fresh"]]),
        json!([2300, true, "preallocated"])
    );
    assert_eq!(point["io"]["bytes"], 2300 * point["io"]["ops"].as_u64().unwrap());
    assert_refused(&place.run("--direct=1 --rate-iops 5"), 2, "fio has no --rate-iops");
    assert_refused(&place.run("sweep --direct=1"), 2, "--direct is a flag of fio's");
    assert_refused(&place.run("--name=x --size=1m --offset=900t"), 1, "offset");
    assert_refused(&place.run("--name=x --filename=/dev/null --rw=write"), 2, "never writes to a device");
}

#[test]
fn a_job_file_on_a_line_of_fios_runs_with_the_flags_as_defaults() {
    let place = with_job("[plain] [fixed] fixedbufs registerfiles bs=8k");
    let report = place.json("--startdelay 1 -size=64k -bs=16k -nrfiles 2 -ioengine=io_uring --runtime 300ms a.fio");
    let jobs = &report["points"][0]["jobs"];
    assert_eq!(each(jobs, "/workload/bs"), [16_384, 8192]);
    assert!(each(jobs, "/ops").iter().all(|ops| ops != 0), "{jobs}");
    let registered = each(&report["record"]["points"][0]["jobs"], "/engine/features")
        .into_iter()
        .map(|features| features.to_string().matches("registered_").count());
    assert_eq!(Vec::from_iter(registered), [0, 2]);
    assert_eq!(place.names(), ["a.fio", "data"]);
}

#[test]
fn a_job_file_given_to_a_sweep_is_pointed_to_its_command() {
    let output = with_job("[j] rw=read").run("sweep a.fio");
    assert_refused(&output, 1, "too small");
    assert!(text(&output.stderr).replace('\n', " ").contains("use `iotoll job`"));
}

#[test]
fn iotolls_own_flags_shape_the_requests() {
    let place = Place::new();
    let flags = "--rw randrw --bssplit 4k/50:12k/50 --offset 1m --size 1m --random-distribution zipf:1.2 --sync dsync --rate-bytes 800k";
    let report = place.json(&format!(". {flags} --hog none --runtime 300ms"));
    assert_eq!(misfit("result", &report), None);
    let workload = &report["points"][0]["workload"];
    assert_eq!(json!([report["kind"], workload["bs"], workload["rate_iops"]]), json!(["measure", 8192, 100]));
    assert_eq!(report["points"][0]["target"]["size"], 2 << 20);
    assert_refused(&place.run("data --fsync 1"), 2, "--fsync needs writes");
    assert_refused(&place.run("data --rw rw"), 2, "refusing to write");
}
