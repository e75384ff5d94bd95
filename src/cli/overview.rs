//! The start of `iotoll --help`: three questions, and then the other commands in groups, which clap cannot make.

use clap::Command;

/// Each has the commands that answer it, and how each is typed.
const QUESTIONS: [(&str, &[(&str, &str)]); 3] = [
    ("What does this disk's I/O cost?", &[("measure", "iotoll [TARGET]")]),
    ("What is my machine's I/O costing, and why?", &[("watch", "sudo iotoll watch")]),
    ("Which way is cheaper?", &[("run", "iotoll run -- COMMAND"), ("versus", "iotoll versus 'COMMAND' 'COMMAND'")]),
];

const GROUPS: [(&str, &[&str]); 4] = [
    ("Other workloads", &["sweep", "job", "fs", "latency"]),
    ("Monitoring", &["top", "daemon", "history"]),
    ("Saved results", &["report", "compare"]),
    ("Setting up", &["doctor", "selftest", "completions"]),
];

const USAGE: &str = "iotoll [measure] [OPTIONS] [TARGET]\n       iotoll <COMMAND> [OPTIONS]";
const TEMPLATE: &str = "{about-with-newline}\n{before-help}{usage-heading} {usage}\n\n{all-args}{after-help}";

fn text(command: &Command) -> String {
    let heading = command.get_styles().get_header();
    let about = |name| command.find_subcommand(name).and_then(Command::get_about).cloned().unwrap_or_default();
    let mut lines = Vec::new();
    for (question, answers) in QUESTIONS {
        lines.push(format!("{heading}{question}{heading:#}"));
        lines.extend(answers.iter().map(|(_, typed)| format!("  {typed}")));
    }
    for (title, names) in GROUPS {
        lines.push(format!("\n{heading}{title}:{heading:#}"));
        lines.extend(names.iter().map(|name| format!("  {name:<13}{}", about(name))));
    }
    lines.push("\nEach command has its own --help. The options below are those of plain iotoll.".to_owned());
    lines.join("\n")
}

/// It hides clap's own list of commands, so the man pages and completions must be made without it.
pub fn lead(command: Command) -> Command {
    let overview = text(&command);
    command.before_help(overview).override_usage(USAGE).help_template(TEMPLATE).mut_subcommands(|it| it.hide(true))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;
    use itertools::Itertools;

    use super::*;
    use crate::cli::Cli;

    #[test]
    fn every_command_is_listed_once() {
        let answers = QUESTIONS.iter().flat_map(|(_, answers)| *answers).map(|&(name, _)| name);
        let listed = answers.chain(GROUPS.iter().flat_map(|(_, names)| *names).copied());
        let command = Cli::command();
        let all = command.get_subcommands().filter(|it| !it.is_hide_set()).map(Command::get_name);
        assert_eq!(listed.sorted().collect_vec(), all.sorted().collect_vec());
    }

    #[test]
    fn the_help_begins_with_the_questions() {
        let help = lead(Cli::command()).render_help().to_string();
        let (overview, _) = help.split_once("Arguments:").unwrap();
        insta::assert_snapshot!(overview);
        assert!(overview.lines().all(|line| line.len() <= 80), "{overview}");
    }
}
