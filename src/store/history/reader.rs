//! Reads the history, whether or not a daemon is writing it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rusqlite::{OptionalExtension, Params};
use serde::de::DeserializeOwned;

use super::database::Database;
use super::recall::{self, NotKept};
use super::{FILE, migrations, spans};
use crate::model::past::Wanted;
use crate::model::probe::{Probe, Shift};
use crate::model::record::Record;
use crate::model::report::{FORMAT, FORMAT_VERSION};
use crate::model::status::{History, Span};
use crate::model::stretch::Stretch;
use crate::model::watch::WatchRecord;
use crate::store::saved;

const ROUND_STEPS_S: [i64; 17] =
    [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200];

#[derive(Clone, Copy)]
pub enum Step {
    Seconds(i64),
    /// A round length that gives at most this many, and is no finer than what is stored.
    Count(i64),
}

pub struct Query {
    pub since_s: i64,
    /// Anything later was written by a wrong clock.
    pub until_s: i64,
    pub step: Step,
    /// The newest so many, and as many shifts and spikes.
    pub probes: u32,
}

impl Query {
    pub fn of_last(age_s: i64, now_s: i64, step: Step, probes: u32) -> Self {
        Self { since_s: now_s - age_s, until_s: now_s + 1, step, probes }
    }
}

pub struct Reader {
    database: Database,
    path: PathBuf,
}

impl Reader {
    pub fn open(directory: &Path) -> Result<Self> {
        let path = directory.join(FILE);
        let failed = || format!("cannot read {}", path.display());
        // Any other error has its cause named below.
        let exists = !path.symlink_metadata().is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound);
        ensure!(
            exists,
            "there is no history in {}; start `iotoll daemon`, or name its --state-dir",
            directory.display()
        );
        let database = Database::to_read(directory).map_err(super::plain).with_context(failed)?;
        ensure!(database.version > 0, "{} holds no history yet", path.display());
        migrations::apply_in_memory(&database.connection, database.version).with_context(failed)?;
        Ok(Self { database, path })
    }

    pub fn files(&self) -> [PathBuf; 3] {
        super::directory::files(&self.path)
    }

    /// All that `work` reads is of one moment.
    fn read<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let read = self.database.connection.unchecked_transaction().map_err(Into::into).and_then(|_snapshot| work());
        read.map_err(super::plain).with_context(|| format!("cannot read {}", self.path.display()))
    }

    /// The newest `limit` rows that meet a condition, oldest first, each as `finish` makes it of its id and itself.
    fn newest<T: DeserializeOwned>(
        &self,
        [table, condition]: [&str; 2],
        params: impl Params,
        limit: u32,
        finish: fn(i64, T) -> T,
    ) -> Result<Vec<T>> {
        // Only the ids are sorted, since SQLite sorts in memory.
        let ids = format!("SELECT id FROM {table} WHERE {condition} ORDER BY id DESC LIMIT {limit}");
        let mut select = self
            .database
            .connection
            .prepare(&format!("SELECT id, json FROM {table} WHERE id IN ({ids}) ORDER BY id"))?;
        let rows = select.query_map(params, |row| <(i64, String)>::try_from(row))?.map(|row| {
            let (id, json) = row?;
            Ok(finish(id, serde_json::from_str(&json).with_context(|| format!("entry {id} is damaged"))?))
        });
        rows.collect()
    }

    fn probes(&self, condition: &str, params: impl Params, limit: u32) -> Result<Vec<Probe>> {
        self.newest(["probes", condition], params, limit, |id, probe| Probe { id: Some(id), ..probe })
    }

    fn shifts(&self, condition: &str, params: impl Params, limit: u32) -> Result<Vec<Shift>> {
        self.newest(["shifts", condition], params, limit, |_, shift| shift)
    }

    fn containers(&self, range: [i64; 2]) -> Result<BTreeMap<String, String>> {
        let paths = "SELECT name FROM io_cpu WHERE is_cgroup AND time_s BETWEEN ? AND ?";
        let mut select =
            self.database.connection.prepare(&format!("SELECT * FROM containers WHERE +path IN ({paths})"))?;
        Ok(select.query_map(range, |row| row.try_into())?.collect::<rusqlite::Result<_>>()?)
    }

    fn step_s(&self, query: &Query) -> Result<i64> {
        let count = match query.step {
            Step::Seconds(step_s) => return Ok(step_s),
            Step::Count(count) => count,
        };
        let extent = "SELECT max(time_s) - min(time_s), max(sampled_s) FROM samples WHERE time_s BETWEEN ? AND ?";
        let (range_s, longest_s): (Option<i64>, Option<f64>) =
            self.database.connection.query_row(extent, [query.since_s, query.until_s], |row| row.try_into())?;
        let least_s = (range_s.unwrap_or(0) / (count - 1) + 1).max((longest_s.unwrap_or(0.0) * 0.9) as i64);
        Ok(ROUND_STEPS_S.into_iter().find(|&step_s| step_s >= least_s).unwrap_or((least_s / 86_400 + 1) * 86_400))
    }

    pub fn history(&self, query: &Query) -> Result<History> {
        self.streamed(query, |past, spans| History { samples: spans.collect(), ..past })
    }

    /// Gives `work` the history without its samples, and those as they are read.
    pub fn streamed<T>(
        &self,
        query: &Query,
        work: impl FnOnce(History, &mut dyn Iterator<Item = Span>) -> T,
    ) -> Result<T> {
        self.read(|| {
            let (step_s, range, samples) = (self.step_s(query)?, [query.since_s, query.until_s], Vec::new());
            let probes = self.probes("time_s BETWEEN ? AND ?", range, query.probes)?;
            let mut shifts = self.shifts("time_s BETWEEN ? AND ?", range, query.probes)?;
            let in_traffic = ["traffic_shifts", "time_s BETWEEN ? AND ?"];
            shifts.extend(self.newest(in_traffic, range, query.probes, |_, shift| shift)?);
            shifts.sort_by_key(|shift| shift.time_s);
            let in_time = ["spikes", "until_s >= ? AND since_s <= ?"];
            let spikes = self.newest(in_time, range, query.probes, |_, spike| spike)?;
            let past = History {
                format: FORMAT,
                version: FORMAT_VERSION,
                kind: "history",
                step_s,
                samples,
                probes,
                shifts,
                spikes,
                containers: self.containers(range)?,
            };
            Ok(spans::with(&self.database.connection, query, step_s, |spans| work(past, spans))?)
        })
    }

    /// Its command line is left to the caller.
    pub fn watch(&self, asked: Stretch, wanted: Option<&Wanted>) -> Result<Result<WatchRecord, NotKept>> {
        self.read(|| recall::watch(&self.database.connection, asked, wanted))
    }

    /// A target's newest sound probes and its very last, oldest first; and its last shift.
    pub fn recall(&self, target: &str, limit: u32) -> Result<(Vec<Probe>, Option<Shift>)> {
        self.read(|| {
            let shift = self.shifts("target = ?", [target], 1)?.pop();
            let wanted =
                "target = ?1 AND (json ->> 'outcome' = 'done' OR id = (SELECT max(id) FROM probes WHERE target = ?1))";
            Ok((self.probes(wanted, [target], limit)?, shift))
        })
    }

    /// The raw record of a probe, or of the newest that has one.
    pub fn record(&self, id: Option<i64>) -> Result<Record> {
        let select = "SELECT json FROM records WHERE id = coalesce(?, (SELECT max(id) FROM records))";
        let (json, probes) = self.read(|| {
            let json: Option<String> = self.database.connection.query_row(select, [id], |row| row.get(0)).optional()?;
            Ok((json, self.probes("id = ?", [id], 1)?))
        })?;
        let json = json.with_context(|| match (id, probes.first()) {
            (None, _) => "no probe has measured anything yet".to_owned(),
            (Some(id), None) => format!("there is no probe {id}; `iotoll history --probes` lists them"),
            (Some(id), Some(probe)) if probe.result.is_none() => format!("probe {id} measured nothing: {probe}"),
            (Some(id), _) => format!("the raw record of probe {id} has made room for newer ones; see --history-size"),
        })?;
        let saved = format!(r#"{{"format": "{FORMAT}", "version": 1, "record": {json}}}"#);
        saved::parse(saved.as_bytes()).context("cannot read the probe")
    }
}
