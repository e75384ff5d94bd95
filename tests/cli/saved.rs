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
    assert_refused(&place.run("compare a c --fail-above 10%"), 4, "block size 4 KiB against 8 KiB");
    assert_refused(&place.run("compare a a --vs b"), 2, "repeats a run");
    assert_refused(&place.run("compare a b c"), 2, "give two files");
}

#[test]
fn no_form_of_a_result_and_no_message_holds_a_secret() {
    let place = Place::new();
    let all_that_is_said = |words: &[&str]| {
        let output = place.command("").args(words).output().unwrap();
        text(&output.stdout) + &text(&output.stderr)
    };
    let assert_masked =
        |said: String| assert!(said.replace('\\', "").contains("***") && !said.contains("hunter"), "{said}");
    let assert_forms_masked = |file| {
        for form in ["--json", "--markdown", "--verbose"] {
            assert_masked(all_that_is_said(&["report", file, form]));
        }
        assert!(!all_that_is_said(&["report", file, "--csv"]).contains("hunter"));
    };
    let checks = ["sh", "-c", "[ ${#PGPASSWORD} = 15 ]"];
    let run = ["run", "--save", "run.json", "--prepare", "A_TOKEN=hunter1 true", "env", "PGPASSWORD=hunter2 hunter3"];
    assert_masked(all_that_is_said(&[&run[..], &checks].concat()));
    assert_eq!(read_json(&place.path("run.json"))["points"][0]["runs"]["exit"]["status"], 0);
    all_that_is_said(&["data", "--runtime", "100ms", "--save", "victim.json", "--victim", "true --password hunter2"]);
    for file in ["run.json", "victim.json"] {
        assert_masked(std::fs::read_to_string(place.path(file)).unwrap());
        assert_forms_masked(file);
    }
    let unmasked = std::fs::read_to_string(place.path("run.json")).unwrap().replace("***", "hunter2 hunter3");
    std::fs::write(place.path("old.json"), unmasked.replace("TOKEN=hunter2 ", "TOKEN=")).unwrap();
    assert_forms_masked("old.json");
    assert_masked(all_that_is_said(&["data", "--runtime", "KEY=hunter2"]));
    assert_masked(all_that_is_said(&["versus", "false https://me:hunter2@localhost", "true"]));
    assert_masked(all_that_is_said(&[
        "sweep",
        "data",
        "--setup",
        "a=KEY=hunter2 false",
        "--setup",
        "b=KEY=hunter2 false",
    ]));
}
