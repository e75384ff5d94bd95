//! What each system call does, and which of its arguments name files. The table is in `calls.txt`.

use std::sync::LazyLock;

use syscalls::Sysno;

use super::layout::{CALLS, Call};

/// What a call, a ring's request or a fault does: `enum deed` in `bpf/maps.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, strum::EnumString, strum::FromRepr)]
#[strum(serialize_all = "snake_case")]
#[repr(u8)]
pub enum Deed {
    /// Nothing to do with files.
    #[default]
    None,
    Read,
    Write,
    Copy,
    Sync,
    Open,
    Close,
    LookUp,
    Map,
    Unmap,
    Fault,
    /// With Linux AIO.
    Submit,
    /// On a ring or on AIO.
    Wait,
    Exit,
    Other,
}

const NO_CALL: Call = Call { deed: Deed::None as u8, descriptor: 0, other_descriptor: 0, path: 0 };

fn entries() -> impl Iterator<Item = (&'static str, Call)> {
    let lines = include_str!("calls.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.flat_map(|line| {
        let mut words = line.split_whitespace();
        let deed: Deed = words.next().and_then(|word| word.parse().ok()).expect("a line starts with a deed");
        let [descriptor, other_descriptor, path] =
            [(); 3].map(|()| words.next().and_then(|word| word.parse().ok()).expect("three numbers follow"));
        words.map(move |name| (name, Call { deed: deed as u8, descriptor, other_descriptor, path }))
    })
}

/// By number.
pub static TABLE: LazyLock<[Call; CALLS]> = LazyLock::new(|| {
    let mut table = [NO_CALL; CALLS];
    for (name, call) in entries() {
        if let Some(entry) = name.parse().ok().and_then(|number: Sysno| table.get_mut(number.id() as usize)) {
            *entry = call;
        }
    }
    table
});

impl Call {
    pub fn numbered(number: i32) -> Self {
        TABLE.get(number as usize).copied().unwrap_or(NO_CALL)
    }

    pub fn deed(self) -> Deed {
        Deed::from_repr(self.deed).unwrap_or_default()
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;

    #[test]
    fn every_name_is_a_call() {
        let unknown = entries().map(|(name, _)| name).filter(|name| name.parse::<Sysno>().is_err());
        assert_eq!(Vec::from_iter(unknown), ["fstatat"], "only arm64 has that one");
        let call = Call::numbered(libc::SYS_sendfile as i32);
        assert_eq!((call.deed(), call.descriptor, call.other_descriptor), (Deed::Copy, 2, 1));
    }
}
