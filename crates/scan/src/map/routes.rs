//! Each route's whole path and its handler, followed from file to file.

use std::collections::HashMap;
use std::rc::Rc;

use nightmend_core::{CodePlace, Fault, Files, Hides, Problem};
use nightmend_syntax::{Function, Language, Mount, Served, UNKNOWN_PREFIX, Wiring};

use super::Route;
use super::links::Links;
use crate::{Inspector, Unparsed, places};

const TRIGGERS: [&str; 16] = [
    ".route(",
    ".get(",
    ".post(",
    ".put(",
    ".patch(",
    ".delete(",
    ".all(",
    ".use(",
    "_route(",
    "_router(",
    "Router(",
    "Blueprint(",
    "_blueprint(",
    "add_url_rule(",
    ".mount(",
    ".websocket(",
];
/// Of imports that pass a name on, and of routers within routers.
const MAX_DEPTH: usize = 8;
const MAX_PREFIXES: usize = 16;

/// A file, and a name in it.
type Named = (String, String);

struct Reader<'a> {
    inspector: &'a Inspector,
    files: &'a dyn Files,
    wirings: HashMap<String, Rc<Wiring>>,
    functions: HashMap<String, Vec<Function>>,
    /// By router, with the owner of each.
    mounts: HashMap<Named, Vec<(Named, Mount)>>,
    prefixes: HashMap<Named, Vec<String>>,
    problems: Vec<Problem>,
}

/// Blocks.
pub(crate) fn routes(
    inspector: &Inspector,
    files: &dyn Files,
) -> Result<(Vec<Route>, Vec<Problem>), Fault> {
    let mut reader = Reader {
        inspector,
        files,
        wirings: HashMap::new(),
        functions: HashMap::new(),
        mounts: HashMap::new(),
        prefixes: HashMap::new(),
        problems: Vec::new(),
    };
    let is_known = |path: &str| {
        matches!(
            Language::of_file(path, b""),
            Some(Language::Python | Language::JavaScript | Language::TypeScript)
        )
    };
    let has_trigger = |source: String| {
        TRIGGERS.iter().any(|trigger| source.contains(trigger))
            && !places::is_minified(source.as_bytes())
    };
    let paths: Vec<&String> = files
        .listing()
        .keys()
        .filter(|path| {
            is_known(path)
                && places::of_path(path).is_none()
                && has_trigger(files.text_or_empty(path))
        })
        .collect();
    for path in &paths {
        for mount in &reader.wiring(path)?.mounts {
            let (router, owner) =
                (reader.router(path, &mount.router)?, reader.router(path, &mount.owner)?);
            reader.mounts.entry(router).or_default().push((owner, mount.clone()));
        }
    }
    let mut routes = Vec::new();
    for path in paths {
        for served in &reader.wiring(path)?.routes {
            let (owner, handler) =
                (reader.router(path, &served.owner)?, reader.handler(path, served)?);
            for prefix in reader.prefixes(&owner, MAX_DEPTH)? {
                let whole = format!("{prefix}/{}", served.path);
                let steps: Vec<&str> = whole.split('/').filter(|step| !step.is_empty()).collect();
                routes.push(Route {
                    path: format!("/{}", steps.join("/")),
                    methods: served.methods.clone(),
                    handler: handler.clone(),
                });
            }
        }
    }
    routes.sort();
    routes.dedup();
    Ok((routes, reader.problems))
}

impl Reader<'_> {
    fn parsed<T: Default>(&mut self, path: &str, outcome: Result<T, Unparsed>) -> Result<T, Fault> {
        match outcome {
            Err(Unparsed::Fault(fault)) => return Err(fault),
            Err(Unparsed::File(cause)) => self.problems.push(
                Problem::unchecked(path, format!("{cause}, so its routes are not known"))
                    .hiding(Hides::Nothing),
            ),
            Ok(parsed) => return Ok(parsed),
        }
        Ok(T::default())
    }

    fn wiring(&mut self, path: &str) -> Result<Rc<Wiring>, Fault> {
        if !self.wirings.contains_key(path) {
            let wiring =
                self.parsed(path, self.inspector.wiring(path, &self.files.text_or_empty(path)))?;
            self.wirings.insert(path.to_owned(), Rc::new(wiring));
        }
        Ok(Rc::clone(&self.wirings[path]))
    }

    /// Where what a file calls by this name is made. An empty name is a script as a whole.
    fn follow(&mut self, path: &str, name: &str) -> Result<Named, Fault> {
        let mut named = (path.to_owned(), name.to_owned());
        for _ in 0..MAX_DEPTH {
            let ((path, name), wiring) = (&named, self.wiring(&named.0)?);
            let bound = wiring.bindings.iter().find_map(|binding| {
                let rest = name.strip_prefix(&binding.name)?;
                (rest.is_empty() || rest.starts_with('.')).then_some((binding, rest))
            });
            let Some((binding, rest)) = bound else { break };
            let next = if path.ends_with(".py") {
                Links(self.files).resolve(path, &format!("{}{rest}", binding.module))
            } else {
                let member = format!("{}{rest}", binding.member.as_deref().unwrap_or_default());
                let found = Links(self.files).resolve(path, &binding.module);
                found.map(|(file, _)| (file, member.trim_start_matches('.').to_owned()))
            };
            let Some(next) = next else { break };
            named = next;
        }
        Ok(named)
    }

    fn router(&mut self, path: &str, name: &str) -> Result<Named, Fault> {
        let (path, name) = self.follow(path, name)?;
        match self.wiring(&path)?.exported.as_ref().filter(|_| name.is_empty()) {
            Some(exported) => self.follow(&path, exported),
            None => Ok((path, name)),
        }
    }

    fn prefixes(&mut self, router: &Named, depth: usize) -> Result<Vec<String>, Fault> {
        if let Some(known) = self.prefixes.get(router) {
            return Ok(known.clone());
        }
        let wiring = self.wiring(&router.0)?;
        let own = wiring
            .routers
            .iter()
            .find(|(name, _)| *name == router.1)
            .map(|(_, prefix)| prefix.as_str());
        let mut all = Vec::new();
        for (owner, mount) in
            self.mounts.get(router).filter(|_| depth > 0).cloned().unwrap_or_default()
        {
            let own = own.filter(|_| !mount.replaces).unwrap_or_default();
            all.extend(
                self.prefixes(&owner, depth - 1)?
                    .iter()
                    .map(|outer| format!("{outer}/{}/{own}", mount.prefix)),
            );
        }
        let is_top =
            wiring.applications.contains(&router.1) || (own.is_none() && router.1.ends_with("app"));
        if all.is_empty() {
            let unknown = format!("{UNKNOWN_PREFIX}/{}", own.unwrap_or_default());
            all.push(if is_top { String::new() } else { unknown });
        }
        all.truncate(MAX_PREFIXES);
        self.prefixes.insert(router.clone(), all.clone());
        Ok(all)
    }

    /// The line that declares the route, if its function cannot be found.
    fn handler(&mut self, path: &str, served: &Served) -> Result<CodePlace, Fault> {
        let declared = CodePlace {
            path: path.to_owned(),
            line: served.line,
            end_line: served.end_line,
            name: served.handler.clone(),
        };
        if served.is_here {
            return Ok(declared);
        }
        let (file, name) = self.follow(path, &served.handler)?;
        if !self.functions.contains_key(&file) {
            let outline = self
                .parsed(&file, self.inspector.outline(&file, &self.files.text_or_empty(&file)))?;
            self.functions.insert(file.clone(), outline.functions);
        }
        let (functions, wanted) =
            (&self.functions[&file], name.rsplit('.').next().unwrap_or_default());
        let found = functions
            .iter()
            .find(|function| wanted.is_empty() || function.name.rsplit('.').next() == Some(wanted));
        Ok(found.map_or(declared.clone(), |function| CodePlace {
            path: file,
            line: function.line,
            end_line: function.end_line,
            ..declared
        }))
    }
}
