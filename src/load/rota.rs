//! Which of a thread's files gets its next request.

use fastrand::Rng;

use crate::model::shape::FileSet;

pub struct Rota {
    set: FileSet,
    /// A file that has ended its pass waits for the others to end theirs.
    unfinished: Vec<usize>,
    at: usize,
    left_in_run: u64,
}

impl Rota {
    pub fn new(set: FileSet) -> Self {
        Self { set, unfinished: (0..set.count).collect(), at: 0, left_in_run: set.run.unwrap_or(u64::MAX) }
    }

    #[inline]
    pub fn file(&self) -> usize {
        self.unfinished[self.at]
    }

    /// Call this after each request. Returns whether that ended the pass over all of the files.
    pub fn advance(&mut self, has_ended_file: bool, rng: &mut Rng) -> bool {
        self.left_in_run -= 1;
        if has_ended_file {
            self.unfinished.remove(self.at);
        } else if self.left_in_run == 0 {
            self.at += 1;
        } else {
            return false;
        }
        let has_ended_pass = self.unfinished.is_empty();
        if has_ended_pass {
            self.unfinished.extend(0..self.set.count);
        }
        let choices = self.unfinished.len();
        self.at = if self.set.is_random { rng.usize(..choices) } else { self.at % choices };
        self.left_in_run = self.set.run.unwrap_or(u64::MAX);
        has_ended_pass
    }
}
