use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::support::*;

fn objects(place: &Place, arguments: &str) -> Vec<Value> {
    let output = place.run(&format!("top --json {arguments}"));
    assert!(output.status.success(), "{}", text(&output.stderr));
    text(&output.stdout).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_replay_gives_the_classic_lines_and_rates() {
    let place = Place::new();
    for (name, stat, count) in [("a", "0 0 0 0 0 0 0", 10), ("b", "5 0 20 155 0 800 20", 110)] {
        std::fs::create_dir(place.path(name)).unwrap();
        std::fs::write(place.path(name).join("stat"), format!("cpu {stat}\ncpu0 {stat}\n")).unwrap();
        std::fs::write(place.path(name).join("interrupts"), format!("CPU0\n14: {count} XT-PIC ide0\n")).unwrap();
    }
    let ruler = "|    |    |    |    |    |    |    |    |    |    |";
    let classic = format!(" 2.0%Sys  82.0%Intr  0.5%User  0.0%Nice 15.5%Idle\n{ruler}\n={}\n", "+".repeat(41));
    assert_eq!(text(&place.run("top --replay a b").stdout), classic);
    let found = objects(&place, "--interval 4 --replay a b b");
    let source = &found[0]["interrupts"][0];
    assert_eq!((&source["name"], &source["per_s"], &found[1]["cpu"]), (&"ide0".into(), &25.0.into(), &Value::Null));
    assert_refused(&place.run("top --replay a missing"), 1, "missing has no readable stat");
    assert_refused(&place.run("top data"), 2, "needs the full screen");
}

#[test]
fn live_samples_stop_at_their_count() {
    assert_eq!(objects(&Place::new(), "--interval 10ms --count 3").len(), 3);
}

/// This machine's, and those of any others that are beside the checkout.
#[test]
fn real_files_give_shares_that_add_up() {
    let (place, samples) = (Place::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/proc-samples"));
    std::os::unix::fs::symlink(&samples, place.path("s")).unwrap();
    let mut folders = Vec::from_iter(names_in(&samples).into_iter().map(|name| format!("s/{name}")));
    folders.retain(|name| place.path(name).is_dir());
    for copy in ["own-1", "own-2"] {
        std::fs::create_dir(place.path(copy)).unwrap();
        for file in ["stat", "interrupts"] {
            std::fs::write(place.path(copy).join(file), std::fs::read(format!("/proc/{file}")).unwrap()).unwrap();
        }
        folders.push(copy.to_owned());
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    for name in &folders {
        let still = objects(&place, &format!("--replay {name} {name}")).remove(0);
        let sources = still["interrupts"].as_array().unwrap();
        assert!(!sources.is_empty() && sources.iter().all(|source| source["per_s"] == 0.0), "{name}");
    }
    folders.retain(|name| name.starts_with("own") || name.contains("hotplug"));
    for activity in objects(&place, &format!("--interval 100ms --replay {}", folders.join(" "))) {
        for split in
            activity["cpus"].as_object().unwrap().values().chain([&activity["cpu"]]).filter(|split| !split.is_null())
        {
            let sum: f64 =
                ["sys", "intr", "user", "nice", "steal", "idle"].iter().map(|part| split[part].as_f64().unwrap()).sum();
            assert!((sum - 100.0).abs() < 1e-9);
        }
    }
}

/// All that `top` sends to a terminal, up to the help window and `q`. `script` makes one of 0 × 0.
fn sent_to_a_terminal(variables: &[(&str, &str)]) -> Option<String> {
    let (place, line) = (Place::new(), format!("{} top --interval 50ms", env!("CARGO_BIN_EXE_iotoll")));
    let mut script = Command::new("script");
    script.args(["-qfec", &line]).arg(place.path("screen"));
    script.env_clear().env("PATH", "/usr/bin:/bin").env("TERM", "xterm").envs(variables.iter().copied());
    let Ok(mut child) = script.stdin(Stdio::piped()).stdout(Stdio::null()).spawn() else {
        skipped("the full screen, which needs `script`");
        return None;
    };
    let (mut keys, running) = (child.stdin.take().unwrap(), Running(Some(child)));
    let screen = || text(&std::fs::read(place.path("screen")).unwrap_or_default());
    eventually("an interval is drawn", || screen().contains("%Idle"));
    keys.write_all(b"?").unwrap();
    eventually("the help is drawn", || screen().contains("TARGET:"));
    keys.write_all(b"q").unwrap();
    assert!(running.output().status.success());
    Some(screen())
}

#[test]
fn a_terminal_without_a_size_gets_the_usual_one_and_is_given_back() {
    let Some(sent) = sent_to_a_terminal(&[]) else { return };
    assert!(sent.contains("\x1b[24;") && !sent.contains("\x1b[25;") && sent.contains("\x1b[?25h\x1b[?1049l"));
}

#[test]
fn the_screen_follows_the_locale_and_no_color() {
    for (variables, has_frames, has_colour) in
        [(&[("LANG", "C")][..], false, true), (&[("LANG", "C.UTF-8"), ("NO_COLOR", "1")], true, false)]
    {
        let Some(sent) = sent_to_a_terminal(variables) else { return };
        assert_eq!((!sent.is_ascii(), sent.contains("38;5;")), (has_frames, has_colour), "{variables:?}");
    }
}
