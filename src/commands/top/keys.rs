//! What each key does.

use anyhow::{Context, Result};
use crossbeam_channel::Receiver;
use crossterm::event::KeyCode;

use super::lab::Lab;
use crate::model::activity::LiveLoad;
use crate::model::units::MIB;
use crate::render::top::Controls;

fn type_filter(key: KeyCode, controls: &mut Controls) {
    match key {
        KeyCode::Char(letter) => controls.filter.push(letter),
        KeyCode::Backspace => _ = controls.filter.pop(),
        KeyCode::Enter => controls.is_typing = false,
        KeyCode::Esc => controls.go_back(),
        _ => {}
    }
}

/// Returns what to tell the user. The outcome of a save comes later, through `saved`.
pub fn press(
    key: KeyCode,
    controls: &mut Controls,
    target: Option<(&mut Lab, &mut LiveLoad)>,
    saved: &mut Receiver<String>,
) -> Result<String> {
    if controls.is_typing {
        type_filter(key, controls);
        return Ok(String::new());
    }
    let closes_help = controls.help;
    controls.help = key == KeyCode::Char('?') && !controls.help;
    match key {
        KeyCode::Char('p' | ' ') => controls.paused ^= true,
        KeyCode::Enter | KeyCode::Esc if closes_help => {}
        KeyCode::Enter => controls.open(),
        KeyCode::Esc => controls.go_back(),
        KeyCode::Char('/') => controls.start_typing(),
        KeyCode::Char('g') => controls.regroup(),
        KeyCode::Tab => controls.select_table(1),
        KeyCode::BackTab => controls.select_table(-1),
        KeyCode::Left | KeyCode::Char('<') => controls.select_column(-1),
        KeyCode::Right | KeyCode::Char('>') => controls.select_column(1),
        KeyCode::Char('i') => controls.invert(),
        KeyCode::Up => controls.scroll(-1),
        KeyCode::Down => controls.scroll(1),
        KeyCode::Char(key @ ('r' | 'h' | 'b' | 'B' | 'd' | 'D' | 's')) => {
            let (lab, experiment) = target.context("that needs a target: iotoll top TARGET")?;
            if key == 's' {
                *saved = lab.save()?;
                return Ok("Saving".to_owned());
            }
            controls.paused = false;
            change(key, lab, experiment)?;
        }
        _ => {}
    }
    Ok(String::new())
}

/// A setting that cannot run leaves the old one in force.
fn change(key: char, lab: &mut Lab, experiment: &mut LiveLoad) -> Result<()> {
    let (before, workload) = (experiment.clone(), &mut experiment.workload);
    match key {
        'r' => experiment.reads ^= true,
        'h' => experiment.hogs ^= true,
        'b' => workload.bs = (workload.bs / 2).max(512),
        'B' => workload.bs = (workload.bs * 2).min(workload.bs.max(16 * MIB)),
        'd' => workload.iodepth = (workload.iodepth / 2).max(1),
        _ => workload.iodepth = (workload.iodepth * 2).min(workload.iodepth.max(256)),
    }
    lab.restart(experiment).inspect_err(|_| {
        *experiment = before;
        if lab.restart(experiment).is_err() {
            (experiment.reads, experiment.hogs) = (false, false);
        }
    })
}
