//! The line of keys at the bottom, and the help window.

use ratatui::layout::{Margin, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Clear, Widget};

use super::controls::Controls;
use super::look::{Canvas, NOTICE, STRONG, colour_of};

const KEYS: [(&str, &str); 15] = [
    ("q, Ctrl-C", "quit"),
    ("p, space", "pause the display; sampling goes on"),
    ("Tab", "select the next table"),
    ("<, >, Left, Right", "sort it by another column"),
    ("i, Up, Down", "invert its order; move in it"),
    ("Enter, Esc", "open an owner's files and threads; go back"),
    ("/, g", "filter the owners by name; group them another way"),
    ("", ""),
    ("With a TARGET:", ""),
    ("r", "start or stop the reads"),
    ("h", "start or stop the hogs. With both on, the reads"),
    ("", "take turns with quiet, and the true cost appears"),
    ("b, B", "halve or double the block size"),
    ("d, D", "halve or double the queue depth"),
    ("s", "save the result so far"),
];
const SYMBOLS: [(&str, &[(char, &str)]); 3] = [
    ("The CPUs' bars:", &[('=', "Sys"), ('+', "Intr"), ('>', "User"), ('-', "Nice"), ('#', "steal")]),
    ("The true bar:", &[('=', "I/O threads"), ('+', "interrupts"), ('*', "other threads")]),
    ("", &[('#', "hypervisor"), ('~', "slowdown"), ('?', "unexplained")]),
];

/// A message takes the place of the keys until the next one is pressed.
pub fn draw_keys(canvas: &mut Canvas, area: Rect, has_target: bool, controls: &Controls) {
    // A character in the last cell makes some terminals scroll.
    let width = usize::from(area.width - 1);
    let message = match &controls.filter {
        filter if controls.is_typing => &format!(" /{filter}_   Enter keeps it, Esc clears it"),
        filter if controls.message.is_empty() && controls.opened.is_none() && !filter.is_empty() => {
            &format!(" Only owners that match /{filter}   Esc shows all")
        }
        _ => &controls.message,
    };
    if !message.is_empty() {
        return canvas.lines(area, [Span::styled(canvas.look.fit(message, width), NOTICE).into()]);
    }
    let of_target = [("r", "reads"), ("h", "hogs"), ("b/B", "size"), ("d/D", "depth"), ("s", "save")];
    let of_tables: &[_] = match controls.opened {
        Some(_) => &[("Esc", "back"), ("Tab", "table"), ("</>", "sort")],
        None => &[("Enter", "open"), ("/", "filter"), ("g", "group"), ("Tab", "table"), ("</>", "sort")],
    };
    let line = |with_tables: bool| {
        let keys = of_target.iter().filter(|_| has_target).chain(of_tables.iter().filter(|_| with_tables));
        let keys = keys.chain(&[("p", "pause"), ("?", "help"), ("q", "quit")]);
        Line::from_iter(
            keys.flat_map(|(key, action)| [Span::styled(format!(" {key}"), STRONG), format!(" {action} ").into()]),
        )
    };
    canvas.lines(area, [line(line(true).width() <= width)]);
}

pub fn draw_window(canvas: &mut Canvas) {
    let label = |text: &str| Span::styled(format!("{text:<19}"), STRONG);
    let mut lines = Vec::from_iter(KEYS.map(|(keys, action)| Line::from_iter([label(keys), action.into()])));
    lines.push(Line::default());
    lines.extend(SYMBOLS.map(|(name, symbols)| {
        let parts = symbols.iter().map(|&(symbol, part)| Span::styled(format!("{symbol} {part}  "), colour_of(symbol)));
        Line::from_iter([label(name)].into_iter().chain(parts))
    }));
    let (screen, width, height) = (canvas.buffer.area, 72, lines.len() as u16 + 2);
    let window = Rect::new((screen.width - width) / 2, (screen.height - height) / 2 + 1, width, height);
    Clear.render(window, &mut canvas.buffer);
    canvas.frames([window]);
    canvas.title(window, "Help", "any key closes it");
    canvas.lines(window.inner(Margin::new(2, 1)), lines);
}
