//! Adds to the history. Whatever goes wrong, the next call tries again.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rusqlite::types::Value;
use rusqlite::{Connection, ErrorCode, params_from_iter};

use super::database::Database;
use super::thinning::Thinner;
use super::{DISKS, FILE, IO_CPU, SAMPLES, directory, migrations, steps};
use crate::model::experiment::Experiment;
use crate::model::past::Step;
use crate::model::probe::{Probe, Shift};
use crate::model::status::{DiskTotals, Span, StoredDisk};

const PAGE_BYTES: u64 = 4096;
const TRAFFIC_SHIFTS_KEPT: i64 = 500;

pub struct Entry {
    pub probe: Probe,
    pub record: Option<Experiment>,
    pub shift: Option<Shift>,
}

pub struct Writer {
    directory: PathBuf,
    pub cap_bytes: u64,
    /// Where a damaged database went, until the caller has told the user.
    pub set_aside: Option<PathBuf>,
    database: Option<Database>,
    thinner: Thinner,
}

#[derive(Debug, thiserror::Error)]
#[error("it is damaged")]
struct Damaged;

fn is_damage(error: &anyhow::Error) -> bool {
    let code = error.downcast_ref::<rusqlite::Error>().and_then(rusqlite::Error::sqlite_error_code);
    error.is::<Damaged>() || matches!(code, Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

fn open(directory: &Path) -> Result<Database> {
    let mut database = Database::to_write(directory)?;
    let connection = &mut database.connection;
    if connection.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0))? != "ok" {
        return Err(Damaged.into());
    }
    connection
        .execute_batch("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 0")?;
    migrations::apply(connection)?;
    Ok(database)
}

fn disk_columns(disk: &StoredDisk) -> impl Iterator<Item = Option<f64>> {
    let StoredDisk { totals, uncovered_bytes, estimated_cpu_s } = *disk;
    let DiskTotals { reads, writes, read_bytes, written_bytes, busy_s, interrupts } = totals;
    let estimate = [estimated_cpu_s.map(|e| e.value), estimated_cpu_s.map(|e| e.low), estimated_cpu_s.map(|e| e.high)];
    [reads, writes, read_bytes, written_bytes, busy_s, uncovered_bytes]
        .map(Some)
        .into_iter()
        .chain([interrupts])
        .chain(estimate)
}

fn insert_spans(connection: &Connection, spans: &[Span]) -> Result<()> {
    let mut add_sample = connection.prepare(&SAMPLES.add(&format!("VALUES (?, {})", SAMPLES.list(|_| "?".into()))))?;
    let mut add_disk = connection.prepare(&DISKS.add(&format!("VALUES (?, ?, {})", DISKS.list(|_| "?".into()))))?;
    let mut add_cpu = connection.prepare(&IO_CPU.add("VALUES (?, ?, ?, ?, ?, ?)"))?;
    let mut add_name = connection.prepare("INSERT OR IGNORE INTO containers VALUES (?, ?)")?;
    for span in spans {
        for (path, name) in &span.io_cpu.names {
            add_name.execute([&**path, &**name])?;
        }
        for (is_cgroup, table) in [(false, &span.io_cpu.disks), (true, &span.io_cpu.cgroups)] {
            for (name, cost) in table {
                let [own_s, interrupts_s, workers_s] = cost.parts_s().map(|(_, seconds)| seconds);
                add_cpu.execute((span.time_s, is_cgroup, name, own_s, interrupts_s, workers_s))?;
            }
        }
        let split_s = span.cpu.map_or(0.0, |_| span.sampled_s);
        let modes = span.cpu.unwrap_or_default().modes().map(|(_, percent)| percent * split_s);
        let sums = [span.sampled_s, split_s].into_iter().chain(modes).map(Value::from);
        add_sample.execute(params_from_iter([span.time_s.into()].into_iter().chain(sums)))?;
        for (disk, totals) in &span.disks {
            let key = [span.time_s.into(), disk.clone().into()];
            add_disk.execute(params_from_iter(key.into_iter().chain(disk_columns(totals).map(Value::from))))?;
        }
    }
    Ok(())
}

fn insert_traffic_shift(connection: &Connection, shift: &Shift) -> Result<()> {
    connection
        .execute("INSERT INTO traffic_shifts VALUES (NULL, ?, ?)", (shift.time_s, serde_json::to_string(shift)?))?;
    connection
        .execute("DELETE FROM traffic_shifts WHERE id <= ?", [connection.last_insert_rowid() - TRAFFIC_SHIFTS_KEPT])?;
    Ok(())
}

fn insert_probe(connection: &Connection, Entry { probe, record, shift }: &Entry) -> Result<i64> {
    let row = (probe.time_s, &probe.target, serde_json::to_string(probe)?);
    connection.execute("INSERT INTO probes VALUES (NULL, ?, ?, ?)", row)?;
    let id = connection.last_insert_rowid();
    if let Some(record) = record {
        connection.execute("INSERT INTO records VALUES (?, ?)", (id, serde_json::to_string(record)?))?;
    }
    if let Some(shift) = shift {
        let row = (id, shift.time_s, &shift.target, serde_json::to_string(shift)?);
        connection.execute("INSERT INTO shifts VALUES (?, ?, ?, ?)", row)?;
    }
    Ok(id)
}

impl Writer {
    /// The caller must hold the directory's lock.
    pub fn new(directory: PathBuf, cap_bytes: u64) -> Self {
        Self { directory, cap_bytes, set_aside: None, database: None, thinner: Thinner::default() }
    }

    pub fn size_bytes(&self) -> u64 {
        directory::size_bytes(&self.directory)
    }

    fn attempt<T>(&mut self, work: impl Fn(&Connection, &mut Thinner) -> Result<T>) -> Result<T> {
        if self.database.is_none() {
            self.database = Some(open(&self.directory)?);
        }
        work(&self.database.as_ref().expect("it was just opened").connection, &mut self.thinner)
    }

    fn with<T>(&mut self, work: impl Fn(&Connection, &mut Thinner) -> Result<T>) -> Result<T> {
        let path = self.directory.join(FILE);
        // Somebody has removed it, and what went on being written would be lost.
        self.database.take_if(|_| !path.exists());
        let done = match self.attempt(&work) {
            Err(error) if is_damage(&error) => {
                self.database = None;
                directory::set_aside(&self.directory).and_then(|moved| {
                    self.set_aside = Some(moved);
                    self.attempt(&work)
                })
            }
            done => done,
        };
        done.map_err(super::plain).with_context(|| format!("cannot write {}", path.display()))
    }

    fn transact<T>(&mut self, synchronous: &str, work: impl Fn(&Connection) -> Result<T>) -> Result<T> {
        let log_pages = (self.cap_bytes / 16 / PAGE_BYTES).min(256);
        self.with(|connection, _| {
            connection.execute_batch(&format!(
                "PRAGMA synchronous = {synchronous}; PRAGMA wal_autocheckpoint = {log_pages}"
            ))?;
            let transaction = connection.unchecked_transaction()?;
            let done = work(&transaction)?;
            transaction.commit()?;
            Ok(done)
        })
    }

    /// With the shifts that were seen in their traffic. A power cut may lose the latest of these.
    pub fn add_spans(&mut self, spans: &[Span], shifts: &[Shift]) -> Result<()> {
        self.transact("NORMAL", |connection| {
            shifts.iter().try_for_each(|shift| insert_traffic_shift(connection, shift))?;
            insert_spans(connection, spans)
        })
    }

    /// Each is to have about [`steps::ROWS_STORED`] rows at most. A power cut may lose the latest of these.
    pub fn add_steps(&mut self, new: &[Step]) -> Result<()> {
        self.transact("NORMAL", |connection| steps::add(connection, new))
    }

    /// Returns its id, once it is on the disk.
    pub fn add_probe(&mut self, entry: &Entry) -> Result<i64> {
        self.transact("FULL", |connection| insert_probe(connection, entry))
    }

    /// Thins what has aged, and keeps to the cap. It is cheap when there is nothing to do.
    pub fn tidy(&mut self, now_s: i64) -> Result<()> {
        let cap_pages = (self.cap_bytes / PAGE_BYTES) as i64;
        self.with(|connection, thinner| Ok(thinner.tidy(connection, now_s, cap_pages)?))
    }
}
