//! A user's command that runs more than once does the same work each time, and leaves nothing running.

use std::io::Write;
use std::process::Stdio;

use rustix::process::Signal;

use crate::support::*;

fn is_alive(place: &Place, pid_file: &str) -> Vec<bool> {
    let pids = std::fs::read_to_string(place.path(pid_file)).unwrap_or_default();
    pids.lines().map(|pid| !threads(pid.parse().unwrap()).is_empty()).collect()
}

#[test]
fn each_run_gets_all_of_a_file_on_standard_input_and_a_pipe_is_warned_of() {
    let (place, lines) = (Place::new(), "line\n".repeat(1000));
    std::fs::write(place.path("in.txt"), &lines).unwrap();
    let count = || place.command("run --repeat 3 --save a.json -- wc -l");
    let has_warning = || warnings(&read_json(&place.path("a.json"))).contains(&"stdin_consumed");
    let output = count().stdin(std::fs::File::open(place.path("in.txt")).unwrap()).output().unwrap();
    assert_eq!((text(&output.stdout).as_str(), has_warning()), ("1000\n1000\n1000\n", false));
    let mut child = count().stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(lines.as_bytes()).unwrap();
    assert_eq!((text(&child.wait_with_output().unwrap().stdout).as_str(), has_warning()), ("1000\n0\n0\n", true));
}

#[test]
fn a_victim_that_leaves_its_work_running_is_an_error_and_the_work_is_ended() {
    let place = Place::new();
    let output = place.command("data --victim").arg("setsid sleep 100 & echo $! >> pids").output().unwrap();
    assert_refused(&output, 1, "returned while its work went on");
    assert_eq!(is_alive(&place, "pids"), [false]);
}

#[test]
fn a_victims_tree_does_not_survive_sigkill() {
    let place = Place::new();
    let victim = "setsid sleep 100 & echo $! >> pids; echo $$ >> pids; wait";
    let running = Running(Some(place.command("data --victim").arg(victim).spawn().unwrap()));
    eventually("the victim runs", || is_alive(&place, "pids") == [true; 2]);
    running.signal(Signal::KILL);
    eventually("it is ended", || is_alive(&place, "pids") == [false; 2]);
}

/// tar reads no file if its output is /dev/null, and grep stops at the first match.
#[test]
fn no_output_is_sent_to_dev_null() {
    let (place, note) = (Place::new(), "[ /proc/$$/fd/1 -ef /dev/null ] && touch null; touch ran");
    let mut victim = place.command("data --runtime 100ms --victim");
    assert!(victim.arg(note).status().unwrap().success() && place.path("ran").exists());
    let mut wrapped = place.command("run --json -- sh -c");
    assert!(wrapped.arg(note).stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap().success());
    assert_eq!(place.names(), ["data", "ran"]);
}
