//! Whose requests the disks served. They count bytes and requests for all comers, and processes count only bytes.

use crate::analysis::estimates::divide;
use crate::analysis::rounds::Rounds;
use crate::model::experiment::{Traffic, Window};
use crate::model::foreign::Foreign;
use crate::model::tasks::StorageBytes;
use crate::model::units::{KIB, MIB};

/// Less foreign traffic than this is the usual background of logs and journals.
const NOTICED_BYTES: u64 = MIB;
/// It may be made of requests this small.
const SMALL_REQUEST_BYTES: f64 = 4.0 * KIB as f64;
/// So large a share of the requests may be other people's before the count is given up.
const FOREIGN_SHARE: f64 = 0.05;
/// No file system turns a command's bytes into this many times as much.
const MAX_AMPLIFICATION: f64 = 10.0;
const SATURATED_SHARE: f64 = 0.9;
/// Other work that keeps less than this of its throughput beside the load had to make room for it.
const KEPT_SHARE: f64 = 0.75;

fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    values.get(values.len().checked_sub(1)? / 2).copied()
}

/// The disks' traffic while the load ran, and while what it left was written.
pub struct Split {
    seconds: f64,
    disks: Traffic,
    /// With what its servers moved.
    own: StorageBytes,
    /// At least this much was other people's.
    foreign: StorageBytes,
    /// Whether that is all of it. What a journal or RAID adds to a write is counted for no process.
    is_exact: bool,
    /// The mean rates without the load, for each second.
    usual: [f64; 4],
}

fn counts(traffic: &Traffic) -> [u64; 4] {
    [traffic.reads, traffic.writes, traffic.bytes.read, traffic.bytes.written]
}

impl Split {
    pub fn of(rounds: &Rounds<'_>) -> Option<Self> {
        rounds.point.load.target()?;
        let is_command = rounds.point.load.is_command();
        let (mut disks, mut own, mut named) = <(Traffic, StorageBytes, StorageBytes)>::default();
        let (mut seconds, mut sees_servers) = (0.0, true);
        let mut written_back = 0;
        for window in rounds.main().into_iter().chain(rounds.late().filter(|_| is_command)) {
            let audit = window.audit;
            let (traffic, bytes, length_ns) = if is_command {
                let written = window.io.written_bytes;
                (
                    window.traffic?,
                    StorageBytes { read: window.io.bytes.saturating_sub(written), written },
                    window.length_ns,
                )
            } else {
                let (counts, read) = (audit.disks?, audit.read_bytes.max(audit.process_read_bytes.unwrap_or(0)));
                let bytes = StorageBytes { read: counts.read_bytes, written: counts.written_bytes };
                let traffic = Traffic { reads: counts.ops, bytes, ..Traffic::default() };
                (traffic, StorageBytes { read, written: audit.written_bytes }, audit.length_ns)
            };
            (disks, own, seconds) = (disks.plus(&traffic), own.plus(&bytes), seconds + length_ns as f64 / 1e9);
            for server in rounds.neighbours.servers_in(window) {
                own = own.plus(&server.storage.unwrap_or_default());
                sees_servers &= server.storage.is_some() || server.cpu_ns * 100 < window.length_ns;
            }
            named = named.plus(&rounds.neighbours.foreign_storage(window));
            written_back += rounds.writeback.foreign_in(window).bytes;
        }
        // Others may have dirtied it before the load began.
        named.written = named.written.max(written_back);
        // Metadata is written for a command or a phase by the journal's threads, and a write can need reads.
        let only_reads = own.written < NOTICED_BYTES && sees_servers;
        let (extra, is_exact) =
            (disks.bytes.less(&own), only_reads && !is_command && rounds.point.load.phase().is_none());
        let foreign = StorageBytes {
            read: if only_reads { extra.read } else { extra.read.min(named.read) },
            written: if is_exact { extra.written } else { extra.written.min(named.written) },
        };
        let quiet = || rounds.quiet().into_iter().filter_map(|window| Some((window.traffic?, window.length_ns)));
        let quiet_s: f64 = quiet().map(|(_, ns)| ns as f64 / 1e9).sum();
        let usual = counts(&quiet().fold(Traffic::default(), |sum, (traffic, _)| sum.plus(&traffic)));
        let usual = usual.map(|count| divide(count as f64, quiet_s).unwrap_or(0.0));
        (seconds > 0.0).then_some(Self { seconds, disks, own, foreign, is_exact, usual })
    }

    /// For reads and then writes: the requests beyond the usual rate, and the most of them that can be a burst of other
    /// people's.
    fn rises(&self) -> [(f64, f64); 2] {
        let (all, foreign) = (counts(&self.disks), [self.foreign.read, self.foreign.written]);
        [0, 1].map(|way| {
            let rise = (all[way] as f64 - self.usual[way] * self.seconds).max(0.0);
            let burst_bytes = foreign[way] as f64 - self.usual[2 + way] * self.seconds;
            let is_noticed = burst_bytes >= NOTICED_BYTES as f64;
            (rise, if is_noticed { rise.min(burst_bytes / SMALL_REQUEST_BYTES) } else { 0.0 })
        })
    }

    /// A command's requests, and whether they could be told from other people's. If not, they are shared out by bytes.
    pub fn requests(&self) -> (u64, bool) {
        let (own, foreign) = ([self.own.read, self.own.written], [self.foreign.read, self.foreign.written]);
        let ways = self.rises().into_iter().enumerate().map(|(way, (rise, burst))| match own[way] {
            0 if foreign[way] > 0 => (0.0, true),
            // Its reads went to a disk that counts none, or to a server.
            NOTICED_BYTES.. if way == 0 && self.disks.reads == 0 => (0.0, false),
            _ if burst <= FOREIGN_SHARE * rise => (rise, true),
            bytes => (rise * bytes as f64 / (bytes + foreign[way]) as f64, false),
        });
        let (requests, is_known) = ways.fold((0.0, true), |sum, (more, is_known)| (sum.0 + more, sum.1 && is_known));
        (requests.round() as u64, is_known)
    }

    /// The most of the rise in requests that can be other people's, and so of the interrupts and the kernel's work.
    pub fn doubt_share(&self) -> f64 {
        let [reads, writes] = self.rises();
        divide(reads.1 + writes.1, reads.0 + writes.0).filter(|&share| share > FOREIGN_SHARE).unwrap_or(0.0)
    }

    /// Whether a command's own `bytes` are most of what was moved for it. A client's are not.
    pub fn explains(&self, bytes: u64) -> bool {
        let usual_bytes = (self.usual[2] + self.usual[3]) * self.seconds;
        let rise = self.disks.bytes.sum() as f64 - usual_bytes.max(self.foreign.sum() as f64);
        bytes >= NOTICED_BYTES && bytes >= self.own.sum() / 2 && bytes as f64 >= rise / MAX_AMPLIFICATION
    }
}

/// Other people's work beside a point.
pub fn foreign(rounds: &Rounds<'_>, split: Option<&Split>) -> Foreign {
    let (main, neighbours, quiet) = (rounds.main(), &rounds.neighbours, rounds.quiet());
    // Medians, since what the load itself left to be written can fall in a few quiet windows.
    let usual = |count: fn(&Traffic) -> u64| {
        median(quiet.iter().filter_map(|window: &&Window| Some(window.per_s(count(&window.traffic?)))).collect())
    };
    let (bytes_per_s, requests_per_s) = (usual(|disks| disks.bytes.sum()), usual(|disks| disks.reads + disks.writes));
    let disk_busy_share = usual(|disks| disks.busy_ms).map(|ms| (ms / 1e3).min(1.0));
    let beside = split.map(|split| split.foreign.sum() as f64 / split.seconds);
    let made_room = split.filter(|split| split.is_exact).zip(beside).zip(bytes_per_s.zip(disk_busy_share));
    let made_room = made_room.is_some_and(|((_, beside), (usual, busy))| busy > 0.5 && beside < KEPT_SHARE * usual);
    let either_side = [neighbours.largest_others(&main), neighbours.largest_others(&quiet)];
    Foreign {
        cores: neighbours.mean_foreign(&main),
        processes: either_side.into_iter().find(|found| !found.is_empty()).unwrap_or_default(),
        in_step: neighbours.largest_unsure(&main),
        other_iotoll: neighbours.has_other_iotoll(&[&main[..], &quiet].concat()),
        bytes_per_s: bytes_per_s.into_iter().chain(beside).reduce(f64::max),
        requests_per_s,
        disk_busy_share,
        disk_saturated: made_room || disk_busy_share.is_some_and(|share| share >= SATURATED_SHARE),
    }
}
