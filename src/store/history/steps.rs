//! Stores watches in levels of ever longer steps. A time is in every level at first, so any stretch is the sum of a
//! few steps, and thinning only has to delete.

use std::sync::Arc;

use anyhow::{Context, Result};
use itertools::Itertools;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use crate::model::past::{Machine, STEP_S, Step};
use crate::model::stretch::Stretch;
use crate::model::watch::Slice;

/// The length of each level's steps.
pub const LEVELS_S: [i64; 6] = [STEP_S, 60, 600, 3600, 6 * 3600, 7 * 86_400];
/// The rows, and the stacks, that a stored step has.
pub const ROWS_STORED: usize = 200;
const COMPRESSION: i32 = 3;

/// What is known of a step without reading its slice.
#[derive(Clone, Copy, Debug)]
pub struct Listed {
    pub id: i64,
    pub level: usize,
    pub stretch: Stretch,
    pub length_ns: i64,
    pub is_summed: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Stored<Seen = Slice> {
    pub machine: Arc<Machine>,
    pub seen: Seen,
}

/// Oldest first.
pub fn list(connection: &Connection, condition: &str) -> rusqlite::Result<Vec<Listed>> {
    let columns = "id, level, since_s, until_s, length_ns, is_summed";
    let mut select = connection.prepare(&format!("SELECT {columns} FROM steps WHERE {condition} ORDER BY since_s"))?;
    let rows = select.query_map([], |row| {
        let (id, level, since_s, until_s, length_ns, is_summed): (_, u8, _, _, _, _) = row.try_into()?;
        Ok(Listed { id, level: level.into(), stretch: Stretch { since_s, until_s }, length_ns, is_summed })
    })?;
    rows.collect()
}

fn compressed(connection: &Connection, step: &Listed) -> rusqlite::Result<Vec<u8>> {
    connection.query_row("SELECT data FROM slices WHERE id = ?", [step.id], |row| row.get(0))
}

fn decode(data: &[u8]) -> Result<Stored> {
    Ok(serde_json::from_slice(&zstd::decode_all(data)?)?)
}

pub fn read(connection: &Connection, step: &Listed) -> Result<Stored> {
    decode(&compressed(connection, step)?).with_context(|| format!("its step of {} is damaged", step.stretch))
}

fn insert(connection: &Connection, level: usize, step: &Step) -> Result<()> {
    let json = serde_json::to_vec(&Stored { machine: step.machine.clone(), seen: &step.seen })?;
    let data = zstd::bulk::compress(&json, COMPRESSION)?;
    let Stretch { since_s, until_s } = step.stretch;
    let spike_s = step.spike.as_ref().map(|spike| spike.stretch.since_s);
    let row = (level as i64, since_s, until_s, step.seen.length_ns as i64, data.len() as i64, spike_s);
    connection.execute("INSERT INTO steps VALUES (NULL, ?, ?, ?, ?, ?, FALSE, ?)", row)?;
    connection.execute("INSERT INTO slices VALUES (?, ?)", (connection.last_insert_rowid(), data))?;
    if let Some(spike) = &step.spike {
        let row = (spike.stretch.since_s, spike.stretch.until_s, serde_json::to_string(spike)?);
        connection.execute("INSERT OR REPLACE INTO spikes VALUES (NULL, ?, ?, ?)", row)?;
    }
    Ok(())
}

/// Makes one step of `level` from those of the level below.
fn sum(connection: &Connection, level: usize, parts: &[Listed]) -> Result<()> {
    let mut whole: Option<Step> = None;
    for part in parts {
        connection.execute("UPDATE steps SET is_summed = TRUE WHERE id = ?", [part.id])?;
        // A damaged step must not stop the history. Its time reads as not recorded.
        let Ok(Stored { machine, seen }) = decode(&compressed(connection, part)?) else { continue };
        match &mut whole {
            None => whole = Some(Step { stretch: part.stretch, machine, seen, spike: None }),
            Some(whole) => {
                whole.stretch = whole.stretch.joined(part.stretch);
                whole.machine = machine;
                whole.seen.add(&seen);
            }
        }
    }
    let Some(mut whole) = whole else { return Ok(()) };
    whole.seen.shorten(ROWS_STORED);
    insert(connection, level, &whole)
}

/// Makes every longer step whose time was over by `time_s`.
fn sum_up(connection: &Connection, time_s: i64) -> Result<()> {
    for (level, &length_s) in LEVELS_S.iter().enumerate().skip(1) {
        let open_since_s = time_s / length_s * length_s;
        let waiting =
            list(connection, &format!("NOT is_summed AND level = {} AND since_s < {open_since_s}", level - 1))?;
        if waiting.is_empty() {
            break;
        }
        for (_, parts) in &waiting.into_iter().chunk_by(|part| part.stretch.since_s / length_s) {
            sum(connection, level, &Vec::from_iter(parts))?;
        }
    }
    Ok(())
}

/// In the caller's transaction, so that no step is ever summed twice or not at all.
pub fn add(connection: &Connection, steps: &[Step]) -> Result<()> {
    for step in steps {
        insert(connection, 0, step)?;
    }
    steps.last().map_or(Ok(()), |last| sum_up(connection, last.stretch.until_s))
}
