//! A tree of small files: created, examined, read, copied and deleted.

use std::fs::{File, FileTimes};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::area::{FILES_PER_DIRECTORY, Side};
use super::{Area, PhaseWork, drop_cache};
use crate::load::Tally;
use crate::load::pool::Gate;
use crate::model::kinds::Phase;
use crate::model::units::SECOND_NS;
use crate::model::workload::{Rw, Workload};
use crate::sys::clock::now_ns;
use crate::sys::file::write_back;

struct Tree {
    area: Area,
    wanted: u64,
    contents: Vec<u8>,
    /// How many files each side has. A phase that runs out of time leaves fewer than were wanted.
    made: [AtomicU64; 2],
}

type Work = fn(&Tree, &Gate, &mut Tally) -> io::Result<()>;

pub const USUAL_COUNT: u64 = 8000;
const DELETING_NS: u64 = 12 * SECOND_NS;

/// How many files both trees can have and still be deleted in good time. Deleting is the one phase that cannot be cut
/// short, and where each file's blocks are discarded at once it is the slowest by far.
pub fn affordable_count(area: &Area, file_bytes: u64) -> io::Result<u64> {
    let (trial, gate, mut tally) = (Tree::new(area.clone(), 32, file_bytes), Gate::default(), Tally::default());
    gate.set_running(true);
    trial.create(&gate, &mut tally)?;
    let start_ns = now_ns();
    trial.remove(&gate, &mut tally)?;
    let each_ns = (now_ns() - start_ns) / trial.wanted;
    Ok((DELETING_NS / (2 * each_ns).max(1))
        .next_multiple_of(FILES_PER_DIRECTORY)
        .clamp(FILES_PER_DIRECTORY, USUAL_COUNT))
}

/// `base.bs` is the size of each file.
pub fn phases(area: Area, count: u64, base: &Workload) -> Vec<PhaseWork> {
    let tree = Arc::new(Tree::new(area, count, base.bs));
    let phase = |test, rw, uncached: bool, repeats, work: Work| {
        let (tree, same_tree) = (Arc::clone(&tree), Arc::clone(&tree));
        PhaseWork {
            test,
            workload: Workload { rw, ..base.clone() },
            reset: Arc::new(move |gate| if uncached { same_tree.drop_caches(gate) } else { Ok(()) }),
            pass: Arc::new(move |gate, tally| work(&tree, gate, tally)),
            repeats,
        }
    };
    vec![
        phase(Phase::Create, Rw::Write, false, false, Tree::create),
        phase(Phase::Stat, Rw::Read, false, true, Tree::stat),
        phase(Phase::Read, Rw::Read, true, false, Tree::read),
        phase(Phase::Copy, Rw::Write, true, false, Tree::copy),
        phase(Phase::Delete, Rw::Write, false, false, Tree::delete),
    ]
}

/// An overlay passes these calls on to the file that holds the data. The first starts writing its dirty pages.
fn write_through_overlay(file: &File, wait: bool) -> io::Result<()> {
    if wait { file.sync_data() } else { drop_cache(file) }
}

impl Tree {
    fn new(area: Area, wanted: u64, file_bytes: u64) -> Self {
        let mut contents = vec![0; file_bytes as usize];
        fastrand::fill(&mut contents);
        Self { area, wanted, contents, made: Default::default() }
    }

    fn count(&self, side: Side) -> u64 {
        self.made[side as usize].load(Relaxed)
    }

    fn bytes(&self) -> u64 {
        self.contents.len() as u64
    }

    /// The originals' numbers, for as long as the gate is open.
    fn originals(&self, gate: &Gate) -> impl Iterator<Item = u64> {
        (0..self.count(Side::Original)).take_while(|_| gate.is_running())
    }

    /// All of a side's numbers, even with the gate closed. Looking at it shows that the worker is alive.
    fn all(&self, side: Side, gate: &Gate) -> impl Iterator<Item = u64> {
        (0..self.count(side)).inspect(|_| _ = gate.is_running())
    }

    fn drop_caches(&self, gate: &Gate) -> io::Result<()> {
        self.all(Side::Original, gate).try_for_each(|n| drop_cache(&self.area.open(Side::Original, n)?))
    }

    fn new_file(&self, side: Side, number: u64) -> io::Result<File> {
        if number.is_multiple_of(FILES_PER_DIRECTORY) {
            self.area.make_directory(side, number)?;
        }
        self.made[side as usize].store(number + 1, Relaxed);
        self.area.create_file(side, number)
    }

    /// Writes out these files alone, since `syncfs` would flush other people's too. Syncing a directory then commits
    /// the journal once.
    fn flush(&self, side: Side, gate: &Gate) -> io::Result<()> {
        let write = if self.area.is_on_overlay()? { write_through_overlay } else { write_back };
        for wait in [false, true] {
            self.all(side, gate).try_for_each(|number| write(&self.area.open(side, number)?, wait))?;
        }
        self.area.sync()
    }

    fn create(&self, gate: &Gate, tally: &mut Tally) -> io::Result<()> {
        for number in (0..self.wanted).take_while(|_| gate.is_running()) {
            self.new_file(Side::Original, number)?.write_all(&self.contents)?;
            tally.add(1, 0, self.bytes());
        }
        self.flush(Side::Original, gate)
    }

    fn stat(&self, gate: &Gate, tally: &mut Tally) -> io::Result<()> {
        self.originals(gate).try_for_each(|n| self.area.stat(Side::Original, n).map(|()| tally.add(1, 0, 0)))
    }

    fn read(&self, gate: &Gate, tally: &mut Tally) -> io::Result<()> {
        let mut buffer = self.contents.clone();
        for number in self.originals(gate) {
            self.area.open(Side::Original, number)?.read_exact(&mut buffer)?;
            tally.add(1, self.bytes(), 0);
        }
        Ok(())
    }

    /// By reading and writing, so that no file system can merely share the blocks.
    fn copy(&self, gate: &Gate, tally: &mut Tally) -> io::Result<()> {
        let mut buffer = self.contents.clone();
        for number in self.originals(gate) {
            let mut original = self.area.open(Side::Original, number)?;
            let (attributes, mut copy) = (original.metadata()?, self.new_file(Side::Copy, number)?);
            original.read_exact(&mut buffer)?;
            copy.write_all(&buffer)?;
            copy.set_times(FileTimes::new().set_accessed(attributes.accessed()?).set_modified(attributes.modified()?))?;
            std::os::unix::fs::fchown(&copy, Some(attributes.uid()), Some(attributes.gid()))?;
            copy.set_permissions(attributes.permissions())?;
            tally.add(1, self.bytes(), self.bytes());
        }
        self.flush(Side::Copy, gate)
    }

    fn delete(&self, gate: &Gate, tally: &mut Tally) -> io::Result<()> {
        self.remove(gate, tally)?;
        self.area.sync()
    }

    fn remove(&self, gate: &Gate, tally: &mut Tally) -> io::Result<()> {
        for side in [Side::Copy, Side::Original] {
            for number in (0..self.count(side)).rev().take_while(|_| gate.is_running()) {
                self.area.remove(side, number)?;
                if number.is_multiple_of(FILES_PER_DIRECTORY) {
                    self.area.remove_directory(side, number)?;
                }
                tally.add(1, 0, 0);
            }
        }
        Ok(())
    }
}
