//! Writes the history. A probe is made public only after the attempt to store it.

use std::collections::VecDeque;
use std::fs::{File, Metadata};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use crossbeam_channel::{Receiver, Select};

use super::shared::{Shared, log};
use crate::model::experiment::Experiment;
use crate::model::past::Step;
use crate::model::probe::{Probe, Shift};
use crate::model::status::Span;
use crate::store::history::{self, Entry, Locked, Writer};
use crate::sys::clock;

/// So much is held in memory while the history cannot be written. Beyond that the oldest goes.
const MAX_WAITING_SPANS: usize = 600;
const MAX_WAITING_STEPS: usize = 60;
const MAX_WAITING_PROBES: usize = 32;

pub enum Item {
    Samples(Vec<Span>, Vec<Step>),
    /// Of a disk's own traffic.
    Shift(Shift),
    Probe(Box<(Probe, Option<Experiment>)>),
}

pub struct HistoryWriter {
    shared: Arc<Shared>,
    lock: Option<File>,
    writer: Writer,
    spans: Vec<Span>,
    steps: Vec<Step>,
    probes: VecDeque<Entry>,
    shifts: Vec<Shift>,
}

impl HistoryWriter {
    /// Fails only for another daemon, or for a directory that was asked for and can never work.
    pub fn open(shared: Arc<Shared>) -> Result<Self> {
        let settings = shared.settings();
        let is_full = |error: &anyhow::Error| {
            let kind = error.downcast_ref::<std::io::Error>().map(std::io::Error::kind);
            matches!(kind, Some(ErrorKind::StorageFull | ErrorKind::QuotaExceeded))
        };
        let lock = match history::lock(&shared.state_dir) {
            Err(error) if error.is::<Locked>() || settings.state_dir.is_some() && !is_full(&error) => {
                return Err(error);
            }
            lock => lock.ok(),
        };
        let writer = Writer::new(shared.state_dir.clone(), settings.history_size.0);
        let mut history_writer = Self {
            shared,
            lock,
            writer,
            spans: Vec::new(),
            steps: Vec::new(),
            probes: VecDeque::new(),
            shifts: Vec::new(),
        };
        history_writer.flush();
        Ok(history_writer)
    }

    fn write(&mut self, last_id: &mut Option<i64>) -> Result<()> {
        let identity = |found: std::io::Result<Metadata>| found.ok().map(|found| (found.dev(), found.ino()));
        // The directory may have been removed, or replaced by one that another daemon holds.
        self.lock.take_if(|lock| identity(lock.metadata()) != identity(self.shared.state_dir.metadata()));
        if self.lock.is_none() {
            self.lock = Some(history::lock(&self.shared.state_dir)?);
        }
        self.writer.cap_bytes = self.shared.settings().history_size.0;
        while let Some(entry) = self.probes.front() {
            let id = self.writer.add_probe(entry)?;
            self.probes.pop_front();
            *last_id = self.probes.is_empty().then_some(id);
        }
        self.writer.add_spans(&self.spans, &self.shifts)?;
        self.spans.clear();
        self.shifts.clear();
        if !self.steps.is_empty() {
            self.writer.add_steps(&self.steps)?;
            self.steps.clear();
        }
        self.writer.tidy(clock::wall_s())
    }

    /// Returns the id of the newest probe, if that was stored now.
    fn flush(&mut self) -> Option<i64> {
        let mut last_id = None;
        let error = self.write(&mut last_id).err().map(|error| format!("{error:#}"));
        self.shared.flushed_ns.store(clock::now_ns(), Relaxed);
        self.spans.drain(..self.spans.len().saturating_sub(MAX_WAITING_SPANS));
        self.steps.drain(..self.steps.len().saturating_sub(MAX_WAITING_STEPS));
        self.shifts.drain(..self.shifts.len().saturating_sub(MAX_WAITING_PROBES));
        self.probes.drain(..self.probes.len().saturating_sub(MAX_WAITING_PROBES));
        if let Some(path) = self.writer.set_aside.take() {
            log(&format!("the history was damaged; it is kept as {}, and a new one begins", path.display()));
        }
        let (size_bytes, mut monitor) = (self.writer.size_bytes(), self.shared.monitor());
        monitor.health.history_size_bytes = size_bytes;
        let was_failing = std::mem::replace(&mut monitor.health.history_error, error.clone()).is_some();
        drop(monitor);
        match error {
            Some(error) if !was_failing => log(&format!("{error}; going on without the history, and trying again")),
            None if was_failing => log("the history is being written again"),
            _ => {}
        }
        last_id
    }

    fn take_probe(&mut self, probe: Probe, record: Option<Experiment>) {
        let shift = self.shared.monitor().results.shift_with(&probe);
        self.probes.push_back(Entry { probe: probe.clone(), record, shift: shift.clone() });
        let probe = Probe { id: self.flush(), ..probe };
        self.shared.monitor().results.add(probe.clone(), shift.clone());
        log(&format!("probe{} of {probe}", probe.id.map(|id| format!(" {id}")).unwrap_or_default()));
        shift.iter().for_each(|shift| log(&shift.to_string()));
    }

    pub fn run(mut self, items: &Receiver<Item>) {
        // Unlike a plain `recv`, a selection does not spin before it sleeps.
        let mut waiting = Select::new();
        waiting.recv(items);
        while let Ok(item) = waiting.select().recv(items) {
            match item {
                Item::Samples(spans, mut steps) => {
                    steps.iter_mut().for_each(|step| step.seen.shorten(history::ROWS_STORED));
                    self.steps.extend(steps);
                    self.spans.extend(spans);
                    self.flush();
                }
                Item::Shift(shift) => self.shifts.push(shift),
                Item::Probe(found) => self.take_probe(found.0, found.1),
            }
        }
    }
}
