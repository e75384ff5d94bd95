//! The owners, files and disks that the programs' numbers stand for.

use std::collections::HashMap;
use std::sync::Arc;

use rustix::fs::FileType;

use super::layout::{self, CgroupEvent, Components, DiskEvent, FileEvent, OwnerEvent};
use crate::model::watch::rows::{self, Cgroup, Name};

/// A name that has not been announced for so many epochs is forgotten. A request is seldom in flight for longer.
const EPOCHS_KEPT: u64 = 6;
/// Of a title, so many words say what a process is for. The next ones are often its arguments or its present query.
const TITLE_WORDS: usize = 2;

/// A thread of a process in one cgroup, or a kernel thread at one kind of work.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Owner {
    pub names: rows::Owner,
    pub is_kernel: bool,
    /// It is the scope's process or descends from that; and it is in the scope's cgroup or below.
    pub is_of_process: bool,
    pub is_of_cgroup: bool,
}

impl Owner {
    pub fn name(&self) -> &str {
        self.names.program.as_deref().unwrap_or_default()
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct File {
    /// The kernel's number for its file system, or for a block device itself.
    pub device: u32,
    pub file_type: FileType,
    pub fs_type: String,
    /// From the root of its file system.
    pub path: String,
    pub is_deleted: bool,
}

/// The server's end of storage that a process provides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    Fuse,
    Disk,
    Scanner,
}

/// What a thread works on.
#[derive(Clone, Debug, Default)]
pub enum Target {
    #[default]
    Unknown,
    NotStorage,
    Channel(Channel),
    /// It is direct if each call goes to the disk.
    File {
        file: Arc<File>,
        is_direct: bool,
    },
}

/// Whom a thread works for, and on what.
#[derive(Clone, Debug, Default)]
pub struct Errand {
    /// `None` in an interrupt, and where the announcement was lost.
    pub owner: Option<Arc<Owner>>,
    /// Who handed a kernel thread its work.
    pub client: Option<Arc<Owner>>,
    pub target: Target,
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

fn path(components: &Components) -> String {
    let names = components.names.get(..components.length as usize).unwrap_or_default();
    format!("/{}", Vec::from_iter(names.rsplit(|&byte| byte == 0).skip(1).map(text)).join("/"))
}

/// What a process says that it is for, as in `postgres: checkpointer`. Its arguments stay out.
fn title(program: &str, first_argument: &str) -> Option<String> {
    let words = first_argument.strip_prefix(program)?.strip_prefix(": ")?.split_whitespace();
    let is_plain = |word: &&str| {
        word.starts_with(|c: char| c.is_ascii_lowercase())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
    };
    // PostgreSQL puts its cluster's name first.
    let words = words.skip_while(|word| word.ends_with(':')).take(TITLE_WORDS).take_while(is_plain);
    let words = Vec::from_iter(words);
    (!words.is_empty()).then(|| format!("{program}: {}", words.join(" ")))
}

/// Threads of one pool differ only in a number at the end.
fn thread_name(program: &str, thread: &str, first_argument: &str) -> Name {
    if thread == program {
        return title(program, first_argument).as_deref().unwrap_or(program).into();
    }
    let stem =
        thread.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end_matches(['-', '_', '/', '#', ':', '.', ' ']);
    if stem.is_empty() { thread } else { stem }.into()
}

/// A path of a multipathed namespace, such as `nvme2c1n1`, goes by the name that users open.
pub fn disk_name(name: &str) -> Name {
    let parts = name.strip_prefix("nvme").and_then(|rest| rest.split_once('c'));
    match parts.and_then(|(subsystem, rest)| Some((subsystem, rest.split_once('n')?.1))) {
        Some((subsystem, namespace)) => format!("nvme{subsystem}n{namespace}").into(),
        None => name.into(),
    }
}

/// Each with the epoch of its last announcement.
type Table<T> = HashMap<u64, (T, u64)>;

#[derive(Default)]
pub struct Names {
    pub epoch: u64,
    owners: Table<Arc<Owner>>,
    /// With whether it is in the scope.
    cgroups: Table<(Name, bool)>,
    disks: Table<Name>,
    files: Table<Arc<File>>,
}

impl Names {
    pub fn next_epoch(&mut self) {
        self.epoch += 1;
        let oldest = self.epoch.saturating_sub(EPOCHS_KEPT);
        self.owners.retain(|_, (_, epoch)| *epoch >= oldest);
        self.cgroups.retain(|_, (_, epoch)| *epoch >= oldest);
        self.disks.retain(|_, (_, epoch)| *epoch >= oldest);
        self.files.retain(|_, (_, epoch)| *epoch >= oldest);
    }

    pub fn note_owner(&mut self, event: &OwnerEvent) {
        let is_kernel = event.is_kernel != 0;
        let cgroup = self.cgroups.get(&event.cgroup).map(|(cgroup, _)| cgroup);
        let program = text(&event.name);
        let program = if is_kernel { program.trim_end_matches('/') } else { &program };
        // Past its ration, a hook names only the program.
        let thread = if !is_kernel && event.pid >= 0 {
            Some(thread_name(program, &text(&event.name[16..]), &text(&event.title)))
        } else {
            is_kernel.then(|| program.into())
        };
        // All processes outside iotoll's PID namespace have the id zero.
        let pid = (!is_kernel && event.pid > 0).then_some(event.pid as i32);
        let names = rows::Owner {
            cgroup: cgroup.map(|(path, _)| Cgroup::Path(path.clone())).or(is_kernel.then_some(Cgroup::Unowned)),
            program: Some(program.into()),
            pid,
            thread,
        };
        // An orphan is still a descendant.
        let is_of_process = event.is_descendant != 0 || self.owner(event.id).is_some_and(|old| old.is_of_process);
        let is_of_cgroup = cgroup.is_some_and(|&(_, is_in_scope)| is_in_scope);
        self.owners.insert(event.id, (Owner { names, is_kernel, is_of_process, is_of_cgroup }.into(), self.epoch));
    }

    pub fn note_cgroup(&mut self, event: &CgroupEvent) {
        self.cgroups.insert(event.id, ((path(&event.path).into(), event.is_descendant != 0), self.epoch));
    }

    pub fn note_disk(&mut self, event: &DiskEvent) {
        self.disks.insert(event.id, (disk_name(&text(&event.name)), self.epoch));
    }

    pub fn note_file(&mut self, event: &FileEvent) {
        let start = if event.is_whole != 0 { "" } else { "/..." };
        let file = File {
            device: event.device as u32,
            file_type: FileType::from_raw_mode(event.mode as _),
            fs_type: text(&event.fs_type),
            path: format!("{start}{}", path(&event.path)),
            is_deleted: event.is_deleted != 0,
        };
        self.files.insert(event.id, (file.into(), self.epoch));
    }

    pub fn owner(&self, id: u64) -> Option<Arc<Owner>> {
        Some(self.owners.get(&id)?.0.clone())
    }

    pub fn disk(&self, id: u64) -> Option<Name> {
        Some(self.disks.get(&id)?.0.clone())
    }

    pub fn file(&self, id: u64) -> Option<Arc<File>> {
        Some(self.files.get(&(id & !1))?.0.clone())
    }

    /// The small numbers are `enum no_file` in `bpf/files.h`.
    pub fn target(&self, id: u64) -> Target {
        match id {
            2 => Target::NotStorage,
            4 => Target::Channel(Channel::Fuse),
            6 => Target::Channel(Channel::Disk),
            8 => Target::Channel(Channel::Scanner),
            _ => self.file(id).map_or(Target::Unknown, |file| Target::File { file, is_direct: id & 1 != 0 }),
        }
    }

    pub fn errand(&self, errand: &layout::Errand) -> Errand {
        Errand { owner: self.owner(errand.owner), client: self.owner(errand.client), target: self.target(errand.file) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_go_by_their_pool_or_title_and_never_by_arguments() {
        let cases = [
            ("postgres", "postgres", "postgres: 18/main: checkpointer ", "postgres: checkpointer"),
            ("postgres", "postgres", "postgres: alice shop 10.0.0.7(5432) COMMIT", "postgres: alice shop"),
            ("nginx", "nginx", "nginx: master process nginx -c /secret", "nginx: master process"),
            ("app", "app", "app: --token=abc", "app"),
            ("python3", "python3", "/usr/bin/python3", "python3"),
            ("db_bench", "rocksdb:low12", "db_bench", "rocksdb:low"),
            ("fio", "iou-wrk-812", "fio", "iou-wrk"),
        ];
        for (program, thread, first_argument, name) in cases {
            assert_eq!(&*thread_name(program, thread, first_argument), name);
        }
    }

    #[test]
    fn a_multipathed_namespace_has_the_name_that_users_open() {
        assert_eq!(["nvme2c12n1", "nvme0n1", "sdc"].map(disk_name), ["nvme2n1", "nvme0n1", "sdc"].map(Name::from));
    }
}
