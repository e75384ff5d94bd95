//! Each cause is one entry, with its evidence, its thresholds and its words. docs/causes.md lists them.

mod calls;
mod devices;
mod file_systems;
mod machine;
mod memory;

use super::case::{Case, Cause, Claim, Scope};
use crate::model::doings::Doing;
use crate::model::finding::Code;

/// Those that a frame proves come first. Those that rest on ratios get what is left.
pub const ALL: [Cause; 21] = [
    machine::IOMMU,
    machine::LOCK_CONTENTION,
    machine::SLOW_CLOCK,
    file_systems::COPY_UP,
    file_systems::SECURITY_HOOKS,
    file_systems::USER_SPACE_FS,
    file_systems::COMPRESSION,
    file_systems::FS_MAINTENANCE,
    devices::ENCRYPTION,
    devices::POLLING,
    memory::READAHEAD_WASTED,
    memory::MEMORY_LIMIT,
    devices::SMALL_REQUESTS,
    memory::CACHE_CHURN,
    memory::PAGE_ZEROING,
    devices::IO_SCHEDULER,
    calls::FREQUENT_SYNCS,
    calls::SMALL_CALLS,
    calls::PATH_LOOKUPS,
    calls::REMAPPING,
    HOT_PATH,
];

const HOT_PATH: Cause = Cause { code: Code::HotPath, scope: Scope::Program, judge: hot_path };

fn hot_path<'a>(case: &Case<'a>) -> Option<Claim<'a>> {
    let rows = &case.free;
    let is_large = rows.ns() >= 0.1 * case.seen.length_ns as f64 && rows.ns() >= 0.25 * case.seen.total.cpu().sum();
    // What a finding leaves of a program's cost is the work itself.
    (is_large && rows.share_of(&case.all) >= 0.85).then_some(())?;
    let calls = [
        (Doing::Read, "reads"),
        (Doing::Write, "writes"),
        (Doing::Copy, "copies"),
        (Doing::Sync, "syncs"),
        (Doing::LookUp, "opens and lookups"),
        (Doing::Map, "page faults"),
        (Doing::Request, "interrupts"),
    ];
    let main = rows.main(0.3, |key| calls.iter().position(|&(doing, _)| key.doings.has(doing))).map(|at| calls[at]);
    let doings = Vec::from_iter(main.map(|(doing, _)| doing));
    let call = case.heaviest(rows, &doings, |stack| {
        let mut calls = stack.functions().filter_map(|name| name.strip_prefix("__")?.split_once("_sys_"));
        Some(calls.next_back().map_or("", |(_, call)| call))
    });
    let call = call.filter(|call| !call.is_empty());
    let function = case.heaviest(rows, &doings, |stack| stack.functions().next_back());
    let kind = main.map(|(_, words)| words);
    let seen = format!(
        "No known cause explains the {} of {}{}{}",
        call.map_or(kind.unwrap_or("I/O").to_owned(), |call| format!("{call} calls")),
        case.who(rows).replacen("A program", "a program", 1),
        case.place("on", rows),
        function.map_or(String::new(), |name| format!(", whose heaviest function is {name}"))
    );
    Some(Claim { rows: rows.clone(), seen, ..Claim::default() }.text("call", call.or(kind)).text("function", function))
}
