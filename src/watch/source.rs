//! What a feed reads: the tracer, or the counters.

use anyhow::Result;

use super::pace::Pace;
use crate::model::watch::Slice;

pub trait Source: Send {
    /// Since the last reading. After an error, or a rest, the next reading starts afresh.
    fn read(&mut self) -> Result<Slice>;

    /// Once a slice has its cgroups' names, files can be named by their containers.
    fn name_files(&mut self, _: &mut Slice) {}

    fn set_pace(&mut self, _: Pace) {}

    fn hold_back_hog(&mut self, _: bool) {}

    /// Takes the hooks out of the kernel until the next reading.
    fn rest(&mut self) {}

    /// When it next wants to count calls, if it does.
    fn burst_due_ns(&self) -> Option<u64> {
        None
    }

    fn burst(&mut self) -> Result<()> {
        Ok(())
    }
}
