use crate::support::*;

#[test]
fn a_scratch_run_has_every_field_and_leaves_only_what_it_saved() {
    let place = Place::new();
    let output = place.run(". --size 4M --runtime 1 --json --save result.json");
    let report = json(&output, 0);
    assert!(text(&output.stderr).starts_with("Writing a scratch file of 4 MiB in"));
    assert_eq!(place.names(), ["data", "result.json"]);
    assert_eq!(std::fs::read(place.path("result.json")).unwrap(), output.stdout);
    assert_eq!(
        (&report["format"], &report["version"], &report["kind"]),
        (&"iotoll".into(), &1.into(), &"measure".into())
    );
    let point = &report["points"][0];
    let fields = [
        ("/workload", "target rw bs iodepth ioengine numjobs rate_iops size buffered hog"),
        ("/io", "ops bytes iops bytes_per_s alone_iops latency_us"),
        ("/toll", "total taken slowdown accounted us_per_io us_per_mib"),
        ("/toll/parts", "io_threads other_threads interrupts hypervisor unexplained"),
    ];
    for (parent, names) in fields {
        names.split(' ').for_each(|name| assert!(point.pointer(parent).unwrap().get(name).is_some(), "{name}"));
    }
    let windows = report["record"]["windows"].as_array().unwrap();
    let loaded = windows.iter().filter(|window| window["role"] == "loaded" && window["disturbance"].is_null());
    let ops: u64 = loaded.map(|window| window["io"]["ops"].as_u64().unwrap()).sum();
    assert_eq!((&point["io"]["ops"], &point["io"]["bytes"]), (&ops.into(), &(ops << 20).into()));
    assert_eq!(point["io"]["audit"]["written_bytes"], 0);
}

#[test]
fn every_engine_counts_what_the_kernel_counts_and_leaves_the_file_alone() {
    let place = Place::new();
    let on_disk = place.is_on_a_disk();
    for engine in engines(&place) {
        let depth = if engine == "psync" { 1 } else { 4 };
        for pace in ["", "--rate-iops 2000"] {
            let flags = format!("--ioengine {engine} --iodepth {depth} --numjobs 2 {pace}");
            let report = place.json(&format!("data --bs 4k --rw randread --hog none --runtime 300ms {flags}"));
            let (point, audit) = (&report["points"][0], &report["points"][0]["io"]["audit"]);
            assert_eq!((&point["workload"]["ioengine"], &point["toll"]), (&engine.into(), &serde_json::Value::Null));
            assert_eq!(audit["read_bytes"], audit["ops"].as_u64().filter(|&ops| ops > 0).unwrap() * 4096);
            let buckets = report["record"]["points"][0]["alone_latency"]["buckets"].as_object().unwrap();
            let timed = Some(buckets.values().map(|count| count.as_u64().unwrap()).sum::<u64>());
            assert!(point["io"]["ops"].as_u64() <= timed && timed <= audit["ops"].as_u64());
            if on_disk {
                assert_eq!(audit["read_bytes"], audit["process_read_bytes"], "{flags}");
                assert!(!warnings(&report).contains(&"reads_not_from_device"));
            }
        }
    }
    assert!(std::fs::read(place.path("data")).unwrap() == Place::data());
}

#[test]
fn writes_go_to_scratch_and_are_counted() {
    let place = Place::new();
    for engine in engines(&place) {
        for flags in ["--rw write --fdatasync 4", "--rw randwrite --buffered", "--rw randrw --rwmixread 0"] {
            let report =
                place.json(&format!(". --size 1M --bs 4k --hog none --runtime 200ms --ioengine {engine} {flags}"));
            let io = &report["points"][0]["io"];
            assert_eq!(
                io["audit"]["written_bytes"],
                io["audit"]["ops"].as_u64().filter(|&ops| ops > 0).unwrap() * 4096
            );
            assert_eq!(io["audit"]["read_bytes"], 0);
        }
    }
    assert_eq!(place.names(), ["data"]);
}

#[test]
fn memory_never_passes_as_a_disk() {
    let place = Place::new();
    std::fs::File::create(place.path("sparse")).unwrap().set_len(4 << 20).unwrap();
    let preallocated = std::fs::File::create(place.path("preallocated")).unwrap();
    rustix::fs::fallocate(&preallocated, rustix::fs::FallocateFlags::empty(), 0, 4 << 20).unwrap();
    let in_memory = tempfile::NamedTempFile::new_in("/dev/shm").unwrap();
    std::fs::write(&in_memory, Place::data()).unwrap();
    let in_memory = format!("{} --buffered", in_memory.path().display());
    for target in ["sparse", "preallocated", "data --buffered", "/dev/zero --buffered", &in_memory] {
        let report = place.json(&format!("{target} --hog none --runtime 200ms"));
        assert_eq!(warnings(&report).first(), Some(&"reads_not_from_device"), "{target}");
    }
}

#[test]
fn text_in_a_pipe_is_plain_and_fits_80_columns() {
    let place = Place::new();
    let name = format!("\x1b[31m{}", "long".repeat(40));
    std::fs::rename(place.path("data"), place.path(&name)).unwrap();
    for arguments in
        [&format!("{name} --runtime 500ms --per-cpu"), &format!("doctor {name}"), "selftest --runtime 700ms"]
    {
        let page = text(&place.run(arguments).stdout);
        assert!(page.lines().count() > 10 && !page.contains(['\x1b', '\r']) && !page.contains("NaN"), "{page}");
        assert!(page.lines().all(|line| line.chars().count() <= 80), "{page}");
    }
}

#[test]
fn only_a_run_of_no_given_length_may_stop_early() {
    let place = Place::new();
    let is_quick = |flags: &str| json(&place.run(&format!("data --json {flags}")), 0)["record"]["is_quick"] == true;
    assert!(is_quick("--rate-iops 10"));
    assert!(!is_quick("--runtime 300ms"));
}

#[test]
fn a_precision_out_of_reach_is_too_noisy_to_decide() {
    let report = json(&Place::new().run("data --runtime 300ms --precision 0.00001 --json"), 4);
    assert!(warnings(&report).contains(&"precision_not_reached"));
}

#[test]
fn polling_is_refused_only_where_the_disk_cannot_poll() {
    let place = Place::new();
    let disk = place.json("doctor data")["target"]["device"]["disks"][0].as_str().unwrap_or_default().to_owned();
    let setting = std::fs::read_to_string(format!("/sys/block/{disk}/queue/io_poll")).unwrap_or_default();
    if disk.is_empty() || !engines(&place).contains(&"io_uring") {
        return skipped("--iopoll, which needs io_uring and a visible disk");
    } else if setting.trim() == "1" {
        let report = place.json("data --ioengine io_uring --iopoll --runtime 100ms");
        return assert_eq!(report["points"][0]["workload"]["iopoll"], true);
    }
    assert_refused(&place.run("data --ioengine io_uring --iopoll"), 1, "queue/io_poll of");
}
