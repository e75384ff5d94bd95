//! A made-up /proc, whose processes run, fork and end.

use std::io::Write;
use std::sync::{Arc, Mutex};

use super::*;
use crate::model::units::MILLISECOND_NS;

struct Machine {
    _root: tempfile::TempDir,
    host: Host,
    clocks_ms: Arc<Mutex<BTreeMap<i32, u64>>>,
    now_ms: u64,
}

#[derive(Clone, Copy, Default)]
struct Process {
    pid: i32,
    name: &'static str,
    parent: i32,
    cpu_ms: u64,
    reaped_ms: u64,
    read_bytes: u64,
    threads: u32,
    on_cpu: Cpu,
}

fn process(pid: i32, name: &'static str, parent: i32, cpu_ms: u64) -> Process {
    Process { pid, name, parent, cpu_ms, threads: 1, ..Process::default() }
}

impl Machine {
    fn new() -> Self {
        let (_root, host) = crate::host::fixture::host(&[]);
        Self { _root, host, clocks_ms: Arc::default(), now_ms: 0 }
    }

    fn walker(&mut self, only_on: Option<Vec<Cpu>>) -> TaskWalker {
        let clocks = self.clocks_ms.clone();
        let read_clock = move |pid| Some(clocks.lock().unwrap().get(&pid)? * MILLISECOND_NS);
        let mut walker = TaskWalker::with_clock(self.host.clone(), Box::new(read_clock), Vec::new(), only_on);
        walker.launcher = 0;
        walker.mark(0);
        walker
    }

    fn write(&self, directory: &str, found: Process) {
        let Process { pid, name, parent, cpu_ms, reaped_ms, read_bytes, threads, on_cpu } = found;
        let flags = if name.starts_with('k') { 0x20_0000 } else { 0 };
        let (reaped, zeros) = (reaped_ms * procfs::ticks_per_second() / 1000, " 0".repeat(18));
        let io = format!(
            "rchar: 0\nwchar: 0\nsyscr: 0\nsyscw: 0\nread_bytes: {read_bytes}\nwrite_bytes: 0\ncancelled_write_bytes: 0"
        );
        let stat =
            format!("{pid} ({name}) S {parent} 0 0 0 0 {flags} 0 0 0 0 0 0 {reaped} 0 20 0 {threads}{zeros} {on_cpu}");
        let directory = self.host.path(directory);
        std::fs::create_dir_all(&directory).unwrap();
        for (file, text) in [("stat", stat), ("io", io), ("schedstat", format!("{} 0 0", cpu_ms * MILLISECOND_NS))] {
            std::fs::write(directory.join(file), text).unwrap();
        }
    }

    fn set(&self, processes: &[Process]) {
        let _ = std::fs::remove_dir_all(self.host.path("/proc"));
        processes.iter().for_each(|&found| self.write(&format!("/proc/{}", found.pid), found));
        *self.clocks_ms.lock().unwrap() = processes.iter().map(|found| (found.pid, found.cpu_ms)).collect();
    }

    /// A second passes. Returns each family's name, eldest, milliseconds and bytes.
    fn window(&mut self, walker: &mut TaskWalker, load: &[i32]) -> Vec<(String, i32, u64, u64)> {
        self.now_ms += 1000;
        let times = walker.since_mark(self.now_ms * MILLISECOND_NS, load, true).unwrap();
        assert_eq!(times.user_ns, Some(times.families.iter().map(|family| family.cpu_ns).sum()));
        let row =
            |family: Family| (family.name, family.pid, family.cpu_ns / MILLISECOND_NS, family.storage.unwrap().read);
        times.families.into_iter().map(row).collect()
    }
}

#[test]
fn a_server_is_one_family_and_kernel_threads_and_the_load_are_none() {
    let mut machine = Machine::new();
    let all = |ms| {
        let named = [(2, "kswapd0", 0), (10, "postgres", 0), (11, "postgres", 10), (20, "postgres", 0), (30, "tar", 0)];
        named.map(|(pid, name, parent)| process(pid, name, parent, ms * pid as u64))
    };
    machine.set(&all(100));
    let mut walker = machine.walker(None);
    machine.set(&all(110));
    assert_eq!(machine.window(&mut walker, &[30]), [("postgres".into(), 10, 210, 0), ("postgres".into(), 20, 200, 0)]);
}

#[test]
fn children_that_end_are_counted_once_however_little_of_them_was_seen() {
    let mut machine = Machine::new();
    let make = |cpu_ms, reaped_ms, read_bytes| Process { reaped_ms, read_bytes, ..process(10, "make", 0, cpu_ms) };
    let old = Process { read_bytes: 7000, reaped_ms: 5000, ..process(12, "cc", 11, 90_000) };
    machine.set(&[make(0, 0, 0), process(11, "sh", 10, 1000), old]);
    let mut walker = machine.walker(None);
    // One child came and went unseen.
    machine.set(&[make(10, 300, 50), process(11, "sh", 10, 1000), old]);
    assert_eq!(machine.window(&mut walker, &[]), [("make".into(), 10, 310, 50)]);
    // The two old ones ran for 40 ms more, and ended.
    machine.set(&[make(20, 300 + 96_000 + 40, 50 + 7000 + 8)]);
    assert_eq!(machine.window(&mut walker, &[]), [("make".into(), 10, 50, 8)]);
}

#[test]
fn an_orphans_past_is_not_charged_to_its_new_parent() {
    let mut machine = Machine::new();
    let init = |cpu_ms, reaped_ms| Process { reaped_ms, ..process(1, "init", 0, cpu_ms) };
    machine.set(&[init(0, 0), process(10, "sh", 1, 0), process(11, "backup", 10, 90_000)]);
    let mut walker = machine.walker(None);
    machine.set(&[init(1, 0), process(11, "backup", 1, 90_000)]);
    machine.window(&mut walker, &[]);
    machine.set(&[init(2, 90_020)]);
    assert_eq!(machine.window(&mut walker, &[]), [("init".into(), 1, 21, 0)]);
}

#[test]
fn each_thread_is_placed_by_its_own_cpu() {
    let mut machine = Machine::new();
    let server = |cpu_ms| Process { threads: 3, on_cpu: 0, ..process(10, "server", 0, cpu_ms) };
    machine.set(&[server(0)]);
    let mut walker = machine.walker(Some(vec![1]));
    for (threads_ms, near_ms) in [([0, 300, 100], 300), ([0, 400, 800], 100)] {
        machine.set(&[server(threads_ms.iter().sum())]);
        for (at, cpu_ms) in threads_ms.into_iter().enumerate() {
            machine.write(&format!("/proc/10/task/{}", 10 + at), Process { on_cpu: at, ..server(cpu_ms) });
        }
        assert_eq!(machine.window(&mut walker, &[]), [("server".into(), 10, near_ms, 0)]);
    }
}

#[test]
fn a_commands_server_is_found_through_its_sockets() {
    let directory = tempfile::tempdir().unwrap();
    let (path, own) = (directory.path().join("socket"), std::process::id() as i32);
    let (unix, tcp) =
        (std::os::unix::net::UnixListener::bind(&path).unwrap(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let streams: [(std::os::fd::OwnedFd, Option<std::os::fd::OwnedFd>); 3] = [
        (std::os::unix::net::UnixStream::connect(&path).unwrap().into(), Some(unix.accept().unwrap().0.into())),
        (std::net::TcpStream::connect(tcp.local_addr().unwrap()).unwrap().into(), Some(tcp.accept().unwrap().0.into())),
        (std::fs::File::open("/dev/null").unwrap().into(), None),
    ];
    if rustix::process::pidfd_open(rustix::process::getpid(), rustix::process::PidfdFlags::empty())
        .and_then(|own| rustix::process::pidfd_getfd(own, 0, rustix::process::PidfdGetfdFlags::empty()))
        .is_err()
    {
        return writeln!(std::io::stderr(), "skipped finding servers: pidfd_getfd is refused here").unwrap();
    }
    for (client_end, server_end) in streams {
        // Only the client holds its end once the command that started it is gone.
        let mut client = std::process::Command::new("sleep").arg("60").stdin(client_end).spawn().unwrap();
        let servers = Connections::new(Host::real()).servers(&[client.id() as i32], &[own]);
        let _ = (client.kill(), client.wait());
        assert_eq!(servers, Vec::from_iter(server_end.map(|_| own)));
    }
}
