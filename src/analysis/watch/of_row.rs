//! The watch of one row of a table.

use crate::model::watch::Slice;
use crate::model::watch::rows::{By, Key, NAMES_KEPT};
use crate::model::watch::summary::{Label, Method, Watch};

fn is_in(by: By, label: &Label, key: &Key) -> bool {
    let Some(name) = by.name(key) else { return false };
    let cgroup = name.cgroup_path();
    let Key { owner, object, .. } = name;
    match label {
        Label::Cgroup { path, .. } => cgroup.as_ref() == Some(path),
        Label::Process { pid, name, .. } => owner.pid == Some(*pid) && owner.program.as_ref() == Some(name),
        Label::Thread { program, name } => {
            owner.program.as_ref() == Some(program) && owner.thread.as_ref() == Some(name)
        }
        // A directory stands for files in it.
        Label::File { path, .. } => {
            object.file.is_some_and(|file| file == *path || path.ends_with('/') && file.starts_with(&**path))
        }
        Label::Mount { path, volume, .. } => {
            object.mount.is_some_and(|mount| mount.path == *path && mount.volume == *volume)
        }
        Label::Program { name, .. } | Label::Named { name } => owner.program.or(object.disk).as_ref() == Some(name),
    }
}

pub fn summarise(seen: &Slice, method: Method, by: By, label: &Label) -> Watch {
    let own = seen.clone().narrowed(|key| is_in(by, label, key));
    let what: &str = by.into();
    super::tables::summarise(&own, method, Some(format!("one {what}")), NAMES_KEPT)
}
