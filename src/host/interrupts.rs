//! /proc/interrupts.

use std::collections::BTreeMap;

use super::{Host, counter_step};
use crate::model::Cpu;

/// Rows that count errors for the whole machine.
const NOT_SOURCES: [&str; 3] = ["ERR", "Err", "MIS"];
/// On s390 these add up the rows whose description starts with their label in brackets.
const SUMS: [&str; 3] = ["EXT", "I/O", "AIO"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct InterruptTable {
    /// The CPU of each column.
    pub cpus: Vec<Cpu>,
    pub rows: Vec<InterruptRow>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct InterruptRow {
    pub label: String,
    /// What follows the counts.
    pub description: String,
    /// One for each column. The kernel's cells are 32 bits wide, and wrap.
    pub counts: Vec<u32>,
}

impl InterruptRow {
    /// The description, less the chip and trigger that numbered rows begin with.
    pub fn name(&self) -> String {
        let words: Vec<&str> = self.description.split_ascii_whitespace().collect();
        if self.label.parse::<u32>().is_err() {
            return words.join(" ");
        }
        let is_trigger = |word: &&str| {
            let kind = word.rsplit('-').next().unwrap_or_default();
            ["edge", "level", "fasteoi", "event", "virq", "ipi"]
                .iter()
                .any(|trigger| kind.eq_ignore_ascii_case(trigger))
        };
        // The last word is a name, even where it ends like a trigger, as `virtio1-event` does.
        let start =
            words.iter().take(words.len().saturating_sub(1).min(4)).rposition(is_trigger).map_or(1, |at| at + 1);
        words.get(start..).filter(|name| !name.is_empty()).unwrap_or(&words).join(" ")
    }
}

fn parse_row(line: &str, columns: usize) -> Option<InterruptRow> {
    // A large count can touch its label.
    let (label, mut rest) = line.split_once(':')?;
    let label = label.trim();
    let mut counts = Vec::with_capacity(columns);
    // The header gives the number of counts, since a chip's name can start with a digit.
    for _ in 0..columns {
        let cell = rest.trim_ascii_start();
        let (word, after) = cell.split_at(cell.bytes().position(|b| b.is_ascii_whitespace()).unwrap_or(cell.len()));
        counts.push(word.parse::<u64>().ok()? as u32);
        rest = after;
    }
    (!NOT_SOURCES.contains(&label)).then(|| InterruptRow {
        label: label.into(),
        description: rest.trim().into(),
        counts,
    })
}

impl InterruptTable {
    pub fn parse(text: &str) -> Option<Self> {
        Self::from_lines(text.lines())
    }

    pub(super) fn from_lines<'a>(mut lines: impl Iterator<Item = &'a str>) -> Option<Self> {
        let header = lines.next()?.split_ascii_whitespace();
        let cpus: Vec<Cpu> = header.map(|word| word.strip_prefix("CPU")?.parse().ok()).collect::<Option<_>>()?;
        if !cpus.is_sorted_by(|a, b| a < b) {
            return None;
        }
        let mut rows: Vec<InterruptRow> = lines.filter_map(|line| parse_row(line, cpus.len())).collect();
        for sum in SUMS {
            if rows.iter().any(|row| row.description.strip_prefix('[').is_some_and(|rest| rest.starts_with(sum))) {
                rows.retain(|row| row.label != sum);
            }
        }
        Some(Self { cpus, rows })
    }

    /// How far each cell moved. A row or a column that is new has nothing to be compared with, and is left out.
    pub fn since(mut self, earlier: &Self) -> Self {
        let columns: Vec<(usize, usize)> = self
            .cpus
            .iter()
            .enumerate()
            .filter_map(|(at, cpu)| Some((at, earlier.cpus.binary_search(cpu).ok()?)))
            .collect();
        self.cpus = columns.iter().map(|&(at, _)| self.cpus[at]).collect();
        // Rows keep their order, so the search goes on from the last match.
        let mut unmatched = &earlier.rows[..];
        self.rows.retain_mut(|row| {
            // The label is not enough: ppc has two rows labelled LOC, and a number can pass to another device.
            let is_same = |old: &InterruptRow| {
                old.label == row.label && (old.description == row.description || old.name() == row.name())
            };
            let Some(found) = unmatched.iter().position(is_same) else { return false };
            for (to, &(now, then)) in columns.iter().enumerate() {
                row.counts[to] =
                    counter_step(row.counts[now].into(), unmatched[found].counts[then].into()).unwrap_or(0) as u32;
            }
            row.counts.truncate(columns.len());
            unmatched = &unmatched[found + 1..];
            true
        });
        self
    }

    /// What moved between two readings. Few rows do, and on a large machine the rest are megabytes, so only lines
    /// that differ are parsed.
    pub fn between(earlier: &str, later: &str) -> Option<Self> {
        if earlier.lines().count() != later.lines().count() {
            return Some(Self::parse(later)?.since(&Self::parse(earlier)?));
        }
        let pairs = earlier.lines().zip(later.lines()).enumerate();
        let (then, now): (Vec<_>, Vec<_>) =
            pairs.filter(|(at, (then, now))| *at == 0 || then != now).map(|(_, pair)| pair).unzip();
        Some(Self::from_lines(now.into_iter())?.since(&Self::from_lines(then.into_iter())?))
    }

    /// The sums of the chosen rows, for each CPU that took any.
    pub fn by_cpu(&self, chosen: impl Fn(&InterruptRow) -> bool) -> BTreeMap<Cpu, u64> {
        let mut sums = vec![0; self.cpus.len()];
        for row in self.rows.iter().filter(|row| chosen(row)) {
            sums.iter_mut().zip(&row.counts).for_each(|(sum, &count)| *sum += u64::from(count));
        }
        self.cpus.iter().copied().zip(sums).filter(|&(_, sum)| sum > 0).collect()
    }
}

impl Host {
    /// A container's /proc/interrupts is masked, and then only the devices' rows are known.
    pub fn interrupts(&self) -> Option<InterruptTable> {
        self.all_interrupts().or_else(|| self.numbered_interrupts(|_| true))
    }

    pub fn all_interrupts(&self) -> Option<InterruptTable> {
        InterruptTable::parse(&self.interrupts_text()?)
    }

    /// From sysfs, by their labels. There is a column for each possible CPU.
    pub(super) fn numbered_interrupts(&self, is_wanted: impl Fn(&str) -> bool) -> Option<InterruptTable> {
        let row = |label: String| {
            let read = |file: &str| self.read(format!("/sys/kernel/irq/{label}/{file}"));
            let actions = read("actions").filter(|actions| !actions.is_empty())?;
            let description = format!("{} {} {}", read("chip_name")?, read("type")?, actions.replace(',', ", "));
            let counts = read("per_cpu_count")?.split(',').map(|count| count.parse().ok()).collect::<Option<_>>()?;
            Some(InterruptRow { label, description, counts })
        };
        let labels = self.ids_in("/sys/kernel/irq").into_iter().map(|number| number.to_string());
        let mut rows = Vec::from_iter(labels.filter(|label| is_wanted(label)).filter_map(row));
        let columns = rows.first()?.counts.len();
        rows.retain(|row| row.counts.len() == columns);
        Some(InterruptTable { cpus: (0..columns as Cpu).collect(), rows })
    }

    pub fn interrupts_text(&self) -> Option<String> {
        self.read_often("/proc/interrupts")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_container_finds_the_devices_rows_in_sysfs() {
        let (_root, host) = crate::host::fixture::host(&[
            ("/proc/interrupts", ""),
            ("/sys/kernel/irq/3/actions", ""),
            ("/sys/kernel/irq/36/actions", "ahci,eth0\n"),
            ("/sys/kernel/irq/36/chip_name", "IO-APIC\n"),
            ("/sys/kernel/irq/36/type", "level\n"),
            ("/sys/kernel/irq/36/per_cpu_count", "0,75\n"),
        ]);
        let table = host.interrupts().unwrap();
        let names = Vec::from_iter(table.rows.iter().map(|row| (row.label.as_str(), row.name())));
        assert_eq!((names, table.by_cpu(|_| true)), (vec![("36", "ahci, eth0".to_owned())], [(1, 75)].into()));
        assert_eq!(host.all_interrupts(), None);
    }

    #[test]
    fn rows_of_every_architecture() {
        let table = InterruptTable::parse(
            "     CPU0  CPU2\n  5:  1  2  PCI-MSIX-0000:00:02.0  1-edge  virtio1-req.0\n\
             \t 6:  3  4  1f00.gpio  9 Level  card detect\n 7: 0 1 IO-APIC-fasteoi ata_piix, eth0\n\
             8: 0 0 PCI-MSI 81922-edge virtio1-event\n\
             IPI0:4000000000 5  Rescheduling interrupts\nERR: 7\nFIQ: usb_fiq\nI/O: 9 9\nDAS: 9 9 [I/O] DASD\n",
        )
        .unwrap();
        let rows: Vec<_> =
            table.rows.iter().map(|row| format!("{} {:?} {}", row.label, row.counts, row.name())).collect();
        assert_eq!(table.cpus, [0, 2]);
        assert_eq!(
            rows,
            [
                "5 [1, 2] virtio1-req.0",
                "6 [3, 4] card detect",
                "7 [0, 1] ata_piix, eth0",
                "8 [0, 0] virtio1-event",
                "IPI0 [4000000000, 5] Rescheduling interrupts",
                "DAS [9, 9] [I/O] DASD",
            ]
        );
        assert_eq!(InterruptTable::parse(""), None);
    }

    #[test]
    fn differences_survive_wraps_resets_new_rows_and_lost_cpus() {
        let before = "CPU0 CPU1 CPU2\nLOC: 4294967290 7 10 a\nLOC: 1 1 1 b\n9: 500 0 500 c 1-edge d\n";
        let after = "CPU0 CPU2\nLOC: 4 15 a\nLOC: 2 1 b\n9: 3 500 c 1-edge d\n10: 99 99 c 2-edge new\n";
        let moved = InterruptTable::between(before, after).unwrap();
        assert_eq!(moved.by_cpu(|_| true), [(0, 11), (2, 5)].into());
        assert_eq!(moved.by_cpu(|row| row.name() == "b"), [(0, 1)].into());
        let moved = InterruptTable::between(before, &before.replace("500 0", "507 0")).unwrap();
        assert_eq!((moved.rows.len(), moved.by_cpu(|_| true)), (1, [(0, 7)].into()));
    }
}
