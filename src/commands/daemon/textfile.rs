//! The metrics in a file, for node_exporter's textfile collector.

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::shared::{Shared, log};
use crate::render;
use crate::serve::Source;
use crate::store::Destination;

const PERIOD: Duration = Duration::from_secs(10);

/// A mistyped name must not cost anybody a file.
fn destination(path: &Path) -> Result<Destination> {
    let (destination, ours, mut start) = (Destination::new(path, [])?, b"# HELP iotoll_", Vec::new());
    if path.exists() {
        std::fs::File::open(path)?.take(ours.len() as u64).read_to_end(&mut start)?;
    }
    ensure!(
        start.is_empty() || start == ours,
        "{} holds something other than iotoll's metrics; name another file",
        path.display()
    );
    Ok(destination)
}

/// A disk that is full for now is no mistake.
pub fn check(path: &Path) -> Result<()> {
    let space = rustix::fs::statvfs(Path::new(".").join(path.parent().unwrap_or(path)));
    let is_full =
        space.is_ok_and(|space| space.f_bavail == 0 && space.f_blocks > 0 || space.f_favail == 0 && space.f_files > 0);
    destination(path).map(drop).or_else(|error| if is_full { Ok(()) } else { Err(error) })
}

pub fn run(shared: &Shared) {
    let write =
        |path: &Path| destination(path)?.write(|out| out.write_all(render::metrics::text(&shared.latest()).as_bytes()));
    let mut was_failing = false;
    loop {
        let error = shared.settings().textfile.and_then(|path| write(&path).err());
        error.iter().filter(|_| !was_failing).for_each(|error| log(&format!("{error:#}")));
        was_failing = error.is_some();
        if shared.stop.sleep(PERIOD).is_err() {
            return;
        }
    }
}
