//! Who was seen to write each file, so that its writeback has an owner.

use std::collections::HashMap;
use std::sync::Arc;

use crate::model::watch::rows::{self, Cgroup, Name};
use crate::trace::Owner;

/// Writeback can come this many slices after the write.
const SLICES_KEPT: u64 = 900;
const MOST_FILES: usize = 8192;

#[derive(Default)]
pub struct Writers {
    slice: u64,
    /// `None` for a file that several programs write. Each has the slice of its last write.
    by_file: HashMap<Name, (Option<Arc<Owner>>, u64)>,
}

impl Writers {
    pub fn next_slice(&mut self) {
        self.slice += 1;
        let mut kept = SLICES_KEPT;
        while self.slice.is_multiple_of(60) && kept == SLICES_KEPT || self.by_file.len() > MOST_FILES {
            self.by_file.retain(|_, (_, slice)| self.slice - *slice < kept);
            kept /= 2;
        }
    }

    pub fn note(&mut self, file: &Name, owner: &Arc<Owner>) {
        let (writer, slice) = self.by_file.entry(file.clone()).or_insert_with(|| (Some(owner.clone()), 0));
        *slice = self.slice;
        let Some(known) = writer.as_ref().filter(|known| known.names != owner.names) else { return };
        let is_same_program = known.names.program == owner.names.program && known.names.cgroup == owner.names.cgroup;
        *writer = is_same_program.then(|| {
            let pid = known.names.pid.filter(|_| known.names.pid == owner.names.pid);
            let names = rows::Owner { pid, thread: None, ..known.names.clone() };
            Arc::new(Owner { names, is_of_process: known.is_of_process && owner.is_of_process, ..**known })
        });
    }

    /// The only program that wrote a file, unless the kernel knows that `worker` writes it for another cgroup.
    pub fn of(&self, file: &Name, worker: &Owner) -> Option<&Arc<Owner>> {
        let writer = self.by_file.get(file)?.0.as_ref()?;
        match (&worker.names.cgroup, &writer.names.cgroup) {
            (Some(Cgroup::Path(known)), Some(Cgroup::Path(seen))) => {
                std::path::Path::new(&**seen).starts_with(&**known).then_some(writer)
            }
            _ => Some(writer),
        }
    }
}
