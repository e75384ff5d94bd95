//! From one job's options to the workload that does the same.

use anyhow::{Result, ensure};

use super::draft::{Engine, Options};
use super::files::{self, MAX_FILES, Names};
use super::layout::Layout;
use super::options::Fate;
use super::syntax::{Section, quoted};
use super::{MAX_JOBS, Overrides};
use crate::model::job::{Extent, JobFacts, JobTarget, PlannedJob};
use crate::model::shape::{Fresh, Rates, Stint, Think};
use crate::model::units::show_size;
use crate::model::workload::{EngineKind, Rw, Workload};

pub struct Translator<'a> {
    pub options: &'a Options<'a>,
    pub section: &'a Section,
    pub overrides: &'a Overrides,
    pub facts: &'a mut JobFacts,
}

impl Translator<'_> {
    fn approximate(&mut self, option: &str, instead: &str) {
        self.facts.approximate(self.options.draft.setting(option).map_or(option, |setting| &setting.name), instead);
    }

    fn engine(&mut self, engine: Engine) -> Result<Workload> {
        let ioengine = match engine {
            Engine::Same(kind) => kind,
            Engine::LikePsync => {
                let name = self.options.get("ioengine", |name| Ok(name.to_owned()))?.unwrap_or_default();
                self.facts.note(&format!("ioengine={name} runs as psync."));
                EngineKind::Psync
            }
            Engine::Nearest(kind, instead) => {
                self.approximate("ioengine", instead);
                kind
            }
        };
        let mut iodepth = self.options.within("iodepth", 1, 4096)?.unwrap_or(1) as u32;
        if ioengine == EngineKind::Psync && std::mem::replace(&mut iodepth, 1) > 1 {
            self.facts.note("A synchronous engine has a depth of 1, as in fio.");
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

    /// Adds where requests go, what they write, and what comes between them.
    fn access(&mut self, base: Workload) -> Result<Workload> {
        let rw = self.options.rw()?;
        let is_buffered = self.options.is_buffered()?;
        let [for_reads, for_writes] = self.options.alignments()?;
        if rw.is_mixed() && for_reads != for_writes {
            self.approximate("blockalign", "reads and writes both get the larger one");
        }
        let blockalign = for_reads.filter(|_| rw.reads()).max(for_writes.filter(|_| rw.writes()));
        let options = self.options;
        let percent = |name| anyhow::Ok(options.within(name, 0, 100)?.unwrap_or(0) as u8);
        let (is_zeros, repeats) = (options.is_on("zero_buffers", false)?, !options.is_on("scramble_buffers", true)?);
        let distribution = options.distribution()?.filter(|_| rw.is_random());
        let generators = [("tausworthe", false), ("tausworthe64", false), ("lfsr", true)];
        let never_repeats = options.choice("random_generator", &generators)?.unwrap_or(false);
        let random_map =
            (!options.is_on("norandommap", false)? || never_repeats) && rw.is_random() && distribution.is_none();
        // Without a map, fio's timed run of random I/O never comes to the end of a pass.
        let has_passes = !options.is_on("time_based", false)? || random_map || !rw.is_random();
        let blocks = options.count("thinktime_blocks")?.unwrap_or(1);
        let hints =
            [("0", false), ("1", true), ("", true), (if rw.is_random() { "random" } else { "sequential" }, true)];
        Ok(Workload {
            rw,
            buffered: is_buffered,
            rwmixread: Some(options.read_percent()?).filter(|_| rw.is_mixed()).unwrap_or(base.rwmixread),
            fdatasync: options.count("fdatasync")?.filter(|_| rw.writes()),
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
            ..base
        })
    }

    fn workload(&mut self, engine: Engine) -> Result<Workload> {
        let base = self.engine(engine)?;
        let mut workload = self.access(base)?;
        workload.numjobs = self.options.within("numjobs", 1, MAX_JOBS)?.unwrap_or(1) as u32;
        workload.io_cpus = self.options.cpus()?;
        workload.hog = self.overrides.hog;
        let may_be_a_ring = matches!(workload.ioengine, EngineKind::IoUring | EngineKind::Auto);
        workload.unregistered_buffers = !self.options.is_on("fixedbufs", false)? && may_be_a_ring;
        // fio registers the files for a polling thread.
        workload.unregistered_files = !self.options.is_on("registerfiles", false)? && may_be_a_ring && !workload.sqpoll;
        // fio submits singly by default, which can double the CPU time of a request.
        let batch = self.options.within("iodepth_batch", 0, u64::from(u32::MAX))?.unwrap_or(1) as u32;
        workload.iodepth_batch = Some(batch).filter(|batch| (1..workload.iodepth).contains(batch));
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
        workload.poisson &= workload.rate.is_some();
        workload.set_sizes(sizes);
        Ok(workload)
    }

    /// The files of each thread, and whether none of them holds data yet.
    fn files(
        &mut self,
        names: &Names<'_>,
        layout: &mut Layout,
        workload: &Workload,
    ) -> Result<(Vec<Vec<Extent>>, bool)> {
        let writes = workload.rw.writes();
        // What fio left under names of its own making would keep its cached pages, which fio would drop.
        let reads_existing = !writes && (names.option.is_some() || !layout.has_sizes());
        let mut threads = vec![Vec::new(); workload.numjobs as usize];
        let mut are_new = true;
        let mut first_stand_in = None;
        for (thread, extents) in threads.iter_mut().enumerate() {
            for number in 0..names.count {
                let path = names.path(thread, number, writes)?;
                let length = files::length(&path).filter(|&length| length > 0);
                let (file_bytes, region) = layout.next(thread as u64, length);
                let is_short = path.is_file() && length.unwrap_or(0) < region.end;
                let holds_data = path.exists() && !is_short;
                are_new &= !holds_data;
                if reads_existing && holds_data {
                    extents.push(Extent { file: JobTarget::Existing(path), file_bytes, region });
                    continue;
                }
                extents.push(Extent { file: names.stand_in(&path), file_bytes, region });
                first_stand_in.get_or_insert(path);
            }
        }
        if let Some(path) = first_stand_in.filter(|_| names.option.is_some()) {
            let why = match path.exists() {
                false => "it does not exist",
                true if writes => "iotoll writes to no file of yours",
                true => "it is smaller than the job needs",
            };
            self.facts.note(&format!("A scratch file stands in for {}, since {why}.", quoted(&path.to_string_lossy())));
        }
        Ok((threads, are_new))
    }

    /// When fio would start and end the job. `region_bytes` is the sum of a thread's regions.
    fn stint(&self, layout: &Layout, workload: &Workload, region_bytes: u64) -> Result<Stint> {
        let options = self.options;
        let ramp_ns = options.time_ns("ramp_time")?.unwrap_or(0);
        let runtime_ns = options.time_ns("runtime")?.map(|ns| ns + ramp_ns);
        let size = layout.pass_bytes().unwrap_or(region_bytes);
        let by_size = options.amount("io_size")?.map(|amount| amount.of(size)).filter(|&bytes| bytes > 0);
        let by_count = options.count("number_ios")?.map_or(u64::MAX, |count| count.saturating_mul(workload.bs));
        let bytes = by_size.unwrap_or(size).min(by_count).saturating_mul(options.count("loops")?.unwrap_or(1));
        let is_timed = options.is_on("time_based", false)? && runtime_ns.is_some();
        Ok(Stint {
            delay_ns: options.time_ns("startdelay")?.unwrap_or(0),
            runtime_ns,
            bytes: (!is_timed).then_some(bytes),
            ends_group: options.is_on("exitall", false)?,
        })
    }

    /// How fio leaves a job's files for it, unless it writes them first.
    fn fresh(&mut self, rw: Rw, are_new: bool) -> Result<Option<Fresh>> {
        let choices = [
            ("none", Fresh::Extended),
            ("0", Fresh::Extended),
            ("truncate", Fresh::Sparse),
            ("keep", Fresh::Reserved),
            ("native", Fresh::Preallocated),
            ("posix", Fresh::Preallocated),
            ("1", Fresh::Preallocated),
        ];
        let mut fresh = self.options.choice("fallocate", &choices)?.unwrap_or(Fresh::Preallocated);
        // fio allocates only while it sets up, and these make the file later.
        if self.options.is_on("create_on_open", false)? | self.options.is_on("unlink_each_loop", false)? {
            fresh = Fresh::Extended;
        }
        let overwrites = self.options.is_on("overwrite", false)?;
        let appends = self.options.is_on("file_append", false)?;
        if appends && rw.reads() {
            self.approximate("file_append", "a job that reads stays within its file");
        }
        Ok((!rw.reads() && (appends || are_new && !overwrites)).then_some(fresh))
    }

    /// `files_left` is how many more all jobs together may have.
    pub fn job(&mut self, full_name: &str, files_left: usize) -> Result<PlannedJob> {
        // An engine that is refused has options of its own, which are no mistakes.
        let engine = self.options.engine()?;
        for (setting, fate) in self.options.fates()? {
            match fate {
                Fate::Approximated(instead) => self.approximate(&setting.name, instead),
                Fate::Ignored => self.facts.ignore(&setting.name),
                Fate::Honoured | Fate::Length | Fate::Refused(_) => {}
            }
        }
        let name = quoted(full_name);
        let place = &self.section.place;
        let mut workload = self.workload(engine)?;
        let names = Names::read(self.options, self.overrides, place, full_name, workload.largest_bs())?;
        let count = names.count * workload.numjobs as usize;
        ensure!(count <= files_left, place.error(format!("that makes more than {MAX_FILES} files")));
        let mut layout = Layout::read(self.options, self.overrides, &workload, names.count)?;
        let (threads, are_new) = self.files(&names, &mut layout, &workload)?;

        let bytes = |extent: &Extent| extent.region.end - extent.region.start;
        let least = threads.iter().flatten().map(bytes).min().unwrap_or(0);
        let bs = show_size(workload.largest_bs());
        ensure!(
            least >= workload.largest_bs(),
            place.error(format!(
                "{name} has {least} bytes of a file, less than one block of {bs}; give a larger --size"
            ))
        );
        let size = threads[0].iter().map(bytes).fold(0, u64::saturating_add);
        let stint = self.stint(&layout, &workload, size)?;
        // On a command line, the runtime of a lone job is the measurement's, and not among its options.
        let goes_round_again = self.options.is_on("time_based", false)?
            || stint.bytes.is_none_or(|bytes| bytes > layout.pass_bytes().unwrap_or(size).max(size));
        workload.size = Some(size);
        workload.offset = threads[0][0].region.start;
        workload.files = self.options.file_set(names.count)?;
        workload.stint = Some(stint);
        workload.fresh = self.fresh(workload.rw, are_new)?;
        workload.fresh_once = goes_round_again && !self.options.is_on("unlink_each_loop", false)?;
        Ok(PlannedJob { name, workload, threads })
    }
}
