//! A job's options, as its global sections and then its own set them. The last value of each holds.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;

use super::options::{self, Fate};
use super::syntax::Setting;
use super::values::{self, Amount, Numbers, Surroundings, switch};
use crate::model::Cpu;
use crate::model::shape::{BlockSizes, Distribution, FileSet, SyncFlag};
use crate::model::units::parse_cpus;
use crate::model::workload::{EngineKind, Rw};

#[derive(Clone, Default)]
pub struct Draft<'a> {
    /// By each option's first spelling, with its place in the file's order.
    settings: BTreeMap<&'static str, (usize, &'a Setting)>,
    unknown: Option<(usize, &'a Setting)>,
    count: usize,
}

/// The engine, and what is to be said of it.
pub enum Engine {
    Same(EngineKind),
    /// Its system calls differ, but not the path behind them.
    LikePsync,
    Nearest(EngineKind, &'static str),
}

impl<'a> Draft<'a> {
    pub fn set(&mut self, setting: &'a Setting) {
        self.count += 1;
        match options::find(&setting.name) {
            Some(known) => drop(self.settings.insert(known.name, (self.count, setting))),
            None => drop(self.unknown.get_or_insert((self.count, setting))),
        }
    }

    pub fn forget(&mut self, name: &str) -> Option<&'a Setting> {
        self.settings.remove(name).map(|(_, setting)| setting)
    }

    pub fn setting(&self, name: &str) -> Option<&'a Setting> {
        self.settings.get(name).map(|&(_, setting)| setting)
    }

    /// Of two options that say the same thing, the one that came last.
    fn later(&self, names: [&'static str; 2]) -> &'static str {
        let [first, second] = names.map(|name| self.settings.get(name).map(|&(order, _)| order));
        names[usize::from(second > first)]
    }
}

/// A draft whose values can be read.
pub struct Options<'a> {
    pub draft: &'a Draft<'a>,
    around: &'a Surroundings<'a>,
    numbers: Numbers,
}

impl<'a> Options<'a> {
    pub fn new(draft: &'a Draft<'a>, around: &'a Surroundings<'a>) -> Result<Self> {
        let options = Self { draft, around, numbers: Numbers::default() };
        let is_decimal = options.get("kb_base", |text| match text {
            "1000" | "1024" => Ok(text == "1000"),
            _ => Err("expected 1024 or 1000".to_owned()),
        })?;
        Ok(Self { numbers: Numbers { is_decimal: is_decimal.unwrap_or(false) }, ..options })
    }

    pub fn get<T>(&self, name: &str, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<Option<T>> {
        let read = |setting: &Setting| {
            self.around.expand(&setting.value).and_then(|text| parse(&text)).map_err(|reason| setting.error(reason))
        };
        self.draft.setting(name).map(read).transpose()
    }

    /// What becomes of each option, in the file's order. One that is refused or unknown is the error.
    pub fn fates(&self) -> Result<Vec<(&'a Setting, Fate)>> {
        let mut all = Vec::from_iter(self.draft.settings.values().copied().chain(self.draft.unknown));
        all.sort_by_key(|&(order, _)| order);
        let fate = |(_, setting): (usize, &'a Setting)| {
            let known = options::find(&setting.name).ok_or_else(|| setting.error(options::unknown(&setting.name)))?;
            match known
                .fate(&self.around.expand(&setting.value).unwrap_or_else(|_| setting.value.clone()).to_lowercase())
            {
                Fate::Refused(reason) => Err(setting.error(reason)),
                fate => Ok((setting, fate)),
            }
        };
        all.into_iter().map(fate).collect()
    }

    pub fn is_given(&self, name: &str) -> bool {
        self.draft.setting(name).is_some()
    }

    /// For a value that is a word, in whatever case.
    fn word<T>(&self, name: &str, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<Option<T>> {
        self.get(name, |text| parse(&text.to_ascii_lowercase()))
    }

    pub fn is_on(&self, name: &str, default: bool) -> Result<bool> {
        Ok(self.get(name, switch)?.unwrap_or(default))
    }

    pub fn within(&self, name: &str, least: u64, most: u64) -> Result<Option<u64>> {
        self.get(name, |text| self.numbers.within(text, least, most))
    }

    /// Zero turns it off.
    pub fn count(&self, name: &str) -> Result<Option<u64>> {
        Ok(self.get(name, |text| self.numbers.number(text))?.filter(|&count| count > 0))
    }

    pub fn amount(&self, name: &str) -> Result<Option<Amount>> {
        self.get(name, |text| self.numbers.amount(text))
    }

    /// Its least and its most.
    pub fn file_size(&self) -> Result<Option<(u64, u64)>> {
        self.get("filesize", |text| {
            let (least, most) = text.split_once(['-', ':']).filter(|_| !text.starts_with('(')).unwrap_or((text, text));
            let [first, second] = [self.numbers.number(least)?, self.numbers.number(most)?];
            Ok((first.min(second), first.max(second)))
        })
    }

    /// The middle of a range. A bare number is in seconds, and zero turns it off.
    pub fn time_ns(&self, name: &str) -> Result<Option<u64>> {
        let time = self.get(name, |text| {
            let (least, most) = text.split_once(['-', ':']).filter(|_| !text.starts_with('(')).unwrap_or((text, text));
            Ok(values::time_ns(least, "s")?.midpoint(values::time_ns(most, "s")?))
        });
        Ok(time?.filter(|&ns| ns > 0))
    }

    /// `None` for one file.
    pub fn file_set(&self, count: usize) -> Result<Option<FileSet>> {
        let in_turn = FileSet { count, run: Some(1), is_random: false };
        let set = self.word("file_service_type", |text| {
            let (kind, run) = text.split_once(':').unwrap_or((text, "1"));
            let run = || self.numbers.within(run, 1, u32::MAX.into()).map(Some);
            match kind {
                "roundrobin" => Ok(FileSet { run: run()?, ..in_turn }),
                "random" => Ok(FileSet { run: run()?, is_random: true, ..in_turn }),
                "sequential" => Ok(FileSet { run: None, ..in_turn }),
                _ => Err("iotoll skews no choice of files; use roundrobin, random or sequential".to_owned()),
            }
        });
        let mut set = set?.unwrap_or(in_turn);
        // fio closes a file only at the end of its pass.
        if self.count("openfiles")? == Some(1) {
            set.run = None;
        }
        Ok((count > 1).then_some(set))
    }

    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        self.word(name, |text| {
            let names = || Vec::from_iter(choices.iter().map(|&(name, _)| name).filter(|name| !name.is_empty()));
            let found = choices.iter().find(|&&(name, _)| name == text);
            found.map(|&(_, value)| value).ok_or_else(|| format!("expected {}", names().join(", ")))
        })
    }

    pub fn engine(&self) -> Result<Engine> {
        let engine = self.word("ioengine", |text| match text {
            "psync" => Ok(Engine::Same(EngineKind::Psync)),
            "libaio" | "aio" => Ok(Engine::Same(EngineKind::Libaio)),
            "io_uring" => Ok(Engine::Same(EngineKind::IoUring)),
            "auto" => Ok(Engine::Same(EngineKind::Auto)),
            "sync" | "vsync" | "pvsync" | "pvsync2" => Ok(Engine::LikePsync),
            "mmap" | "splice" | "sg" => Ok(Engine::Nearest(EngineKind::Psync, "it runs as psync, whose cost differs")),
            "posixaio" | "windowsaio" | "solarisaio" | "io_uring_cmd" => Ok(Engine::Nearest(
                EngineKind::Auto,
                "it runs as psync at depth 1 and as io_uring above, whose cost differs",
            )),
            _ => Err("iotoll knows no such engine for local disks; use psync, libaio or io_uring, or measure fio \
                      itself with iotoll run"
                .to_owned()),
        });
        Ok(engine?.unwrap_or(Engine::Same(EngineKind::Psync)))
    }

    pub fn rw(&self) -> Result<Rw> {
        let rw = self.word("rw", |text| match Rw::try_from(if text == "readwrite" { "rw" } else { text }).ok() {
            Some(rw) => Ok(rw),
            None if text.contains("trim") => Err("iotoll never trims".to_owned()),
            None if text.contains(':') => {
                Err("iotoll has no strides or runs; leave out the colon and what follows".into())
            }
            None => Err("expected read, write, randread, randwrite, rw or randrw".to_owned()),
        });
        Ok(rw?.unwrap_or(Rw::Read))
    }

    pub fn read_percent(&self) -> Result<u8> {
        let [reads, writes] = [self.within("rwmixread", 0, 100)?, self.within("rwmixwrite", 0, 100)?];
        let is_by_writes = self.draft.later(["rwmixread", "rwmixwrite"]) == "rwmixwrite";
        Ok(if is_by_writes { writes.map(|writes| 100 - writes) } else { reads }.unwrap_or(50) as u8)
    }

    pub fn is_buffered(&self) -> Result<bool> {
        let (buffered, direct) = (self.is_on("buffered", true)?, self.is_on("direct", false)?);
        Ok(if self.draft.later(["direct", "buffered"]) == "direct" { !direct } else { buffered })
    }

    /// A split goes over a range, and a range over `bs`.
    pub fn sizes(&self) -> Result<[BlockSizes; 2]> {
        let block = |text: &str| self.numbers.block(text);
        let pair = |name, one: &dyn Fn(&str) -> Result<BlockSizes, String>| {
            self.get(name, |text| values::pair(text, one)).map(Option::unwrap_or_default)
        };
        let all = [
            pair("bssplit", &|text| BlockSizes::parse_split(text, &block))?,
            pair("bsrange", &|text| BlockSizes::parse_range(text, &block))?,
            pair("bs", &|text| block(text).map(BlockSizes::fixed))?,
        ];
        Ok([0, 1].map(|side| all.iter().find_map(|sizes| sizes[side].clone()).unwrap_or(BlockSizes::fixed(4096))))
    }

    pub fn alignments(&self) -> Result<[Option<u64>; 2]> {
        Ok(self.get("blockalign", |text| values::pair(text, |part| self.numbers.block(part)))?.unwrap_or_default())
    }

    /// Each thread's requests a second, for reads and for writes.
    pub fn rates(&self, sizes: &[BlockSizes; 2]) -> Result<[Option<f64>; 2]> {
        let pair = |name, most| self.get(name, |text| values::pair(text, |part| self.numbers.within(part, 0, most)));
        let [bytes, requests] = [pair("rate", 1 << 40)?, pair("rate_iops", 1 << 30)?]
            .map(|pair| pair.unwrap_or_default().map(|rate| rate.filter(|&rate| rate > 0).map(|rate| rate as f64)));
        let clashes = (0..2).any(|side| bytes[side].and(requests[side]).is_some());
        if let Some(setting) = self.draft.setting("rate").filter(|_| clashes) {
            return Err(setting.error("give rate or rate_iops, and not both"));
        }
        Ok([0, 1].map(|side| requests[side].or(bytes[side].map(|bytes| bytes / sizes[side].mean()))))
    }

    pub fn distribution(&self) -> Result<Option<Distribution>> {
        Ok(self.word("random_distribution", Distribution::parse)?.flatten())
    }

    pub fn think_ns(&self) -> Result<Option<u64>> {
        Ok(self.get("thinktime", |text| values::time_ns(text, "us"))?.filter(|&ns| ns > 0))
    }

    pub fn sync_flag(&self) -> Result<Option<SyncFlag>> {
        let (sync, dsync) = (Some(SyncFlag::Sync), Some(SyncFlag::Dsync));
        let choices = [("none", None), ("0", None), ("sync", sync), ("1", sync), ("", sync), ("dsync", dsync)];
        Ok(self.choice("sync", &choices)?.flatten())
    }

    pub fn cpus(&self) -> Result<Option<Vec<Cpu>>> {
        self.get("cpus_allowed", parse_cpus)
    }

    /// Colons part them, unless they are escaped.
    pub fn paths(&self, name: &str) -> Result<Vec<PathBuf>> {
        let paths = self.get(name, |text| {
            let parts = text.replace("\\:", "\0");
            let paths = parts.split(':').filter(|part| !part.is_empty()).map(|part| part.replace('\0', ":").into());
            Some(Vec::from_iter(paths)).filter(|paths| !paths.is_empty()).ok_or("expected a path".to_owned())
        });
        Ok(paths?.unwrap_or_default())
    }
}
