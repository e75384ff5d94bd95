//! From one job's options to the workload that does the same.

use anyhow::{Result, bail};

use super::draft::{Engine, Options};
use super::options::Fate;
use super::syntax::{Section, quoted};
use super::values::Amount;
use super::{MAX_JOBS, Overrides, files};
use crate::model::units::show_size;
use crate::model::{
    Approximation, EngineKind, Fresh, JobFacts, JobTarget, PlannedJob, Rates, Rw, SCRATCH_BYTES, Shape, Think, Workload,
};

pub struct Translator<'a> {
    pub options: Options<'a>,
    pub section: &'a Section,
    pub overrides: &'a Overrides,
    pub facts: &'a mut JobFacts,
}

pub fn add_once<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}

impl Translator<'_> {
    fn approximate(&mut self, option: &str, instead: &str) {
        let option = self.options.draft.setting(option).map_or(option, |setting| &setting.name).to_owned();
        add_once(&mut self.facts.approximated, Approximation { option, instead: instead.to_owned() });
    }

    fn engine(&mut self, engine: Engine) -> Result<Workload> {
        let ioengine = match engine {
            Engine::Same(kind) => kind,
            Engine::LikePsync => {
                let name = self.options.get("ioengine", |name| Ok(name.to_owned()))?.unwrap_or_default();
                add_once(&mut self.facts.notes, format!("ioengine={name} runs as psync."));
                EngineKind::Psync
            }
            Engine::Nearest(kind, instead) => {
                self.approximate("ioengine", instead);
                kind
            }
        };
        let mut iodepth = self.options.within("iodepth", 1, 4096)?.unwrap_or(1) as u32;
        if ioengine == EngineKind::Psync && std::mem::replace(&mut iodepth, 1) > 1 {
            add_once(&mut self.facts.notes, "A synchronous engine has a depth of 1, as in fio.".to_owned());
        }
        let mut polls = |name: &str| {
            let is_on = self.options.is_on(name, false)?;
            if is_on && ioengine != EngineKind::IoUring {
                self.approximate(name, "only io_uring polls");
            }
            anyhow::Ok(is_on && ioengine == EngineKind::IoUring)
        };
        Ok(Workload {
            ioengine,
            iodepth,
            iopoll: polls("hipri")?,
            sqpoll: polls("sqthread_poll")?,
            ..Workload::default()
        })
    }

    fn shape(&mut self, rw: Rw, is_buffered: bool) -> Result<Shape> {
        let [for_reads, for_writes] = self.options.alignments()?;
        if rw.is_mixed() && for_reads != for_writes {
            self.approximate("blockalign", "reads and writes both get the larger one");
        }
        let blockalign = for_reads.filter(|_| rw.reads()).max(for_writes.filter(|_| rw.writes()));
        let options = &self.options;
        let percent = |name| anyhow::Ok(options.within(name, 0, 100)?.unwrap_or(0) as u8);
        let (is_zeros, repeats) = (options.is_on("zero_buffers", false)?, !options.is_on("scramble_buffers", true)?);
        let distribution = options.distribution()?.filter(|_| rw.is_random());
        let random_map = !options.is_on("norandommap", false)? && rw.is_random() && distribution.is_none();
        // Without a map, fio's timed run of random I/O never comes to the end of a pass.
        let has_passes = !options.is_on("time_based", false)? || random_map || !rw.is_random();
        let blocks = options.count("thinktime_blocks")?.unwrap_or(1);
        let hints =
            [("0", false), ("1", true), ("", true), (if rw.is_random() { "random" } else { "sequential" }, true)];
        Ok(Shape {
            blockalign: blockalign.filter(|_| rw.is_random()),
            distribution,
            random_map,
            poisson: options.choice("rate_process", &[("linear", false), ("poisson", true)])?.unwrap_or(false),
            think: options.think_ns()?.map(|ns| Think { ns, blocks }),
            fsync: options.count("fsync")?.filter(|_| rw.writes()),
            end_fsync: (options.is_on("end_fsync", false)? | options.is_on("fsync_on_close", false)?) && rw.writes(),
            sync: options.sync_flag()?.filter(|_| rw.writes()),
            compress_percent: percent("buffer_compress_percentage")?.max(100 * u8::from(is_zeros)),
            dedupe_percent: percent("dedupe_percentage")?.max(100 * u8::from(is_zeros || repeats)),
            invalidate: options.is_on("invalidate", true)? && has_passes && is_buffered,
            fadvise: options.choice("fadvise_hint", &hints)?.unwrap_or(true) && is_buffered,
            ..Shape::default()
        })
    }

    fn workload(&mut self, engine: Engine) -> Result<Workload> {
        let (rw, buffered) = (self.options.rw()?, self.options.is_buffered()?);
        let (base, shape) = (self.engine(engine)?, self.shape(rw, buffered)?);
        let mut workload = Workload {
            rw,
            buffered,
            shape,
            numjobs: self.options.within("numjobs", 1, MAX_JOBS)?.unwrap_or(1) as u32,
            rwmixread: Some(self.options.read_percent()?).filter(|_| rw.is_mixed()).unwrap_or(base.rwmixread),
            fdatasync: self.options.count("fdatasync")?.filter(|_| rw.writes()),
            io_cpus: self.options.cpus()?,
            hog: self.overrides.hog,
            ..base
        };
        // fio submits singly by default, which can double the CPU time of a request.
        let batch = self.options.within("iodepth_batch", 0, u64::from(u32::MAX))?.unwrap_or(1) as u32;
        workload.shape.iodepth_batch = Some(batch).filter(|batch| (1..workload.iodepth).contains(batch));
        let sizes = self.options.sizes()?;
        let [reads, writes] =
            self.options.rates(&sizes)?.map(|rate| rate.map(|rate| rate * f64::from(workload.numjobs)));
        // A direction that the mix leaves out has none of its rate.
        let share = workload.read_share();
        let rates = Rates {
            reads: if share > 0.0 { reads } else { Some(0.0) },
            writes: if share < 1.0 { writes } else { Some(0.0) },
        };
        if [rates.reads, rates.writes].into_iter().flatten().any(|rate| rate > 0.0) {
            workload.set_rates(rates);
        }
        workload.shape.poisson &= workload.rate_iops.is_some() || workload.shape.rates.is_some();
        workload.set_sizes(sizes);
        Ok(workload)
    }

    /// The region's offset, its increment and its size.
    fn region(&mut self, file: &JobTarget, workload: &Workload) -> Result<(u64, u64, Option<u64>)> {
        let file_size = self.options.file_size()?;
        let (length, unit) = (files::length(file), workload.all_sizes().into_iter().min().unwrap_or(1));
        let own_size =
            self.options.amount("size")?.filter(|size| !matches!(size, Amount::Bytes(0) | Amount::Percent(0)));
        let whole = match own_size {
            _ if length.is_some() => length,
            Some(Amount::Bytes(bytes)) => self.overrides.size.or(file_size.map(|(_, most)| most)).or(Some(bytes)),
            _ => self.overrides.size.or(file_size.map(|(_, most)| most)),
        };
        let bytes = |amount| match amount {
            Amount::Bytes(bytes) => bytes,
            Amount::Percent(percent) => {
                whole.unwrap_or(SCRATCH_BYTES) / 100 * percent + whole.unwrap_or(SCRATCH_BYTES) % 100 * percent / 100
            }
        };
        let start = |amount| if let Amount::Percent(_) = amount { bytes(amount) / unit * unit } else { bytes(amount) };
        let [offset, increment] =
            [self.options.amount("offset")?, self.options.amount("offset_increment")?].map(|at| at.map_or(0, start));
        let size = match (self.overrides.size, own_size.map(bytes), file_size) {
            (Some(size), ..) => Some(size),
            (_, Some(size), Some((_, most))) if size < most => {
                self.approximate("filesize", "the job uses only as much of the file as its size");
                Some(size)
            }
            (_, _, Some((least, most))) => {
                if least != most {
                    self.approximate("filesize", "each file has the largest size");
                }
                Some(most.max(least))
            }
            (_, size, None) => size,
        };
        let default = matches!(file, JobTarget::Scratch { .. }).then(|| SCRATCH_BYTES.max(workload.buffer_bytes()));
        let rest = length.filter(|_| increment == 0).and_then(|length| length.checked_sub(offset));
        Ok((offset, increment, size.or(default).or(rest)))
    }

    /// Whether each pass begins with an empty file.
    fn fresh(&mut self, file: &JobTarget, workload: &Workload) -> Result<Option<Fresh>> {
        let (kept, not) = (Fresh::Preallocated, Fresh::Extended);
        let choices = [
            ("none", not),
            ("0", not),
            ("truncate", not),
            ("native", kept),
            ("posix", kept),
            ("keep", kept),
            ("1", kept),
        ];
        let fresh = self.options.choice("fallocate", &choices)?.unwrap_or(Fresh::Extended);
        let (overwrites, appends) =
            (self.options.is_on("overwrite", false)?, self.options.is_on("file_append", false)?);
        let is_new = match file {
            JobTarget::Scratch { instead_of: Some(path), .. } => workload.numjobs == 1 && (appends || !path.exists()),
            _ => true,
        };
        let is_fresh = workload.rw == Rw::Write && is_new && (appends || !overwrites);
        if appends && !is_fresh {
            self.approximate(
                "file_append",
                "only one thread's sequential writes append; this job stays within its file",
            );
        }
        Ok(is_fresh.then_some(fresh))
    }

    pub fn job(&mut self, name: String) -> Result<PlannedJob> {
        // An engine that is refused has options of its own, which are no mistakes.
        let engine = self.options.engine()?;
        for (setting, fate) in self.options.fates()? {
            match fate {
                Fate::Approximated(instead) => self.approximate(&setting.name, instead),
                Fate::Ignored => add_once(&mut self.facts.ignored, setting.name.clone()),
                Fate::Honoured | Fate::Refused(_) => {}
            }
        }
        let mut workload = self.workload(engine)?;
        let file = files::target(&self.options, workload.rw.writes(), self.overrides)?;
        let (offset, offset_increment, size) = self.region(&file, &workload)?;
        (workload.shape.offset, workload.shape.fresh, workload.size) = (offset, self.fresh(&file, &workload)?, size);
        if let Some(size) = size.filter(|&size| size < workload.largest_bs()) {
            let (name, size, bs) = (quoted(&name), format!("{size} bytes"), show_size(workload.largest_bs()));
            bail!(
                self.section
                    .place
                    .error(format!("{name} has {size}, less than one block of {bs}; give a larger --size"))
            );
        }
        match &file {
            JobTarget::Existing(_) if std::mem::take(&mut workload.shape.invalidate) => {
                self.approximate(
                    "invalidate",
                    "the cached pages of an existing file are left alone, and may serve the reads",
                );
            }
            JobTarget::Scratch { instead_of: Some(path), .. } => {
                let why = if path.exists() { "iotoll writes to no file of yours" } else { "it does not exist" };
                let path = quoted(&path.to_string_lossy());
                add_once(&mut self.facts.notes, format!("A scratch file stands in for {path}, since {why}."));
                if self.options.paths("filename")?.len() > 1 {
                    self.approximate("filename", "one scratch file of the whole size stands in for the list");
                }
            }
            _ => {}
        }
        Ok(PlannedJob { name, workload, file, offset_increment })
    }
}
