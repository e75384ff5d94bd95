//! Causes in the machine's clock, locks and DMA.

use crate::analysis::findings::case::{Case, Cause, Claim, Scope};
use crate::model::doings::Doing::*;
use crate::model::finding::Code;

pub const SLOW_CLOCK: Cause = Cause { code: Code::SlowClock, scope: Scope::Machine, judge: slow_clock };

fn slow_clock<'a>(case: &Case<'a>) -> Option<Claim<'a>> {
    let rows = case.showing(&[Clock], 0.05)?;
    let function = case.function(&rows, Clock);
    let shown = function.map(|name| if name.contains("hpet") { "hpet" } else { "acpi_pm" });
    let source = case.seen.settings.clock_source.as_deref().or(shown);
    let seen =
        format!("I/O reads the time from a slow clock source{}", source.map_or(String::new(), |it| format!(", {it}")));
    let cure = "Write tsc to /sys/devices/system/clocksource/clocksource0/current_clocksource. \
                If the kernel gave up the TSC as unstable, as dmesg would say, time may then drift.";
    Some(Claim::new(rows, seen, cure).text("clock_source", source).text("function", function))
}

pub const LOCK_CONTENTION: Cause = Cause { code: Code::LockContention, scope: Scope::Machine, judge: lock_contention };

fn lock_contention<'a>(case: &Case<'a>) -> Option<Claim<'a>> {
    let rows = case.showing(&[Spinning], 0.3)?;
    let share = case.share(&rows);
    let of_locks = [
        "spin_",
        "_slowpath",
        "osq_",
        "rwsem_",
        "mutex_",
        "down_read",
        "down_write",
        "_raw_",
        "lockref_",
        "pv_",
        "kvm_wait",
    ];
    let caller = case.heaviest(&rows, &[Spinning], |stack| {
        let lock = stack.showing(Spinning).next()?;
        let callers = stack.functions().take_while(|&name| name != lock);
        callers.filter(|name| !of_locks.iter().any(|part| name.contains(part))).last()
    });
    let seen = format!(
        "{} spins on a kernel lock{}{}",
        case.who(&rows),
        caller.map_or(String::new(), |name| format!(" in {name}")),
        case.place("for", &rows)
    );
    let cure = "Use fewer threads, or give each its own file or directory. Fewer threads may finish later.";
    Some(Claim::new(rows, seen, cure).figure("spinning_share", share).text("function", caller))
}

pub const IOMMU: Cause = Cause { code: Code::Iommu, scope: Scope::Machine, judge: iommu };

fn iommu<'a>(case: &Case<'a>) -> Option<Claim<'a>> {
    let rows = case.showing(&[Iommu], 0.2)?;
    let spinning_share = rows.doing(&[Spinning]).share_of(&rows);
    let seen = format!("The IOMMU maps and unmaps each request{}", case.place("for", &rows));
    let cure = "Boot with iommu.strict=0, or with iommu.passthrough=1. \
                Both give up security: devices could reach memory that is not theirs.";
    let function = case.function(&rows, Iommu);
    Some(Claim::new(rows, seen, cure).figure("spinning_share", spinning_share).text("function", function))
}
