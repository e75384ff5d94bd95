//! The daemon's history, in SQLite.

mod directory;
mod migrations;
mod reader;
mod spans;
#[cfg(test)]
mod tests;
mod thinning;
mod writer;

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

pub use self::directory::{Locked, default_directory, directory_to_read, lock};
use self::migrations::VERSION;
pub use self::reader::{Query, Reader, Step};
pub use self::writer::{Entry, Writer};

const FILE: &str = "history.sqlite";
/// "ioTl".
const APPLICATION_ID: i64 = 0x696f_546c;

/// A table of quantities that add up over time.
struct Sums {
    table: &'static str,
    /// What tells rows of one time apart, with a leading comma.
    key: &'static str,
    columns: &'static [&'static str],
}

const SAMPLES: Sums = Sums {
    table: "samples",
    key: "",
    columns: &["sampled_s", "split_s", "sys", "intr", "user", "nice", "steal", "idle", "iowait"],
};
const DISKS: Sums = Sums {
    table: "disks",
    key: ", disk",
    columns: &[
        "reads",
        "writes",
        "read_bytes",
        "written_bytes",
        "busy_s",
        "uncovered_bytes",
        "interrupts",
        "estimated_cpu_s",
        "estimated_cpu_s_low",
        "estimated_cpu_s_high",
    ],
};

const IO_CPU: Sums =
    Sums { table: "io_cpu", key: ", is_cgroup, name", columns: &["own_s", "interrupts_s", "workers_s"] };

impl Sums {
    fn list(&self, each: impl Fn(&str) -> String) -> String {
        self.columns.iter().map(|column| each(column)).collect::<Vec<_>>().join(", ")
    }

    /// Inserts `rows`, or adds each to the row that has its time.
    fn add(&self, rows: &str) -> String {
        let Self { table, key, .. } = self;
        let sums = self.list(|name| format!("{name} = coalesce({name} + excluded.{name}, {name}, excluded.{name})"));
        format!("INSERT INTO {table} {rows} ON CONFLICT (time_s{key}) DO UPDATE SET {sums}")
    }

    /// Selects the sums over each step of `?1` seconds.
    fn by_step(&self, condition: &str) -> String {
        let (Self { table, key, .. }, sums) = (self, self.list(|name| format!("sum({name})")));
        format!("SELECT time_s / ?1 * ?1 AS start_s{key}, {sums} FROM {table} WHERE {condition} GROUP BY start_s{key}")
    }
}

/// Also gives the version, which is 0 while the database is empty. One that this iotoll does not know is left as it is.
fn connect(directory: &Path, flags: OpenFlags) -> Result<(Connection, i64)> {
    // SQLite would take a relative path that starts with `file:` for a URI.
    let connection = Connection::open_with_flags(std::path::absolute(directory.join(FILE))?, flags)?;
    // The log's files then stay, without which a user who may not write here could not read.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.busy_timeout(Duration::from_secs(2))?;
    // A small cache keeps the daemon small, and sorting in memory works beside a full disk.
    connection.execute_batch("PRAGMA cache_size = -512; PRAGMA temp_store = MEMORY")?;
    let marks = "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version";
    match connection.query_row(marks, [], |row| <(i64, i64, i64)>::try_from(row))? {
        (0, 0, 0) => Ok((connection, 0)),
        (APPLICATION_ID, version @ 1..=VERSION, _) => Ok((connection, version)),
        (APPLICATION_ID, version, _) => {
            bail!("it has version {version}, and this iotoll reads up to {VERSION}; upgrade iotoll")
        }
        _ => bail!("it is another program's database; move it away, or choose another --state-dir"),
    }
}

/// SQLite's errors give their own code again as their cause.
fn plain(error: anyhow::Error) -> anyhow::Error {
    if error.is::<rusqlite::Error>() { anyhow::anyhow!("{error}") } else { error }
}
