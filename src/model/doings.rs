//! What a thread is doing, as its call and its frames show. Findings rest on this. The functions are in `doings.txt`.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use strum::{EnumString, VariantArray};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, EnumString, VariantArray)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Doing {
    Read,
    Write,
    Copy,
    Sync,
    /// Opening, closing, listing or asking about a file.
    LookUp,
    /// Mapping a file, or a page fault.
    Map,
    Unmap,
    /// Starting or ending a program.
    Exit,
    /// Disk requests, and the interrupts that complete them.
    Request,
    /// Making, truncating or freeing a file.
    Create,
    Journal,
    /// Reading from storage into the page cache.
    Fill,
    /// The same, around a fault that readahead did not expect.
    ReadAround,
    Reclaim,
    /// The same, for a cgroup's limit.
    LimitReclaim,
    Zeroing,
    Compression,
    /// With an algorithm or level that has much cheaper alternatives.
    HardCompression,
    Encryption,
    SoftwareAes,
    CopyUp,
    /// Either end of a round trip to a FUSE server.
    Fuse,
    /// Auditing, a security module, or either end of an on-access scan.
    Security,
    Polling,
    /// Starting a ring's requests.
    Submit,
    Maintenance,
    Scheduler,
    /// Reading a slow clock source.
    Clock,
    /// Waiting for a lock on a CPU.
    Spinning,
    Iommu,
}

/// A set of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(with = "Vec<Doing>"))]
#[serde(into = "Vec<Doing>", from = "Vec<Doing>")]
pub struct Doings(u64);

static PATTERNS: LazyLock<Vec<(&str, Doing)>> = LazyLock::new(|| {
    let mut patterns = Vec::new();
    let mut doing = None;
    for line in include_str!("doings.txt").lines().filter(|line| !line.starts_with('#')) {
        if let Some(heading) = line.strip_prefix('[') {
            doing = heading.trim_end_matches(']').parse().ok();
        } else {
            patterns.extend(line.split_whitespace().map(|pattern| (pattern, doing.expect("its heading is a doing"))));
        }
    }
    patterns
});

impl Doings {
    pub fn of_function(function: &str) -> Self {
        let name = function.trim_start_matches('_');
        let call = ["x64_", "arm64_", "se_", "do_"].iter().find_map(|prefix| name.strip_prefix(prefix));
        let call = call.filter(|call| call.starts_with("sys_"));
        let matches = |pattern: &str, name: &str| {
            pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start))
        };
        let shown =
            |(pattern, _): &&(&str, Doing)| matches(pattern, name) || call.is_some_and(|call| matches(pattern, call));
        PATTERNS.iter().filter(shown).map(|&(_, doing)| doing).collect()
    }

    pub fn has(self, doing: Doing) -> bool {
        self.0 & 1 << doing as u64 != 0
    }

    pub fn has_any(self, doings: &[Doing]) -> bool {
        doings.iter().any(|&doing| self.has(doing))
    }

    pub fn includes(self, part: Self) -> bool {
        self.plus(part) == self
    }

    pub fn plus(self, more: Self) -> Self {
        Self(self.0 | more.0)
    }

    pub fn is_empty(&self) -> bool {
        self.0 == 0
    }
}

impl FromIterator<Doing> for Doings {
    fn from_iter<I: IntoIterator<Item = Doing>>(doings: I) -> Self {
        Self(doings.into_iter().fold(0, |bits, doing| bits | 1 << doing as u64))
    }
}

impl From<Doing> for Doings {
    fn from(doing: Doing) -> Self {
        Self::from_iter([doing])
    }
}

impl From<Vec<Doing>> for Doings {
    fn from(doings: Vec<Doing>) -> Self {
        Self::from_iter(doings)
    }
}

impl From<Doings> for Vec<Doing> {
    fn from(doings: Doings) -> Self {
        Doing::VARIANTS.iter().copied().filter(|&doing| doings.has(doing)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_shows_all_that_it_matches_on_any_architecture() {
        let shown = |function| Vec::from(Doings::of_function(function));
        assert_eq!(shown("do_sync_mmap_readahead"), [Doing::Fill, Doing::ReadAround]);
        assert_eq!(["__x64_sys_pread64", "__arm64_sys_pread64", "__se_sys_read"].map(shown), [[Doing::Read]; 3]);
        assert_eq!(shown("__x64_sys_readahead"), []);
        assert_eq!(serde_json::to_string(&Doings::of_function("kswapd")).unwrap(), r#"["reclaim"]"#);
    }
}
