//! The modules import each other only as the table in `docs/architecture.md` says, and never in a cycle.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::visit::{self, Visit};

type Module = Vec<String>;

/// The paths that one file names, outside its tests.
#[derive(Default)]
struct Paths {
    found: Vec<Module>,
    prefix: Module,
    children: Vec<String>,
}

impl Visit<'_> for Paths {
    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        let is_for_tests = module.attrs.iter().any(|attribute| attribute.path().is_ident("cfg"));
        match module.content {
            _ if is_for_tests => {}
            None => self.children.push(module.ident.to_string()),
            Some(_) => visit::visit_item_mod(self, module),
        }
    }

    fn visit_use_path(&mut self, path: &syn::UsePath) {
        self.prefix.push(path.ident.to_string());
        self.found.push(self.prefix.clone());
        self.visit_use_tree(&path.tree);
        self.prefix.pop();
    }

    fn visit_use_name(&mut self, name: &syn::UseName) {
        self.found.push([&self.prefix[..], &[name.ident.to_string()]].concat());
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.found.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    /// Most macros here take expressions.
    fn visit_macro(&mut self, call: &syn::Macro) {
        let arguments =
            call.parse_body_with(syn::punctuated::Punctuated::<syn::Expr, syn::Token![,]>::parse_terminated);
        arguments.iter().flatten().for_each(|argument| self.visit_expr(argument));
    }
}

fn read(module: Module, all: &mut BTreeMap<Module, Vec<Module>>) {
    let stem = Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(module.join("/"));
    let files = [stem.join("lib.rs"), stem.join("mod.rs"), stem.with_extension("rs")];
    let mut paths = Paths::default();
    paths.visit_file(
        &syn::parse_file(&files.iter().find_map(|file| std::fs::read_to_string(file).ok()).unwrap()).unwrap(),
    );
    let absolute = |path: Module| match path.iter().take_while(|name| *name == "super").count() {
        0 => path.strip_prefix(&["crate".to_owned()]).map(<[_]>::to_vec),
        ups => Some([&module[..module.len() - ups], &path[ups..]].concat()),
    };
    all.insert(module.clone(), paths.found.into_iter().filter_map(absolute).collect());
    paths.children.into_iter().for_each(|child| read([&module[..], &[child]].concat(), all));
}

/// For each module, the siblings that it or anything in it uses.
fn imports() -> BTreeMap<String, BTreeSet<String>> {
    let (mut all, mut imports) = (BTreeMap::new(), BTreeMap::<_, BTreeSet<_>>::new());
    read(Vec::new(), &mut all);
    for (module, path) in all.iter().flat_map(|(module, paths)| paths.iter().map(move |path| (module, path))) {
        let parting = module.iter().zip(path).position(|(own, other)| own != other);
        if let Some(at) = parting.filter(|&at| all.contains_key(&path[..=at])) {
            imports.entry(module[..=at].join("::")).or_default().insert(path[..=at].join("::"));
        }
    }
    imports
}

#[test]
fn the_stages_use_what_the_table_says() {
    let rows = include_str!("../docs/architecture.md").lines().skip_while(|line| !line.starts_with("| In `src/`"));
    let mut table = BTreeMap::new();
    for row in rows.skip(2).take_while(|line| line.starts_with('|')) {
        let cells = Vec::from_iter(row.split('|'));
        let words =
            |cell: &str| BTreeSet::from_iter(cell.split([' ', ',', '`']).filter(|w| !w.is_empty()).map(String::from));
        table.extend(words(cells[1]).into_iter().map(|stage| (stage, words(cells[3]))));
    }
    table.retain(|_, used| !used.is_empty());
    assert_eq!(BTreeMap::from_iter(imports().into_iter().filter(|(module, _)| !module.contains("::"))), table);
}

#[test]
fn no_modules_form_a_cycle() {
    let imports = imports();
    assert!(imports["analysis::toll"].contains("analysis::rounds"));
    let is_in_a_cycle = |start: &&String| {
        let (mut reached, mut next) = (BTreeSet::new(), vec![*start]);
        while let Some(module) = next.pop() {
            next.extend(imports.get(module).into_iter().flatten().filter(|&used| reached.insert(used)));
        }
        reached.contains(start)
    };
    assert_eq!(Vec::from_iter(imports.keys().filter(is_in_a_cycle)), [""; 0]);
}
