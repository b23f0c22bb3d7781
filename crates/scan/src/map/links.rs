//! The file that an import means.

use nightmend_core::{Files, paths};
use nightmend_syntax::Language;

const SCRIPT_ENDINGS: [&str; 9] =
    ["", ".js", ".ts", ".tsx", ".jsx", ".mjs", ".cjs", "/index.js", "/index.ts"];

#[derive(Clone, Copy)]
pub(super) struct Links<'a>(pub &'a dyn Files);

impl Links<'_> {
    /// With what is left of a Python name after its module.
    pub fn resolve(self, from: &str, name: &str) -> Option<(String, String)> {
        match Language::of_file(from, b"")? {
            Language::Python => self.python(from, name),
            other if other.is_script() => self.script(from, name).map(|file| (file, String::new())),
            _ => None,
        }
    }

    fn python(self, from: &str, name: &str) -> Option<(String, String)> {
        let parts: Vec<&str> = name.trim_start_matches('.').split('.').take(32).collect();
        let dots = name.len() - name.trim_start_matches('.').len();
        let mut folders = std::iter::successors(Some(paths::parent(from)), |folder| {
            (!folder.is_empty()).then(|| paths::parent(folder))
        });
        // Within a package, a neighbour's name does not hide a module from outside.
        let is_root =
            |folder: &&str| folder.is_empty() || !self.0.has(&paths::join(folder, "__init__.py"));
        let roots: Vec<&str> = if dots > 0 {
            Vec::from_iter(folders.nth(dots - 1))
        } else {
            folders.filter(is_root).chain(["src"]).collect()
        };
        let mut places = (usize::from(dots == 0)..=parts.len())
            .rev()
            .flat_map(|length| roots.iter().map(move |root| (root, length)));
        places.find_map(|(root, length)| {
            let stem = paths::join(root, &parts[..length].join("/"));
            let file =
                [format!("{stem}.py"), paths::join(stem.trim_end_matches('/'), "__init__.py")]
                    .into_iter()
                    .find(|file| self.0.has(file))?;
            Some((file, parts[length..].join(".")))
        })
    }

    fn script(self, from: &str, name: &str) -> Option<String> {
        let target =
            paths::resolve(paths::parent(from), Some(name).filter(|name| name.starts_with('.'))?)?;
        // TypeScript imports a source by the name of what it compiles to.
        let stems = [target.as_str(), target.trim_end_matches(".js")];
        let files = stems.into_iter().flat_map(|stem| {
            SCRIPT_ENDINGS
                .map(|ending| format!("{stem}{ending}").trim_start_matches('/').to_owned())
        });
        files.into_iter().find(|file| self.0.has(file))
    }
}
