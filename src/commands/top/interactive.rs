//! The full screen. Sampling, keys and signals each have a thread, so a slow terminal delays only the drawing.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, Result};
use crossbeam_channel::{Receiver, never, select};
use libc::{SIGALRM, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2};

use super::Top;
use super::lab::Lab;
use super::source::Source;
use crate::load::Stop;
use crate::model::units::MIB;
use crate::model::{Activity, View};
use crate::tui::{self, Input, Screen};

const HISTORY: usize = 1000;

fn listen(stop: Stop) -> Result<(crossbeam_channel::Sender<Input>, Receiver<Input>)> {
    let (send, inputs) = crossbeam_channel::unbounded();
    // Any of these would otherwise end the process with the terminal still taken.
    let fatal = [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM];
    let wanted = fatal.into_iter().chain([SIGTSTP, SIGCONT]);
    let (mut signals, from_signals) = (signal_hook::iterator::Signals::new(wanted)?, send.clone());
    std::thread::Builder::new().spawn(move || {
        for signal in signals.forever() {
            let _ = from_signals.send(match signal {
                SIGTSTP => Input::Suspend,
                SIGCONT => Input::Resume,
                _ => {
                    stop.request();
                    Input::Quit
                }
            });
        }
    })?;
    Ok((send, inputs))
}

fn sample(top: &Top, stop: Stop) -> Result<(Receiver<Activity>, Arc<AtomicBool>)> {
    let source = Source::new(top, false, stop)?;
    let (has_hogs, mut source) = (source.has_hogs.clone(), source.take(top.count.unwrap_or(u64::MAX) as usize));
    let (send, activities) = crossbeam_channel::bounded(HISTORY);
    std::thread::Builder::new().spawn(move || source.by_ref().for_each(|activity| _ = send.try_send(activity)))?;
    Ok((activities, has_hogs))
}

/// Returns what to tell the user.
fn press(key: char, view: &mut View, lab: Option<&mut Lab>, saved: &mut Receiver<String>) -> Result<String> {
    view.help = key == '?' && !view.help;
    view.paused ^= matches!(key, 'p' | ' ');
    if !"rhbBdDs".contains(key) {
        return Ok(String::new());
    }
    let (lab, experiment) = lab.zip(view.experiment.as_mut()).context("that needs a target: iotoll top TARGET")?;
    let (before, workload) = (experiment.clone(), &mut experiment.workload);
    match key {
        'r' => experiment.reads ^= true,
        'h' => experiment.hogs ^= true,
        'b' => workload.bs = (workload.bs / 2).max(512),
        'B' => workload.bs = (workload.bs * 2).min(workload.bs.max(16 * MIB)),
        'd' => workload.iodepth = (workload.iodepth / 2).max(1),
        'D' => workload.iodepth = (workload.iodepth * 2).min(workload.iodepth.max(256)),
        _ => return lab.save().map(|told| *saved = told).map(|()| "Saving".to_owned()),
    }
    view.paused = false;
    // A setting that cannot run leaves the old one in force.
    lab.restart(experiment).map(|()| String::new()).inspect_err(|_| {
        *experiment = before;
        if lab.restart(experiment).is_err() {
            (experiment.reads, experiment.hogs) = (false, false);
        }
    })
}

pub fn run(mut top: Top) -> Result<()> {
    let stop = Stop::default();
    let (send, inputs) = listen(stop.clone())?;
    let opened = top.stream.take().map(|stream| Lab::open(stream, top.save.take(), &stop)).transpose();
    let Some(opened) = stop.check().is_ok().then_some(opened) else { return Ok(()) };
    let (mut lab, experiment) = opened?.unzip();
    let (mut activities, has_hogs) = sample(&top, stop)?;
    let screen = Screen::open().context("cannot use this terminal; try --plain")?;
    std::thread::Builder::new().spawn(move || {
        std::iter::repeat_with(tui::next_input)
            .map_while(|input| send.send(input).ok().filter(|()| input != Input::Quit))
            .count()
    })?;
    let (mut view, mut frozen, mut saved) = (View { experiment, ..View::default() }, None, never());
    loop {
        has_hogs.store(view.experiment.as_ref().is_some_and(|experiment| experiment.hogs), Relaxed);
        // A terminal that has hung up is a way to quit. And when behind, catch up before drawing.
        if activities.is_empty() && screen.draw(frozen.as_ref().unwrap_or(&view)).is_err() {
            return Ok(());
        }
        select! {
            recv(inputs) -> input => match input.unwrap_or(Input::Quit) {
                Input::Quit => return Ok(()),
                Input::Redraw => {}
                Input::Suspend => screen.suspend()?,
                Input::Resume => screen.resume(),
                Input::Key(key) => {
                    view.message = press(key, &mut view, lab.as_mut(), &mut saved).unwrap_or_else(|error| format!("{error:#}"));
                    frozen = view.paused.then(|| view.clone());
                }
            },
            recv(saved) -> told => {
                (view.message, saved) = (told.unwrap_or_default(), never());
                frozen = frozen.map(|frozen| View { message: view.message.clone(), ..frozen });
            }
            recv(activities) -> activity => match activity {
                Ok(activity) => {
                    view.history.drain(..view.history.len().saturating_sub(HISTORY));
                    view.history.push(activity.cpu);
                    view.activity = activity;
                }
                Err(_) if top.replay.is_empty() => return Ok(()),
                Err(_) => (activities, view.message) = (never(), "The replay has ended. q quits.".to_owned()),
            },
            recv(lab.as_ref().map_or_else(never, Lab::samples)) -> sample => {
                let Some((lab, experiment)) = lab.as_mut().zip(view.experiment.as_mut()) else { continue };
                match sample {
                    Ok(samples) => samples.into_iter().for_each(|sample| lab.take_in(sample, experiment)),
                    Err(_) => {
                        (experiment.reads, experiment.hogs) = (false, false);
                        view.message = lab.halt().map_or_else(|error| format!("{error:#}"), |()| "The run has ended.".to_owned());
                    }
                }
            }
        }
    }
}
