//! Files of each stored format, which every later version must open. Add fixtures; never change one.

use serde_json::Value;

use crate::daemon::support::Server;
use crate::schema::misfit;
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
        let (mut old, mut new) = (old, new);
        let [old_record, new_record] =
            [&mut old, &mut new].map(|result| result.as_object_mut().unwrap().remove("record").unwrap());
        assert_eq!(departure(&old, &new, same_type), None, "{name}");
        let mut lists = vec![(&old["points"], &new["points"])];
        if old["kind"] == "watch" {
            // Its record has another shape now, so its figures show that nothing was lost.
            let is_close = |old: &Value, new: &Value| match (old.as_f64(), new.as_f64()) {
                (Some(old), Some(new)) => (old - new).abs() <= 1e-9 * old.abs(),
                _ => old == new,
            };
            for figures in ["/watch", "/points", "/instrument"] {
                assert_eq!(
                    departure(old.pointer(figures).unwrap(), new.pointer(figures).unwrap(), is_close),
                    None,
                    "{name}"
                );
            }
            lists.extend(
                ["disks", "cgroups", "processes", "unowned_by_name"]
                    .map(|list| (&old["watch"][list], &new["watch"][list])),
            );
            let stacks = old_record["points"][0]["stacks"].get("own");
            assert_eq!(stacks.unwrap_or(&serde_json::json!({})), &new_record["seen"]["stacks"], "{name}");
        } else {
            assert_eq!(departure(&old_record, &new_record, Value::eq), None, "{name}");
            lists.push((&old_record["windows"], &new_record["windows"]));
        }
        for (old, new) in lists {
            let [old, new] = [old, new].map(|list| list.as_array().unwrap().len());
            assert_eq!(old, new, "{name}");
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

/// Copies the files of a daemon, and gives what its release printed of that history.
fn with_daemon_files(place: &Place, release: &str) -> Value {
    let fixtures = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(release);
    std::fs::create_dir(place.path("state")).unwrap();
    std::fs::copy(fixtures.join("history.sqlite"), place.path("state/history.sqlite")).unwrap();
    if fixtures.join("iotoll.toml").exists() {
        std::fs::copy(fixtures.join("iotoll.toml"), place.path("iotoll.toml")).unwrap();
    }
    read_json(&fixtures.join("history.json"))
}

#[test]
fn every_history_opens_whole_and_unchanged() {
    for release in ["daemon-v1", "daemon-v2", "daemon-v2-probed", "daemon-v3", "daemon-v4"] {
        let place = Place::new();
        let old = with_daemon_files(&place, release);
        let stored = std::fs::read(place.path("state/history.sqlite")).unwrap();
        let new = place.json("history --state-dir state --since all");
        assert_eq!(departure(&old, &new, Value::eq), None, "{release}");
        assert_eq!(misfit("history", &new), None, "{release}");
        for list in ["samples", "probes", "shifts"] {
            assert_eq!(old[list].as_array().unwrap().len(), new[list].as_array().unwrap().len(), "{release} {list}");
        }
        assert!(std::fs::read(place.path("state/history.sqlite")).unwrap() == stored, "{release}");
    }
}

#[test]
fn stored_watches_keep_their_costs() {
    let place = Place::new();
    with_daemon_files(&place, "daemon-v3");
    let old: Value = serde_json::from_str(include_str!("../fixtures/daemon-v3/watch.json")).unwrap();
    let new = place.json("watch --state-dir state --since 2026-03-29T00:58:10Z --until 2026-03-29T01:01:50Z");
    assert_eq!(departure(&old, &new["watch"], Value::eq), None);
    assert_eq!(old["programs"].as_array().unwrap().len(), new["watch"]["programs"].as_array().unwrap().len());
}

#[test]
fn a_history_still_shows_its_estimates_beside_what_was_traced() {
    let place = Place::new();
    with_daemon_files(&place, "daemon-v2-probed");
    let shown = text(&place.run("history --state-dir state --since all").stdout);
    for figure in ["I/O took 0.52 s of CPU", "/fixture-db", "have an estimate took 0.19 ± 0.07 s of CPU", "33 ± 3"] {
        assert!(shown.contains(figure), "{figure}: {shown}");
    }
}

#[test]
fn a_daemon_goes_on_from_a_stored_configuration_and_history() {
    for (release, target) in [("daemon-v1", "/no/such/data"), ("daemon-v2-probed", "data")] {
        let place = Place::new();
        let old = with_daemon_files(&place, release);
        let exported = place.json("history --state-dir state --export 1");
        assert_eq!(exported["points"][0]["io"]["iops"], old["probes"][0]["result"]["iops"]);
        let daemon = Server::daemon(&place, "--config iotoll.toml");
        let status = daemon.latest()["targets"][0].take();
        assert!(status["target"].as_str().unwrap().ends_with(target), "{status}");
        assert_eq!(departure(&old["shifts"][0], &status["last_shift"], Value::eq), None);
        assert_eq!(status["points"][0].is_object(), status["target"] == old["probes"][0]["target"], "{status}");
        assert!(daemon.log().contains("`sweep` has no effect"));
        daemon.stop();
        let new = place.json("history --state-dir state --since all");
        assert_eq!(departure(&old["probes"], &new["probes"], Value::eq), None);
    }
}
