//! The full screen. Sampling, keys and signals each have a thread, so a slow terminal delays only the drawing.

use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result};
use crossbeam_channel::{Receiver, never, select};
use crossterm::event::KeyCode;
use libc::{SIGALRM, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2};

use super::hog_time::HogTime;
use super::lab::Lab;
use super::{Top, feed, keys};
use crate::analysis::watch::of_row;
use crate::load::Stop;
use crate::render::top::{Controls, Scene};
use crate::tui::{self, Input, Screen};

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

fn draw(screen: &mut Screen, scene: &Scene, controls: &mut Controls) -> std::io::Result<()> {
    if let Some(opened) = &mut controls.opened {
        opened.watch = scene.seen().map(|(seen, method)| of_row::summarise(seen, method, opened.by, &opened.label));
    }
    screen.draw(scene, controls)
}

pub fn run(mut top: Top) -> Result<()> {
    let (stop, hog_time) = (Stop::default(), HogTime::default());
    let (send, inputs) = listen(stop.clone())?;
    let opened =
        top.stream.take().map(|stream| Lab::open(stream, top.save.take(), hog_time.clone(), &stop)).transpose();
    let Some(opened) = stop.check().is_ok().then_some(opened) else { return Ok(()) };
    let (mut lab, experiment) = opened?.unzip();
    let (mut intervals, has_hogs) = feed::start(&top, hog_time, stop)?;
    let mut screen = Screen::open().context("cannot use this terminal; try --plain")?;
    std::thread::Builder::new().spawn(move || {
        std::iter::repeat_with(tui::next_input)
            .map_while(|input| send.send(input).ok().filter(|()| input != Input::Quit))
            .count()
    })?;
    let (mut scene, mut controls) = (Scene::new(experiment), Controls::default());
    let (mut frozen, mut saved, mut has_changed) = (None, never(), true);
    loop {
        has_hogs.store(scene.experiment.as_ref().is_some_and(|experiment| experiment.hogs), Relaxed);
        // When behind, catch up before drawing. A terminal that has hung up is a way to quit.
        if intervals.is_empty()
            && std::mem::take(&mut has_changed)
            && draw(&mut screen, frozen.as_ref().unwrap_or(&scene), &mut controls).is_err()
        {
            return Ok(());
        }
        has_changed |= select! {
            recv(inputs) -> input => {
                match input.unwrap_or(Input::Quit) {
                    Input::Quit => return Ok(()),
                    Input::Key(KeyCode::Char('q')) if !controls.is_typing => return Ok(()),
                    Input::Redraw => screen.forget(),
                    Input::Suspend => screen.suspend()?,
                    Input::Resume => screen.resume(),
                    Input::Key(key) => {
                        let told = keys::press(key, &mut controls, lab.as_mut().zip(scene.experiment.as_mut()), &mut saved);
                        controls.message = told.unwrap_or_else(|error| format!("{error:#}"));
                        frozen = controls.paused.then(|| frozen.unwrap_or_else(|| scene.clone()));
                    }
                }
                true
            }
            recv(saved) -> told => {
                (controls.message, saved) = (told.unwrap_or_default(), never());
                true
            }
            recv(intervals) -> interval => {
                match interval {
                    Ok(interval) => scene.push(interval),
                    Err(_) if top.replay.is_empty() => return Ok(()),
                    Err(_) => (intervals, controls.message) = (never(), "The replay has ended. q quits.".to_owned()),
                }
                true
            }
            recv(lab.as_ref().map_or_else(never, Lab::samples)) -> samples => {
                let Some((lab, experiment)) = lab.as_mut().zip(scene.experiment.as_mut()) else { continue };
                match samples {
                    // Only the end of a round changes the result.
                    Ok(samples) => {
                        let ends_round = samples.iter().any(|sample| sample.ends_round);
                        samples.into_iter().for_each(|sample| lab.take_in(sample, experiment));
                        ends_round && experiment.reads && experiment.hogs
                    }
                    Err(_) => {
                        (experiment.reads, experiment.hogs) = (false, false);
                        controls.message = lab.halt().map_or_else(|error| format!("{error:#}"), |()| "The run has ended.".to_owned());
                        true
                    }
                }
            }
        };
    }
}
