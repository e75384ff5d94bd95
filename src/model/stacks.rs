//! Sampled stacks in folded form: a thread's name and then its frames, outermost first, joined by semicolons.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::layers::{KernelLayer, Rule};

/// Stands for stacks that were too rare to keep. The frame after it is their layer.
const RARE: &str = "[rare stacks]";

/// The nanoseconds in each.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Stacks(pub BTreeMap<String, u64>);

/// A name as one frame. It cannot then split a stack or a line.
pub fn frame(name: &str) -> String {
    name.replace(|c: char| c == ';' || c.is_control(), "_")
}

impl Stacks {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, stack: String, ns: u64) {
        *self.0.entry(stack).or_default() += ns;
    }

    /// Keeps between `most` and twice as many. The time of the others stays in its thread and layer.
    pub fn merge(&mut self, more: Self, most: usize) {
        more.0.into_iter().for_each(|(stack, ns)| self.add(stack, ns));
        // The second pass is for when there are too many threads' names.
        for keeps_threads in [true, false] {
            if self.0.len() > 2 * most {
                let mut all = Vec::from_iter(std::mem::take(&mut self.0));
                all.sort_by_key(|&(_, ns)| std::cmp::Reverse(ns));
                for (stack, ns) in all.split_off(most) {
                    let (thread, frames) = stack.split_once(';').unwrap_or((&stack, ""));
                    let layer = KernelLayer::of_stack(
                        frames.rsplit(';').chain(root(thread)).map(Rule::of).collect::<Vec<_>>().into_iter(),
                    );
                    self.add(format!("{};{RARE};[{layer}]", if keeps_threads { thread } else { "[others]" }), ns);
                }
                all.into_iter().for_each(|(stack, ns)| self.add(stack, ns));
            }
        }
    }
}

/// The first frame, if it says which layer its stack is in. A thread's name does not.
pub fn root(first: &str) -> Option<&str> {
    [super::layers::HARDIRQ_FRAME, super::layers::SOFTIRQ_FRAME].contains(&first).then_some(first)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rare_stacks_keep_their_time_and_layer() {
        let mut stacks = Stacks::default();
        let many = (0..50).map(|n| (format!("dd;vfs_read;ext4_part{n}"), 1)).chain([("dd;submit_bio".to_owned(), 99)]);
        stacks.merge(Stacks(many.collect()), 1);
        let kept = [("dd;[rare stacks];[filesystem]", 50), ("dd;submit_bio", 99)];
        assert_eq!(stacks.0, kept.map(|(stack, ns)| (stack.to_owned(), ns)).into());
        stacks.merge(Stacks((0..50).map(|n| (format!("job{n};submit_bio"), 1)).collect()), 2);
        assert_eq!((stacks.0.len(), stacks.0["[others];[rare stacks];[block]"]), (3, 50));
    }
}
