//! Causes below the file system.

use crate::analysis::findings::case::{Case, Cause, Claim, Scope, about, each, size};
use crate::model::doings::Doing::*;
use crate::model::finding::{Code, Trial};
use crate::model::units::KIB;

pub const SMALL_REQUESTS: Cause = Cause { code: Code::SmallRequests, scope: Scope::Program, judge: small_requests };

fn small_requests<'a>(case: &Case<'a>) -> Option<Claim<'a>> {
    let cost = case.all.cost();
    let adjacent = each(cost.adjacent_reads.sum(), cost.requests.sum()).filter(|&share| share >= 0.5)?;
    let bytes = each(cost.bytes(), cost.requests.sum()).filter(|&bytes| bytes <= 16.0 * KIB as f64)?;
    let per_s = Some(case.per_s(cost.requests)).filter(|&per_s| per_s >= 500.0)?;
    let rows = case.showing(&[Read, Map, Fill, Request], 0.5)?;
    let seen = format!(
        "{} scans{} in disk requests of {}, {} a second",
        case.who(&rows),
        case.place("through", &rows),
        size(bytes),
        about(per_s)
    );
    let is_buffered = rows.doing(&[Fill]).share_of(&rows) >= 0.2;
    let readahead = case.queue_setting(&rows, "read_ahead_kb");
    let nomerges = case.queue_setting(&rows, "nomerges");
    let is_low = |(_, now): &(String, &str)| is_buffered && now.parse::<u64>().is_ok_and(|kibibytes| kibibytes <= 16);
    let change = match (readahead.clone().filter(is_low), nomerges.clone().filter(|&(_, now)| now != "0")) {
        (Some((file, now)), _) => Some((file, now, "128")),
        (_, Some((file, now))) => Some((file, now, "0")),
        _ => None,
    };
    let cure = match &change {
        Some((file, now, cured)) => format!("Set {file} from {now} to {cured}. Random reads may then cost more."),
        None if is_buffered => "Let readahead work: drop MADV_RANDOM or POSIX_FADV_RANDOM for the scan. \
                                Random reads would then fetch more than they use."
            .to_owned(),
        None => "Read 128 KiB or more at a time, or without O_DIRECT. That takes a larger buffer.".to_owned(),
    };
    let trial = match change {
        Some((file, now, cured)) => Trial::Setting { file, now: now.into(), cured: cured.into(), disk: None },
        None => Trial::CallSize(bytes.round() as u64),
    };
    let claim = Claim { trial: Some(trial), ..Claim::new(rows, seen, cure) };
    let claim =
        claim.figure("bytes_per_request", bytes).figure("requests_per_s", per_s).figure("adjacent_share", adjacent);
    let figure = |setting: Option<(String, &str)>| setting?.1.parse::<f64>().ok();
    Some(claim.figure("read_ahead_kb", figure(readahead)).figure("nomerges", figure(nomerges)))
}

pub const POLLING: Cause = Cause { code: Code::Polling, scope: Scope::Program, judge: polling };

fn polling<'a>(case: &Case<'a>) -> Option<Claim<'a>> {
    let rows = case.free.doing(&[Polling]).not_doing(&[Submit]);
    (case.share(&rows) >= 0.6).then_some(())?;
    let cost = case.all.cost();
    let per_s = case.per_s(cost.requests).max(case.asked_per_s(cost.calls).unwrap_or(0.0));
    let us = each(case.per_s(rows.cost().cpu()) / 1e3, per_s);
    // An interrupt would cost about as much as a shorter spin.
    us.is_none_or(|us| us >= 20.0).then_some(())?;
    let function = case.function(&rows, Polling);
    let work =
        if per_s >= 1.0 { format!("{} requests a second", about(per_s)) } else { "hardly any requests".to_owned() };
    let seen = format!("{} keeps a thread polling for {work}", case.who(&rows));
    let cure = match function {
        Some("io_sq_thread") | None => "Lower the ring's sq_thread_idle, or set it up without IORING_SETUP_SQPOLL.",
        Some(_) => "Set the ring up without IORING_SETUP_IOPOLL, or drop RWF_HIPRI.",
    };
    let claim = Claim::new(rows, seen, format!("{cure} Each request would wait a few microseconds longer."));
    Some(claim.figure("requests_per_s", per_s).figure("polling_us_per_request", us).text("function", function))
}

pub const ENCRYPTION: Cause = Cause { code: Code::Encryption, scope: Scope::Machine, judge: encryption };

fn encryption<'a>(case: &Case<'a>) -> Option<Claim<'a>> {
    let rows = case.showing(&[Encryption], 0.3)?;
    let software_share = rows.doing(&[SoftwareAes]).share_of(&rows);
    let sector_bytes = case.seen.settings.crypt_sector_bytes;
    let place = case.place("for", &rows);
    let (seen, cure) = if software_share >= 0.3 {
        let cure =
            "Load the CPU's AES driver, such as aesni_intel. If it has none, encrypt the volume anew with Adiantum.";
        (format!("AES runs without the CPU's instructions{place}"), cure)
    } else {
        sector_bytes.filter(|&bytes| bytes == 512)?;
        let cure = "Run `cryptsetup reencrypt --sector-size 4096`, which rewrites the volume. A file system with \
                    smaller sectors would no longer mount.";
        (format!("dm-crypt encrypts 512 bytes at a time{place}"), cure)
    };
    let claim = Claim::new(rows, seen, cure).figure("software_aes_share", software_share);
    Some(claim.figure("sector_bytes", sector_bytes.map(|bytes| bytes as f64)))
}

pub const IO_SCHEDULER: Cause = Cause { code: Code::IoScheduler, scope: Scope::Disk, judge: io_scheduler };

fn io_scheduler<'a>(case: &Case<'a>) -> Option<Claim<'a>> {
    let rows = case.showing(&[Scheduler], 0.1)?;
    let requests = case.all.cost().requests;
    // No disk that has to seek is this fast, and those do need a scheduler.
    let per_s = Some(case.per_s(requests)).filter(|&per_s| per_s >= 500.0)?;
    let (file, now) = case.queue_setting(&case.all, "scheduler").filter(|&(_, now)| now != "none")?;
    let disk = case.all.keys().next()?.object.disk.as_ref()?;
    let seen = format!("The scheduler {now} sorts {} requests a second for {disk}", about(per_s));
    let cure =
        format!("Write none to {file}, in place of {now}. That gives up priorities and fairness between owners.");
    let us = rows.ns() / 1e3 / requests.sum();
    let trial = Trial::Setting { file, now: now.into(), cured: "none".into(), disk: Some(disk.to_string()) };
    let claim = Claim { trial: Some(trial), ..Claim::new(rows, seen, cure) };
    Some(claim.text("scheduler", Some(now)).figure("requests_per_s", per_s).figure("us_per_request", us))
}
