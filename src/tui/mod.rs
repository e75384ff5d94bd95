//! The terminal, while `top` has all of it.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crossterm::event::{self, Event, KeyCode, KeyEventKind, KeyModifiers};
use crossterm::{cursor, execute, queue, terminal};

use crate::model::View;
use crate::render;

static TAKEN: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    Key(char),
    Redraw,
    Suspend,
    Resume,
    Quit,
}

/// Waits for the user. In raw mode Ctrl-C and Ctrl-Z are keys, not signals.
pub fn next_input() -> Input {
    match event::read() {
        Ok(Event::Key(key)) if key.kind == KeyEventKind::Press => {
            match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
                (KeyCode::Char('c'), true) | (KeyCode::Char('q'), false) => Input::Quit,
                (KeyCode::Char('z'), true) => Input::Suspend,
                (KeyCode::Char(character), false) => Input::Key(character),
                _ => Input::Redraw,
            }
        }
        Ok(_) => Input::Redraw,
        Err(_) => Input::Quit,
    }
}

fn take() -> io::Result<()> {
    TAKEN.store(true, Relaxed);
    terminal::enable_raw_mode()?;
    execute!(io::stdout(), terminal::EnterAlternateScreen, cursor::Hide)
}

fn give_back() {
    if TAKEN.swap(false, Relaxed) {
        let _ = execute!(io::stdout(), cursor::Show, terminal::LeaveAlternateScreen);
        let _ = terminal::disable_raw_mode();
    }
}

/// A serial line or a new pseudo-terminal reports no size.
fn or_usual((width, height): (u16, u16)) -> (u16, u16) {
    (if width == 0 { 80 } else { width }, if height == 0 { 24 } else { height })
}

/// The terminal is restored when this is dropped, and before any thread's panic is printed.
pub struct Screen(());

impl Screen {
    pub fn open() -> io::Result<Self> {
        let print_panic = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            give_back();
            print_panic(panic);
            // Other threads would go on drawing.
            std::process::exit(101);
        }));
        let screen = Self(());
        take().map(|()| screen)
    }

    /// Returns when the process has been continued.
    pub fn suspend(&self) -> io::Result<()> {
        give_back();
        signal_hook::low_level::emulate_default_handler(libc::SIGTSTP)?;
        take()
    }

    /// After a stop that could not be caught, the shell has put the terminal in its own mode.
    pub fn resume(&self) {
        give_back();
        // If the terminal has gone, the next frame finds that out.
        let _ = take();
    }

    pub fn draw(&self, view: &View) -> io::Result<()> {
        let (width, height) = or_usual(terminal::window_size().map(|size| (size.columns, size.rows))?);
        let in_colour = anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
        // One write for the whole frame, so that it does not flicker.
        let mut frame = Vec::new();
        for (row, line) in (0..).zip(render::top::screen(view, width.into(), height.into())) {
            queue!(frame, cursor::MoveTo(0, row), terminal::Clear(terminal::ClearType::CurrentLine))?;
            frame.extend(if in_colour { line } else { anstream::adapter::strip_str(&line).to_string() }.as_bytes());
        }
        queue!(frame, terminal::Clear(terminal::ClearType::FromCursorDown))?;
        io::stdout().write_all(&frame).and_then(|()| io::stdout().flush())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        give_back();
    }
}
