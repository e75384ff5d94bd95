//! Lets a directory stand for many cheap files.

use std::collections::BTreeMap;

use super::cost::Cost;

type Name = std::sync::Arc<str>;

/// Fewer cheap files than this keep their own names.
const MANY: usize = 4;

/// The directory at `depth` that holds `path`, with its last slash. The root is at depth 0.
pub fn ancestor(path: &str, depth: usize) -> Option<&str> {
    // The name of a container, before its root, has slashes too.
    let root = if path.starts_with('/') { 0 } else { path.find(":/").unwrap_or(0) };
    let (slash, _) = path[root..].match_indices('/').nth(depth)?;
    Some(&path[..=root + slash])
}

/// Folds from the deepest directories upwards, until `most` paths are left. Returns the directory of each folded file.
pub fn fold(files: BTreeMap<Name, Cost>, most: usize) -> BTreeMap<Name, Name> {
    let all_ns: f64 = files.values().map(|cost| cost.cpu().sum()).sum();
    let cheap_ns = all_ns / most.max(1) as f64;
    let deepest = files.keys().map(|path| path.matches('/').count()).max().unwrap_or(0);
    // Each path, with its time and the files that it stands for.
    let mut paths =
        BTreeMap::from_iter(files.into_iter().map(|(path, cost)| (path.clone(), (cost.cpu().sum(), vec![path]))));
    for depth in (0..deepest).rev() {
        if paths.len() <= most {
            break;
        }
        let mut cheap = BTreeMap::<Name, Vec<Name>>::new();
        for (path, _) in paths.iter().filter(|(_, (ns, _))| *ns <= cheap_ns) {
            if let Some(directory) = ancestor(path, depth) {
                cheap.entry(directory.into()).or_default().push(path.clone());
            }
        }
        for (directory, members) in cheap.into_iter().filter(|(_, members)| members.len() >= MANY) {
            for path in members.iter().filter(|&path| *path != directory) {
                let (ns, files) = paths.remove(path).unwrap_or_default();
                let folded = paths.entry(directory.clone()).or_default();
                folded.0 += ns;
                folded.1.extend(files);
            }
        }
    }
    let members =
        |(path, (_, files)): (Name, (f64, Vec<Name>))| files.into_iter().map(move |file| (file, path.clone()));
    paths.into_iter().flat_map(members).collect()
}
