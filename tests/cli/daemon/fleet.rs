//! The files in deploy/, checked by the programs that they are for.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use super::support::*;
use crate::support::*;

fn deployed(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("deploy").join(name)
}

fn read(name: &str) -> String {
    std::fs::read_to_string(deployed(name)).unwrap()
}

fn is_installed(program: &str) -> bool {
    let found = Command::new(program).arg("--version").output().is_ok();
    if !found {
        skipped(&format!("the checks that need {program}"));
    }
    found
}

/// Returns what it printed.
#[track_caller]
fn passes(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let printed = text(&output.stdout) + &text(&output.stderr);
    assert!(output.status.success(), "{printed}");
    printed
}

#[test]
fn systemd_passes_the_unit() {
    if is_installed("systemd-analyze") {
        let (place, unit) =
            (Place::new(), read("iotoll.service").replace("/usr/bin/iotoll", env!("CARGO_BIN_EXE_iotoll")));
        std::fs::write(place.path("iotoll.service"), unit).unwrap();
        std::fs::create_dir(place.path("iotoll.service.d")).unwrap();
        let drop_in = read("trace.conf").replace("/usr/bin/iotoll", env!("CARGO_BIN_EXE_iotoll"));
        std::fs::write(place.path("iotoll.service.d/trace.conf"), drop_in).unwrap();
        let printed =
            passes(Command::new("systemd-analyze").args(["verify", "--man=no"]).arg(place.path("iotoll.service")));
        // An unknown key or value is only a warning.
        assert!(!printed.contains("iotoll.service"), "{printed}");
    }
}

#[test]
fn promtool_passes_the_configuration_and_the_alerts_fire() {
    if is_installed("promtool") {
        passes(Command::new("promtool").args(["check", "config"]).arg(deployed("prometheus.yml")));
        for name in ["cases", "links", "pods"] {
            let cases = deployed(&format!("../tests/fixtures/alert-{name}.yml"));
            passes(Command::new("promtool").args(["test", "rules"]).arg(cases));
        }
    }
}

#[test]
fn prometheus_scrapes_the_daemon_and_answers_every_query_of_the_dashboard() {
    let place = Place::new();
    if !is_installed("prometheus") || !is_installed("promtool") || !place.is_on_a_disk() {
        return;
    }
    let daemon = Server::daemon(
        &place,
        &format!("--probe data {} --trace", EAGER.replace("every 1s", "every 5s").replace("500ms", "1500ms")),
    );
    let config = read("prometheus.yml").replace("127.0.0.1:9847", &daemon.address).replace("15s", "500ms");
    std::fs::write(place.path("prometheus.yml"), config).unwrap();
    std::fs::copy(deployed("alerts.yml"), place.path("alerts.yml")).unwrap();
    let mut command = Command::new("prometheus");
    command.current_dir(place.path(".")).args(["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb"]);
    command.arg("--web.listen-address=127.0.0.1:0");
    let prometheus = Server::start(command, place.path("prometheus.log"), "Listening on");
    prometheus.wait_for("ready to receive");

    let dashboard: Value = serde_json::from_str(&read("grafana.json")).unwrap();
    let targets = dashboard["panels"].as_array().unwrap().iter().flat_map(|panel| panel["targets"].as_array().unwrap());
    let queries: Vec<&str> = targets.map(|target| target["expr"].as_str().unwrap()).collect();
    assert_eq!(queries.len(), 19);
    let probed = daemon.probe(0, |probe| probe["outcome"] == "done" || probe["id"].as_i64() >= Some(8));
    if probed["message"].as_str().is_some_and(|message| message.contains("starved") || message.contains("noise")) {
        return skipped("the dashboard's queries, since this machine is too busy for a probe");
    }
    let has_steal = probed["result"]["steal"].is_object();
    let has_interrupts =
        daemon.latest()["disks"].as_array().unwrap().iter().any(|disk| disk["interrupts_per_s"].is_number());
    let (traces, is_priced) = (place.can_trace(), daemon.latest()["traced"]["entry_exit_us"].is_object());
    for query in queries {
        let is_unknown_here = (query.contains("io_cpu") || query.contains("trace_lost")) && !traces
            || query.contains("entry_exit") && !is_priced
            || query.contains("steal") && !has_steal
            || query.contains("interrupts") && !has_interrupts;
        // This machine has no pod and no fault. lab/kubernetes.py has both, and asks these queries too.
        let needs_more = ["iotoll_pod_", "iotoll_finding_", "volume!="].iter().any(|part| query.contains(part));
        let all_chosen = query.replace("$instance", ".*").replace("$node", ".*").replace("$namespace", ".*");
        let filled = all_chosen.replace("$__rate_interval", "1m");
        let encoded: String = filled.bytes().map(|byte| format!("%{byte:02x}")).collect();
        let end_s = || std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
        eventually(query, || {
            let path =
                format!("/api/v1/query_range?query={encoded}&start={}&end={}&step=0.5", probed["time_s"], end_s());
            let answer: Value = serde_json::from_str(&prometheus.get(&path).1).unwrap();
            assert_eq!(answer["status"], "success", "{answer}");
            is_unknown_here || needs_more || answer["data"]["result"][0].is_object()
        });
    }
    eventually("every rule is evaluated without an error", || {
        let answer: Value = serde_json::from_str(&prometheus.get("/api/v1/rules").1).unwrap();
        let rules = answer["data"]["groups"][0]["rules"].as_array().unwrap();
        assert_eq!(rules.len(), read("alerts.yml").matches("- alert:").count());
        rules.iter().all(|rule| rule["health"] == "ok")
    });
    let mut metrics = tempfile::NamedTempFile::new().unwrap();
    metrics.write_all(daemon.get("/metrics").1.as_bytes()).unwrap();
    passes(Command::new("promtool").args(["check", "metrics"]).stdin(metrics.reopen().unwrap()));
    daemon.stop();
}

#[test]
fn the_shipped_configuration_is_right_with_and_without_its_comments() {
    let (place, shipped) = (Place::new(), read("iotoll.toml"));
    let settings = shipped.lines().filter_map(|line| line.strip_prefix("# ")).filter(|line| line.contains(['=', '[']));
    let uncommented = settings.collect::<Vec<_>>().join("\n").replace("/var/lib/iotoll", "data");
    for (config, targets) in [(shipped.as_str(), 0), (&uncommented, 1)] {
        std::fs::write(place.path("iotoll.toml"), config).unwrap();
        let daemon = Server::daemon(&place, "--config iotoll.toml");
        assert_eq!(daemon.latest()["targets"].as_array().unwrap().len(), targets);
        daemon.stop();
    }
}
