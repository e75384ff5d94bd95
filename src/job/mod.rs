//! Reads fio's job files and flags, with fio's meanings. It looks at files, and changes none.

mod draft;
mod files;
mod layout;
mod options;
mod sharing;
mod syntax;
#[cfg(test)]
mod tests;
mod translate;
mod values;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use self::draft::{Draft, Options};
use self::files::MAX_FILES;
use self::options::Fate;
pub use self::syntax::MAX_BYTES;
use self::syntax::{Line, Place, Section, Setting, quoted};
use self::translate::Translator;
pub use self::values::Surroundings;
use crate::model::UsageError;
use crate::model::job::{JobFacts, JobFile, JobTarget, PlannedJob};
use crate::model::kinds::HogKind;

/// Counting each of a section's `numjobs`.
const MAX_JOBS: u64 = 4096;

#[derive(Clone, Debug)]
pub struct Source {
    /// The name and value of each of fio's flags.
    pub flags: Vec<(String, String)>,
    pub file: Option<PathBuf>,
}

/// What iotoll's own flags say, which goes over the file.
#[derive(Clone, Debug)]
pub struct Overrides {
    pub directory: Option<PathBuf>,
    pub size: Option<u64>,
    /// Empty for all.
    pub sections: Vec<String>,
    pub hog: HogKind,
    /// The file's directories need not exist.
    pub is_dry_run: bool,
}

pub fn is_option(name: &str) -> bool {
    options::find(name).is_some()
}

/// Whether text has a job's section, and mostly fio's options after it.
pub fn is_job_file(bytes: &[u8]) -> bool {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    let Ok(lines) = syntax::lines(&text).map(|(_, line)| line).collect::<Result<Vec<_>, _>>() else { return false };
    let known = lines.iter().filter_map(|line| match line {
        Line::Section(_) => None,
        Line::Include(_) => Some(true),
        Line::Setting(name, _) => Some(is_option(name)),
    });
    matches!(lines.first(), Some(Line::Section(_))) && 2 * known.clone().filter(|&is| is).count() > known.count()
}

/// As in fio, each `--name` begins a job, and flags before the first hold for all, those of a file too.
fn sections_of(flags: &[(String, String)]) -> Vec<Section> {
    let section = |name: &str| Section { name: name.to_owned(), place: Place::CommandLine, settings: Vec::new() };
    let mut sections = vec![section("global")];
    for (name, value) in flags.iter().cloned() {
        match sections.last_mut().filter(|_| name != "name") {
            Some(last) => last.settings.push(Setting { name, value, place: Place::CommandLine }),
            None => sections.push(section(&value)),
        }
    }
    sections
}

/// A job, with what is settled only once its group is known.
struct Pending {
    job: PlannedJob,
    /// Its options that say for how long it runs.
    lengths: Vec<String>,
    unlinks: bool,
}

fn read_groups(
    sections: &[Section],
    overrides: &Overrides,
    around: &Surroundings<'_>,
    facts: &mut JobFacts,
) -> Result<Vec<Vec<Pending>>> {
    let mut groups: Vec<Vec<Pending>> = Vec::new();
    let mut defaults = Draft::default();
    let mut threads = 0;
    let mut files_left = MAX_FILES;
    for section in sections {
        if section.is_global() {
            section.settings.iter().for_each(|setting| defaults.set(setting));
            // A section's own name goes over it.
            defaults.forget("name").into_iter().for_each(|name| facts.ignore(&name.name));
            continue;
        } else if !overrides.sections.is_empty() && !overrides.sections.contains(&section.name) {
            continue;
        }
        let mut draft = defaults.clone();
        section.settings.iter().for_each(|setting| draft.set(setting));
        let options = &Options::new(&draft, around)?;
        let name = options.get("name", |name| Ok(name.to_owned()))?.unwrap_or_else(|| section.name.clone());
        let waits = options.is_on("stonewall", false)?;
        let job = Translator { options, section, overrides, facts }.job(&name, files_left)?;
        files_left -= job.extents().count();
        threads += u64::from(job.workload.numjobs);
        ensure!(threads <= MAX_JOBS, section.place.error(format!("that makes more than {MAX_JOBS} jobs")));
        let lengths = options.fates()?.into_iter().filter(|&(_, fate)| fate == Fate::Length);
        let lengths = lengths.map(|(setting, _)| setting.name.clone()).collect();
        let pending = Pending { job, lengths, unlinks: options.is_on("unlink", false)? };
        match groups.last_mut().filter(|_| !waits) {
            Some(group) => group.push(pending),
            None => groups.push(vec![pending]),
        }
    }
    Ok(groups)
}

fn plan(sections: &[Section], overrides: &Overrides, around: &Surroundings<'_>) -> Result<JobFile> {
    let jobs = || sections.iter().filter(|section| !section.is_global());
    if let Some(name) = overrides.sections.iter().find(|name| jobs().all(|section| section.name != **name)) {
        let names = Vec::from_iter(jobs().take(20).map(|section| quoted(&section.name))).join(", ");
        bail!(UsageError(format!("there is no section [{name}]; --section can name {names}")));
    }
    let mut file = JobFile::default();
    let mut laid_out = BTreeSet::new();
    let mut honoured = BTreeSet::new();
    for pending in read_groups(sections, overrides, around, &mut file.facts)? {
        let mut group = Vec::from_iter(pending.iter().map(|pending| pending.job.clone()));
        sharing::share_files(&mut group, &mut laid_out);
        sharing::drop_equal_stints(&mut group);
        for (job, Pending { lengths, unlinks, .. }) in group.iter_mut().zip(pending) {
            if unlinks {
                job.extents().filter_map(|extent| extent.file.instead_of()).for_each(|path| _ = laid_out.remove(path));
            }
            lengths.iter().for_each(|option| file.facts.ignore(option));
            if job.workload.stint.is_some() || job.workload.fresh_once {
                honoured.extend(lengths);
            }
            let reads_existing = job.extents().any(|extent| matches!(extent.file, JobTarget::Existing(_)));
            if reads_existing && std::mem::take(&mut job.workload.invalidate) {
                let instead = "the cached pages of an existing file are left alone, and may serve the reads";
                file.facts.approximate("invalidate", instead);
            }
        }
        file.groups.push(group);
    }
    file.facts.ignored.retain(|option| !honoured.contains(option));
    Ok(file)
}

pub fn read(source: &Source, overrides: &Overrides, around: &Surroundings<'_>) -> Result<JobFile> {
    let mut sections = sections_of(&source.flags);
    let name = source.file.as_ref().map(|path| path.display().to_string());
    if let Some(path) = &source.file {
        sections.extend(syntax::read(path)?);
    }
    if sections.iter().all(Section::is_global) {
        if let Some(name) = name {
            bail!(UsageError(format!("{name} has no job; add a section such as [job]")));
        }
        sections.push(Section { name: "job".to_owned(), place: Place::CommandLine, settings: Vec::new() });
    }
    let mut file = plan(&sections, overrides, around)?;
    file.facts.file = name;
    Ok(file)
}
