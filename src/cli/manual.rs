//! Man pages and completions, generated from the flags.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use clap::{Command, CommandFactory};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};
use rustix::fs::OFlags;

use super::Cli;
use crate::paths::Directory;

/// What the flags cannot say: a title, then terms and their meanings.
const SECTIONS: [(&str, &[(&str, &str)]); 4] = [
    (
        "Examples",
        &[
            ("iotoll", "What reading this disk costs, with a scratch file."),
            ("iotoll /dev/nvme0n1 --rw randread --bs 4k --iodepth 32", "Small random reads from a whole device."),
            ("sudo iotoll watch --by file", "What running I/O costs, for each file."),
            ("iotoll versus 'cat big' 'dd if=big bs=1M'", "Which of two commands is cheaper."),
            ("iotoll /data --rate-iops 500 --precision 1 --save a.json", "A fixed rate, to within 1% of a CPU."),
        ],
    ),
    (
        "Units",
        &[
            ("SIZE", "Binary in every spelling: 4k, 4K, 4KiB, 4kb and 4096 are the same."),
            ("TIME", "10, 10s, 500ms or 2m. A bare number is in seconds."),
        ],
    ),
    (
        "Exit status",
        &[
            ("0", "Done."),
            ("1", "Failed."),
            ("2", "Wrong usage."),
            ("3", "A self-test or a limit was not met."),
            ("4", "Too noisy to decide."),
            ("130", "Interrupted, after printing what had been measured."),
            ("125-127", "The own failures of run, which otherwise exits as its command did."),
        ],
    ),
    (
        "Environment",
        &[("NO_COLOR", "Turns colour off."), ("TMPDIR", "A place for the scratch file, when . will not do.")],
    ),
];

pub fn after_help() -> String {
    let entry = |(term, meaning): &(&str, &str)| match term.len() {
        ..10 => format!("  {term:<10}{meaning}\n"),
        _ => format!("  {term}\n{:12}{meaning}\n", ""),
    };
    SECTIONS.map(|(title, entries)| format!("{title}:\n{}", entries.iter().map(entry).collect::<String>())).join("\n")
}

pub fn print_completions(shell: clap_complete::Shell) -> Result<()> {
    // The generator panics on a closed pipe, so it gets a buffer.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "iotoll", &mut script);
    crate::commands::print(|out| out.write_all(&script))
}

fn write_page(command: &Command, is_top: bool, out: &mut dyn Write) -> io::Result<()> {
    let source = concat!("iotoll ", env!("CARGO_PKG_VERSION"));
    let page = Man::new(command.clone().after_long_help(None)).source(source).manual("iotoll manual");
    page.render(out)?;
    let mut roff = Roff::new();
    for (title, entries) in SECTIONS.iter().filter(|_| is_top) {
        roff.control("SH", [title.to_uppercase().as_str()]);
        for (term, meaning) in *entries {
            roff.control("TP", []).text([bold(*term)]).text([roman(*meaning)]);
        }
    }
    let related = if is_top { "fio(1), iostat(1), mpstat(1)" } else { "iotoll(1)" };
    roff.control("SH", ["SEE ALSO"]).text([roman(related)]).to_writer(out)
}

fn write_tree(command: &Command, is_top: bool, directory: &Directory) -> io::Result<()> {
    let name = Man::new(command.clone()).get_filename();
    write_page(command, is_top, &mut directory.file(name, OFlags::WRONLY | OFlags::CREATE | OFlags::TRUNC, 0o666)?)?;
    let mut shown = command.get_subcommands().filter(|command| !command.is_hide_set());
    shown.try_for_each(|command| write_tree(command, false, directory))
}

pub fn write_pages(directory: &Path) -> Result<()> {
    let mut command = Cli::command().disable_help_subcommand(true);
    command.build();
    let written = Directory::create(directory, 0o777).and_then(|made| write_tree(&command, true, &made));
    written.with_context(|| format!("cannot write the man pages to {}", directory.display()))
}
