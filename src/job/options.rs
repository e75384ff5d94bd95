//! The fate of each of fio's options. `options.txt` has the list.

use std::collections::BTreeMap;
use std::sync::LazyLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Honoured,
    Ignored,
    /// It says for how long a job runs, which matters only beside other jobs or on a new file.
    Length,
    /// With what iotoll does instead.
    Approximated(&'static str),
    Refused(&'static str),
}

#[derive(Clone, Copy)]
pub struct Known {
    /// The first of its spellings.
    pub name: &'static str,
    fate: Fate,
    neutral: Option<&'static str>,
}

impl Known {
    pub fn fate(&self, value: &str) -> Fate {
        // A switch that stands alone is on, and `verify=none` is `verify=0`.
        let is_neutral = |neutral| value == neutral || matches!((value, neutral), ("", "1") | ("none", "0"));
        if self.neutral.is_some_and(is_neutral) { Fate::Ignored } else { self.fate }
    }
}

static OPTIONS: LazyLock<BTreeMap<&str, Known>> = LazyLock::new(|| {
    let (mut all, mut fate) = (BTreeMap::new(), Fate::Honoured);
    for line in include_str!("options.txt").lines().filter(|line| !line.starts_with('#')) {
        if let Some(heading) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            fate = match heading.split_once(": ").unwrap_or((heading, "")) {
                ("honoured", _) => Fate::Honoured,
                ("ignored", _) => Fate::Ignored,
                ("length", _) => Fate::Length,
                ("approximated", instead) => Fate::Approximated(instead),
                (_, reason) => Fate::Refused(reason),
            };
            continue;
        }
        for entry in line.split_whitespace() {
            let (names, neutral) = entry.split_once('=').map_or((entry, None), |(names, value)| (names, Some(value)));
            let name = names.split('|').next().unwrap_or(names);
            all.extend(names.split('|').map(|spelling| (spelling, Known { name, fate, neutral })));
        }
    }
    all
});

pub fn find(name: &str) -> Option<Known> {
    OPTIONS.get(name).copied()
}

pub fn unknown(name: &str) -> String {
    let typed = String::from_iter(name.chars().take(64)).to_lowercase();
    let nearest = OPTIONS.keys().min_by_key(|known| strsim::osa_distance(&typed, known));
    format!("there is no such option; the nearest is {}", nearest.unwrap_or(&""))
}

#[cfg(test)]
pub fn names() -> impl Iterator<Item = &'static str> {
    OPTIONS.keys().copied()
}
