//! The sentence that a result begins with.

use crate::model::units::{show_bytes, show_number};
use crate::model::{Estimate, PointReport, Report, Runs, Toll};
use crate::render::format::{cut, percent, percent_bound, seconds, time_unit};
use crate::render::{ledger, measure};

fn time(seconds: f64) -> String {
    let (unit, factor) = time_unit(seconds);
    format!("{} {unit}", show_number(seconds * factor))
}

/// Steal is in no figure of top's, so only the guest's part is set against that.
fn against_top(report: &Report, toll: &Toll) -> String {
    let has_steal = report.machine.virtual_machine && toll.parts.hypervisor.is_some_and(|steal| steal.is_positive());
    let which = if has_steal { "Without the hypervisor's part, that" } else { "That" };
    let times = toll.guest_over_shown.filter(|times| times.low > 1.0 && times.value >= 1.05);
    times.map_or(String::new(), |times| format!(" {which} is {:.1} times what top shows.", times.value))
}

fn of_stream(report: &Report, point: &PointReport, toll: &Toll) -> String {
    let takes = |amount: String| format!("True overhead: this I/O takes {amount} of one CPU from other work.");
    let unknown = |why: &str| format!("True overhead is unknown: {why}.");
    match (toll.headline(), toll.at_least) {
        (None, _) => unknown(ledger::why_unknown(point)),
        (Some(cores), _) if cores.is_positive() => takes(percent(cores)) + &against_top(report, toll),
        (_, Some(least)) => takes(format!("at least {:.1}%", least * 100.0)) + " The rest was lost in noise.",
        _ if point.foreign.disk_saturated => unknown("other work kept the disk busy"),
        (Some(cores), _) if cores.high < 0.0 => unknown("the hogs counted faster beside the I/O than without it"),
        (Some(cores), _) => takes(format!("under {}", percent_bound(cores))) + " That is too little to measure.",
    }
}

fn of_command(point: &PointReport, runs: &Runs) -> String {
    let (name, elapsed) = (cut(&point.name, 40), time(runs.elapsed_s));
    let each = if runs.count > 1 { format!(", as the mean of {} runs", runs.count) } else { String::new() };
    let timed = runs.time_user_s.zip(runs.time_system_s).map(|(user, system)| time(user + system));
    let timed = timed.map_or(String::new(), |timed| format!(" `time` shows {timed} of CPU."));
    let least_s = point.toll.as_ref().and_then(|toll| toll.at_least).map(|cores| cores * runs.elapsed_s);
    let cost = match (runs.cpu_s.filter(Estimate::is_positive), least_s, runs.cpu_s) {
        (Some(cpu_s), ..) => seconds(cpu_s),
        (_, Some(least_s), _) => format!("at least {}", time(least_s)),
        (.., Some(cpu_s)) if !point.foreign.disk_saturated => seconds(cpu_s),
        _ if point.toll.is_none() => return format!("`{name}` ran for {elapsed}{each}, without hogs.{timed}"),
        _ => "an unknown amount".to_owned(),
    };
    format!("`{name}` took {cost} of CPU in {elapsed}{each}.{timed}")
}

pub fn of(report: &Report, point: &PointReport) -> String {
    match (&point.runs, &point.victim, &point.toll, point.io.bytes_per_s) {
        (Some(runs), ..) => of_command(point, runs),
        _ if point.load.is_command() => format!("`{}` did not run to its end.", cut(&point.name, 40)),
        (_, Some(victim), ..) if victim.slower_share.is_some() => {
            format!("The victim {}.", measure::victim_verdict(victim))
        }
        (_, Some(victim), ..) => format!("The victim's slowdown is {}.", measure::victim_verdict(victim)),
        (_, _, Some(toll), _) => of_stream(report, point, toll),
        (.., Some(rate)) => {
            format!("This I/O moves {}/s. Without hogs, its overhead is not measured.", show_bytes(rate))
        }
        _ => "Nothing was measured.".to_owned(),
    }
}
