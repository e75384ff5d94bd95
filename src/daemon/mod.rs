//! `iotoll daemon`. Each job has a thread, and only the sampler and the server must never wait for a disk.

mod history_writer;
pub mod policy;
pub mod probe;
mod prober;
mod sampler;
mod setup;
mod shared;
pub mod textfile;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

use self::history_writer::HistoryWriter;
use self::sampler::Sampler;
pub use self::setup::Sources;
use self::shared::{Shared, log};
use crate::host::Host;
use crate::load::Stop;
use crate::model::Outcome;
use crate::model::target::Filesystem;
use crate::serve::Server;
use crate::sys::signal;

/// After a request to stop, a disk that hangs is waited for no longer than this.
const PATIENCE: Duration = Duration::from_millis(2500);
/// Batches of samples, and probes, that can wait for the history.
const QUEUE: usize = 64;

/// A daemon without one of its threads would look well and be useless, so a panic ends it.
fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<std::thread::JoinHandle<()>> {
    let guarded =
        || std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or_else(|_| std::process::exit(1));
    std::thread::Builder::new().name(format!("iotoll-{name}")).spawn(guarded).context("cannot start a thread")
}

/// Returns the requests to reload.
fn handle_signals(stop: Stop) -> Result<crossbeam_channel::Receiver<()>> {
    let (reload, reloads) = crossbeam_channel::bounded(1);
    let mut signals = Signals::new([SIGTERM, SIGINT, SIGHUP]).context("cannot handle signals")?;
    signal::ignore(SIGXFSZ);
    signal::restore_default(SIGCHLD);
    spawn("signals", move || {
        signals.forever().take_while(|&signal| signal == SIGHUP).for_each(|_| _ = reload.try_send(()));
        stop.request();
        std::thread::sleep(PATIENCE);
        std::process::exit(0);
    })?;
    Ok(reloads)
}

pub fn run(sources: Sources, sample_root: PathBuf) -> Result<Outcome> {
    let stop = Stop::default();
    let reloads = handle_signals(stop.clone())?;
    let settings = sources.load(None)?;
    let host = Host::under(sample_root);
    let shared = Arc::new(Shared::new(settings.clone(), Host::real().boot_id(), stop));
    let history_writer = HistoryWriter::open(shared.clone())?;
    if let Some(kind) =
        Host::real().filesystem_of(&shared.state_dir).filter(|kind| Filesystem::of(kind) == Filesystem::Remote)
    {
        log(&format!(
            "{} is on {kind}, where its lock does not hold against other hosts and SQLite is not safe; two daemons \
             there can damage the history, so choose a local --state-dir",
            shared.state_dir.display()
        ));
    }
    let listen = settings.listen.0;
    let server = match Server::bind(listen) {
        Ok(server) => server,
        Err(error) => bail!("cannot listen on {listen}: {error}; choose another address with --listen"),
    };
    setup::apply(settings, &shared);

    let mut sampler = Sampler::new(host, &shared);
    // So that the first scrape finds a sample.
    std::thread::sleep(Duration::from_millis(200));
    let first = sampler.sample(&shared);
    log(&format!("listening on http://{}/, with the history in {}", server.address()?, shared.state_dir.display()));
    let listener = server.socket()?;
    let (keep, kept) = crossbeam_channel::bounded(QUEUE);
    let (wake_prober, woken) = crossbeam_channel::bounded(1);
    let max_files = rustix::process::getrlimit(rustix::process::Resource::Nofile).current.unwrap_or(u64::MAX);
    let (for_server, for_prober, for_reloads, keep_probe) =
        (shared.clone(), shared.clone(), shared.clone(), keep.clone());
    spawn("http", move || server.run(for_server, max_files))?;
    spawn("prober", move || prober::run(&for_prober, &woken, &keep_probe))?;
    spawn("reload", move || {
        for () in reloads {
            setup::reload(&sources, &for_reloads);
            let _ = wake_prober.try_send(());
        }
    })?;
    let for_textfile = shared.clone();
    spawn("textfile", move || textfile::run(&for_textfile))?;
    // It ends once the sampler and the prober have, with all that they sent on the disk.
    let history_writer = spawn("history", move || history_writer.run(&kept))?;
    sampler.run(first, &shared, keep);
    // A thread that a dead disk holds in the kernel keeps every descriptor open, so the port is given up first.
    let _ = rustix::net::shutdown(listener, rustix::net::Shutdown::Both);
    let _ = history_writer.join();
    log("stopped");
    Ok(Outcome::Done)
}
