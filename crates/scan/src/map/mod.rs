//! The repository map: modules, their imports, entry points, routes and tests, by reading alone.

mod links;
mod routes;
mod urls;
mod usage;

use std::collections::BTreeSet;

use nightmend_core::{CodePlace, Fault, Files, Problem, paths};
use nightmend_syntax::Grammar;
use serde::{Deserialize, Serialize};

use crate::Inspector;
use crate::imports;
use crate::places::{self, Place, is_own};
use links::Links;
pub(crate) use routes::routes;
pub use urls::serving;
pub(crate) use usage::mark_used;

#[derive(Debug, Default, Serialize)]
pub struct RepositoryMap {
    pub modules: Vec<Module>,
    pub entry_points: Vec<String>,
    pub routes: Vec<Route>,
    pub tests: Vec<String>,
    /// The files whose routes could not be read.
    pub problems: Vec<Problem>,
}

#[derive(Debug, Serialize)]
pub struct Module {
    pub path: String,
    /// The repository's own files.
    pub imports: BTreeSet<String>,
    /// All else, the standard library included.
    pub packages: BTreeSet<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Route {
    /// With its routers' prefixes. `/…` stands for one that is not written out.
    pub path: String,
    pub methods: Vec<String>,
    pub handler: CodePlace,
}

impl RepositoryMap {
    /// Blocks.
    pub fn of(inspector: &Inspector, files: &dyn Files) -> Result<Self, Fault> {
        let (links, (routes, problems)) = (Links(files), routes(inspector, files)?);
        let mut map = Self { routes, problems, ..Self::default() };
        for path in files
            .listing()
            .keys()
            .filter(|path| files.has(path) && is_own(path) && Grammar::of_path(path).is_some())
        {
            let (source, mut module) = (
                files.text_or_empty(path),
                Module { path: path.clone(), imports: BTreeSet::new(), packages: BTreeSet::new() },
            );
            for name in imports::named_in(path, &source) {
                match links.resolve(path, &name) {
                    Some((file, _)) => {
                        module.imports.extend(Some(file).filter(|file| file != path))
                    }
                    None => module.packages.extend(imports::package_of(path, &name)),
                }
            }
            match places::of_path(path) {
                Some(Place::Tests) => map.tests.push(path.clone()),
                None if is_entry_point(path, &source) => map.entry_points.push(path.clone()),
                _ => {}
            }
            map.modules.push(module);
        }
        Ok(map)
    }
}

fn is_entry_point(path: &str, source: &str) -> bool {
    const STARTS: [&str; 5] =
        ["if __name__", "func main()", "fn main()", "async fn main()", "if (require.main"];
    const WITHIN: [&str; 6] = [
        "= FastAPI(",
        "= Flask(",
        "= express()",
        "app.listen(",
        "static void main(",
        "static void Main(",
    ];
    source.starts_with("#!")
        || matches!(paths::file_name(path), "__main__.py" | "wsgi.py" | "asgi.py" | "Program.cs")
        || source.lines().any(|line| STARTS.iter().any(|start| line.starts_with(start)))
        || WITHIN.iter().any(|mark| source.contains(mark))
}
