//! A helper process that starts the user's lines and adopts whatever they leave behind. So a line's whole tree can be
//! ended, even after iotoll has been killed.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, IsTerminal, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, parent_id};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use crossbeam_channel::{Receiver, RecvTimeoutError};
use rustix::process::Pid;
use serde::{Deserialize, Serialize};

use super::process::{self, Process};
use super::streams::{self, Input};
use super::tree::Tree;
use crate::load::Stop;
use crate::model::Cpu;
use crate::model::work::Exit;
use crate::sys::process::reaped_cpu_ns;

pub const SUBCOMMAND: &str = "__keeper";
/// Not iotoll's, so that `pkill -9 iotoll` leaves the keeper to do its work.
const NAME: &std::ffi::CStr = c"line-keeper";
/// The keeper's argument says which of its standard streams is the socket to iotoll.
const ON_INPUT: &str = "input";
const ON_OUTPUT: &str = "output";
/// How long a failed command's children may hold back the end of its standard error.
const COMPLAINT_WAIT: Duration = Duration::from_millis(200);

#[derive(Serialize, Deserialize)]
pub enum Order {
    /// It reads the keeper's input, and nothing of it may outlive it.
    Victim(String),
    /// It writes to the keeper's output. What it and earlier lines leave running, such as a server, is left alone.
    Prepare(Option<String>),
    /// It has no input, and only the end of its standard error is kept.
    Rival(Vec<OsString>),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Answer {
    pub exit: Exit,
    /// The CPU time of all that the keeper has reaped. /proc has it only to the tick.
    pub reaped_ns: u64,
    /// Why a rival failed, in its own words.
    pub complaint: Option<String>,
}

pub struct Keeper {
    helper: Child,
    /// The keeper ends the running line and itself when this closes.
    orders: UnixStream,
    answers: Receiver<Result<Answer, String>>,
}

impl Keeper {
    /// One whose lines read iotoll's standard input.
    pub fn with_input(cpus: &[Cpu]) -> Result<Self> {
        // Outside the terminal's process group, reading it would stop the line.
        let input = if io::stdin().is_terminal() { Stdio::null() } else { Stdio::inherit() };
        Self::spawn(cpus, |command, socket| command.arg(ON_OUTPUT).stdin(input).stdout(socket))
    }

    pub fn with_output(cpus: &[Cpu], output: Stdio) -> Result<Self> {
        Self::spawn(cpus, |command, socket| command.arg(ON_INPUT).stdin(socket).stdout(output))
    }

    fn spawn(cpus: &[Cpu], connect: impl FnOnce(&mut Command, OwnedFd) -> &mut Command) -> Result<Self> {
        let (orders, keepers_end) = UnixStream::pair()?;
        let mut command = crate::load::helper_command(SUBCOMMAND);
        connect(&mut command, keepers_end.into()).arg0(&*NAME.to_string_lossy()).process_group(0);
        let helper = process::spawn_on(&mut command, cpus).context("cannot start the command's keeper")?;
        let (deliver, answers) = crossbeam_channel::unbounded();
        let lines = BufReader::new(orders.try_clone()?).lines();
        let mut parsed = lines.map_while(|line| serde_json::from_str(&line.ok()?).ok());
        std::thread::Builder::new().spawn(move || parsed.try_for_each(|answer| deliver.send(answer).ok()))?;
        Ok(Self { helper, orders, answers })
    }

    pub fn pid(&self) -> i32 {
        Pid::from_child(&self.helper).as_raw_pid()
    }

    pub fn start(&mut self, order: &Order) -> Result<()> {
        send(&self.orders, order).context("the command's keeper was ended")
    }

    /// `None` while the line runs.
    pub fn wait(&self, stop: &Stop, timeout: Duration) -> Result<Option<Answer>> {
        match stop.receive(&self.answers, timeout)? {
            Ok(answer) => answer.map(Some).map_err(|error| anyhow!("cannot run the command: {error}")),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => bail!("the command's keeper was ended"),
        }
    }

    /// Runs the line of `--prepare`, if there is one, to its end.
    pub fn prepare(&mut self, line: Option<&str>, stop: &Stop) -> Result<Answer> {
        self.start(&Order::Prepare(line.map(str::to_owned)))?;
        let answer = self.wait(stop, Duration::MAX)?.context("--prepare did not end")?;
        stop.check()?;
        let (exit, line) = (answer.exit, line.unwrap_or_default());
        ensure!(exit.status == 0, "the command of --prepare {exit}; check that it works by itself: {line}");
        Ok(answer)
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        let _ = self.orders.shutdown(std::net::Shutdown::Both);
        let _ = self.helper.wait();
    }
}

fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    socket.write_all((serde_json::to_string(message)? + "\n").as_bytes())
}

fn shell(line: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.arg("-c").arg(line);
    command
}

/// The keeper's own side. No line begins while its lock is held, so none does once the tree is being ended.
struct Kept {
    tree: Tree,
    is_running: bool,
}

fn lock(kept: &Mutex<Kept>) -> MutexGuard<'_, Kept> {
    kept.lock().unwrap_or_else(PoisonError::into_inner)
}

fn run(command: &mut Command, kept: &Mutex<Kept>) -> Result<Exit> {
    let mut held = lock(kept);
    held.is_running = true;
    let process = Process::spawn(command, &crate::sys::sched::allowed_cpus()?)?;
    drop(held);
    process.reap()
}

/// Lines in `group`, which is iotoll's, can use the terminal, as sudo does, and Ctrl-Z stops them.
fn carry_out(order: Order, kept: &Mutex<Kept>, input: &mut Input, group: i32) -> Result<Answer> {
    let mut answer = Answer::default();
    match order {
        Order::Victim(line) => {
            input.rewind();
            let exit = run(shell(&line).stdout(streams::sink()?).process_group(0), kept)?;
            answer.exit =
                Exit { left_running: lock(kept).tree.end_all(), consumed_stdin: input.was_consumed(), ..exit };
        }
        Order::Prepare(line) => {
            lock(kept).tree.let_go();
            if let Some(line) = line {
                answer.exit = run(shell(&line).stdin(Stdio::null()).process_group(group), kept)?;
            }
            if answer.exit.status == 0 {
                lock(kept).tree.let_go();
            }
        }
        Order::Rival(words) => {
            let (program, arguments) = words.split_first().context("there is no command")?;
            let (stderr, complaint) = streams::last_lines()?;
            let mut command = Command::new(program);
            command.args(arguments).stdin(Stdio::null()).stdout(streams::sink()?).stderr(stderr);
            answer.exit = run(command.process_group(group), kept)?;
            // It holds the pipe's other end.
            drop(command);
            if answer.exit.status != 0 {
                answer.complaint = complaint.recv_timeout(COMPLAINT_WAIT).ok();
            }
        }
    }
    // A signal to the whole process group ends the shell first, and the rest of its tree is still to be ended.
    lock(kept).is_running = answer.exit.status != 0;
    Ok(Answer { reaped_ns: reaped_cpu_ns(), ..answer })
}

/// The keeper's main function.
pub fn serve(socket_on: &str) -> Result<()> {
    let _ = rustix::thread::set_name(NAME);
    let stream = match socket_on {
        ON_INPUT => io::stdin().as_fd().try_clone_to_owned()?,
        _ => io::stdout().as_fd().try_clone_to_owned()?,
    };
    let socket = UnixStream::from(stream);
    // The group has no id here if it was made outside this PID namespace. Lines then get one of their own.
    let group = procfs::process::Process::new(parent_id() as i32)?.stat()?.pgrp;
    let kept = Arc::new(Mutex::new(Kept { tree: Tree::new()?, is_running: false }));
    let (pass_on, orders) = std::sync::mpsc::channel();
    let lines = BufReader::new(socket.try_clone()?).lines();
    let also_kept = Arc::clone(&kept);
    std::thread::Builder::new().spawn(move || {
        let mut parsed = lines.map_while(|line| serde_json::from_str(&line.ok()?).ok());
        let _ = parsed.try_for_each(|order| pass_on.send(order));
        let mut kept = lock(&also_kept);
        if kept.is_running {
            kept.tree.end_all();
        }
        std::process::exit(0)
    })?;
    let mut input = Input::default();
    for order in orders {
        let answer = carry_out(order, &kept, &mut input, group).map_err(|error| format!("{error:#}"));
        let _ = send(&socket, &answer);
    }
    Ok(())
}
