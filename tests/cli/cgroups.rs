//! Cgroups that these tests make and remove. They need root, and say so when they skip.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::support::*;

/// A cgroup at the top of the hierarchy that has `controller`.
pub struct Cgroup {
    pub path: PathBuf,
    is_v1: bool,
}

impl Cgroup {
    pub fn new(controller: &str) -> Option<Self> {
        let v1_name = if controller == "io" { "blkio" } else { controller };
        let (v2, v1) = (Path::new("/sys/fs/cgroup"), Path::new("/sys/fs/cgroup").join(v1_name));
        let enabled = std::fs::read_to_string(v2.join("cgroup.subtree_control")).unwrap_or_default();
        let is_v1 = v1.join("release_agent").exists();
        let is_v2 = !v2.join("cgroup.type").exists() && enabled.split_whitespace().any(|name| name == controller);
        let path = if is_v1 { &v1 } else { v2 }.join(format!("iotoll-test-{}", fastrand::u64(..)));
        if !(is_v1 || is_v2) || std::fs::create_dir(&path).is_err() {
            skipped(&format!("a test that needs a cgroup of its own with the {controller} controller"));
            return None;
        }
        Some(Self { path, is_v1 })
    }

    /// Writes whichever of the two settings this version of cgroups has.
    pub fn set(&self, v1: (&str, &str), v2: (&str, &str)) {
        let (file, value) = if self.is_v1 { v1 } else { v2 };
        std::fs::write(self.path.join(file), value).unwrap();
    }

    /// iotoll, in a child of this cgroup that has no settings of its own.
    pub fn command(&self, place: &Place, arguments: &str) -> Command {
        let _ = std::fs::create_dir(self.path.join("child"));
        let mut command = Command::new("sh");
        command.args(["-c", r#"echo $$ > "$0" && exec "$@""#]).arg(self.path.join("child/cgroup.procs"));
        command.arg(env!("CARGO_BIN_EXE_iotoll")).args(arguments.split_whitespace()).current_dir(place.path(""));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        eventually("the cgroup is empty", || {
            let _ = std::fs::remove_dir(self.path.join("child"));
            std::fs::remove_dir(&self.path).is_ok()
        });
    }
}

#[test]
fn root_moves_the_hogs_to_where_they_yield_but_not_out_of_a_quota() {
    let (place, Some(cgroup)) = (Place::new(), Cgroup::new("cpu")) else { return };
    let measure = || json(&cgroup.command(&place, "data --runtime 100ms --json").output().unwrap(), 0);
    let hogs = measure()["record"]["hogs"].take();
    assert_eq!((&hogs["moved_to"], hogs["cannot_yield"].is_null()), (&"/".into(), true), "{hogs}");
    cgroup.set(("cpu.cfs_quota_us", "100000000"), ("cpu.max", "100000000"));
    let report = measure();
    let hogs = &report["record"]["hogs"];
    assert!(hogs["moved_to"].is_null() && warnings(&report).contains(&"hogs_cannot_yield"), "{hogs}");
    assert!(hogs["cannot_yield"].as_str().unwrap().contains("must not leave the CPU quota of iotoll-test-"), "{hogs}");
}
