//! The user's side: signals in, results and progress out.

use std::io::{self, BufWriter, Write};

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};

use crate::load::Stop;
use crate::model::secrets::mask;
use crate::render;
use crate::sys::signal;

const PROGRESS_STEPS: u64 = 1000;

/// A stop that Ctrl-C, SIGTERM or a hang-up requests.
pub fn stop_on_signals() -> Result<Stop> {
    let (stop, under_nohup) = (Stop::default(), signal::is_ignored(libc::SIGHUP));
    let handle = stop.clone();
    let mut first: Option<Instant> = None;
    let on_signal = move || {
        handle.request();
        // Signals often come in pairs, from `timeout` or a closing terminal. Only a later one means "at once".
        if first.get_or_insert_with(Instant::now).elapsed() >= Duration::from_secs(1) {
            std::process::exit(130);
        }
    };
    ctrlc::set_handler(on_signal).context("cannot handle signals")?;
    if under_nohup {
        signal::ignore(libc::SIGHUP);
    }
    // A write beyond `ulimit -f` then fails with an error that can be reported.
    signal::ignore(libc::SIGXFSZ);
    Ok(stop)
}

/// Writes to standard output, with colour only where it belongs. A reader that has gone away is no error.
pub fn print(contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    write_to(anstream::stdout().lock(), contents)
}

/// For when standard output is a wrapped command's.
pub fn print_aside(contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    write_to(anstream::stderr().lock(), contents)
}

fn write_to(stream: impl Write, contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(64 << 10, stream);
    match contents(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error).context("cannot write the output"),
        _ => Ok(()),
    }
}

/// Tells the user what is going on, on standard error.
pub fn note(text: &str) {
    let _ = io::stderr().write_all(render::paragraph(&mask(text)).as_bytes());
}

/// Says why iotoll is ending. With standard error closed there is nobody left to tell.
pub fn complain(message: &str) {
    let _ = writeln!(io::stderr(), "iotoll: {}", render::clean(&mask(message)));
}

/// Ends the process without unwinding, for when a thread is stuck in the kernel.
pub fn abort(message: &str, status: i32) -> ! {
    complain(message);
    std::process::exit(status)
}

/// Live lines on standard error, if that is a terminal. They are gone when this is dropped.
#[derive(Clone)]
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(wanted: bool) -> Self {
        let style = ProgressStyle::with_template("[{bar:24}] {percent:>3}%  {msg}").expect("the template is valid");
        let bar = if wanted { ProgressBar::new(PROGRESS_STEPS) } else { ProgressBar::hidden() };
        Self(bar.with_style(style.progress_chars("=> ")).with_finish(indicatif::ProgressFinish::AndClear))
    }

    pub fn note(&self, text: &str) {
        // Suspending draws the bar again, even before it has anything to say.
        if self.0.message().is_empty() { note(text) } else { self.0.suspend(|| note(text)) }
    }

    pub fn is_shown(&self) -> bool {
        !self.0.is_hidden()
    }

    pub fn show(&self, render::progress::State { done_share, text }: render::progress::State) {
        self.0.update(|bar| bar.set_pos((done_share.clamp(0.0, 1.0) * PROGRESS_STEPS as f64) as u64));
        let in_colour = anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never;
        self.0.set_message(if in_colour { text } else { anstream::adapter::strip_str(&text).to_string() });
    }
}
