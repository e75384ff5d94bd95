//! Sums old samples into longer steps, and drops the oldest of whatever fills the history.

use rusqlite::{Connection, Result};

use super::{DISKS, IO_CPU, SAMPLES, shelves};

/// Samples of this age are summed into steps of this length.
const TIERS_S: [(i64, i64); 2] = [(3600, 60), (2 * 86_400, 3600)];
const THIN_EVERY_S: i64 = 600;
const MAX_SQUEEZE: i64 = 32;
/// About what a row of sums takes.
const ROW_BYTES: i64 = 80;

#[derive(Default)]
pub struct Thinner {
    last_s: i64,
    /// Up to when each tier is done.
    done_s: [i64; 2],
    /// How many times the ages have been halved, to make the fine samples fit.
    halvings: u32,
}

fn number(connection: &Connection, query: &str) -> Result<i64> {
    connection.query_row(query, [], |row| Ok(row.get::<_, Option<i64>>(0)?.unwrap_or(0)))
}

fn used_pages(connection: &Connection) -> Result<i64> {
    Ok(number(connection, "PRAGMA page_count")? - number(connection, "PRAGMA freelist_count")?)
}

/// The first twentieth of a table, by `key`.
fn oldest(table: &str, key: &str) -> String {
    format!("{key} <= (SELECT {key} FROM {table} ORDER BY {key} LIMIT 1 OFFSET (SELECT count(*) / 20 FROM {table}))")
}

impl Thinner {
    fn thin(&mut self, connection: &Connection, now_s: i64) -> Result<()> {
        for ((age_s, step_s), done_s) in TIERS_S.into_iter().zip(&mut self.done_s) {
            let until_s = (now_s - (age_s >> self.halvings)) / step_s * step_s;
            let (aged, range) = ("time_s >= ?2 AND time_s < ?3 AND time_s % ?1 != 0", (step_s, *done_s, until_s));
            let transaction = connection.unchecked_transaction()?;
            for sums in [SAMPLES, DISKS, IO_CPU] {
                transaction.execute(&sums.add(&sums.by_step(aged)), range)?;
                transaction.execute(&format!("DELETE FROM {} WHERE {aged}", sums.table), range)?;
            }
            transaction.commit()?;
            *done_s = until_s;
        }
        Ok(())
    }

    /// Shrinks the largest of watches, raw records, probes and samples. Returns false if nothing is left to drop.
    fn make_room(&mut self, connection: &Connection, now_s: i64) -> Result<bool> {
        let json_bytes = |table| number(connection, &format!("SELECT sum(octet_length(json)) FROM {table}"));
        let rows_since = |time_s: i64| {
            let count = |table| number(connection, &format!("SELECT count(*) FROM {table} WHERE time_s >= {time_s}"));
            Ok::<_, rusqlite::Error>(count("samples")? + count("disks")? + count("io_cpu")?)
        };
        let (records, probes, rows) =
            (json_bytes("records")?, json_bytes("probes")? + json_bytes("shifts")?, rows_since(0)?);
        // A container's path is longer than the rest of its row, and is stored with its name too.
        let paths = "SELECT sum(octet_length(name)) FROM io_cpu WHERE name IN (SELECT path FROM containers)";
        let names = "SELECT sum(octet_length(path) + octet_length(name)) FROM containers";
        let samples = rows * ROW_BYTES + number(connection, paths)? + number(connection, names)?;
        let delete =
            |table: &str, condition: &str| connection.execute(&format!("DELETE FROM {table} WHERE {condition}"), []);
        let shelf = shelves::fullest(connection)?;
        let dropped = if let Some(shelf) = shelf.filter(|shelf| shelf.bytes >= records.max(probes).max(samples)) {
            shelf.drop_oldest(connection)?
        } else if records >= probes.max(samples) {
            delete("records", &oldest("records", "id"))?
        } else if probes >= samples {
            let condition = oldest("probes", "id");
            delete("records", &condition)? + delete("shifts", &condition)? + delete("probes", &condition)?
        } else if 1 << self.halvings < MAX_SQUEEZE && rows_since(now_s - (TIERS_S[1].0 >> self.halvings))? * 2 > rows {
            self.halvings += 1;
            return self.thin(connection, now_s).map(|()| true);
        } else {
            let condition = oldest("samples", "time_s");
            let rows = delete("disks", &condition)? + delete("io_cpu", &condition)? + delete("samples", &condition)?;
            rows + delete("containers", "path NOT IN (SELECT name FROM io_cpu)")?
        };
        Ok(dropped > 0)
    }

    pub fn tidy(&mut self, connection: &Connection, now_s: i64, cap_pages: i64) -> Result<()> {
        // The rest of the cap is for the log.
        let (most_pages, aim_pages) = (cap_pages * 70 / 100, cap_pages * 65 / 100);
        let is_full = number(connection, "PRAGMA page_count")? > most_pages;
        if !is_full && (now_s - self.last_s).abs() < THIN_EVERY_S {
            return Ok(());
        }
        self.last_s = now_s;
        self.thin(connection, now_s)?;
        shelves::drop_aged(connection, now_s)?;
        while used_pages(connection)? > aim_pages && self.make_room(connection, now_s)? {}
        if is_full {
            // It frees one page for each row that is fetched.
            connection.prepare("PRAGMA incremental_vacuum")?.query_map([], |_| Ok(()))?.collect::<Result<()>>()?;
        }
        connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
    }
}
