//! The one loop that reads a source often enough, and hands out what it saw as slices.

use std::time::Duration;

use super::counted::Counted;
use super::filter::Filter;
use super::pace::Pace;
use super::pricing::Hog;
use super::source::Source;
use super::traced::Traced;
use crate::host::{Host, Names};
use crate::model::trace::Untraceable;
use crate::model::units::SECOND_NS;
use crate::model::watch::Slice;
use crate::model::watch::rows::Key;
use crate::model::watch::summary::Method;
use crate::sys::clock::{now_ns, thread_cpu_ns};

/// A source must be read about this often, or the kernel's buffers fill.
const SLICE_NS: u64 = SECOND_NS;

pub struct Feed {
    source: Box<dyn Source>,
    names: Names,
    /// Why it reads counters, if it does.
    pub untraced: Option<Untraceable>,
    /// Why the last reading failed, if it did.
    pub error: Option<String>,
    is_resting: bool,
    read_at_ns: u64,
    /// The clock of the thread that last took a slice.
    cpu_ns: u64,
    seen: Slice,
}

impl Feed {
    fn new(source: impl Source + 'static, host: &Host, untraced: Option<Untraceable>) -> Self {
        Self {
            source: Box::new(source),
            names: Names::new(host.clone()),
            untraced,
            error: None,
            is_resting: false,
            read_at_ns: now_ns(),
            cpu_ns: thread_cpu_ns(),
            seen: Slice::default(),
        }
    }

    pub fn traced(host: &Host, filter: Filter, pace: Pace, hog: Option<Hog>) -> Result<Self, Untraceable> {
        Ok(Self::new(Traced::start(host, filter, pace, hog)?, host, None))
    }

    /// It traces if it may, and otherwise reads counters.
    pub fn start(host: &Host, filter: Filter, pace: Pace, hog: Option<Hog>) -> Self {
        Self::traced(host, filter.clone(), pace, hog)
            .unwrap_or_else(|why| Self::new(Counted::new(host.clone(), filter), host, Some(why)))
    }

    pub fn method(&self) -> Method {
        if self.untraced.is_none() { Method::Traced } else { Method::Counters }
    }

    /// It holds from the next reading on.
    pub fn set_pace(&mut self, pace: Pace) {
        self.source.set_pace(pace);
    }

    /// The hog that prices interrupts would take CPU time from the hogs of a probe.
    pub fn hold_back_hog(&mut self, is_held_back: bool) {
        self.source.hold_back_hog(is_held_back);
    }

    /// While it rests, the tracer costs nothing and sees nothing.
    pub fn rest(&mut self, is_resting: bool) {
        self.is_resting = is_resting && self.untraced.is_none();
        if self.is_resting {
            self.source.rest();
        }
    }

    fn fail(&mut self, error: &anyhow::Error) {
        self.error = Some(format!("{error:#}"));
        self.source.rest();
    }

    fn read(&mut self) {
        let length_ns = now_ns() - self.read_at_ns;
        self.read_at_ns += length_ns;
        if self.is_resting {
            return;
        }
        match self.source.read() {
            Ok(mut slice) => {
                if self.error.take().is_some() {
                    slice.lost.time_ns += length_ns;
                }
                slice.names = self.names.of_cgroups(slice.rows.grouped(Key::cgroup_path).into_keys());
                self.source.name_files(&mut slice);
                self.seen.add(&slice);
            }
            Err(error) => {
                self.seen.lost.time_ns += length_ns;
                self.fail(&error);
            }
        }
    }

    /// Keeps the source going until `end_ns`, or until `sleep` returns false. Returns whether it got there.
    pub fn wait_until(&mut self, end_ns: u64, mut sleep: impl FnMut(Duration) -> bool) -> bool {
        loop {
            let due_ns = self.read_at_ns + SLICE_NS;
            // The caller's own reading will come soon enough.
            let is_last = end_ns < due_ns + SLICE_NS / 2;
            let until_ns = if is_last { end_ns } else { due_ns };
            let burst_ns = self.source.burst_due_ns().filter(|&at_ns| at_ns < until_ns && now_ns() < until_ns);
            if !sleep(Duration::from_nanos(burst_ns.unwrap_or(until_ns).saturating_sub(now_ns()))) {
                return false;
            }
            match burst_ns {
                Some(_) => self.source.burst().unwrap_or_else(|error| self.fail(&error)),
                None if is_last => return true,
                None => self.read(),
            }
        }
    }

    /// All that was seen since this was last called, up to now.
    pub fn take(&mut self) -> Slice {
        self.read();
        let before_ns = std::mem::replace(&mut self.cpu_ns, thread_cpu_ns());
        self.seen.own_cpu_ns += self.cpu_ns.saturating_sub(before_ns);
        std::mem::take(&mut self.seen)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::fixture::host;

    /// Its second and third readings fail, and the fourth starts afresh.
    struct Faltering(u64);

    impl Source for Faltering {
        fn read(&mut self) -> anyhow::Result<Slice> {
            self.0 += 1;
            anyhow::ensure!(!(2..=3).contains(&self.0), "the map is gone");
            Ok(Slice { length_ns: if self.0 == 4 { 0 } else { 7 }, ..Slice::default() })
        }
    }

    #[test]
    fn the_feed_goes_on_after_an_error_and_counts_the_time_that_it_lost() {
        let mut feed = Feed::new(Faltering(0), &host(&[]).1, None);
        let readings = [(); 5].map(|()| {
            let seen = feed.take();
            (seen.length_ns, seen.lost.time_ns > 0, feed.error.is_some())
        });
        assert_eq!(
            readings,
            [(7, false, false), (0, true, true), (0, true, true), (0, true, false), (7, false, false)]
        );
    }
}
