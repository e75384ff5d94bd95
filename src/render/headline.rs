//! The cost of one load in words. Every view that states it takes the words from here.

use itertools::Itertools;

use super::format::{cut, percent, percent_bound, seconds, time_unit};
use crate::model::figures::Estimate;
use crate::model::report::{PointReport, Report, Toll};
use crate::model::units::{show_bytes, show_number};
use crate::model::work::{Runs, Victim};

fn time(seconds: f64) -> String {
    let (unit, factor) = time_unit(seconds);
    format!("{} {unit}", show_number(seconds * factor))
}

fn share(cores: Estimate) -> String {
    if cores.is_positive() { percent(cores) } else { format!("under {}", percent_bound(cores)) }
}

/// A command's cost is the CPU time of one run, and any other load's is a share of one CPU.
fn runs_of_command(point: &PointReport) -> Option<&Runs> {
    point.runs.as_ref().filter(|_| point.load.is_command())
}

/// The cost with its unit, or why it is unknown.
fn amount(point: &PointReport, toll: &Toll) -> Result<String, &'static str> {
    let runs = runs_of_command(point);
    let cost = runs.map_or(toll.headline(), |runs| runs.cpu_s).ok_or(match point.rounds {
        _ if point.runs.is_some() => "see the warnings",
        ..2 => "it takes two complete rounds",
        _ => "other work starved the hogs",
    })?;
    match (toll.at_least.filter(|_| !cost.is_positive()), runs) {
        (Some(cores), Some(runs)) => Ok(format!("at least {} of CPU", time(cores * runs.elapsed_s))),
        (Some(cores), None) => Ok(format!("at least {:.1}% of one CPU", cores * 100.0)),
        _ if !cost.is_positive() && point.foreign.disk_saturated => Err("other work kept the disk busy"),
        (_, Some(_)) => Ok(format!("{} of CPU", seconds(cost))),
        _ if cost.high < 0.0 => Err("the hogs counted faster beside the I/O than without it"),
        _ => Ok(format!("{} of one CPU", share(cost))),
    }
}

fn when_busy(report: &Report) -> &'static str {
    let has_hogs_everywhere = report.instrument.cpus.len() >= report.machine.online_cpu_count;
    if has_hogs_everywhere { "with every CPU busy" } else { "with the measured CPUs busy" }
}

/// Follows an amount. It is empty unless the cost is clearly less while some CPUs are idle.
fn other_case(report: &Report, point: &PointReport, toll: &Toll) -> String {
    let Some(idle) = toll.with_idle_cpus else { return String::new() };
    let cpu_s = runs_of_command(point).and(idle.cpu_s);
    let doubt = match idle.is_lower_bound {
        true if cpu_s.unwrap_or(idle.cores).is_positive() => "perhaps as little as ",
        true => "perhaps ",
        false => "",
    };
    let figure = cpu_s.map_or_else(|| share(idle.cores), seconds);
    format!(" {}, and {doubt}{figure} with some idle", when_busy(report))
}

/// The same, to follow a comparison of commands.
pub fn other_case_of_pair(report: &Report, pair: [usize; 2]) -> String {
    let idle_s = |point: usize| report.points[point].toll.as_ref()?.with_idle_cpus?.cpu_s;
    if pair.iter().all(|&point| idle_s(point).is_none()) {
        return String::new();
    }
    let figure = |point: usize| {
        let cpu_s = idle_s(point).or(report.points[point].runs.as_ref()?.cpu_s)?;
        Some(format!("{} for command {}", seconds(cpu_s), point + 1))
    };
    let figures = pair.into_iter().filter_map(figure).join(" and ");
    format!(" {}; with some idle, the cost may fall to {figures}", when_busy(report))
}

/// For where there is room for only one figure.
pub fn short(point: &PointReport, toll: &Toll) -> String {
    amount(point, toll).unwrap_or_else(|why| format!("unknown: {why}"))
}

/// To follow a label.
pub fn phrase(report: &Report, point: &PointReport, toll: &Toll) -> String {
    short(point, toll) + &other_case(report, point, toll)
}

/// Steal is in no figure of top's, so only the guest's part is set against that.
fn against_top(report: &Report, toll: &Toll) -> String {
    let has_steal = report.machine.virtual_machine && toll.parts.hypervisor.is_some_and(|steal| steal.is_positive());
    let which = if has_steal { "Without the hypervisor's part, that" } else { "That" };
    let times = toll.guest_over_shown.filter(|times| times.low > 1.0 && times.value >= 1.05);
    times.map_or(String::new(), |times| format!(" {which} is {:.1} times what top shows.", times.value))
}

fn of_stream(report: &Report, point: &PointReport, toll: &Toll) -> String {
    let amount = match amount(point, toll) {
        Ok(amount) => amount,
        Err(why) => return format!("True overhead is unknown: {why}."),
    };
    let remark = match toll.at_least {
        _ if toll.headline().is_some_and(|cores| cores.is_positive()) => against_top(report, toll),
        Some(_) => " The rest was lost in noise.".to_owned(),
        None => " That is too little to measure.".to_owned(),
    };
    format!("True overhead: this I/O takes {amount} from other work{}.{remark}", other_case(report, point, toll))
}

fn of_command(report: &Report, point: &PointReport) -> String {
    let name = cut(&point.name, 40);
    let Some(runs) = &point.runs else { return format!("`{name}` did not run to its end.") };
    let elapsed = time(runs.elapsed_s);
    let each = if runs.count > 1 { format!(" (the mean of {} runs)", runs.count) } else { String::new() };
    let timed = runs.time_user_s.zip(runs.time_system_s).map(|(user, system)| time(user + system));
    let timed = timed.map_or(String::new(), |timed| format!(" `time` shows {timed} of CPU."));
    let Some(toll) = &point.toll else { return format!("`{name}` ran for {elapsed}{each}, without hogs.{timed}") };
    let amount = amount(point, toll).unwrap_or_else(|_| "an unknown amount of CPU".to_owned());
    format!("`{name}` took {amount} in {elapsed}{each}{}.{timed}", other_case(report, point, toll))
}

pub fn victim_verdict(victim: &Victim) -> String {
    match victim.slower_share {
        None => "unknown: it takes two complete rounds".to_owned(),
        Some(share) if share.is_positive() => format!("took {} longer beside the I/O", percent(share)),
        Some(share) if share.high < 0.0 => format!("changed its time by {} beside the I/O", percent(share)),
        Some(share) => format!("was not measurably slower (under {})", percent_bound(share)),
    }
}

/// What a result of one point begins with.
pub fn sentence(report: &Report, point: &PointReport) -> String {
    match (&point.victim, &point.toll, point.io.bytes_per_s) {
        _ if point.load.is_command() => of_command(report, point),
        (Some(victim), ..) if victim.slower_share.is_some() => format!("The victim {}.", victim_verdict(victim)),
        (Some(victim), ..) => format!("The victim's slowdown is {}.", victim_verdict(victim)),
        (_, Some(toll), _) => of_stream(report, point, toll),
        (.., Some(rate)) => {
            format!("This I/O moves {}/s. Without hogs, its cost is not measured.", show_bytes(rate))
        }
        _ => "Nothing was measured.".to_owned(),
    }
}
