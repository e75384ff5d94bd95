//! Causes in the page cache.

use crate::analysis::findings::case::{Case, Cause, Claim, Scope, each, short, size};
use crate::analysis::findings::part::Part;
use crate::model::doings::Doing::*;
use crate::model::finding::{Code, Trial};
use crate::model::units::{KIB, MIB};
use crate::model::watch::settings::MemoryLimit;

/// Large folios make reclaim so cheap that this share of the cost already shows a full cache.
const RECLAIM_SHARE: f64 = 0.015;

fn limit<'a>(case: &Case<'a>) -> Option<&'a MemoryLimit> {
    case.seen.settings.limits.get(&case.cgroup(&case.all)?)
}

/// Refaults for each byte that was read or written. The machine's count stands in for a cgroup's, as a bound.
fn refault_share(case: &Case<'_>, with_writes: bool) -> Option<f64> {
    let moved = |read: f64, written: f64| if with_writes { read + written } else { read };
    let cost = case.all.cost();
    let all_bytes = moved(cost.read_bytes.sum(), cost.written_bytes.sum());
    let counted = limit(case).map(|limit| (limit, moved(limit.read_bytes as f64, limit.written_bytes as f64)));
    let share = match counted.filter(|&(_, bytes)| bytes >= 0.25 * all_bytes) {
        Some((limit, bytes)) => each(limit.refaulted_bytes as f64, bytes),
        None => each(case.seen.settings.refaulted_bytes? as f64, all_bytes),
    };
    Some(share?.min(1.0))
}

pub const MEMORY_LIMIT: Cause = Cause { code: Code::MemoryLimit, scope: Scope::Cgroup, judge: memory_limit };

fn memory_limit<'a>(case: &Case<'a>) -> Option<Claim<'a>> {
    let reclaim = case.showing(&[LimitReclaim], RECLAIM_SHARE)?;
    // On cgroup v1, processes with different limits can be listed under one path.
    let case = &Case {
        all: case.all.of_owners_in(&reclaim),
        free: case.free.of_owners_in(&reclaim),
        unowned: Part::default(),
        ..*case
    };
    let cost = case.all.cost();
    let refaulted = refault_share(case, false).filter(|&share| share >= 0.5)?;
    (cost.read_bytes.sum() >= 0.25 * cost.written_bytes.sum()).then_some(())?;
    let rows = case.free.doing(&[Reclaim, Fill, Request]);
    let limit = limit(case);
    let reread_per_s = refaulted * case.per_s(cost.read_bytes);
    let seen = format!(
        "{} is at its memory limit{}, and rereads {}/s{} that it had to evict",
        case.who(&rows),
        limit.map_or(String::new(), |limit| format!(" of {}", size(limit.bytes as f64))),
        size(reread_per_s),
        case.place("of", &rows)
    );
    let file = limit.map_or("the cgroup's memory.max", |limit| &limit.file);
    let cure = format!("Raise {file} until its files fit. That memory is lost to others.");
    let claim =
        Claim::new(rows, seen, cure).figure("refault_share", refaulted).figure("reread_bytes_per_s", reread_per_s);
    Some(
        claim.figure("limit_bytes", limit.map(|limit| limit.bytes as f64)).text("limit_file", limit.map(|it| &it.file)),
    )
}

pub const CACHE_CHURN: Cause = Cause { code: Code::CacheChurn, scope: Scope::Program, judge: cache_churn };

fn cache_churn<'a>(case: &Case<'a>) -> Option<Claim<'a>> {
    let cost = case.all.cost();
    let streaming = case.free.doing(&[Read, Write, Copy, Fill]).not_doing(&[Sync]);
    let mut reclaim = case.free.doing(&[Reclaim]);
    if cost.bytes() >= 0.5 * case.seen.total.bytes() {
        reclaim = reclaim.plus(&case.unowned.doing(&[Reclaim]));
    }
    let rows = streaming.clone().plus(&reclaim);
    let reclaim_share = reclaim.share_of(&rows);
    let per_s = case.per_s(cost.read_bytes.plus(cost.written_bytes));
    // Direct I/O spends its time below the cache, and others' memory may be what is reclaimed.
    let is_buffered = streaming.not_doing(&[Fill]).cost().for_requests.sum() < 0.5 * streaming.ns();
    let reads_are_misses =
        cost.asked_read_bytes.sum() == 0.0 || case.asked_per_s(cost.asked_read_bytes) <= Some(4.0 * per_s);
    (reclaim_share >= RECLAIM_SHARE && per_s >= 20.0 * MIB as f64 && case.share(&streaming) >= 0.4).then_some(())?;
    (is_buffered && reads_are_misses).then_some(())?;
    let refaulted = refault_share(case, true).filter(|&share| share < 0.25)?;
    let seen = format!(
        "{} streams {}/s{} through a full page cache, which evicts as much",
        case.who(&streaming),
        size(per_s),
        case.place("of", &streaming)
    );
    let cure = "Open it with O_DIRECT and use large aligned calls, or pass RWF_DONTCACHE (Linux 6.14). \
                A second read would then go to the disk.";
    let claim = Claim { culprit: Some(streaming), ..Claim::new(rows, seen, cure) };
    Some(claim.figure("bytes_per_s", per_s).figure("reclaim_share", reclaim_share).figure("refault_share", refaulted))
}

pub const READAHEAD_WASTED: Cause =
    Cause { code: Code::ReadaheadWasted, scope: Scope::Program, judge: readahead_wasted };

/// Where `do_sync_mmap_readahead` is inlined, a scan has the same stacks, and only the count of faults tells. That holds
/// unless a fault maps a whole large folio, or the mapping is filled without faults.
fn reads_of_single_pages<'a>(case: &Case<'a>) -> Option<Part<'a>> {
    const SINGLE: &str = "page_cache_ra_unbounded";
    let rows = Some(case.free.doing(&[Fill]).doing(&[Map])).filter(|rows| case.share(rows) >= 0.3)?;
    let way = case.heaviest(&rows, &[Fill], |stack| {
        stack.functions().find(|name| [SINGLE, "page_cache_ra_order", "__get_user_pages"].contains(name))
    });
    (way == Some(SINGLE)).then_some(rows)
}

fn readahead_wasted<'a>(case: &Case<'a>) -> Option<Claim<'a>> {
    let around = case.showing(&[ReadAround], 0.3).or_else(|| reads_of_single_pages(case))?;
    let cost = case.all.cost();
    // A fault maps up to 64 KiB, so a program that used all that is read would fault at least so often.
    let bytes = each(cost.read_bytes.sum() * around.share_of(&case.all.doing(&[Fill])), cost.faults.sum())
        .filter(|&bytes| bytes >= 80.0 * KIB as f64)?;
    let rows = case.free.doing(&[Fill, Reclaim, Request]);
    let seen = format!(
        "{} faults at random{}, and each fault reads {} from the disk",
        case.who(&around),
        case.place("in", &around),
        size(bytes)
    );
    let setting = case.queue_setting(&around, "read_ahead_kb");
    let lower = setting.as_ref().map_or("read_ahead_kb".to_owned(), |(file, now)| format!("{file} from {now}"));
    let mut cure = format!("Call madvise with MADV_RANDOM on the mapping, or lower {lower}. Scans would be slower.");
    if let Some(limit) = limit(case) {
        cure += &format!(" It is also at the limit in {}.", short(&limit.file));
    }
    let kibibytes = setting.as_ref().and_then(|(_, now)| now.parse::<f64>().ok());
    let trial = setting.map(|(file, now)| Trial::Setting { file, now: now.into(), cured: "16".into(), disk: None });
    let claim = Claim { trial, culprit: Some(around), ..Claim::new(rows, seen, cure) };
    Some(claim.figure("read_bytes_per_fault", bytes).figure("read_ahead_kb", kibibytes))
}

pub const PAGE_ZEROING: Cause = Cause { code: Code::PageZeroing, scope: Scope::Machine, judge: page_zeroing };

/// Only for reads. A write's copy would otherwise take the page's first touch, which is most of the time in a guest.
fn page_zeroing<'a>(case: &Case<'a>) -> Option<Claim<'a>> {
    let rows = case.free.doing(&[Zeroing]).doing(&[Fill]);
    let share = Some(case.share(&rows)).filter(|&share| share >= 0.2)?;
    let seen = format!("The kernel clears each cache page before it reads into it{}", case.place("from", &rows));
    let cure =
        "Boot with init_on_alloc=0, or read with O_DIRECT. The first gives up a defence against leaks of old memory.";
    let function = case.function(&rows, Zeroing);
    Some(Claim::new(rows, seen, cure).figure("zeroing_share", share).text("function", function))
}
