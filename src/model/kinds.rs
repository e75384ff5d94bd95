//! The kinds of result, of hog and of load.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, EnumString, IntoStaticStr,
)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum HogKind {
    Count,
    Cache,
    Victim,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, EnumString)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    Measure,
    Selftest,
    Sweep,
    Latency,
    Run,
    Fs,
    Watch,
    Job,
    Versus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Suite {
    Bonnie,
    Iozone,
    Files,
    Commit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Phase {
    WriteChar,
    WriteBlock,
    Rewrite,
    ReadChar,
    ReadBlock,
    Seek,
    Write,
    Read,
    Create,
    Stat,
    Copy,
    Delete,
    Commit,
}

/// A load whose cost is known beforehand. Shares are of one CPU.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "load", rename_all = "snake_case")]
pub enum KnownLoad {
    None,
    Burn {
        share: f64,
    },
    /// Burns only between timer ticks.
    DodgeTick {
        share: f64,
    },
    /// Burns in another process, as a kernel worker or a FUSE daemon would.
    Neighbour {
        share: f64,
    },
    TimerStorm {
        per_s: u32,
    },
}

impl KnownLoad {
    pub const SELFTEST: [Self; 7] = [
        Self::None,
        Self::Burn { share: 0.05 },
        Self::Burn { share: 0.2 },
        Self::Burn { share: 0.5 },
        Self::DodgeTick { share: 0.2 },
        Self::Neighbour { share: 0.2 },
        Self::TimerStorm { per_s: 20_000 },
    ];

    pub fn name(self) -> String {
        match self {
            Self::None => "no load".to_owned(),
            Self::Burn { share } => format!("burn {:.0}%", share * 100.0),
            Self::DodgeTick { share } => format!("dodge tick {:.0}%", share * 100.0),
            Self::Neighbour { share } => format!("neighbour {:.0}%", share * 100.0),
            Self::TimerStorm { .. } => "timer storm".to_owned(),
        }
    }

    /// In cores. The price of an interrupt is the machine's own, so a storm has none.
    pub fn cost(self) -> Option<f64> {
        match self {
            Self::None => Some(0.0),
            Self::Burn { share } | Self::DodgeTick { share } | Self::Neighbour { share } => Some(share),
            Self::TimerStorm { .. } => None,
        }
    }
}
