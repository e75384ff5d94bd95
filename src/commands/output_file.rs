//! The one way in which a command writes a file for the user.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::console;
use super::watchdog::Watchdog;
use crate::model::plan::SaveTo;
use crate::store::{Destination, Form};

pub struct OutputFile {
    path: PathBuf,
    destination: Destination,
}

impl OutputFile {
    /// `None` where none was asked for. `inputs` are files that must not be replaced.
    pub fn check<'a>(
        to: Option<&SaveTo>,
        form: Form,
        inputs: impl IntoIterator<Item = &'a Path>,
        watchdog: &Watchdog,
    ) -> Result<Option<Self>> {
        let Some(to) = to else { return Ok(None) };
        let destination = watchdog.watch(to.path.display(), || Destination::new(to, form, inputs))?;
        Ok(Some(Self { path: to.path.clone(), destination }))
    }

    pub fn place(&self) -> PathBuf {
        self.destination.place()
    }

    pub fn write(
        &self,
        is_complete: bool,
        watchdog: &Watchdog,
        contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        let note = watchdog.watch(self.path.display(), || self.destination.write(is_complete, contents))?;
        note.iter().for_each(|note| console::note(note));
        Ok(())
    }
}
