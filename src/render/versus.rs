//! Commands against each other.

use itertools::Itertools;

use super::document::{Block, Document, Table};
use super::format::{PLAIN, count, cut, or_dash, seconds, time_unit};
use super::{headline, parts};
use crate::model::choice::{PartChange, Ranking, Versus};
use crate::model::figures::{Estimate, Verdict};
use crate::model::report::Report;
use crate::model::units::show_number;
use crate::model::warning::Severity;

/// Where commands are too long, the words that they all begin with are left out.
fn shortened(report: &Report, point: usize, width: usize) -> String {
    let (own, names) = (&report.points[point].name, || report.points.iter().map(|point| &point.name));
    let starts = own.match_indices(' ').map(|(at, _)| &own[..=at]);
    let shared = starts.take_while(|start| names().all(|name| name.starts_with(start))).last();
    match shared.filter(|_| names().any(|name| name.chars().count() > width) && !names().all_equal()) {
        Some(start) => cut(&format!("..{}", &own[start.len()..]), width),
        None => cut(own, width),
    }
}

fn name(report: &Report, point: usize) -> String {
    format!("command {} (`{}`)", point + 1, shortened(report, point, 30))
}

fn times(ratio: Estimate) -> [String; 3] {
    let places = if ratio.margin() < 0.3 { 2 } else { usize::from(ratio.margin() < 3.0) };
    [ratio.value, ratio.low, ratio.high].map(|figure| format!("{figure:.places$}"))
}

fn in_words(ratio: Estimate) -> String {
    let [value, low, high] = times(ratio);
    format!("{value} times the CPU (95% interval {low} to {high})")
}

fn rivals(report: &Report) -> &[Versus] {
    report.versus().unwrap_or_default()
}

fn lead(report: &Report, ranking: &Ranking, cheapest: usize) -> String {
    let more = ranking.lead_ratio.map_or_else(|| format!("{} more CPU", seconds(ranking.lead_cpu_s)), in_words);
    let (winner, next) = (name(report, cheapest), name(report, ranking.runner_up));
    match report.points.len() {
        2 => format!("The cheaper is {winner}: {next} takes {more}"),
        _ => format!("The cheapest is {winner}: the next, {next}, takes {more}"),
    }
}

fn tie(report: &Report, ranking: &Ranking) -> String {
    let mut numbers = Vec::from_iter(ranking.contenders.iter().map(|point| point + 1).sorted());
    let last = numbers.pop().unwrap_or_default();
    let (start, who) = match report.points.len() {
        2 => ("Neither is clearly cheaper", "they".to_owned()),
        _ => ("None is clearly the cheapest", format!("commands {} and {last}", numbers.iter().join(", "))),
    };
    match (ranking.ruled_out_share, ranking.ruled_out_cpu_s.unwrap_or_default()) {
        (Some(share), _) => format!("{start}: {who} differ by at most {:.0}% in CPU", (share * 100.0).ceil()),
        (None, gap_s) => format!("{start}: {who} differ by at most {} of CPU a run", time(gap_s)),
    }
}

fn time(seconds: f64) -> String {
    let (unit, scale) = time_unit(seconds);
    format!("{} {unit}", show_number(seconds * scale))
}

pub fn verdict(report: &Report) -> String {
    let Some(ranking) = report.ranking() else {
        return "Which is cheaper is unknown: it takes three whole turns, with CPU time left for the hogs.".to_owned();
    };
    let found = ranking.cheapest.map_or_else(|| tie(report, ranking), |cheapest| lead(report, ranking, cheapest));
    let mut pair = [ranking.contenders[0], ranking.runner_up];
    pair.sort_unstable();
    format!("{found}{}.", headline::other_case_of_pair(report, pair))
}

fn changes(all: &[PartChange], words: fn(&'static str) -> &'static str) -> Option<String> {
    let largest = all.first()?.more_cpu_s.value.abs();
    let each = |part: &PartChange| {
        let size = Estimate::new(part.more_cpu_s.value.abs(), part.more_cpu_s.margin())?;
        let way = if part.more_cpu_s.value > 0.0 { "more" } else { "less" };
        (size.value >= largest / 10.0).then(|| format!("{} {way} in {}", seconds(size), words(part.name)))
    };
    Some(all.iter().take(3).filter_map(each).join(", "))
}

fn gate(report: &Report) -> Option<String> {
    let worst = rivals(report).iter().max_by_key(|rival| rival.verdict)?;
    let limit = (worst.fail_above_share? * 1e4).round() / 100.0;
    let is_disturbed = report.warnings.iter().any(|warning| warning.concern.severity() >= Severity::Disturbed);
    Some(match worst.verdict? {
        Verdict::Pass => format!("That is within the limit of {limit}%."),
        Verdict::Fail => format!("Command {} is a regression beyond {limit}%.", worst.point + 1),
        _ if is_disturbed => format!("That cannot be judged against {limit}%: see the warnings."),
        _ => format!("That is too noisy to judge against {limit}%: raise --runtime."),
    })
}

/// With the differences of at most `most` commands.
pub fn write(page: &mut Document, report: &Report, most: usize) {
    page.add((!page.is_titled()).then(|| Block::Verdict(verdict(report))));
    gate(report).iter().for_each(|text| page.wrapped(PLAIN, text));
    page.gap();
    let ratios = [None].into_iter().chain(rivals(report).iter().map(|rival| rival.cpu_ratio));
    let rows = (1..).zip(&report.points).zip(ratios).map(|((number, point), ratio)| {
        let runs = point.runs.as_ref();
        [
            format!("{number} {}", shortened(report, number - 1, 27 - number / 10)),
            or_dash(runs.and_then(|runs| runs.cpu_s), seconds),
            or_dash(ratio.map(times), |[value, low, high]| format!("{value} ({low} to {high})")),
            or_dash(runs.map(|runs| runs.elapsed_s), time),
        ]
    });
    let turns = count(rivals(report).iter().map(|rival| rival.turns).min().unwrap_or(0), "turn");
    page.table(Table::new("<>>>", [&turns, "CPU a run", "times the first", "wall time"]).with(rows));
    page.gap();
    for rival in rivals(report).iter().take(most) {
        let by_layer = rival.layers.as_ref().and_then(|layers| changes(layers, |name| name));
        if let Some(text) = by_layer.or_else(|| changes(&rival.lines, |line| parts::name_of(line, true))) {
            page.wrapped(PLAIN, &format!("Command {} spends {text}.", rival.point + 1));
        }
    }
}
