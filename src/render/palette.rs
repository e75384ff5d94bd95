//! The one table of colours for pages and flame graphs.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::layers::KernelLayer;

// Each shows on a light page and on a dark one, and under a flame graph's black text.
const BLUE: &str = "#4f97e8";
const RED: &str = "#ee6352";
const GREEN: &str = "#58ad52";
const YELLOW: &str = "#dcab22";
const PURPLE: &str = "#b07ae0";
const TEAL: &str = "#25b0b0";
const ORANGE: &str = "#f08a35";
const PINK: &str = "#ea86b8";
const BROWN: &str = "#ad8660";
const OLIVE: &str = "#adbd48";
const LILAC: &str = "#a2abe6";
const GREY: &str = "#8f98a2";

/// For a flame graph's frames that name a thread, and so have no layer.
pub const NO_LAYER: &str = "#e4e4e4";
/// The hottest cell of a heat map.
pub const HEAT: &str = ORANGE;
/// For names from outside, the most distinct first.
const FOR_NAMES: [&str; 8] = [BLUE, ORANGE, GREEN, PURPLE, RED, TEAL, YELLOW, PINK];

/// What a colour can stand for on any page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Category {
    Accounted,
    Total,
    Taken,
    IoThreads,
    Interrupts,
    OtherThreads,
    Hypervisor,
    Unexplained,
    Slowdown,
    Sys,
    Intr,
    User,
    Nice,
    Steal,
    Iowait,
    WithHogs,
    WithoutHogs,
    Unowned,
    /// The disks or cgroups that have no series of their own.
    Other,
    Layer(KernelLayer),
}

impl Category {
    /// Its name in a legend, and its colour. What is the same thing in two views, as steal and the hypervisor are, has
    /// one colour.
    fn entry(self) -> (&'static str, &'static str) {
        match self {
            Self::Accounted => ("User + Nice + Sys + Intr", BROWN),
            Self::Total => ("total", ORANGE),
            Self::Taken => ("taken", LILAC),
            Self::IoThreads => ("I/O threads", BLUE),
            Self::Interrupts => ("interrupts", RED),
            Self::OtherThreads => ("other threads", YELLOW),
            Self::Hypervisor => ("hypervisor", PURPLE),
            Self::Unexplained => ("unexplained", GREY),
            Self::Slowdown => ("slowdown", TEAL),
            Self::Sys => ("sys", BLUE),
            Self::Intr => ("intr", RED),
            Self::User => ("user", GREEN),
            Self::Nice => ("nice", TEAL),
            Self::Steal => ("steal", PURPLE),
            Self::Iowait => ("iowait", YELLOW),
            Self::WithHogs => ("with hogs", PINK),
            Self::WithoutHogs => ("without hogs", GREEN),
            Self::Unowned => ("unowned", BROWN),
            Self::Other => ("other", GREY),
            Self::Layer(layer) => (
                layer.into_str(),
                match layer {
                    KernelLayer::User => GREEN,
                    KernelLayer::Syscall => OLIVE,
                    KernelLayer::Filesystem => BLUE,
                    KernelLayer::PageCache => TEAL,
                    KernelLayer::Block => YELLOW,
                    KernelLayer::Mapper => BROWN,
                    KernelLayer::Crypto => PURPLE,
                    KernelLayer::Driver => ORANGE,
                    KernelLayer::Hardirq => RED,
                    KernelLayer::Softirq => PINK,
                    KernelLayer::Scheduler => LILAC,
                    KernelLayer::Other => GREY,
                },
            ),
        }
    }

    pub fn name(self) -> &'static str {
        self.entry().0
    }

    pub fn colour(self) -> &'static str {
        self.entry().1
    }
}

/// What a line of a chart stands for.
#[derive(Clone, Debug)]
pub enum Subject {
    Category(Category),
    /// A disk, a cgroup or a workload. A chart's only line may have an empty name.
    Named(String),
}

impl Subject {
    pub fn name(&self) -> &str {
        match self {
            Self::Category(category) => category.name(),
            Self::Named(name) => name,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pen {
    pub colour: &'static str,
    /// The length of its dashes, or zero for a solid line. Dashes tell lines apart once the colours have run out.
    pub dash: usize,
}

impl From<Category> for Pen {
    fn from(category: Category) -> Self {
        Self { colour: category.colour(), dash: 0 }
    }
}

/// The pens of one page. A name keeps its pen in every chart, and shares it with no name that it meets in one.
pub struct Palette<'a>(BTreeMap<&'a str, usize>);

impl<'a> Palette<'a> {
    pub fn new(charts: impl Iterator<Item = impl Iterator<Item = &'a Subject>>) -> Self {
        let named = |subject: &'a Subject| matches!(subject, Subject::Named(_)).then(|| subject.name());
        let charts: Vec<BTreeSet<&str>> = charts.map(|chart| chart.filter_map(named).collect()).collect();
        let mut pens = BTreeMap::new();
        // By name and not by rank, so that a disk keeps its colour when another overtakes it.
        for &name in BTreeSet::from_iter(charts.iter().flatten()) {
            let met = charts.iter().filter(|chart| chart.contains(name)).flatten();
            let in_use: BTreeSet<usize> = met.filter_map(|other| pens.get(other).copied()).collect();
            pens.insert(name, (0..in_use.len()).find(|pen| !in_use.contains(pen)).unwrap_or(in_use.len()));
        }
        Self(pens)
    }

    pub fn pen(&self, subject: &Subject) -> Pen {
        match subject {
            Subject::Category(category) => Pen::from(*category),
            Subject::Named(name) => {
                let at = self.0[name.as_str()];
                Pen { colour: FOR_NAMES[at % FOR_NAMES.len()], dash: 3 * (at / FOR_NAMES.len()) }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_meet_in_a_chart_differ_however_many_they_are() {
        let disks = |numbers: std::ops::Range<u32>| Vec::from_iter(numbers.map(|n| Subject::Named(format!("dm-{n}"))));
        let charts = [disks(0..6), disks(4..24), disks(30..32)];
        let palette = Palette::new(charts.iter().map(|chart| chart.iter()));
        let pens =
            |chart: &[Subject]| BTreeSet::from_iter(chart.iter().map(|s| palette.pen(s)).map(|p| (p.colour, p.dash)));
        assert_eq!(charts.each_ref().map(|chart| pens(chart).len()), [6, 20, 2]);
        assert_eq!(pens(&charts[2]), [(BLUE, 0), (ORANGE, 0)].into());
    }
}
