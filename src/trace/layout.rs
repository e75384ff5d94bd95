//! The structs that the BPF programs share with user space. A test checks each against the object's BTF.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// Declares each under its name in C.
macro_rules! shared {
    ($($c_name:literal => struct $name:ident { $($field:ident: $type:ty),* $(,)? })*) => {
        $(
            #[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
            #[repr(C)]
            pub struct $name { $(pub $field: $type),* }
        )*

        /// Each struct's name in C, and each of its fields with the offset and the size.
        #[cfg(test)]
        const LAYOUTS: &[(&str, &[(&str, usize, usize)])] =
            &[$(($c_name, &[$((stringify!($field), std::mem::offset_of!($name, $field), size_of::<$type>())),*])),*];
    };
}

shared! {
    "settings" => struct Settings {
        watches: u64,
        pid_namespace: u64,
        ancestor: u64,
        hierarchy: u64,
        cgroup: u64,
        has_cgroup_v1: u64,
    }
    "control" => struct Control { period_ns: u64, epoch: u64 }
    "account_key" => struct AccountKey { owner: u64, disk: u64, shard: u64 }
    "account" => struct Account { requests: u64, read_bytes: u64, written_bytes: u64, hard_ns: u64, soft_ns: u64 }
    "line" => struct Line { count: u64, hard_ns: u64, soft_ns: u64, billed_ns: u64 }
    "totals" => struct Totals {
        hard_ns: u64,
        soft_ns: u64,
        unbilled_soft_ns: u64,
        on_hogs_count: u64,
        on_hogs_ns: u64,
        hooks_ns: u64,
        samples_ns: u64,
        lost_samples: u64,
        lost_updates: u64,
    }
    "cpu" => struct Cpu { totals: Totals, state: [u64; 34] }
    "sample_head" => struct SampleHead { kind: u64, owner: u64, flags: u64, syscall: i64, device: u64 }
    "owner_event" => struct OwnerEvent {
        kind: u64,
        id: u64,
        pid: u64,
        is_kernel: u64,
        is_descendant: u64,
        cgroup: u64,
        name: [u8; 32],
    }
    "cgroup_event" => struct CgroupEvent { kind: u64, id: u64, is_descendant: u64, length: u64, names: [u8; 768] }
    "disk_event" => struct DiskEvent { kind: u64, id: u64, name: [u8; 32] }
}

/// The first word of each event.
#[derive(Clone, Copy, strum::FromRepr)]
#[repr(u64)]
pub enum Event {
    Sample,
    Owner,
    Cgroup,
    Disk,
}

#[cfg(test)]
mod tests {
    use btf_rs::{Btf, Type};
    use object::{Object, ObjectSection};

    #[test]
    fn each_struct_has_the_fields_of_its_namesake_in_the_object() {
        let object = object::File::parse(crate::trace::loader::OBJECT).unwrap();
        let btf = Btf::from_bytes(object.section_by_name(".BTF").unwrap().data().unwrap()).unwrap();
        for &(name, fields) in super::LAYOUTS {
            let types = btf.resolve_types_by_name(name).unwrap();
            let Some(Type::Struct(in_c)) = types.into_iter().find(|found| matches!(found, Type::Struct(_))) else {
                panic!("the object has no struct {name}");
            };
            let starts = Vec::from_iter(in_c.members.iter().map(|member| member.bit_offset() as usize / 8));
            let ends = starts[1..].iter().copied().chain([in_c.size()]);
            let names = Vec::from_iter(in_c.members.iter().map(|member| btf.resolve_name(member).unwrap()));
            let found =
                itertools::izip!(&names, &starts, ends).map(|(name, &start, end)| (&**name, start, end - start));
            assert_eq!(Vec::from_iter(found), fields, "{name}");
        }
    }
}
