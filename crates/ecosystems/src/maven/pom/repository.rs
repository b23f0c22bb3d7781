//! All of a repository's POMs, which may be one another's parents, imports and dependencies.

use std::collections::{BTreeMap, HashMap, HashSet};

use nightmend_core::{Files, paths};

use super::is_pom;
use super::lineage::Lineage;
use super::model::{Dependency, Pom, Section};

/// Parents may form a cycle.
const MAX_ANCESTORS: usize = 32;

#[derive(Default)]
pub(crate) struct Poms {
    by_path: BTreeMap<String, Pom>,
    /// Paths by name and then by version, both expanded.
    by_name: HashMap<String, BTreeMap<String, String>>,
}

/// Version and scope, by name and variant.
pub(super) type Managed<'a> = HashMap<(String, &'a str), (String, String)>;

impl Poms {
    /// One that cannot be read is reported when its own turn comes.
    pub(super) fn of(files: &dyn Files) -> Self {
        let paths = files.listing().keys().filter(|path| is_pom(path));
        let parsed = paths
            .filter_map(|path| Some((path.clone(), Pom::parse(&files.text_or_empty(path)).ok()?)));
        let mut poms = Self { by_path: parsed.collect(), ..Self::default() };
        // The first round finds the parents whose properties the second one needs.
        for _ in 0..2 {
            let mut by_name: HashMap<_, BTreeMap<_, _>> = HashMap::new();
            for (path, pom) in &poms.by_path {
                let lineage = poms.lineage(path, pom, None);
                let versions = by_name.entry(lineage.expand(&pom.name())).or_default();
                for version in [lineage.expand(&pom.version), pom.version.clone()] {
                    versions.entry(version).or_insert_with(|| path.clone());
                }
            }
            poms.by_name = by_name;
        }
        poms
    }

    /// The module of this name, unless another release of it is meant.
    pub(super) fn module(&self, name: &str, version: &str) -> Option<(&str, &Pom)> {
        let versions = self.by_name.get(name)?;
        let unknown = version.is_empty() || version.contains("${");
        self.at(versions.get(version).or_else(|| versions.values().next().filter(|_| unknown))?)
    }

    fn at(&self, path: &str) -> Option<(&str, &Pom)> {
        self.by_path.get_key_value(path).map(|(path, pom)| (path.as_str(), pom))
    }

    pub(super) fn parent(&self, path: &str, pom: &Pom) -> Option<(&str, &Pom)> {
        let Dependency { name, version, .. } = pom.parent.as_ref()?;
        let place = paths::resolve(paths::parent(path), &pom.parent_path.replace('\\', "/"));
        let near = place
            .and_then(|place| self.at(&place).or_else(|| self.at(&paths::join(&place, "pom.xml"))));
        let is_meant = |(found, parent): &(&str, &Pom)| {
            let open = version.is_empty()
                || version.contains(['$', '[', '('])
                || parent.version.contains('$');
            *found != path
                && (parent.name() == *name || name == ":")
                && (open || parent.version == *version)
        };
        near.filter(is_meant).or_else(|| self.module(name, version))
    }

    pub(super) fn lineage<'a>(
        &'a self,
        path: &'a str,
        pom: &'a Pom,
        profile: Option<&'a Section>,
    ) -> Lineage<'a> {
        let line = std::iter::successors(Some((path, pom)), |(path, pom)| self.parent(path, pom));
        let inherited = line.take(MAX_ANCESTORS).flat_map(|(_, pom)| pom.active());
        Lineage { pom, sections: profile.into_iter().chain(inherited).collect() }
    }

    /// A project's own and inherited entries win over imported ones, and earlier imports over later.
    pub(super) fn managed<'a>(&'a self, lineage: &Lineage<'a>) -> Managed<'a> {
        let (mut managed, mut seen) = (Managed::new(), HashSet::new());
        let mut pending = self.add_managed(lineage, &mut managed);
        while let Some((path, pom)) = pending.pop() {
            if seen.insert(path) {
                pending.extend(self.add_managed(&self.lineage(path, pom, None), &mut managed));
            }
        }
        managed
    }

    /// Returns the imports that are in the repository, the first one last.
    fn add_managed<'a>(
        &'a self,
        lineage: &Lineage<'a>,
        managed: &mut Managed<'a>,
    ) -> Vec<(&'a str, &'a Pom)> {
        let mut imports = Vec::new();
        for entry in lineage.sections.iter().flat_map(|section| &section.managed) {
            let [name, version, scope] =
                [&entry.name, &entry.version, &entry.scope].map(|text| lineage.expand(text));
            if scope == "import" {
                imports.extend(self.module(&name, &version));
            } else {
                managed.entry((name, &entry.variant)).or_insert((version, scope));
            }
        }
        imports.reverse();
        imports
    }
}
