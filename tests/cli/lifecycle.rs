use rustix::process::{Pid, Signal};

use crate::support::*;

fn hog_states(helper: u32) -> Vec<char> {
    threads(helper).into_iter().filter(|(name, _)| name.starts_with("iotoll-hog/")).map(|(_, state)| state).collect()
}

#[test]
fn a_signal_stops_the_run_and_what_was_measured_is_printed() {
    let place = Place::new();
    for signal in [Signal::INT, Signal::TERM] {
        let running = place.start("data --json");
        running.signal(signal);
        let report = json(&running.output(), 130);
        assert_eq!(report["ending"], "interrupted");
        assert!(warnings(&report).contains(&"incomplete"));
    }
}

#[test]
fn hogs_are_idle_class_in_a_session_of_their_own_and_die_with_a_killed_parent() {
    let place = Place::new();
    let running = place.start(". --size 1M");
    let helper = running.child("iotoll-hogs").unwrap();
    let tasks = procfs::process::Process::new(helper as i32).unwrap().tasks().unwrap();
    let hogs: Vec<_> =
        tasks.map(|task| task.unwrap().stat().unwrap()).filter(|stat| stat.pid != helper as i32).collect();
    assert_eq!(hogs.len(), rustix::thread::sched_getaffinity(None).unwrap().count() as usize);
    for hog in hogs {
        assert_eq!((hog.policy, hog.nice, hog.session), (Some(libc::SCHED_IDLE as u32), 19, helper as i32));
    }
    running.signal(Signal::KILL);
    eventually("the hogs end", || threads(helper).is_empty());
    assert_eq!(place.names(), ["data"]);
}

#[test]
fn hogs_rest_while_the_parent_is_suspended() {
    let place = Place::new();
    let running = place.start("data");
    let helper = running.child("iotoll-hogs").unwrap();
    let counting = || hog_states(helper).contains(&'R');
    eventually("the hogs count", counting);
    running.signal(Signal::STOP);
    eventually("the hogs rest", || hog_states(helper).iter().all(|&state| state == 'S'));
    running.signal(Signal::CONT);
    eventually("the hogs count again", counting);
}

#[test]
fn hogs_that_are_killed_fail_the_run() {
    let place = Place::new();
    let running = place.start("data");
    let helper = Pid::from_raw(running.child("iotoll-hogs").unwrap() as i32).unwrap();
    rustix::process::kill_process(helper, Signal::KILL).unwrap();
    assert_refused(&running.output(), 1, "the hogs' process was ended");
}
