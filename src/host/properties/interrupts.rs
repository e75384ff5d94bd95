use std::collections::BTreeMap;

use proptest::collection::{btree_set, vec};
use proptest::prelude::*;
use proptest::sample::select;

use crate::host::interrupts::{InterruptRow, InterruptTable};
use crate::model::Cpu;
use crate::seeded::{config, jumble};

const DESCRIPTIONS: &[&str] =
    &["PCI-MSIX-0000:00:02.0  1-edge  virtio1-req.0", "1f00.gpio 9 Level  card", "8259 0-edge timer", "Spurious", ""];
const WORDS: &[&str] = &["\n", "\n1: ", "\nLOC:", "\nEXT: ", "\nERR: ", ":", " ", " 5 6 ", " edge ", "[EXT]", " CPU"];

/// A table, and a step for each cell. Most cells stand still, and some are about to wrap.
fn tables() -> impl Strategy<Value = (InterruptTable, Vec<Vec<u32>>)> {
    btree_set(0..2000usize, 1..6).prop_flat_map(|cpus| {
        let cell = (prop_oneof![any::<u32>(), u32::MAX - 9..], prop_oneof![3 => Just(0), 1 => 0..1u32 << 28]);
        vec((select(DESCRIPTIONS), vec(cell, cpus.len())), 0..8).prop_map(move |rows| {
            let rows = rows.into_iter().enumerate().map(|(label, (description, cells))| {
                let (counts, steps): (Vec<u32>, Vec<u32>) = cells.into_iter().unzip();
                (InterruptRow { label: label.to_string(), description: description.into(), counts }, steps)
            });
            let (rows, steps) = rows.unzip();
            (InterruptTable { cpus: cpus.iter().copied().collect(), rows }, steps)
        })
    })
}

/// As arm64 prints it, where a large count touches its label.
fn text(table: &InterruptTable) -> String {
    let header: String = table.cpus.iter().map(|cpu| format!("    CPU{cpu}")).collect();
    let rows = table.rows.iter().map(|row| {
        let cells: String = row.counts.iter().map(|count| format!("{count:10} ")).collect();
        format!("\n{:>4}:{cells} {}", row.label, row.description)
    });
    header + &rows.collect::<String>()
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn a_table_comes_back((table, _) in tables()) {
        prop_assert_eq!(InterruptTable::parse(&text(&table)), Some(table));
    }

    #[test]
    fn each_cpu_gets_its_steps_while_rows_and_columns_come_and_go(
        (mut earlier, steps) in tables(),
        new_row: bool,
        lost_row: bool,
        new_cpu: bool,
    ) {
        let mut later = earlier.clone();
        for (row, steps) in later.rows.iter_mut().zip(&steps) {
            row.counts.iter_mut().zip(steps).for_each(|(count, &step)| *count = count.wrapping_add(step));
        }
        later.rows.truncate(later.rows.len().saturating_sub(lost_row.into()));
        let first = usize::from(new_cpu && later.cpus.len() > 1);
        earlier.cpus.drain(..first);
        earlier.rows.iter_mut().for_each(|row| drop(row.counts.drain(..first)));
        let sum = |at: usize| steps[..later.rows.len()].iter().map(|steps| u64::from(steps[at])).sum();
        let sums = (first..later.cpus.len()).map(|at| (later.cpus[at], sum(at)));
        let sums: BTreeMap<Cpu, u64> = sums.filter(|&(_, sum)| sum > 0).collect();
        if new_row {
            let counts = vec![7; later.cpus.len()];
            later.rows.insert(0, InterruptRow { label: "99".into(), description: "new".into(), counts });
        }
        prop_assert_eq!(InterruptTable::between(&text(&earlier), &text(&later)).unwrap().by_cpu(|_| true), sums);
    }

    #[test]
    fn any_text_is_refused_or_has_a_count_for_each_cpu(
        headers in prop::array::uniform2("( CPU[0-2]){0,3}"),
        bodies in prop::array::uniform2(jumble(WORDS, 30)),
    ) {
        let [earlier, later] = [0, 1].map(|at| format!("{}{}", headers[at], bodies[at]));
        for table in [InterruptTable::parse(&later), InterruptTable::between(&earlier, &later)].into_iter().flatten() {
            prop_assert!(table.cpus.is_sorted_by(|a, b| a < b));
            for row in &table.rows {
                prop_assert_eq!(row.counts.len(), table.cpus.len());
                prop_assert_eq!(row.name().is_empty(), row.description.is_empty());
            }
        }
    }
}
