//! Files of each stored format, which every later version must open. Add fixtures; never change one.

use serde_json::Value;

use crate::daemon::support::Server;
use crate::support::*;

/// Where `new` has lost a field of `old`, or where two plain values do not `agree`. It may have gained fields.
fn departure(old: &Value, new: &Value, agree: fn(&Value, &Value) -> bool) -> Option<String> {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => old.iter().find_map(|(name, old)| {
            let found = new.get(name).map_or(Some(" is gone".to_owned()), |new| departure(old, new, agree));
            found.map(|rest| format!(".{name}{rest}"))
        }),
        (Value::Array(old), Value::Array(new)) => {
            old.iter().zip(new).find_map(|(old, new)| departure(old, new, agree)).map(|rest| format!("[]{rest}"))
        }
        _ => (!agree(old, new)).then(|| format!(" was {old} and is {new}")),
    }
}

/// Each fixture's name, its contents, and what this version makes of it.
fn reopened() -> Vec<(String, Value, Value)> {
    let place = Place::new();
    let open = |name: String| (name.clone(), read_json(&place.path(&name)), place.json(&format!("report {name}")));
    place.with_saved_results().into_iter().map(open).collect()
}

#[test]
fn a_record_comes_back_whole_and_a_report_keeps_its_fields() {
    let same_type = |old: &Value, new: &Value| {
        old.is_null() || new.is_null() || std::mem::discriminant(old) == std::mem::discriminant(new)
    };
    for (name, old, new) in reopened() {
        assert_eq!(departure(&old["record"], &new["record"], Value::eq), None, "{name}");
        assert_eq!(departure(&old, &new, same_type), None, "{name}");
        for list in ["/points", "/record/windows"] {
            let [old, new] = [&old, &new].map(|result| result.pointer(list).unwrap().as_array().unwrap().len());
            assert_eq!(old, new, "{name}{list}");
        }
    }
}

/// A better analysis may move an estimate, but not out of the interval that was once stated for it.
#[test]
fn counts_stay_exact_and_costs_within_their_intervals() {
    let mut compared = 0;
    for (name, old, new) in reopened() {
        for (old, new) in old["points"].as_array().unwrap().iter().zip(new["points"].as_array().unwrap()) {
            for count in ["/io/ops", "/io/bytes", "/rounds"] {
                assert_eq!(old.pointer(count).unwrap(), new.pointer(count).unwrap(), "{name}{count}");
            }
            for cost in ["/toll/total", "/toll/taken", "/toll/us_per_io", "/runs/cpu_s", "/victim/slower_share"] {
                let part = |point: &Value, part: &str| point.pointer(cost)?[part].as_f64();
                let Some((low, high)) = part(old, "low").zip(part(old, "high")) else { continue };
                let value = part(new, "value");
                assert!(value.is_some_and(|value| (low..=high).contains(&value)), "{name}{cost}: {value:?}");
                compared += 1;
            }
        }
    }
    assert!(compared > 50, "{compared}");
}

#[test]
fn every_result_is_shown_in_every_form() {
    let place = Place::new();
    for name in place.with_saved_results() {
        for (flag, start) in [("", ""), ("--csv", "name,"), ("--markdown", "# iotoll"), ("--html -", "<!DOCTYPE")] {
            let output = place.run(&format!("report {name} {flag}"));
            assert!(output.status.success(), "{name} {flag}: {}", text(&output.stderr));
            assert!(text(&output.stdout).starts_with(start) && output.stdout.len() > 200, "{name} {flag}");
        }
    }
}

#[test]
fn a_history_and_a_configuration_open_whole() {
    let (place, fixtures) =
        (Place::new(), std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/daemon-v1"));
    std::fs::create_dir(place.path("state")).unwrap();
    for (from, to) in [
        ("history.sqlite", "state/history.sqlite"),
        ("iotoll.toml", "iotoll.toml"),
        ("../results-v1/sweep.json", "sweep.json"),
    ] {
        std::fs::copy(fixtures.join(from), place.path(to)).unwrap();
    }
    // A sweep is taken only from this kind of CPU.
    let mut sweep = read_json(&place.path("sweep.json"));
    sweep["record"]["machine"]["cpu_model"] = place.json("data --runtime 0.2")["machine"]["cpu_model"].take();
    // A tick of steal is more than all that so short a sweep cost.
    sweep["record"]["machine"]["steal_reported"] = false.into();
    std::fs::write(place.path("sweep.json"), sweep.to_string()).unwrap();
    let (old, read) =
        (read_json(&fixtures.join("history.json")), || place.json("history --state-dir state --since all"));
    let new = read();
    assert_eq!(departure(&old, &new, Value::eq), None);
    for list in ["samples", "probes", "shifts"] {
        let [old, new] = [&old, &new].map(|history| history[list].as_array().unwrap().len());
        assert!(old == new && old > 0, "{list}");
    }
    assert_eq!(
        place.json("history --state-dir state --export 1")["points"][0]["io"]["iops"],
        old["probes"][0]["result"]["iops"]
    );

    let daemon = Server::daemon(&place, "--config iotoll.toml");
    let target = daemon.latest()["targets"][0].take();
    assert_eq!(departure(&old["shifts"][0], &target["last_shift"], Value::eq), None);
    assert!(target["points"][0].is_object(), "{target}");
    daemon.stop();
    assert_eq!(departure(&old["probes"], &read()["probes"], Value::eq), None);
}

#[test]
fn a_traced_history_opens_whole() {
    let (place, fixtures) =
        (Place::new(), std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/daemon-v2"));
    std::fs::copy(fixtures.join("history.sqlite"), place.path("history.sqlite")).unwrap();
    let (old, new) = (read_json(&fixtures.join("history.json")), place.json("history --state-dir . --since all"));
    assert_eq!(departure(&old, &new, Value::eq), None);
    let traced = |history: &Value| {
        history["samples"].as_array().unwrap().iter().filter(|span| span["io_cpu"].is_object()).count()
    };
    assert!(traced(&old) > 0 && traced(&old) == traced(&new));
}
