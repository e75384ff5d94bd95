//! Causes in what a file system does beside reading and writing.

use crate::analysis::findings::case::{Case, Cause, Claim, Scope, about, each, short, size};
use crate::analysis::findings::part::Part;
use crate::model::doings::Doing::*;
use crate::model::finding::Code;

/// One of a mount's options, by the start of its name.
fn option<'a>(options: Option<&'a str>, start: &str) -> Option<&'a str> {
    options?.split(',').find(|option| option.starts_with(start))
}

pub const COMPRESSION: Cause = Cause { code: Code::Compression, scope: Scope::Machine, judge: compression };

fn compression<'a>(case: &Case<'a>) -> Option<Claim<'a>> {
    let rows = case.showing(&[Compression], 0.4)?;
    let hard = rows.doing(&[HardCompression]);
    (hard.share_of(&rows) >= 0.3).then_some(())?;
    let function = case.function(&hard, HardCompression);
    let algorithm = match function {
        Some(name) if name.starts_with("ZSTD") => "a high level of zstd",
        Some(name) if name.starts_with("LZ4") => "LZ4HC",
        Some(name) if name.starts_with("xz") || name.starts_with("lzma") => "xz",
        Some(_) => "zlib",
        None => "an expensive algorithm",
    };
    let options = case.mount_options(&rows);
    let mount = case.mount(&rows).map_or(String::new(), |path| format!(" on {}", short(&path)));
    let seen = format!("Data{mount} is compressed with {algorithm}");
    let change = match option(options, "compress") {
        Some(now) => format!("Remount with compress=zstd:1 or compress=lzo in place of {now}"),
        None => "Rebuild the image, or set the file system, with lz4, lzo or a low level of zstd".to_owned(),
    };
    let cure = format!("{change}. The data would take more space.");
    Some(Claim::new(rows, seen, cure).text("function", function).text("mount_options", options))
}

pub const COPY_UP: Cause = Cause { code: Code::CopyUp, scope: Scope::Program, judge: copy_up };

fn copy_up<'a>(case: &Case<'a>) -> Option<Claim<'a>> {
    let mut rows = case.showing(&[CopyUp], 0.3)?;
    let share = case.share(&rows);
    if rows.share_of(&case.all.not_doing(&[Request])) >= 0.7 {
        rows = rows.plus(&case.free.doing(&[Request]));
    }
    let copying = rows.doing(&[CopyUp]);
    let options = case.mount_options(&copying);
    let seen =
        format!("{} changes files{} that overlayfs must first copy up", case.who(&rows), case.place("at", &copying));
    let metacopy = match option(options, "metacopy=on") {
        Some(_) => "",
        None => " For owners and modes, mount with metacopy=on, which is unsafe with untrusted layers.",
    };
    let cure = format!("Make the change in the image, or keep these files on a volume.{metacopy}");
    let claim = Claim { culprit: Some(copying), ..Claim::new(rows, seen, cure) };
    Some(claim.figure("copy_up_share", share).text("mount_options", options))
}

pub const USER_SPACE_FS: Cause = Cause { code: Code::UserSpaceFs, scope: Scope::Mount, judge: user_space_fs };

fn user_space_fs<'a>(case: &Case<'a>) -> Option<Claim<'a>> {
    let mount = case.all.keys().next()?.object.mount.as_ref();
    // A server's calls on the files behind its mount are the work itself.
    mount.is_none_or(|mount| mount.fs_type.starts_with("fuse") || &*mount.fs_type == "virtiofs").then_some(())?;
    let rows = case.showing(&[Fuse], 0.3)?;
    let serving = rows.that(|key| key.doings == Fuse.into() || key.object.file.is_none());
    let clients = Some(rows.less(&serving)).filter(|clients| clients.ns() > 0.0).unwrap_or(rows.clone());
    let cost = case.all.cost();
    let per_s = case.asked_per_s(cost.calls).filter(|&per_s| per_s > 0.0);
    let bytes = each(cost.asked_read_bytes.sum() + cost.asked_written_bytes.sum(), cost.calls.sum());
    let calls = per_s.map_or("its calls".to_owned(), |per_s| format!("{} calls a second", about(per_s)));
    let sized = bytes.filter(|&bytes| bytes >= 1.0).map_or(String::new(), |bytes| format!(" of {}", size(bytes)));
    let server = case.program(&serving).filter(|name| Some(name) != case.program(&clients).as_ref());
    let seen = format!(
        "{} makes {calls}{sized}{} through {}",
        case.who(&clients),
        mount.map_or(String::new(), |mount| format!(" on {}", short(&mount.path))),
        server.as_ref().map_or("a FUSE server".to_owned(), |name| format!("the FUSE server {}", short(name)))
    );
    let cure = "Make larger calls, turn on the server's caches or passthrough, or use the files behind it. \
                Caches can show stale data.";
    let options = case.mount_options(&rows);
    let claim = Claim { culprit: Some(clients), ..Claim::new(rows, seen, cure) };
    Some(
        claim
            .figure("calls_per_s", per_s)
            .figure("bytes_per_call", bytes)
            .text("server", server)
            .text("mount_options", options),
    )
}

pub const SECURITY_HOOKS: Cause = Cause { code: Code::SecurityHooks, scope: Scope::Machine, judge: security_hooks };

fn security_hooks<'a>(case: &Case<'a>) -> Option<Claim<'a>> {
    // A scanner does nothing else, and a hook is in all programs' calls.
    let owners = case.free.split(|key| Scope::Program.name(key));
    let is_burdened = |all: &&Part<'a>| all.doing(&[Security]).share_of(all) >= 0.15;
    let burdened = owners.values().filter(is_burdened).fold(Default::default(), Part::plus);
    let rows = burdened.doing(&[Security]);
    let share = Some(rows.share_of(&burdened)).filter(|&share| share >= 0.3)?;
    let scanners = owners.values().filter(|all| all.ns() > 0.0 && all.doing(&[Security]).share_of(all) > 0.95);
    let scanner = scanners.max_by(|a, b| a.ns().total_cmp(&b.ns())).cloned().unwrap_or_default();
    let checked = Some(rows.less(&scanner)).filter(|checked| checked.ns() > 0.0).unwrap_or(rows.clone());
    let function = case.function(&rows, Security);
    let server = case.program(&scanner);
    let (checker, change) = match function.map(|name| name.trim_start_matches('_')) {
        Some(name) if name.starts_with("audit") => {
            ("Audit rules check".to_owned(), "Narrow the rules that `auditctl -l` lists, or exempt this program")
        }
        Some(name) if !name.starts_with("fanotify") => {
            ("A security module checks".to_owned(), "Make fewer calls, or simplify this program's policy")
        }
        None if scanner.ns() == 0.0 => ("Security hooks check".to_owned(), "Exempt this path or these calls"),
        _ => {
            let name = server.as_ref().map_or(String::new(), |name| format!(", {},", short(name)));
            (format!("A fanotify listener{name} checks"), "Exempt this path in the listener's settings")
        }
    };
    let whose = case.who(&checked).replacen("A program", "a program", 1);
    let seen = format!("{checker} the calls of {whose}{}", case.place("at", &checked));
    let cure = format!("{change}. That gives up security, since less is checked.");
    let claim = Claim { culprit: Some(checked), ..Claim::new(rows, seen, cure) };
    Some(claim.figure("hooks_share", share).text("function", function).text("listener", server))
}

pub const FS_MAINTENANCE: Cause = Cause { code: Code::FsMaintenance, scope: Scope::Machine, judge: fs_maintenance };

/// A part of a function's name, the activity, and its cure.
const MAINTENANCE: [(&[&str], &str, &str); 6] = [
    (
        &["qgroup", "find_all_roots"],
        "btrfs is accounting for quotas",
        "Run `btrfs quota disable`, use simple quotas, or keep fewer snapshots. The first gives up the limits.",
    ),
    (
        &["ext4_mb_"],
        "ext4 is searching for free space",
        "Free some space, or clear the mount's stripe option. Writes may then be less well aligned.",
    ),
    (
        &["trim", "discard"],
        "Free space is being discarded",
        "Mount with nodiscard and run fstrim at a quiet time. Space is then returned later.",
    ),
    (
        &["scrub", "xchk", "md_do_sync"],
        "A scrub or resync is running",
        "Limit its rate, or move it to a quiet time. Damage would be found or mended later.",
    ),
    (
        &["drop_snapshot"],
        "btrfs is deleting snapshots",
        "Take fewer, or delete them at a quiet time. There would be fewer states to go back to.",
    ),
    (
        &["relocate", "balance", "defrag", "f2fs_gc"],
        "The file system is moving data to tidy it",
        "Pause the balance or defragmentation, or free some space. The data stays scattered meanwhile.",
    ),
];

fn fs_maintenance<'a>(case: &Case<'a>) -> Option<Claim<'a>> {
    let rows = case.showing(&[Maintenance], 0.3)?;
    let function = case.function(&rows, Maintenance);
    let known =
        MAINTENANCE.iter().find(|(parts, ..)| parts.iter().any(|part| function.is_some_and(|it| it.contains(part))));
    let (activity, cure) = known.map_or(
        ("The file system is doing its own upkeep", "Wait for it to end, or move it to a quiet time."),
        |&(_, activity, cure)| (activity, cure),
    );
    let mount = case.mount(&rows).map_or(String::new(), |path| format!(" on {}", short(&path)));
    Some(Claim::new(rows, format!("{activity}{mount}"), cure).text("function", function))
}
