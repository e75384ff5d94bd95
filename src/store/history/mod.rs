//! The daemon's history, in SQLite.

mod database;
mod directory;
mod migrations;
mod reader;
mod recall;
mod shelves;
mod spans;
mod steps;
#[cfg(test)]
mod tests;
mod thinning;
#[cfg(test)]
mod watch_tests;
mod writer;

pub use self::directory::{Locked, default_directory, directory_to_read, lock};
pub use self::reader::{Query, Reader, Step};
pub use self::steps::ROWS_STORED;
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

/// SQLite's errors give their own code again as their cause.
fn plain(error: anyhow::Error) -> anyhow::Error {
    if error.is::<rusqlite::Error>() { anyhow::anyhow!("{error}") } else { error }
}
