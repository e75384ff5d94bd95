//! Which processes a command is using: the servers at the other end of its sockets, and FUSE daemons.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags};

use crate::host::{Host, list};

/// These bound the cost of a look. A client's connections are nearly always among its first descriptors.
const MAX_PROCESSES: usize = 32;
const MAX_DESCRIPTORS: usize = 256;

/// The other end of a socket.
#[derive(Clone, Debug)]
enum Peer {
    Process(i32),
    /// A TCP socket on this machine, by the name that /proc gives it, and its owner.
    Socket(PathBuf, u32),
}

pub struct Connections {
    host: Host,
    /// Each of the load's sockets is looked into once.
    peers: BTreeMap<PathBuf, Option<Peer>>,
}

/// A copy of another process's descriptor, which takes no privilege for a descendant.
fn borrow(pid: i32, descriptor: i32) -> Option<OwnedFd> {
    let process = rustix::process::pidfd_open(Pid::from_raw(pid)?, PidfdFlags::empty()).ok()?;
    rustix::process::pidfd_getfd(process, descriptor, PidfdGetfdFlags::empty()).ok()
}

fn peer_of(socket: OwnedFd) -> Option<Peer> {
    let Ok(own) = SocketAddr::try_from(rustix::net::getsockname(&socket).ok()?) else {
        return Some(Peer::Process(crate::sys::file::peer_pid(&socket)?));
    };
    let other = SocketAddr::try_from(rustix::net::getpeername(&socket).ok()??).ok()?;
    if !other.ip().is_loopback() && other.ip() != own.ip() {
        return None;
    }
    // A server that listens on IPv6 sees an IPv4 client under a mapped address.
    let is_same = |a: SocketAddr, b: SocketAddr| (a.ip().to_canonical(), a.port()) == (b.ip().to_canonical(), b.port());
    let mut sockets = [procfs::net::tcp, procfs::net::tcp6].into_iter().filter_map(|read| read().ok()).flatten();
    let found = sockets.find(|entry| is_same(entry.local_address, other) && is_same(entry.remote_address, own))?;
    (found.inode != 0).then(|| Peer::Socket(format!("socket:[{}]", found.inode).into(), found.uid))
}

impl Connections {
    pub fn new(host: Host) -> Self {
        Self { host, peers: BTreeMap::new() }
    }

    /// Empty for another user's process, without privilege.
    fn descriptors(&self, pid: impl std::fmt::Display) -> Vec<(i32, PathBuf)> {
        let directory = self.host.path(format!("/proc/{pid}/fd"));
        let numbers: BTreeSet<i32> = list(&directory).iter().filter_map(|name| name.parse().ok()).collect();
        let opened = |number: i32| Some((number, directory.join(number.to_string()).read_link().ok()?));
        numbers.into_iter().take(MAX_DESCRIPTORS).filter_map(opened).collect()
    }

    /// The processes that `load` is using now. Only `candidates` are searched for a TCP socket or for /dev/fuse.
    pub fn servers(&mut self, load: &[i32], candidates: &[i32]) -> Vec<i32> {
        // What the command inherited, other children of iotoll's parent may hold too.
        let inherited: BTreeSet<PathBuf> = self.descriptors("self").into_iter().map(|(_, name)| name).collect();
        let fuse_mounts = self.host.mounts().into_iter().filter(|mount| mount.fs_type.starts_with("fuse"));
        let fuse_mounts: Vec<PathBuf> = fuse_mounts.map(|mount| mount.mount_point).collect();
        let (mut known, mut uses_fuse) = (std::mem::take(&mut self.peers), false);
        for &pid in load.iter().take(MAX_PROCESSES) {
            for (number, name) in self.descriptors(pid) {
                uses_fuse |= fuse_mounts.iter().any(|mount| name.starts_with(mount));
                if name.as_os_str().as_encoded_bytes().starts_with(b"socket:") && !inherited.contains(&name) {
                    let peer = || known.remove(&name).unwrap_or_else(|| peer_of(borrow(pid, number)?));
                    self.peers.entry(name.clone()).or_insert_with(peer);
                }
            }
        }
        let (mut servers, mut sought) = (Vec::new(), Vec::new());
        for peer in self.peers.values().flatten() {
            match peer {
                Peer::Process(pid) => servers.push(*pid),
                Peer::Socket(name, uid) => sought.push((name.as_path(), Some(*uid))),
            }
        }
        sought.extend(uses_fuse.then_some((Path::new("/dev/fuse"), None)));
        let holds_one = |pid: &i32| {
            let held = self.descriptors(pid);
            // Where its descriptors are hidden, that the socket's owner runs it is all there is to go by.
            let owner = self.host.path(format!("/proc/{pid}")).metadata().map(|found| found.uid()).ok();
            let is_held = |name: &Path| held.iter().any(|(_, own)| own == name);
            sought.iter().any(|&(name, uid)| is_held(name) || held.is_empty() && uid.is_some() && uid == owner)
        };
        servers.extend(candidates.iter().copied().filter(|pid| !sought.is_empty() && holds_one(pid)));
        servers
    }
}
