//! Reads fio's job files and flags, with fio's meanings. It looks at files, and changes none.

mod draft;
mod files;
mod options;
mod syntax;
#[cfg(test)]
mod tests;
mod translate;
mod values;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use self::draft::{Draft, Options};
pub use self::syntax::MAX_BYTES;
use self::syntax::{Line, Place, Section, Setting, quoted};
use self::translate::{Translator, add_once};
pub use self::values::Surroundings;
use crate::model::{HogKind, JobFile, JobTarget, UsageError};

/// Counting each of a section's `numjobs`.
const MAX_JOBS: u64 = 4096;

#[derive(Clone, Debug)]
pub enum Source {
    File(PathBuf),
    /// Each flag's name and value.
    Flags(Vec<(String, String)>),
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

/// As in fio, each `--name` begins a job, and flags before the first hold for all.
fn sections_of(flags: &[(String, String)]) -> Vec<Section> {
    let section = |name: &str| Section { name: name.to_owned(), place: Place::CommandLine, settings: Vec::new() };
    let mut sections = vec![section("global")];
    for (name, value) in flags.iter().cloned() {
        match sections.last_mut().filter(|_| name != "name") {
            Some(last) => last.settings.push(Setting { name, value, place: Place::CommandLine }),
            None => sections.push(section(&value)),
        }
    }
    if sections.iter().all(Section::is_global) {
        sections.push(section("job"));
    }
    sections
}

/// A file that an earlier job has laid out, or that another uses at the same time, is overwritten and not extended.
fn share_files(file: &mut JobFile) {
    let name =
        |target: &JobTarget| if let JobTarget::Scratch { instead_of, .. } = target { instead_of.clone() } else { None };
    let mut known = BTreeSet::new();
    for group in &mut file.groups {
        let shared = BTreeSet::from_iter(
            group.iter().filter_map(|job| name(&job.file)).filter(|path| !known.insert(path.clone())),
        );
        for job in group.iter_mut().filter(|job| name(&job.file).is_some_and(|path| shared.contains(&path))) {
            job.workload.shape.fresh = None;
        }
    }
}

fn plan(sections: &[Section], overrides: &Overrides, around: &Surroundings<'_>) -> Result<JobFile> {
    let jobs = || sections.iter().filter(|section| !section.is_global());
    if let Some(name) = overrides.sections.iter().find(|name| jobs().all(|section| section.name != **name)) {
        let names = Vec::from_iter(jobs().take(20).map(|section| quoted(&section.name))).join(", ");
        bail!(UsageError(format!("there is no section [{name}]; --section can name {names}")));
    }
    let (mut file, mut defaults, mut threads) = (JobFile::default(), Draft::default(), 0);
    for section in sections {
        if section.is_global() {
            section.settings.iter().for_each(|setting| defaults.set(setting));
            // A section's own name goes over it.
            defaults.forget("name").into_iter().for_each(|name| add_once(&mut file.facts.ignored, name.name.clone()));
            continue;
        } else if !overrides.sections.is_empty() && !overrides.sections.contains(&section.name) {
            continue;
        }
        let mut draft = defaults.clone();
        section.settings.iter().for_each(|setting| draft.set(setting));
        let options = Options::new(&draft, around)?;
        let name = options.get("name", |name| Ok(name.to_owned()))?.unwrap_or_else(|| section.name.clone());
        let waits = options.is_on("stonewall", false)?;
        let job = Translator { options, section, overrides, facts: &mut file.facts }.job(quoted(&name))?;
        threads += u64::from(job.workload.numjobs);
        ensure!(threads <= MAX_JOBS, section.place.error(format!("that makes more than {MAX_JOBS} jobs")));
        match file.groups.last_mut().filter(|_| !waits) {
            Some(group) => group.push(job),
            None => file.groups.push(vec![job]),
        }
    }
    share_files(&mut file);
    Ok(file)
}

fn read_file(path: &Path, overrides: &Overrides, around: &Surroundings<'_>) -> Result<JobFile> {
    let mut file = plan(&syntax::read(path)?, overrides, around)?;
    let name = path.display().to_string();
    ensure!(!file.groups.is_empty(), UsageError(format!("{name} has no job; add a section such as [job]")));
    file.facts.file = Some(name);
    Ok(file)
}

pub fn read(source: &Source, overrides: &Overrides, around: &Surroundings<'_>) -> Result<JobFile> {
    match source {
        Source::File(path) => read_file(path, overrides, around),
        Source::Flags(flags) => plan(&sections_of(flags), overrides, around),
    }
}
