use std::collections::BTreeMap;

use super::KernelLayer::*;
use super::*;

/// Outermost first, as in a flame graph.
fn rules(stack: &str) -> std::vec::IntoIter<Option<Rule>> {
    Vec::from_iter(stack.rsplit(';').map(Rule::of)).into_iter()
}

#[test]
fn a_stack_has_the_layer_of_its_innermost_known_frame() {
    let cases = [
        ("vfs_read;ext4_file_read_iter;filemap_read;copy_page_to_iter;rep_movs_alternative", PageCache),
        ("vfs_write;xfs_file_buffered_write;iomap_file_buffered_write;copy_user_generic_string", PageCache),
        ("generic_perform_write;ext4_da_write_begin;kmem_cache_alloc", Filesystem),
        ("ext4_inode_csum;crypto_shash_update;crc32c_pcl_intel_update", Filesystem),
        ("kcryptd_crypt;crypt_convert;xts_decrypt;aesni_xts_decrypt", Crypto),
        ("submit_bio;blk_mq_submit_bio;nvme_queue_rq;nvme_tcp_try_send;tcp_sendmsg", Other),
        ("iomap_dio_rw;blk_io_schedule;io_schedule_timeout;__schedule;_raw_spin_unlock", Scheduler),
        ("filemap_read;asm_common_interrupt;handle_softirqs;blk_done_softirq;ext4_end_bio", Softirq),
        ("[softirq];blk_done_softirq;crypt_convert;aesni_xts_decrypt", Crypto),
        ("[softirq];blk_done_softirq;ext4_finish_bio;fscrypt_free_bounce_page", Softirq),
        ("ext4_new_inode;get_random_u32;chacha_block_generic", Filesystem),
        ("entry_SYSCALL_64;do_syscall_64;__arm64_sys_pread64;vfs_read;rw_verify_area", Syscall),
        ("nvme_queue_rq;asm_common_interrupt;preempt_schedule_irq;__schedule;finish_task_switch", Scheduler),
        ("nvme_queue_rq;asm_common_interrupt;preempt_schedule_irq;__schedule;asm_common_interrupt;ttwu_queue", Hardirq),
        ("do_syscall_64;vfs_read;newfs_read;newfs_map;newfs_lookup_block;memcmp", Other),
        ("do_syscall_64;vfs_read;read_zero;rep_stos_alternative", Other),
        ("vfs_write;pipe_write;copy_page_from_iter;file_update_time", Filesystem),
        ("vfs_read;shmem_file_read_iter;filemap_get_entry", PageCache),
        ("asm_exc_page_fault;handle_mm_fault;do_anonymous_page", Other),
    ];
    for (stack, layer) in cases {
        assert_eq!(KernelLayer::of_stack(rules(stack)), layer, "{stack}");
    }
}

#[test]
fn no_pattern_has_two_rules() {
    let mut seen = std::collections::BTreeSet::new();
    assert_eq!(RULES.iter().find(|(pattern, _)| !seen.insert(pattern) || pattern.starts_with('_')), None);
}

/// `lab/layers.py` records these: 40 samples of each load.
#[test]
fn recorded_stacks_fall_into_the_layers_of_their_load() {
    let (mut table, root) =
        (BTreeMap::new(), std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/stacks"));
    for file in root.read_dir().unwrap().flat_map(|kernel| kernel.unwrap().path().read_dir().unwrap()) {
        let (path, mut counts) = (file.unwrap().path(), BTreeMap::<KernelLayer, u32>::new());
        for line in std::fs::read_to_string(&path).unwrap().lines() {
            let (stack, count) = line.rsplit_once(' ').unwrap();
            *counts.entry(KernelLayer::of_stack(rules(stack))).or_default() += count.parse::<u32>().unwrap();
        }
        let (load, has) = (path.file_stem().unwrap().to_str().unwrap(), |layer| counts.contains_key(&layer));
        assert!(counts.get(&Other) < Some(&4), "{path:?}");
        assert_eq!(has(Crypto), load == "dm-crypt", "{path:?}");
        assert!(!has(Mapper) || ["dm-crypt", "md", "loop"].contains(&load), "{path:?}");
        assert!(has(Filesystem) && has(PageCache) || !["ext4", "xfs", "btrfs"].contains(&load), "{path:?}");
        let counts = Vec::from_iter(counts.iter().map(|(layer, count)| format!("{layer} {count}"))).join(", ");
        table.insert(path.strip_prefix(&root).unwrap().with_extension("").display().to_string(), counts);
    }
    assert_eq!(table.len(), 20);
    insta::assert_snapshot!(String::from_iter(table.iter().map(|(load, counts)| format!("{load}: {counts}\n"))));
}
