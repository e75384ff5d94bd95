//! The one timed test: the real instrument finds a known load, and finds none where there is none. It is a program of
//! its own, so that no other test runs beside it. The margins are far wider than any noise.

#[path = "cli/skipping.rs"]
mod skipping;

use std::process::Command;

use serde_json::Value;

#[test]
fn a_burner_is_found_and_an_idle_load_is_not() {
    let output = Command::new(env!("CARGO_BIN_EXE_iotoll")).args(["selftest", "--runtime", "20s", "--json"]).output();
    let report: Value = serde_json::from_slice(&output.unwrap().stdout).unwrap();
    let mut warnings = report["warnings"].as_array().unwrap().iter();
    // A burner then takes its time from the other work, and not from the hogs.
    let is_disturbance = |code: &Value| code == "machine_busy" || code == "cpu_throttled";
    if let Some(warning) = warnings.find(|warning| is_disturbance(&warning["code"])) {
        return skipping::skipped(&format!("the timed test, which needs a quiet machine: {}", warning["message"]));
    }
    let guests_cost = |name: &str| {
        let toll = &report["points"].as_array().unwrap().iter().find(|point| point["name"] == name).unwrap()["toll"];
        let taken = toll["taken"]["value"].as_f64().unwrap_or_else(|| panic!("no toll: {}", report["warnings"]));
        taken - toll["parts"]["hypervisor"]["value"].as_f64().unwrap_or(0.0)
    };
    let (burner, idle) = (guests_cost("burn 50%"), guests_cost("no load"));
    assert!((0.3..0.7).contains(&burner) && idle.abs() < 0.15, "a burner of 0.5 cost {burner}, and no load {idle}");
}
