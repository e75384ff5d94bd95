//! The parts of a workload that are more than a number: its sizes, offsets, rate and files.

use std::fmt;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use super::units::show_size;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum SyncFlag {
    Sync,
    Dsync,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum RateProcess {
    Linear,
    Poisson,
}

/// More entries than this in a split or a list of zones is a mistake.
const MOST_ENTRIES: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Fresh {
    /// Writes make it longer.
    Extended,
    /// It has its length, and no blocks.
    Sparse,
    /// It has its blocks, and writes make it longer.
    Reserved,
    /// It has its length and its blocks.
    Preallocated,
}

impl Fresh {
    pub fn words(self) -> &'static str {
        match self {
            Self::Extended => "appending",
            Self::Sparse => "sparse",
            Self::Reserved => "appending to reserved blocks",
            Self::Preallocated => "preallocated",
        }
    }
}

/// How a job goes through its files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct FileSet {
    pub count: usize,
    /// How many requests a file gets in a row. `None` for a whole pass.
    pub run: Option<u64>,
    /// The next file is drawn at random, and not taken in turn.
    pub is_random: bool,
}

/// When a job starts in its group's run, and the limits of which the first ends it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Stint {
    pub delay_ns: u64,
    pub runtime_ns: Option<u64>,
    /// Of each thread.
    pub bytes: Option<u64>,
    /// The other jobs end with it.
    pub ends_group: bool,
}

impl fmt::Display for Stint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = |ns| humantime::format_duration(std::time::Duration::from_nanos(ns)).to_string();
        let limits = Vec::from_iter(self.runtime_ns.map(time).into_iter().chain(self.bytes.map(show_size)));
        write!(f, "for {}", limits.join(" or "))?;
        if self.delay_ns > 0 {
            write!(f, " after {}", time(self.delay_ns))?;
        }
        Ok(())
    }
}

/// Over all of a workload's jobs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RateLimit {
    RequestsPerS(u64),
    BytesPerS(u64),
    /// If both directions have one, that settles the mix as well.
    Each(Rates),
}

/// Requests a second, over all of a workload's jobs. A direction without a rate has no limit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Rates {
    pub reads: Option<f64>,
    pub writes: Option<f64>,
}

impl Rates {
    pub fn total(&self) -> Option<f64> {
        Some(self.reads? + self.writes?)
    }
}

/// A pause after every so many requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Think {
    pub ns: u64,
    pub blocks: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum BlockSizes {
    /// Each size, with its share of the requests.
    Split(Vec<(u64, f64)>),
    /// Every multiple of the first, up to the second, is as likely.
    Range(u64, u64),
}

type ReadSize<'a> = &'a dyn Fn(&str) -> Result<u64, String>;

/// Those that were left blank share what the others leave.
fn shares(percents: &[&str]) -> Result<Vec<f64>, String> {
    let one = |text: &&str| match text.trim() {
        "" => Ok(None),
        text => text.parse::<u8>().map(Some).map_err(|_| format!("'{text}' is not a whole percentage")),
    };
    if percents.len() > MOST_ENTRIES {
        return Err(format!("it has more than {MOST_ENTRIES} entries"));
    }
    let given = percents.iter().map(one).collect::<Result<Vec<_>, _>>()?;
    let (sum, blanks) =
        (given.iter().flatten().map(|&n| f64::from(n)).sum::<f64>(), given.iter().filter(|n| n.is_none()).count());
    if sum > 100.0 || sum < 100.0 && blanks == 0 {
        return Err(format!("its percentages add up to {sum}, not 100"));
    }
    Ok(given.iter().map(|percent| percent.map_or((100.0 - sum) / blanks as f64, f64::from) / 100.0).collect())
}

fn entries(text: &str) -> (Vec<&str>, Vec<&str>) {
    text.split(':').map(|entry| entry.split_once('/').unwrap_or((entry, ""))).unzip()
}

impl BlockSizes {
    pub fn fixed(bytes: u64) -> Self {
        Self::Split(vec![(bytes, 1.0)])
    }

    /// Reads `4k/70:64k/30`.
    pub fn parse_split(text: &str, size: ReadSize<'_>) -> Result<Self, String> {
        let (sizes, percents) = entries(text);
        let used = sizes.into_iter().zip(shares(&percents)?).filter(|&(_, share)| share > 0.0);
        used.map(|(text, share)| Ok((size(text)?, share))).collect::<Result<_, _>>().map(Self::Split)
    }

    /// Reads `4k-64k`.
    pub fn parse_range(text: &str, size: ReadSize<'_>) -> Result<Self, String> {
        let (first, last) = text.split_once(['-', ':']).ok_or("expected a range such as 4k-64k")?;
        let (first, last) = (size(first)?, size(last)?);
        let (least, most) = (first.min(last), first.max(last));
        Ok(if most / least == 1 { Self::fixed(least) } else { Self::Range(least, most / least * least) })
    }

    /// Each size of a split, or the ends of a range.
    pub fn listed(&self) -> Vec<u64> {
        match self {
            Self::Split(sizes) => sizes.iter().map(|&(bytes, _)| bytes).collect(),
            Self::Range(least, most) => vec![*least, *most],
        }
    }

    pub fn mean(&self) -> f64 {
        match self {
            Self::Split(sizes) => sizes.iter().map(|&(bytes, share)| bytes as f64 * share).sum(),
            Self::Range(least, most) => (*least as f64 + *most as f64) / 2.0,
        }
    }
}

impl fmt::Display for BlockSizes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Split(sizes) if sizes.len() == 1 => f.write_str(&show_size(sizes[0].0)),
            Self::Split(sizes) => {
                let each = sizes.iter().map(|&(bytes, share)| format!("{:.0}% {}", share * 100.0, show_size(bytes)));
                f.write_str(&Vec::from_iter(each).join(" + "))
            }
            Self::Range(least, most) => write!(f, "{} to {}", show_size(*least), show_size(*most)),
        }
    }
}

/// Of random offsets, where they are not uniform.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Distribution {
    /// The exponent.
    Zipf(f64),
    /// This share of the blocks gets all but this share of the requests.
    Pareto(f64),
    /// From the start of the region: each zone's share of the requests, and of the blocks.
    Zoned(Vec<(f64, f64)>),
}

impl Distribution {
    /// `random` gives none.
    pub fn parse(text: &str) -> Result<Option<Self>, String> {
        let (name, rest) = text.split_once(':').unwrap_or((text, ""));
        Ok(Some(match (name, rest.parse::<f64>()) {
            ("random", _) if rest.is_empty() => return Ok(None),
            ("zipf", Ok(theta)) if theta > 0.0 && theta <= 100.0 && theta != 1.0 => Self::Zipf(theta),
            ("zipf", _) => return Err("zipf takes one exponent above 0 other than 1, such as zipf:1.2".to_owned()),
            ("pareto", Ok(share)) if share > 0.0 && share < 1.0 => Self::Pareto(share),
            ("pareto", _) => return Err("pareto takes one value between 0 and 1, such as pareto:0.2".to_owned()),
            ("zoned", _) if !rest.is_empty() => {
                let (requests, blocks) = entries(rest);
                Self::Zoned(shares(&requests)?.into_iter().zip(shares(&blocks)?).collect())
            }
            _ => return Err("expected random, zipf:1.2, pareto:0.2 or zoned:80/20:20/80".to_owned()),
        }))
    }
}

impl fmt::Display for Distribution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Zipf(theta) => write!(f, "zipf:{theta}"),
            Self::Pareto(share) => write!(f, "pareto:{share}"),
            Self::Zoned(zones) => {
                f.write_str("zoned")?;
                zones.iter().try_for_each(|(asked, held)| write!(f, ":{:.0}/{:.0}", asked * 100.0, held * 100.0))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::units::parse_size;

    #[test]
    fn blanks_share_the_rest_and_a_wrong_sum_is_refused() {
        let split = |text| BlockSizes::parse_split(text, &parse_size);
        assert_eq!(split("4k/50:1k/:32k"), Ok(BlockSizes::Split(vec![(4096, 0.5), (1024, 0.25), (32768, 0.25)])));
        assert_eq!(split("4k/50:8k/60").unwrap_err(), "its percentages add up to 110, not 100");
        assert_eq!(split("4k/75:8k/25").unwrap().mean(), 5120.0);
    }

    #[test]
    fn a_range_holds_multiples_of_its_smallest_size() {
        let range = |text| BlockSizes::parse_range(text, &parse_size);
        assert_eq!(range("4k-18k"), Ok(BlockSizes::Range(4096, 16384)));
        assert_eq!(range("4k-4k"), Ok(BlockSizes::fixed(4096)));
    }

    #[test]
    fn a_distribution_reads_back_as_it_was_typed() {
        for text in ["zipf:1.2", "pareto:0.2", "zoned:50/5:30/15:20/80"] {
            assert_eq!(Distribution::parse(text).unwrap().unwrap().to_string(), text);
        }
        for text in ["zipf:1", "zipf:nan", "pareto:1", "zoned:50/50", "zoned", "normal:2"] {
            assert!(Distribution::parse(text).is_err(), "{text}");
        }
    }
}
