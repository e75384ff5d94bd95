//! The screen of `iotoll top`, as ratatui's cells, and its plain form.

mod controls;
mod cpus;
mod graph;
mod graphs;
mod help;
mod layout;
mod look;
mod opened;
mod owners;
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

fn draw_panels(canvas: &mut Canvas, panels: &Panels, scene: &Scene, controls: &mut Controls) {
    let look = canvas.look;
    let activity = &scene.latest.activity;
    canvas.frames(panels.all());
    graphs::cost(scene, look).draw(canvas, panels.cost);
    graphs::throughput(scene, look).draw(canvas, panels.throughput);
    panels.history.into_iter().for_each(|panel| graphs::cpu(scene, look).draw(canvas, panel));
    cpus::draw(canvas, panels.cpus, activity);

    let when_empty = match &activity.watch {
        None => scene.why_no_costs(),
        Some(_) if controls.filter.is_empty() => "No I/O in the last few seconds",
        Some(_) => "Nothing matches the filter",
    };
    let (mut owners, labels) =
        owners::table(activity.watch.as_ref(), controls.grouping(), &controls.filter, when_empty);
    owners.has_cursor = true;
    let mut draw = |subject, table: table::Table, panel| {
        let is_selected = controls.selected == subject;
        table.draw(canvas, panel, controls.order(subject), is_selected)
    };
    draw(Subject::Interrupts, tables::interrupts(scene), panels.interrupts);
    draw(Subject::Disks, tables::disks(scene), panels.disks);
    let pointed = draw(Subject::Owners, owners, panels.owners);
    controls.pointed = pointed.map(|row| labels[row].clone());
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
    match controls.opened.take() {
        Some(owner) => {
            opened::draw(&mut canvas, panels.systat, panels.body, &owner, controls);
            controls.opened = Some(owner);
        }
        None => draw_panels(&mut canvas, &panels, scene, controls),
    }
    systat::draw(&mut canvas, panels.systat, scene, controls.paused, bars);
    help::draw_keys(&mut canvas, panels.keys, scene.experiment.is_some(), controls);
    if controls.help {
        help::draw_window(&mut canvas);
    }
    canvas.finish()
}
