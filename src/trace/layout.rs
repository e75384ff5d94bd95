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

pub const CALLS: usize = 512;

shared! {
    "call" => struct Call { deed: u8, descriptor: u8, other_descriptor: u8, path: u8 }
    "settings" => struct Settings {
        watches: u64,
        pid_namespace: u64,
        own_pid: u64,
        ancestor: u64,
        hierarchy: u64,
        cgroup: u64,
        has_cgroup_v1: u64,
        direct_flags: u64,
        calls: [Call; CALLS],
    }
    "control" => struct Control {
        period_ns: u64,
        epoch: u64,
        ration: u64,
        burst: u64,
        logs_interrupts: u64,
        entry_exit_ns: u64,
    }
    "errand" => struct Errand { owner: u64, client: u64, file: u64 }
    "account_key" => struct AccountKey { errand: Errand, disk: u64, shard: u64 }
    "account" => struct Account {
        requests: u64,
        read_bytes: u64,
        written_bytes: u64,
        hard_ns: u64,
        soft_ns: u64,
        ended_processes: u64,
        adjacent_reads: u64,
    }
    "line" => struct Line { count: u64, hard_ns: u64, soft_ns: u64, billed_ns: u64 }
    "totals" => struct Totals {
        hard_ns: u64,
        soft_ns: u64,
        unbilled_soft_ns: u64,
        on_hogs_count: u64,
        on_hogs_ns: u64,
        hooks_ns: u64,
        samples_ns: u64,
        bursts_ns: u64,
        ticks: u64,
        calls: u64,
        packets: u64,
        storage_packets: u64,
        lost_samples: u64,
        lost_updates: u64,
    }
    "cpu" => struct Cpu { totals: Totals, state: [u64; 54] }
    "components" => struct Components { length: u64, names: [u8; 768] }
    "owner_event" => struct OwnerEvent {
        kind: u64,
        id: u64,
        pid: i64,
        is_kernel: u64,
        is_descendant: u64,
        cgroup: u64,
        name: [u8; 32],
        title: [u8; 64],
    }
    "cgroup_event" => struct CgroupEvent { kind: u64, id: u64, is_descendant: u64, path: Components }
    "disk_event" => struct DiskEvent { kind: u64, id: u64, name: [u8; 32] }
    "file_event" => struct FileEvent {
        kind: u64,
        id: u64,
        device: u64,
        mode: u64,
        is_deleted: u64,
        is_whole: u64,
        fs_type: [u8; 16],
        path: Components,
    }
    "lookup" => struct Lookup { root: u64, view: u64, link: u64, path: [u8; 256], target: [u8; 128] }
    "sample_head" => struct SampleHead {
        kind: u64,
        errand: Errand,
        other_file: u64,
        call: i32,
        softirq: u8,
        is_ring_worker: u8,
        is_load_worker: u8,
        has_lookup: u8,
        lookup: Lookup,
    }
    "touch" => struct Touch {
        kind: u64,
        owner: u64,
        file: u64,
        other_file: u64,
        weight: u64,
        bytes: u64,
        thread: u64,
        tally: u64,
        cpu: u32,
        burst: u32,
        deed: u32,
        is_ring: u32,
    }
    "interrupt_event" => struct InterruptEvent { kind: u64, entry_ns: u64, exit_ns: u64, switches: u64, cpu: u32, line: u32 }
}

/// The first word of each event.
#[derive(Clone, Copy, strum::FromRepr)]
#[repr(u64)]
pub enum Event {
    Sample,
    Owner,
    Cgroup,
    Disk,
    File,
    Touch,
    Interrupt,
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
