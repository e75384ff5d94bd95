use std::fs::File;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;

use rustix::process::Signal;
use serde_json::Value;

use crate::support::*;

/// Short probes that nothing keeps away, since other tests keep the machine busy.
pub const EAGER: &str = "--no-trace --probe-every 1s --probe-runtime 500ms --probe-bs 4k --probe-rate-iops 200 \
                         --max-cpu-busy 100 --max-sibling-busy 100 --max-disk-busy 100 --allow-unyielding-hogs";

/// A server that logs to a file.
pub struct Server {
    pub running: Running,
    pub address: String,
    log: PathBuf,
}

impl Server {
    /// Returns once its log has a line with `marker` and then its address.
    pub fn start(mut command: Command, log: PathBuf, marker: &str) -> Self {
        let running = Running(Some(command.stderr(File::create(&log).unwrap()).spawn().unwrap()));
        let mut server = Self { running, address: String::new(), log };
        server.wait_for(marker);
        let log = server.log();
        let after = &log[log.find(marker).unwrap()..];
        let address =
            after[after.find("127.0.0.1:").unwrap()..].chars().take_while(|c| c.is_ascii_digit() || ".:".contains(*c));
        server.address = address.collect();
        server
    }

    pub fn daemon(place: &Place, arguments: &str) -> Self {
        Self::start(
            place.command(&format!("daemon --listen 0 --state-dir state {arguments}")),
            place.path("log"),
            "listening on",
        )
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    #[track_caller]
    pub fn wait_for(&self, words: &str) {
        eventually(words, || {
            let has_ended = threads(self.running.pid()).is_empty();
            let log = self.log();
            assert!(!has_ended || log.contains(words), "{log}");
            log.contains(words)
        });
    }

    /// The status and the body.
    pub fn ask(&self, request: &str) -> (u16, String) {
        let (mut stream, mut answer) = (TcpStream::connect(&self.address).unwrap(), Vec::new());
        // A server that refuses may close before it has read all.
        let _ = stream.write_all(request.as_bytes());
        let _ = stream.read_to_end(&mut answer);
        let answer = text(&answer);
        (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.to_owned())
    }

    pub fn get(&self, path: &str) -> (u16, String) {
        self.ask(&format!("GET {path} HTTP/1.0\r\n\r\n"))
    }

    pub fn latest(&self) -> Value {
        serde_json::from_str(&self.get("/api/v1/latest").1).unwrap()
    }

    /// Waits until the last probe of a target meets a condition.
    #[track_caller]
    pub fn probe(&self, target: usize, holds: impl Fn(&Value) -> bool) -> Value {
        let mut probe = Value::Null;
        eventually("such a probe ends", || {
            probe = self.latest()["targets"][target]["last_probe"].clone();
            probe.is_object() && holds(&probe)
        });
        probe
    }

    #[track_caller]
    pub fn stop(self) {
        self.running.signal(Signal::TERM);
        assert_eq!(self.running.output().status.code(), Some(0));
    }
}

pub fn measured(probe: &Value) -> bool {
    probe["result"].is_object()
}
