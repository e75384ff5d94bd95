//! The layers of the kernel's I/O path, and which of them a stack is in. The rules are in `rules.txt`.

#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum KernelLayer {
    User,
    Syscall,
    Filesystem,
    PageCache,
    Block,
    Mapper,
    Crypto,
    Driver,
    Hardirq,
    Softirq,
    Scheduler,
    Other,
}

/// How many frames inside its own a shallow rule covers.
const SHALLOW_FRAMES: usize = 3;

/// Frames that are no kernel function: time in user space, and the roots of interrupts' stacks.
pub const USER_FRAME: &str = "[user]";
pub const HARDIRQ_FRAME: &str = "[hardirq]";
pub const SOFTIRQ_FRAME: &str = "[softirq]";

/// What a frame says of whether its stack is I/O.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Sign {
    None,
    /// Only storage has it.
    Storage,
    /// It makes disk requests, or swaps.
    Requests,
    /// It takes back the memory of files, or swaps to do so.
    Reclaim,
    /// It works on a file, which may be in /proc or on tmpfs.
    AnyFile,
    /// A page fault, or other work on a mapping.
    Mapping,
    /// Memory that maps no file.
    Anonymous,
    /// A pipe, a socket, /proc or shared memory.
    Elsewhere,
    /// The thread is switched out as an interrupt ends, so what lies inside this frame is no longer the interrupt.
    Preempted,
    /// A tracer's own hook.
    Tracer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rule {
    pub layer: KernelLayer,
    pub sign: Sign,
    is_shallow: bool,
}

/// The longest pattern first.
static RULES: LazyLock<Vec<(&str, Rule)>> = LazyLock::new(|| {
    let mut rules = Vec::new();
    let lines = include_str!("rules.txt").lines().filter(|line| !line.starts_with('#'));
    let mut rule = None;
    for line in lines {
        if let Some(heading) = line.strip_prefix('[') {
            let (layer, attribute) =
                heading.trim_end_matches(']').split_once(' ').unwrap_or((heading.trim_end_matches(']'), ""));
            let layer = layer.parse().expect("each heading names a layer");
            let is_shallow = attribute == "shallow";
            let sign =
                if is_shallow || attribute.is_empty() { Sign::None } else { attribute.parse().expect("it is a sign") };
            rule = Some(Rule { layer, sign, is_shallow });
        } else {
            rules.extend(line.split_whitespace().map(|pattern| (pattern, rule.expect("a heading comes first"))));
        }
    }
    rules.sort_by_key(|(pattern, _)| std::cmp::Reverse(pattern.trim_end_matches('*').len()));
    rules
});

impl Rule {
    /// Also that of a frame in square brackets, which stands for a whole layer.
    pub fn of(function: &str) -> Option<Self> {
        if let Some(name) = function.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            return name.parse().ok().map(|layer| Self { layer, sign: Sign::None, is_shallow: false });
        }
        let name = function.trim_start_matches('_');
        let matches =
            |pattern: &str| pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start));
        let mut alike = RULES.iter().filter(|(pattern, _)| pattern.bytes().next() == name.bytes().next());
        alike.find(|(pattern, _)| matches(pattern)).map(|&(_, rule)| rule)
    }
}

impl KernelLayer {
    /// Of a stack, by its frames' rules from the innermost outwards. Whatever runs inside an interrupt is the
    /// interrupt's, except encryption, which dm-crypt can be told to do there.
    pub fn of_stack(rules: impl Iterator<Item = Option<Rule>> + Clone) -> Self {
        let applies =
            |(depth, rule): (usize, Option<Rule>)| rule.filter(|rule| !rule.is_shallow || depth <= SHALLOW_FRAMES);
        let rules = rules.enumerate().filter_map(applies);
        let mut layers = rules.clone().take_while(|rule| rule.sign != Sign::Preempted).map(|rule| rule.layer);
        match rules.clone().next().map(|rule| rule.layer) {
            None => Self::Other,
            Some(Self::Crypto) => Self::Crypto,
            Some(innermost) => layers.find(|layer| layer.is_interrupt()).unwrap_or(innermost),
        }
    }

    pub fn is_interrupt(self) -> bool {
        matches!(self, Self::Hardirq | Self::Softirq)
    }
}
