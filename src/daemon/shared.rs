//! What the daemon's threads share. No lock here is ever held across I/O.

use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::policy::Monitor;
use super::policy::config::Settings;
use crate::load::Stop;
use crate::model::past::{Spike, Wanted};
use crate::model::report::{Answer, Report};
use crate::model::status::{History, Latest, Lookback, Scraper};
use crate::model::stretch::Stretch;
use crate::model::units::SECOND_NS;
use crate::model::watch::WatchRecord;
use crate::serve::{self, Source};
use crate::store::history::{self, Query, Reader, Step};
use crate::sys::clock;
use crate::{analysis, render};

/// What one of the status page's plots holds at most.
const PLOTTED_STEPS: i64 = 180;
const PLOTTED_PROBES: u32 = 1500;
/// The chart of a stretch shows as long again on each side, and at least this.
const AROUND_S: i64 = 300;

const HUNG_NS: u64 = 60 * SECOND_NS;

pub struct Shared {
    monitor: Mutex<Monitor>,
    settings: Mutex<Arc<Settings>>,
    pub state_dir: PathBuf,
    pub sampled_ns: AtomicU64,
    /// When the history last answered.
    pub flushed_ns: AtomicU64,
    pub stop: Stop,
}

pub fn log(message: &str) {
    let _ = std::io::stderr().write_all(format!("iotoll: {}\n", render::clean(message)).as_bytes());
}

/// Findings need to know who did what, even where they may not say.
fn public_report(mut record: WatchRecord) -> Report {
    let findings = analysis::findings::of_slice(&record.seen, false);
    record.seen.hide_programs_and_files();
    let mut report = analysis::watch::analyse(&record);
    if let Answer::Watch { watch, .. } = &mut report.answer {
        watch.findings = Some(findings);
    }
    report
}

impl Shared {
    pub fn new(settings: Settings, boot_id: Option<String>, stop: Stop) -> Self {
        let state_dir = settings.state_dir.clone().unwrap_or_else(history::default_directory);
        Self {
            monitor: Monitor::new(boot_id).into(),
            settings: Arc::new(settings).into(),
            state_dir,
            sampled_ns: 0.into(),
            flushed_ns: 0.into(),
            stop,
        }
    }

    pub fn monitor(&self) -> MutexGuard<'_, Monitor> {
        self.monitor.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.settings.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn set_settings(&self, settings: Settings) {
        *self.settings.lock().unwrap_or_else(PoisonError::into_inner) = Arc::new(settings);
    }

    fn with_health(&self, mut latest: Latest) -> Latest {
        if self.sampled_ns.load(Relaxed) > self.flushed_ns.load(Relaxed) + HUNG_NS {
            latest.health.history_error = Some("its disk does not answer".to_owned());
        }
        latest
    }

    /// As much of it as may be served.
    fn read(&self, reader: &Reader, query: &Query) -> anyhow::Result<History> {
        let mut past = reader.history(query)?;
        if !self.settings().serve_private {
            past.spikes.iter_mut().for_each(Spike::make_public);
        }
        Ok(past)
    }
}

impl Source for Shared {
    fn latest(&self) -> Latest {
        let is_private = self.settings().serve_private;
        self.with_health(self.monitor().latest(is_private))
    }

    fn scrape(&self, scraper: Scraper) -> Latest {
        self.with_health(self.monitor().scrape(scraper))
    }

    fn answers_to(&self, host: &str) -> bool {
        let settings = self.settings();
        let names = Vec::from_iter(settings.allow_host.iter().map(|name| name.0.as_str()));
        serve::is_allowed_host(host, settings.listen.0.ip(), &names)
    }

    fn sample_age(&self) -> Duration {
        Duration::from_nanos(clock::now_ns().saturating_sub(self.sampled_ns.load(Relaxed)))
    }

    fn history(&self) -> Result<[History; 2], String> {
        let last = |age_s| Query::of_last(age_s, clock::wall_s(), Step::Count(PLOTTED_STEPS), PLOTTED_PROBES);
        let read = Reader::open(&self.state_dir)
            .and_then(|reader| Ok([self.read(&reader, &last(3600))?, self.read(&reader, &last(7 * 86_400))?]));
        read.map_err(|error| format!("{error:#}"))
    }

    fn look_back(&self, stretch: Stretch, wanted: Option<Wanted>) -> Result<Result<Lookback, String>, String> {
        let failed = |error: anyhow::Error| format!("{error:#}");
        let reader = Reader::open(&self.state_dir).map_err(failed)?;
        let record = match reader.watch(stretch, wanted.as_ref()).map_err(failed)? {
            Ok(record) => record,
            Err(why) => return Ok(Err(why.to_string())),
        };
        let is_private = self.settings().serve_private;
        let report = if is_private { analysis::watch::analyse(&record) } else { public_report(record) };
        let margin_s = stretch.length_s().max(AROUND_S);
        let query = Query {
            since_s: stretch.since_s - margin_s,
            until_s: stretch.until_s + margin_s,
            step: Step::Count(PLOTTED_STEPS),
            probes: PLOTTED_PROBES,
        };
        let around = self.read(&reader, &query).map_err(failed)?;
        Ok(Ok(Lookback { stretch, wanted, report, around, is_private }))
    }
}
