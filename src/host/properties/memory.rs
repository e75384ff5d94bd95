use proptest::prelude::*;

use crate::host::fixture;
use crate::seeded::{config, edge};

proptest! {
    #![proptest_config(config(100))]

    #[test]
    fn dirty_data_is_exact_or_unknown(dirty in edge(), writeback in edge(), order in Just([0, 1, 2, 3]).prop_shuffle()) {
        let rows = [("Dirty:", dirty), ("Writeback:", writeback), ("WritebackTmp:", 5), ("NFS_Unstable:", 7)];
        let text = order.map(|at: usize| format!("{:<16}{:>8} kB\n", rows[at].0, rows[at].1)).concat();
        let (_root, host) = fixture::host(&[("/proc/meminfo", &text)]);
        prop_assert_eq!(host.dirty_bytes(), u64::try_from((u128::from(dirty) + u128::from(writeback)) * 1024).ok());
    }
}
