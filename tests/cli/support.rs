use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};
use serde_json::Value;

pub use crate::skipping::skipped;

/// A directory on the checkout's disk, with `data`, a file of 4 MiB, in it.
pub struct Place(tempfile::TempDir);

impl Place {
    pub fn new() -> Self {
        let place = Self(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
        std::fs::write(place.path("data"), Self::data()).unwrap();
        std::fs::File::open(place.path("data")).unwrap().sync_all().unwrap();
        place
    }

    pub fn data() -> Vec<u8> {
        let mut bytes = vec![0; 4 << 20];
        fastrand::Rng::with_seed(1).fill(&mut bytes);
        bytes
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn names(&self) -> Vec<String> {
        names_in(self.0.path())
    }

    /// Copies in one saved result of each kind, and returns their names.
    pub fn with_saved_results(&self) -> Vec<String> {
        let kept = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/results-v1");
        let names = names_in(&kept);
        assert!(!names.is_empty());
        names.iter().for_each(|name| _ = std::fs::copy(kept.join(name), self.path(name)).unwrap());
        names
    }

    /// iotoll in this directory, with arguments that are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_iotoll"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path()).env_remove("CLICOLOR_FORCE");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, arguments: &str) -> Output {
        self.command(arguments).output().unwrap()
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        json(&self.run(&format!("{arguments} --json")), 0)
    }

    /// Starts a long measurement, and returns once it is sampling.
    pub fn start(&self, arguments: &str) -> Running {
        let running = Running(Some(self.command(&format!("{arguments} --runtime 100")).spawn().unwrap()));
        eventually("the sampler starts", || threads(running.pid()).iter().any(|(name, _)| name == "iotoll-sampler"));
        running
    }

    pub fn can_trace(&self) -> bool {
        let checks = self.json("doctor data")["checks"].take();
        let check = checks.as_array().unwrap().iter().find(|check| check["name"] == "tracing").unwrap();
        if check["ok"] == false {
            skipped(&format!("a test of tracing, which {}", check["finding"].as_str().unwrap()));
        }
        check["ok"] == true
    }

    /// Without the capabilities that root has, and otherwise as `command`.
    pub fn unprivileged(&self, arguments: &str) -> Command {
        if !rustix::process::geteuid().is_root() {
            return self.command(arguments);
        }
        let mut command = Command::new("setpriv");
        command.args(["--bounding-set=-all", "--inh-caps=-all", env!("CARGO_BIN_EXE_iotoll")]);
        command.args(arguments.split_whitespace()).current_dir(self.0.path()).stdin(Stdio::null());
        command
    }

    /// Whether the kernel can show that reads here reach a disk. It cannot in some containers.
    pub fn is_on_a_disk(&self) -> bool {
        let on_disk = self.json("doctor data")["target"]["device"]["disks"][0].is_string();
        if !on_disk {
            skipped("the checks that need a visible disk");
        }
        on_disk
    }
}

pub fn names_in(directory: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// A child that does not outlive a failed test.
pub struct Running(pub Option<Child>);

impl Running {
    pub fn pid(&self) -> u32 {
        self.0.as_ref().unwrap().id()
    }

    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process(Pid::from_raw(self.pid() as i32).unwrap(), signal).unwrap();
    }

    pub fn output(mut self) -> Output {
        self.0.take().unwrap().wait_with_output().unwrap()
    }

    /// The child process with this name.
    pub fn child(&self, name: &str) -> Option<u32> {
        let stats = procfs::process::all_processes().unwrap().flatten().filter_map(|process| process.stat().ok());
        stats.into_iter().find(|stat| stat.ppid as u32 == self.pid() && stat.comm == name).map(|stat| stat.pid as u32)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

/// The name and state of each of a process's live threads.
pub fn threads(pid: u32) -> Vec<(String, char)> {
    let tasks = procfs::process::Process::new(pid as i32).and_then(|process| process.tasks()).into_iter().flatten();
    let stats = tasks.flatten().filter_map(|task| task.stat().ok());
    stats.filter(|stat| stat.state != 'Z').map(|stat| (stat.comm, stat.state)).collect()
}

/// The limit only turns a hang into a failure.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "never happened: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8(bytes.to_vec()).unwrap()
}

pub fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

#[track_caller]
pub fn json(output: &Output, status: i32) -> Value {
    assert_eq!(output.status.code(), Some(status), "{}", text(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[track_caller]
pub fn assert_refused(output: &Output, status: i32, cause: &str) {
    let message = text(&output.stderr);
    assert_eq!(output.status.code(), Some(status), "{message}");
    assert!(message.contains(cause) && !message.contains("panicked"), "{message}");
}

pub fn warnings(report: &Value) -> Vec<&str> {
    report["warnings"].as_array().unwrap().iter().map(|warning| warning["code"].as_str().unwrap()).collect()
}

/// The engines that this machine permits.
pub fn engines(place: &Place) -> Vec<&'static str> {
    let checks = place.json("doctor")["checks"].as_array().unwrap().clone();
    let refused = |name: &str| checks.iter().any(|check| check["name"] == name && check["ok"] == false);
    let (missing, permitted): (Vec<_>, _) = ["psync", "libaio", "io_uring"].into_iter().partition(|name| refused(name));
    missing.iter().for_each(|name| skipped(&format!("the checks of {name}, which this machine refuses")));
    permitted
}
