//! Folded stacks as evidence: their functions, and rows for a result that has none.

use std::collections::{BTreeMap, HashMap};

use super::part::Part;
use crate::model::doings::{Doing, Doings};
use crate::model::layers::{Rule, Sign};
use crate::model::stacks::{self, Stacks};
use crate::model::watch::Slice;
use crate::model::watch::cost::{Amount, Cost};
use crate::model::watch::rows::{Key, Object, Owner};

pub struct Stack<'a> {
    pub text: &'a str,
    /// A program, a kernel thread, or the root of an interrupt's stack.
    pub thread: &'a str,
    /// Outermost first.
    frames: Vec<(&'a str, Doings)>,
    pub doings: Doings,
    pub ns: u64,
}

impl<'a> Stack<'a> {
    /// Outermost first.
    pub fn functions(&self) -> impl DoubleEndedIterator<Item = &'a str> {
        self.frames.iter().map(|&(name, _)| name).filter(|name| !name.starts_with('['))
    }

    pub fn showing(&self, doing: Doing) -> impl Iterator<Item = &'a str> {
        self.frames.iter().filter(move |(_, doings)| doings.has(doing)).map(|&(name, _)| name)
    }
}

pub fn parse(stacks: &Stacks) -> Vec<Stack<'_>> {
    let mut known = HashMap::new();
    let mut all = Vec::new();
    for (stack, &ns) in &stacks.0 {
        let mut names = stack.split(';');
        let thread = names.next().unwrap_or_default();
        let frame = |name| (name, *known.entry(name).or_insert_with(|| Doings::of_function(name)));
        let frames = Vec::from_iter(names.map(frame));
        let start = stacks::root(thread).map_or(Doings::default(), |_| Doing::Request.into());
        let doings = frames.iter().fold(start, |all, &(_, doings)| all.plus(doings));
        all.push(Stack { text: stack, thread, frames, doings, ns });
    }
    all
}

/// A traced load's stacks include its work on memory, pipes and /proc. No file is known, so frames decide.
pub fn is_io(stack: &Stack<'_>) -> bool {
    let signs = Vec::from_iter(stack.functions().filter_map(Rule::of).map(|rule| rule.sign));
    let shows = |wanted: &[Sign]| signs.iter().any(|sign| wanted.contains(sign));
    let is_on_files = shows(&[Sign::AnyFile]) || stack.doings.has_any(&[Doing::Polling, Doing::Request, Doing::Unmap]);
    let is_elsewhere = shows(&[Sign::Elsewhere, Sign::Anonymous]);
    !shows(&[Sign::Tracer]) && (shows(&[Sign::Storage, Sign::Requests, Sign::Reclaim]) || is_on_files && !is_elsewhere)
}

fn is_kernel_thread(stack: &Stack<'_>) -> bool {
    stack.functions().take(3).any(|name| name == "kthread")
}

/// Adds a row for each stack of I/O. Interrupts go to `program`, whose load it was.
pub fn add_rows(seen: &mut Slice, stacks: &[Stack<'_>], program: Option<&str>, object: &Object) {
    for stack in stacks.iter().filter(|stack| is_io(stack)) {
        let is_interrupt = stacks::root(stack.thread).is_some();
        let owner = match program {
            Some(program) if is_interrupt => Owner { program: Some(program.into()), ..Owner::default() },
            _ if is_interrupt || is_kernel_thread(stack) => Owner::unowned(stack.thread),
            _ => Owner { program: Some(stack.thread.into()), ..Owner::default() },
        };
        let ns = stack.ns as f64;
        let cost = Cost { own: Amount(ns, ns * seen.period_ns as f64), ..Cost::default() };
        seen.bill(Key { owner, object: object.clone(), doings: stack.doings }, &cost);
    }
}

/// For each stack, the claim that has the row which it most likely went into. Stacks name no file and no cgroup.
pub fn claims_of<'a>(stacks: &[Stack<'a>], everything: &Part<'_>, claims: &[Part<'_>]) -> Vec<(&'a str, usize)> {
    let mut by_thread = BTreeMap::<&str, Vec<(Doings, f64, Option<usize>)>>::new();
    for (key, ns) in everything.times().filter(|&(_, ns)| ns > 0.0) {
        let claim = claims.iter().position(|rows| rows.has(key));
        let is_interrupt = key.doings.has(Doing::Request);
        let names =
            if is_interrupt { [Some(""), None] } else { [key.owner.program.as_deref(), key.owner.thread.as_deref()] };
        names.into_iter().flatten().for_each(|name| by_thread.entry(name).or_default().push((key.doings, ns, claim)));
    }
    let claim = |stack: &Stack<'a>| {
        let rows = by_thread.get(if stacks::root(stack.thread).is_some() { "" } else { stack.thread })?;
        // A row also knows the call, where a stack has only its entry; and a server's rows know no frames.
        let fit =
            |&&(doings, ns, _): &&(Doings, f64, _)| (doings == stack.doings, doings.includes(stack.doings), ns as u64);
        Some((stack.text, rows.iter().max_by_key(fit)?.2?))
    };
    stacks.iter().filter_map(claim).collect()
}

/// The program that has most of the I/O.
pub fn main_program<'a>(stacks: &[Stack<'a>]) -> Option<&'a str> {
    let mut times = BTreeMap::<&str, u64>::new();
    for stack in stacks.iter().filter(|stack| stacks::root(stack.thread).is_none() && !is_kernel_thread(stack)) {
        if is_io(stack) {
            *times.entry(stack.thread).or_default() += stack.ns;
        }
    }
    times.into_iter().max_by_key(|&(_, ns)| ns).map(|(name, _)| name)
}
