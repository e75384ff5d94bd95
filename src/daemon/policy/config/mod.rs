//! The configuration file, and the defaults of what neither it nor a flag sets.

mod values;

use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use serde::de::{self, Deserialize, Deserializer};

pub use self::values::{Address, BlockSize, Cap, Every, Rate, Runtime, Share};
use crate::model::units::{KIB, MIB, SECOND_NS};
use crate::model::{Limits, ProbePlan, ProbePoint, SaveTo, Settings};

const PORT: u16 = 9847;
const SIZES: [u64; 3] = [4 * KIB, 32 * KIB, 256 * KIB];
/// Four times apart, so that together they cover every rate from 125 to 8000.
const RATES: [u64; 3] = [250, 1000, 4000];
/// No probe reads faster, unless both its size and its rate were asked for.
const GENTLE_BYTES_PER_S: u64 = 64 * MIB;
/// These two bound the metrics' series.
const MAX_TARGETS: usize = 16;
const MAX_POINTS: usize = 16;

fn path<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
    let path = PathBuf::deserialize(deserializer)?;
    if path.as_os_str().is_empty() { Err(de::Error::custom("expected a path")) } else { Ok(path) }
}

fn some_path<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<PathBuf>, D::Error> {
    path(deserializer).map(Some)
}

#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[probe]] table")]
pub struct ProbeOptions {
    #[serde(deserialize_with = "path")]
    pub target: PathBuf,
    pub every: Option<Every>,
    pub runtime: Option<Runtime>,
    pub bs: Option<Vec<BlockSize>>,
    pub rate_iops: Option<Vec<Rate>>,
    /// Where its table starts, if it is from the file.
    #[serde(skip)]
    pub line: Option<usize>,
}

/// What the flags or the file say. A key is its flag's name with underscores.
#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    pub listen: Option<Address>,
    #[serde(deserialize_with = "some_path")]
    pub state_dir: Option<PathBuf>,
    #[serde(deserialize_with = "some_path")]
    pub textfile: Option<PathBuf>,
    pub force: bool,
    pub trace: bool,
    pub history_size: Option<Cap>,
    pub sweep: Vec<PathBuf>,
    pub max_cpu_busy: Option<Share>,
    pub max_sibling_busy: Option<Share>,
    pub max_disk_busy: Option<Share>,
    pub allow_unyielding_hogs: bool,
    pub probe_every: Option<Every>,
    pub probe_runtime: Option<Runtime>,
    pub probe_bs: Option<Vec<BlockSize>>,
    pub probe_rate_iops: Option<Vec<Rate>>,
    pub probe: Vec<ProbeOptions>,
}

#[derive(serde::Deserialize)]
struct Tables {
    #[serde(default)]
    probe: Vec<toml::Spanned<de::IgnoredAny>>,
}

fn line_after(before: &str) -> usize {
    before.matches('\n').count() + 1
}

/// For a mistake that shows only once the file which `key` names is opened.
pub fn place_of(key: &str, text: &str) -> String {
    let line = text.lines().position(|line| line.split('=').next().is_some_and(|name| name.trim() == key));
    format!("{}key `{key}`", line.map(|at| format!("line {}, ", at + 1)).unwrap_or_default())
}

/// Names the line of a mistake, and its key.
fn read<T: de::DeserializeOwned>(text: &str) -> Result<T, String> {
    let explain = |error: &toml::de::Error, key: Option<&str>| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or(text);
        // A mistake of syntax has no key yet, but usually follows one.
        let line = text[before.rfind('\n').map_or(0, |at| at + 1)..].split(['=', '\n']).next().unwrap_or_default();
        let key: String = key.unwrap_or(line.trim()).chars().take(60).collect();
        format!("line {}, key `{key}`: {}", line_after(before), error.message())
    };
    let document = toml::Deserializer::parse(text).map_err(|error| explain(&error, None))?;
    serde_path_to_error::deserialize(document).map_err(|error| {
        let key = error.path().iter().rev().find_map(|segment| match segment {
            serde_path_to_error::Segment::Map { key } => Some(key.as_str()),
            _ => None,
        });
        explain(error.inner(), key)
    })
}

fn points(sizes: Option<Vec<BlockSize>>, rates: Option<Vec<Rate>>) -> Vec<ProbePoint> {
    let (own_sizes, own_rates) = (sizes.is_some(), rates.is_some());
    let sizes = sizes.map_or(SIZES.into(), |sizes| Vec::from_iter(sizes.iter().map(|size| size.0)));
    let rates = rates.map_or(RATES.into(), |rates| Vec::from_iter(rates.iter().map(|rate| rate.0)));
    let mut points = Vec::new();
    for (turn, &rate_iops) in rates.iter().enumerate() {
        for &bs in &sizes {
            match (own_sizes, own_rates) {
                _ if bs * rate_iops <= GENTLE_BYTES_PER_S => points.push(ProbePoint { bs, rate_iops }),
                // A size or a rate that was asked for is never left out.
                (true, false) if turn == 0 => points.push(ProbePoint { bs, rate_iops: GENTLE_BYTES_PER_S / bs }),
                (_, true) if own_sizes || bs == SIZES[0] => points.push(ProbePoint { bs, rate_iops }),
                _ => {}
            }
        }
    }
    let mut seen = std::collections::BTreeSet::new();
    points.retain(|&point| seen.insert(point));
    points
}

impl Options {
    /// Relative paths in the file start from `directory`.
    pub fn parse(text: &str, directory: &Path) -> Result<Self, String> {
        let mut options: Self = read(text)?;
        let Self { state_dir, textfile, sweep, probe, .. } = &mut options;
        let Tables { probe: tables } = read(text)?;
        for (probe, table) in probe.iter_mut().zip(tables) {
            probe.line = text.get(..table.span().start).map(line_after);
        }
        let targets = probe.iter_mut().map(|probe| &mut probe.target);
        for path in state_dir.iter_mut().chain(textfile).chain(sweep).chain(targets) {
            *path = directory.join(&path);
        }
        Ok(options)
    }

    /// These options, and those of `file` where these say nothing. Probes and sweeps add up.
    pub fn over(self, mut file: Self) -> Self {
        file.probe.retain(|probe| self.probe.iter().all(|own| own.target != probe.target));
        Self {
            listen: self.listen.or(file.listen),
            state_dir: self.state_dir.or(file.state_dir),
            textfile: self.textfile.or(file.textfile),
            force: self.force || file.force,
            trace: self.trace || file.trace,
            history_size: self.history_size.or(file.history_size),
            sweep: [file.sweep, self.sweep].concat(),
            max_cpu_busy: self.max_cpu_busy.or(file.max_cpu_busy),
            max_sibling_busy: self.max_sibling_busy.or(file.max_sibling_busy),
            max_disk_busy: self.max_disk_busy.or(file.max_disk_busy),
            allow_unyielding_hogs: self.allow_unyielding_hogs || file.allow_unyielding_hogs,
            probe_every: self.probe_every.or(file.probe_every),
            probe_runtime: self.probe_runtime.or(file.probe_runtime),
            probe_bs: self.probe_bs.or(file.probe_bs),
            probe_rate_iops: self.probe_rate_iops.or(file.probe_rate_iops),
            probe: [file.probe, self.probe].concat(),
        }
    }

    pub fn settle(self) -> Result<Settings, String> {
        let mut probes: Vec<ProbePlan> = Vec::new();
        for ProbeOptions { target, every, runtime, bs, rate_iops, line } in self.probe {
            let plan = ProbePlan {
                target,
                every_ns: every.or(self.probe_every).map(|every| every.0),
                runtime_ns: runtime.or(self.probe_runtime).map_or(5 * SECOND_NS, |runtime| runtime.0),
                points: points(bs.or(self.probe_bs.clone()), rate_iops.or(self.probe_rate_iops.clone())),
            };
            let mistake = match plan.points.len() {
                _ if probes.iter().any(|other| other.target == plan.target || other.name() == plan.name()) => {
                    "`target` is given twice".to_owned()
                }
                _ if probes.len() == MAX_TARGETS => format!("there can be at most {MAX_TARGETS} targets"),
                _ if plan.every_ns.is_some_and(|ns| ns < plan.runtime_ns) => {
                    let key = if every.is_some() { "every" } else { "probe_every" };
                    format!(
                        "`{key}` is shorter than the runtime of {}s; raise the one or lower the other",
                        plan.runtime_ns as f64 / 1e9
                    )
                }
                count if !(1..=MAX_POINTS).contains(&count) => {
                    format!("`bs` and `rate_iops` make {count} pairs, and there must be 1 to {MAX_POINTS}")
                }
                _ => {
                    probes.push(plan);
                    continue;
                }
            };
            let place = line.map_or("--probe".to_owned(), |line| format!("line {line}, key `probe`"));
            return Err(format!("{place}: for {}, {mistake}", plan.name()));
        }
        let share = |given: Option<Share>, default| given.map_or(default, |share| share.0);
        Ok(Settings {
            listen: self.listen.map_or((Ipv4Addr::LOCALHOST, PORT).into(), |address| address.0),
            state_dir: self.state_dir,
            textfile: self.textfile.map(|path| SaveTo { path, force: self.force }),
            history_bytes: self.history_size.map_or(64 * MIB, |cap| cap.0),
            trace: self.trace,
            sweeps: self.sweep,
            limits: Limits {
                cpu: share(self.max_cpu_busy, 0.8),
                sibling: share(self.max_sibling_busy, 0.65),
                disk: share(self.max_disk_busy, 0.9),
                hogs_must_yield: !self.allow_unyielding_hogs,
            },
            probes,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settle(text: &str) -> Result<Settings, String> {
        Options::parse(text, Path::new("/etc"))?.settle()
    }

    #[test]
    fn flags_go_over_the_file_and_a_probes_own_keys_over_both() {
        let text = "listen = 80\r\nmax_cpu_busy = 50\r\nprobe_every = '1h'\r\n[[probe]]\r\ntarget = 'a'\r\nevery = 90\r\n\
                    [[probe]]\r\ntarget = '/b'\r\n";
        let flags = Options { probe_every: "2m".parse().ok(), ..Options::default() };
        let Settings { listen, limits, probes, .. } =
            flags.over(Options::parse(text, Path::new("/etc")).unwrap()).settle().unwrap();
        let probes: Vec<_> = probes.iter().map(|plan| (plan.name(), plan.every_ns.unwrap() / SECOND_NS)).collect();
        assert_eq!((listen.to_string(), limits.cpu), ("127.0.0.1:80".to_owned(), 0.5));
        assert_eq!(probes, [("/etc/a".to_owned(), 90), ("/b".to_owned(), 120)]);
    }

    #[test]
    fn only_a_size_and_rate_that_were_both_asked_for_may_read_fast() {
        let points = |keys: &str| {
            let points = settle(&format!("[[probe]]\ntarget = 'a'\n{keys}")).unwrap().probes.remove(0).points;
            points.iter().map(|point| (point.bs / KIB, point.rate_iops)).collect::<Vec<_>>()
        };
        assert_eq!(points(""), [(4, 250), (32, 250), (256, 250), (4, 1000), (32, 1000), (4, 4000)]);
        assert_eq!(points("bs = ['1M']"), [(1024, 64)]);
        assert_eq!(points("rate_iops = [50000]"), [(4, 50_000)]);
        assert_eq!(points("bs = ['1M', 1048576]\nrate_iops = [500]"), [(1024, 500)]);
    }

    #[test]
    fn a_mistake_is_named_with_its_line_and_key() {
        let cases = [
            ("\nlisen = 1", "line 2, key `lisen`: unknown field `lisen`"),
            ("listen = 'here'", "line 1, key `listen`: expected a port"),
            ("max_cpu_busy = 0.8", "line 1, key `max_cpu_busy`: expected a percentage from 1 to 100"),
            ("probe_every = 5m", "line 1, key `probe_every`: "),
            ("listen = 1\nlisten = 2", "line 2, key `listen`: duplicate key"),
            ("[[probe]]\ntarget = 'a'\nbs = [\n'4k',\n'huge',\n]", "line 3, key `bs`: expected a size"),
            ("[[probe]]\ntarget = 'a'\nrw = 'write'", "line 3, key `rw`: unknown field"),
            ("\n\n[[probe]]\nevery = 60", "line 3, key `probe`: missing field `target`"),
            ("[[probe]]\ntarget = ''", "line 2, key `target`: expected a path"),
            (
                "\n[[probe]]\ntarget = 'a'\nevery = 2",
                "line 2, key `probe`: for /etc/a, `every` is shorter than the runtime of 5s",
            ),
            (
                "[[probe]]\ntarget = 'a'\n[[probe]]\ntarget = 'a/'",
                "line 3, key `probe`: for /etc/a/, `target` is given twice",
            ),
        ];
        for (text, start) in cases {
            let message = settle(text).unwrap_err();
            assert!(message.starts_with(start), "{message}");
        }
    }
}
