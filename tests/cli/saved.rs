use crate::support::*;

#[test]
fn a_report_is_what_the_run_printed_and_names_stay_text() {
    let place = Place::new();
    let name = "<img>|*x*";
    std::fs::rename(place.path("data"), place.path(name)).unwrap();
    let printed = place.run(&format!("{name} --runtime 500ms --save a.json")).stdout;
    assert_eq!(text(&place.run("report a.json").stdout), text(&printed));
    assert!(place.run("report a.json --json").stdout == std::fs::read(place.path("a.json")).unwrap());
    assert!(text(&place.run("report a.json --markdown").stdout).contains(r"| Target | \<img\>\|\*x\*"));
    assert!(place.run("report a.json --html a.html").status.success());
    let page = std::fs::read_to_string(place.path("a.html")).unwrap();
    assert!(page.contains("&lt;img&gt;") && !page.contains("<img") && !page.contains("NaN") && !page.contains("://"));
    assert_refused(&place.run("report a.json --html a.json"), 2, "would replace what is being read");
}

#[test]
fn a_file_that_is_no_result_is_refused() {
    let place = Place::new();
    std::fs::File::create(place.path("huge")).unwrap().set_len(1 << 40).unwrap();
    for (file, cause) in
        [("huge", "over 256 MiB"), ("data", "not a result"), ("missing", "No such file"), (".", "directory")]
    {
        assert_refused(&place.run(&format!("report {file}")), 1, cause);
    }
}

#[test]
fn compare_refuses_unlike_work_and_cannot_gate_without_a_toll() {
    let place = Place::new();
    for (file, bs) in [("a", "4k"), ("b", "4k"), ("c", "8k")] {
        place.json(&format!("data --hog none --runtime 100ms --bs {bs} --save {file}"));
    }
    assert_eq!(place.json("compare a b")["points"][0]["changes"][0]["metric"], "bytes_per_s");
    assert_eq!(place.run("compare a --vs b --fail-above 10%").status.code(), Some(4));
    assert_refused(&place.run("compare a c"), 1, "block size 4 KiB against 8 KiB");
    assert_refused(&place.run("compare a a --vs b"), 2, "repeats a run");
    assert_refused(&place.run("compare a b c"), 2, "give two files");
}
