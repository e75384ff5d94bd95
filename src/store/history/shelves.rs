//! Which stored steps go, by their age or for lack of room. Each level is a shelf, and so are the spikes.

use rusqlite::{Connection, OptionalExtension, Result};

/// For how long the shortest levels keep a step that a longer one holds too. The others keep it while there is room.
const KEPT_S: [i64; 3] = [3600, 2 * 86_400, 14 * 86_400];
/// In a full history, the spikes and the shortest steps have so many times the room of anything else.
const SPIKES_SHARE: i64 = 8;
const SHORTEST_SHARE: i64 = 4;

pub struct Shelf {
    /// `None` for the spikes.
    level: Option<i64>,
    /// Divided by its share.
    pub bytes: i64,
}

fn delete(connection: &Connection, condition: &str) -> Result<usize> {
    let transaction = connection.unchecked_transaction()?;
    transaction.execute(&format!("DELETE FROM slices WHERE id IN (SELECT id FROM steps WHERE {condition})"), [])?;
    let deleted = transaction.execute(&format!("DELETE FROM steps WHERE {condition}"), [])?;
    transaction
        .execute("DELETE FROM spikes WHERE since_s NOT IN (SELECT spike_s FROM steps WHERE spike_s NOT NULL)", [])?;
    transaction.commit()?;
    Ok(deleted)
}

pub fn drop_aged(connection: &Connection, now_s: i64) -> Result<()> {
    let aged =
        KEPT_S.iter().enumerate().map(|(level, age_s)| format!("level = {level} AND until_s < {}", now_s - age_s));
    let condition = format!("is_summed AND spike_s IS NULL AND ({})", Vec::from_iter(aged).join(" OR "));
    delete(connection, &condition).map(drop)
}

/// The one that is furthest over its share.
pub fn fullest(connection: &Connection) -> Result<Option<Shelf>> {
    let select = format!(
        "SELECT iif(spike_s IS NULL, level, NULL) AS shelf, \
         sum(bytes) / iif(spike_s NOT NULL, {SPIKES_SHARE}, iif(level = 0, {SHORTEST_SHARE}, 1)) \
         FROM steps GROUP BY shelf ORDER BY 2 DESC"
    );
    connection.query_row(&select, [], |row| Ok(Shelf { level: row.get(0)?, bytes: row.get(1)? })).optional()
}

impl Shelf {
    /// Its oldest twentieth, or the oldest spike. Returns the number of steps.
    pub fn drop_oldest(&self, connection: &Connection) -> Result<usize> {
        let Some(level) = self.level else {
            return delete(connection, "spike_s = (SELECT min(spike_s) FROM steps)");
        };
        let own = format!("FROM steps WHERE level = {level} AND spike_s IS NULL");
        delete(connection, &format!("id IN (SELECT id {own} ORDER BY id LIMIT (SELECT count(*) / 20 + 1 {own}))"))
    }
}
