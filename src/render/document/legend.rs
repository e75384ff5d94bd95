//! How a pen reaches a page's styles, and the key to a picture's pens.

use maud::{Markup, html};

use crate::render::palette::Pen;

/// For the `style` attribute of whatever the pen draws.
pub fn style(Pen { colour, dash }: Pen) -> String {
    if dash == 0 { format!("--colour:{colour}") } else { format!("--colour:{colour};--dash:{dash}px") }
}

pub fn draw<'a>(entries: impl Iterator<Item = (&'a str, Pen)>) -> Markup {
    html! {
        p.legend {
            @for (name, pen) in entries.filter(|(name, _)| !name.is_empty()) { span { i style=(style(pen)) {} (name) } " " }
        }
    }
}
