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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rule {
    pub layer: KernelLayer,
    is_shallow: bool,
    is_not_storage: bool,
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
            rule = Some(Rule { layer, is_shallow: attribute == "shallow", is_not_storage: attribute == "not_storage" });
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
            return name.parse().ok().map(|layer| Self { layer, is_shallow: false, is_not_storage: false });
        }
        let name = function.trim_start_matches('_');
        let matches =
            |pattern: &str| pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start));
        RULES.iter().find(|(pattern, _)| matches(pattern)).map(|&(_, rule)| rule)
    }
}

impl KernelLayer {
    /// Of a stack, by its frames' rules from the innermost outwards. Whatever runs inside an interrupt is the
    /// interrupt's, except encryption, which dm-crypt can be told to do there.
    pub fn of_stack(rules: impl Iterator<Item = Option<Rule>> + Clone) -> Self {
        let applies =
            |(depth, rule): (usize, Option<Rule>)| rule.filter(|rule| !rule.is_shallow || depth <= SHALLOW_FRAMES);
        let mut layers = rules.enumerate().filter_map(applies).map(|rule| rule.layer);
        match layers.clone().next() {
            None => Self::Other,
            Some(Self::Crypto) => Self::Crypto,
            Some(innermost) => layers.find(|layer| layer.is_interrupt()).unwrap_or(innermost),
        }
    }

    pub fn is_interrupt(self) -> bool {
        matches!(self, Self::Hardirq | Self::Softirq)
    }
}

/// Whether a stack works on files or block devices. `None` if its frames do not say.
pub fn is_storage(rules: impl Iterator<Item = Option<Rule>> + Clone) -> Option<bool> {
    use KernelLayer::*;
    let has = |wanted: fn(Rule) -> bool| rules.clone().flatten().any(wanted);
    match () {
        // A network disk has sockets under its driver.
        _ if has(|rule| matches!(rule.layer, Block | Mapper | Driver)) => Some(true),
        _ if has(|rule| rule.is_not_storage) => Some(false),
        _ => has(|rule| matches!(rule.layer, Filesystem | PageCache)).then_some(true),
    }
}
