//! The terminal, while `top` has all of it.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crossterm::event::{self, Event, KeyCode, KeyEventKind, KeyModifiers};
use crossterm::{cursor, execute, terminal};
use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use crate::render::top::{self, Controls, Look, Scene};

/// Any program may set a size of 65535 × 65535, whose cells would not fit in memory.
const LARGEST: u16 = 1000;

static TAKEN: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    Key(KeyCode),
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
                (KeyCode::Char('c'), true) => Input::Quit,
                (KeyCode::Char('z'), true) => Input::Suspend,
                (code, false) => Input::Key(code),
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

/// The Linux console's fonts lack the graphs' blocks, and a VT100 or VT220 has no colours either.
fn look(variable: impl Fn(&str) -> Option<String>, wants_colour: bool) -> Look {
    let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().filter_map(&variable).find(|value| !value.is_empty());
    let is_utf8 = locale.is_some_and(|name| name.to_ascii_lowercase().replace('-', "").contains("utf8"));
    let name = variable("TERM").unwrap_or_default();
    let is_vt = name.strip_prefix("vt").is_some_and(|model| model.starts_with(|c: char| c.is_ascii_digit()));
    Look { unicode: is_utf8 && !is_vt && name != "linux", colour: wants_colour && !is_vt }
}

/// The terminal is restored when this is dropped, and before any thread's panic is printed.
pub struct Screen {
    look: Look,
    shown: Buffer,
}

impl Screen {
    pub fn open() -> io::Result<Self> {
        let print_panic = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            give_back();
            print_panic(panic);
            // Other threads would go on drawing.
            std::process::exit(101);
        }));
        let wants_colour = anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
        let screen = Self { look: look(|name| std::env::var(name).ok(), wants_colour), shown: Buffer::default() };
        take().map(|()| screen)
    }

    /// Returns when the process has been continued.
    pub fn suspend(&mut self) -> io::Result<()> {
        self.forget();
        give_back();
        signal_hook::low_level::emulate_default_handler(libc::SIGTSTP)?;
        take()
    }

    /// After a stop that could not be caught, the shell has put the terminal in its own mode.
    pub fn resume(&mut self) {
        self.forget();
        give_back();
        // If the terminal has gone, the next frame finds that out.
        let _ = take();
    }

    /// The next frame is drawn whole, since the terminal may no longer show the last one.
    pub fn forget(&mut self) {
        self.shown = Buffer::default();
    }

    /// Sends only the cells that changed. ratatui's `Terminal` would do so too, but it draws nothing where the size is
    /// 0 × 0, and panics when dropped after a hang-up.
    pub fn draw(&mut self, scene: &Scene, controls: &mut Controls) -> io::Result<()> {
        let (width, height) = or_usual(terminal::window_size().map(|size| (size.columns, size.rows))?);
        let next = top::screen(scene, controls, self.look, Rect::new(0, 0, width.min(LARGEST), height.min(LARGEST)));
        // One write for the whole frame, so that it does not flicker.
        let mut frame = Vec::new();
        let mut backend = CrosstermBackend::new(&mut frame);
        if self.shown.area != next.area {
            backend.clear()?;
            self.shown = Buffer::empty(next.area);
        }
        backend.draw(self.shown.diff_iter(&next))?;
        self.shown = next;
        io::stdout().write_all(&frame).and_then(|()| io::stdout().flush())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        give_back();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_locale_and_the_terminal_choose_the_look() {
        let found = |variables: &[(&str, &str)]| {
            let variable =
                |name: &str| variables.iter().find(|(own, _)| *own == name).map(|(_, value)| value.to_string());
            let Look { unicode, colour } = look(variable, true);
            (unicode, colour)
        };
        assert_eq!(found(&[("LANG", "en_GB.UTF-8"), ("LC_ALL", ""), ("TERM", "vte-256color")]), (true, true));
        assert_eq!(found(&[("LANG", "C"), ("LC_CTYPE", "C.utf8")]), (true, true));
        assert_eq!(found(&[("LANG", "en_GB.UTF-8"), ("LC_ALL", "C")]), (false, true));
        assert_eq!(found(&[]), (false, true));
        assert_eq!(found(&[("LANG", "C.UTF-8"), ("TERM", "linux")]), (false, true));
        assert_eq!(found(&[("LANG", "C.UTF-8"), ("TERM", "vt220")]), (false, false));
    }
}
