//! The screen of `iotoll top`, as ratatui's cells, and its plain form.

mod controls;
mod cpus;
mod graph;
mod graphs;
mod help;
mod layout;
mod look;
mod scene;
mod systat;
mod table;
mod tables;
#[cfg(test)]
mod tests;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::widgets::{Paragraph, Widget, Wrap};

pub use self::controls::Controls;
use self::controls::Subject;
use self::layout::{Needs, Panels};
use self::look::Canvas;
pub use self::look::Look;
pub use self::scene::{HISTORY, Interval, Scene};
use super::bar::{self, Bar, RULER};
use crate::model::activity::Activity;

/// The three classic lines.
pub fn classic(activity: &Activity) -> [String; 3] {
    match &activity.cpu {
        Some(split) => [bar::figures(split), RULER.to_owned(), Bar::systat(split).painted()],
        None => ["no CPU times".to_owned(), RULER.to_owned(), String::new()],
    }
}

/// A table that is scrolled past its end is moved back, in `controls`.
pub fn screen(scene: &Scene, controls: &mut Controls, look: Look, area: Rect) -> Buffer {
    let mut canvas = Canvas { buffer: Buffer::empty(area), look };
    if area.width < 80 || area.height < 24 {
        let text = format!("iotoll top needs 80x24, and has {}x{}. q quits.", area.width, area.height);
        Paragraph::new(text).wrap(Wrap { trim: true }).render(area, &mut canvas.buffer);
        return canvas.buffer;
    }
    let (activity, bars) = (&scene.latest.activity, systat::lines(scene, look, area));
    let panels = Panels::new(area, &Needs { bars: bars.len(), cpus: activity.cpus.len(), disks: activity.disks.len() });
    canvas.frames(panels.all());
    systat::draw(&mut canvas, panels.systat, scene, controls.paused, bars);
    graphs::cost(scene, look).draw(&mut canvas, panels.cost);
    graphs::throughput(scene, look).draw(&mut canvas, panels.throughput);
    panels.history.into_iter().for_each(|panel| graphs::cpu(scene, look).draw(&mut canvas, panel));
    cpus::draw(&mut canvas, panels.cpus, activity);
    for (subject, table, panel) in [
        (Subject::Interrupts, tables::interrupts(scene), panels.interrupts),
        (Subject::Disks, tables::disks(scene), panels.disks),
        (Subject::Owners, tables::owners(scene), panels.owners),
    ] {
        let is_selected = controls.selected == subject;
        table.draw(&mut canvas, panel, controls.order(subject), is_selected);
    }
    help::draw_keys(&mut canvas, panels.keys, scene.experiment.is_some(), &controls.message);
    if controls.help {
        help::draw_window(&mut canvas);
    }
    canvas.finish()
}
