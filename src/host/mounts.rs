//! Which mount a path is on.

use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use procfs::process::MountInfo;

use super::Host;

/// Undoes the octal escapes with which the kernel writes spaces and the like.
pub(super) fn unescape(text: &str) -> PathBuf {
    let mut pieces = text.split('\\');
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces {
        let digits = piece.get(..3).filter(|digits| !digits.starts_with('+'));
        let byte = digits.and_then(|digits| u8::from_str_radix(digits, 8).ok());
        bytes.push(byte.unwrap_or(b'\\'));
        bytes.extend(&piece.as_bytes()[if byte.is_some() { 3 } else { 0 }..]);
    }
    std::ffi::OsString::from_vec(bytes).into()
}

impl Host {
    pub(super) fn mounts(&self) -> Vec<MountInfo> {
        self.mounts_of("self")
    }

    pub(super) fn mounts_of(&self, process: &str) -> Vec<MountInfo> {
        // Bytes that are not UTF-8 get the kernel's own kind of escape, which is undone below.
        let bytes = std::fs::read(self.path(format!("/proc/{process}/mountinfo"))).unwrap_or_default();
        let escaped = |chunk: std::str::Utf8Chunk<'_>| {
            chunk.invalid().iter().fold(chunk.valid().to_owned(), |text, byte| format!("{text}\\{byte:03o}"))
        };
        let text: String = bytes.utf8_chunks().map(escaped).collect();
        let mut mounts: Vec<_> = text.lines().filter_map(|line| MountInfo::from_line(line).ok()).collect();
        for mount in &mut mounts {
            mount.mount_point = unescape(&mount.mount_point.to_string_lossy());
        }
        mounts
    }

    /// The mount that holds a canonical path. Of several on one point, the last hides the others.
    pub(super) fn mount_of(&self, path: &Path) -> Option<MountInfo> {
        let above = self.mounts().into_iter().filter(|mount| path.starts_with(&mount.mount_point));
        above.max_by_key(|mount| mount.mount_point.as_os_str().len())
    }

    /// Where a file on an overlay really is; for a directory, where new files go. A container cannot see that place.
    pub(super) fn overlay_layer(&self, path: &Path) -> Option<PathBuf> {
        let path = path.canonicalize().ok()?;
        let mount = self.mount_of(&path).filter(|mount| mount.fs_type == "overlay")?;
        let layers = |option: &str| {
            mount.super_options.get(option).into_iter().flatten().flat_map(|list| list.split(':')).map(unescape)
        };
        let inside = Path::new(mount.root.trim_start_matches('/')).join(path.strip_prefix(&mount.mount_point).ok()?);
        let upper = layers("upperdir").next().filter(|upper| upper.is_absolute() && upper.exists())?;
        if path.is_dir() {
            return Some(upper);
        }
        let all = std::iter::once(upper).chain(layers("lowerdir")).take_while(|layer| layer.is_absolute());
        all.map(|layer| layer.join(&inside)).find(|file| file.exists())
    }

    pub fn filesystem_of(&self, path: &Path) -> Option<String> {
        Some(self.mount_of(&path.canonicalize().ok()?)?.fs_type)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_deepest_and_latest_mount_wins() {
        let text = "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n2 1 0:5 / /my\\040disk rw - tmpfs none rw\n\
                    3 2 8:2 / /my\\040disk rw - xfs /dev/sda2 rw\n";
        let (_root, host) = crate::host::fixture::host(&[("/proc/self/mountinfo", text)]);
        assert_eq!(host.mount_of(Path::new("/my disk/a")).unwrap().fs_type, "xfs");
        assert_eq!(host.mount_of(Path::new("/my diskette")).unwrap().fs_type, "ext4");
    }
}
