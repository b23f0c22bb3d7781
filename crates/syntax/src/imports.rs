//! The short names that a file's imports give to things.

use std::ops::Range;

use tree_sitter::Node;

use crate::Language;
use crate::shapes::{Access, ancestors, field, parts, text, unquoted, walk, words};

pub(crate) struct Imports<'t> {
    source: &'t str,
    /// Each short name with its full one.
    pub aliases: Vec<(&'t str, String)>,
    /// Modules that are required where they are used.
    pub inline: Vec<(Range<usize>, String)>,
}

impl<'t> Imports<'t> {
    pub fn of(language: Language, root: Node<'t>, source: &'t str) -> Self {
        let mut imports = Self { source, aliases: Vec::new(), inline: Vec::new() };
        imports.gather(language, root);
        imports
    }

    /// What a dotted name stands for, if it begins with something imported.
    pub fn full_name(&self, written: &str) -> Option<String> {
        let (head, rest) = written.split_at(written.find('.').unwrap_or(written.len()));
        let (_, full) = self.aliases.iter().find(|(alias, _)| *alias == head)?;
        Some(format!("{full}{rest}"))
    }

    fn gather(&mut self, language: Language, root: Node<'t>) {
        let keyword = match language {
            Language::CSharp => "using",
            Language::Php => "use",
            Language::Ruby => return self.ruby_constants(root),
            _ => "import",
        };
        for statement in words(root, self.source, keyword).filter_map(|word| word.parent()) {
            match (language, statement.kind()) {
                (Language::Python, _) => self.python(statement),
                (Language::Go, _) => self.go(statement),
                (Language::Java, _) => self.java(statement),
                (Language::CSharp, "using_directive") => {
                    self.alias_by_field(statement, "name", parts(statement).pop())
                }
                (Language::Php, "namespace_use_declaration") => {
                    parts(statement).into_iter().for_each(|clause| {
                        self.alias_by_field(clause, "alias", clause.named_child(0))
                    });
                }
                (_, "import_statement") => self.script_import(statement),
                (_, "call_expression") => self.script_require(statement),
                _ => {}
            }
        }
        if language.is_script() {
            words(root, self.source, "require")
                .filter_map(|word| word.parent())
                .for_each(|call| self.script_require(call));
            words(root, self.source, "promisify").for_each(|word| self.script_promisify(word));
        }
    }

    fn alias(&mut self, short: Option<Node<'t>>, full: String) {
        let is_name = full
            .split('.')
            .all(|part| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || c == '_'));
        let short = short
            .map(|short| text(short, self.source))
            .filter(|short| is_name && short.len() < 80 && !short.is_empty());
        self.aliases.extend(short.map(|short| (short, full)));
    }

    /// The rules know these by their last part alone.
    fn alias_by_field(&mut self, node: Node<'t>, name: &str, target: Option<Node<'t>>) {
        let last = target.and_then(|target| text(target, self.source).rsplit(['.', '\\']).next());
        self.alias(node.child_by_field_name(name), last.unwrap_or_default().to_owned());
    }

    fn python(&mut self, statement: Node<'t>) {
        let module = field(statement, &["module_name"]).map(|module| text(module, self.source));
        for item in statement.children_by_field_name("name", &mut statement.walk()) {
            let name = text(field(item, &["name"]).unwrap_or(item), self.source);
            let full = module.map_or(name.to_owned(), |module| {
                format!("{}.{name}", module.trim_start_matches('.'))
            });
            self.alias(field(item, &["alias"]).or(Some(item)), full);
        }
    }

    fn go(&mut self, statement: Node<'t>) {
        walk(statement, |spec| {
            if let Some(path) = field(spec, &["path"]) {
                let is_version = |part: &&str| {
                    part.strip_prefix('v').is_some_and(|number| number.parse::<u32>().is_ok())
                };
                let package = text(path, self.source)
                    .trim_matches('"')
                    .rsplit('/')
                    .find(|part| !is_version(part));
                let package = package.unwrap_or_default().trim_end_matches("-go").to_owned();
                self.alias(
                    field(spec, &["name"]).filter(|name| name.kind() == "package_identifier"),
                    package,
                );
            }
            true
        });
    }

    /// Only a static import hides whose method it is.
    fn java(&mut self, statement: Node<'t>) {
        let Some(name) =
            parts(statement).pop().filter(|_| text(statement, self.source).contains(" static "))
        else {
            return;
        };
        if let Some(class) = field(name, &["scope"]).and_then(|scope| field(scope, &["name"]))
            && let Some(member) = field(name, &["name"])
        {
            let full = format!("{}.{}", text(class, self.source), text(member, self.source));
            self.alias(Some(member), full);
        }
    }

    /// `Codec = Marshal`
    fn ruby_constants(&mut self, root: Node<'t>) {
        walk(root, |node| {
            if let ("assignment", [short, full]) = (node.kind(), &parts(node)[..])
                && short.kind() == "constant"
                && full.kind() == "constant"
            {
                self.alias(Some(*short), text(*full, self.source).to_owned());
            }
            matches!(node.kind(), "program" | "module" | "class" | "body_statement")
        });
    }

    /// `node:fs/promises` is `fs.promises`, and `js-yaml` is `js_yaml`.
    fn module_name(&self, literal: Node) -> String {
        let name =
            unquoted(literal, self.source).trim_start_matches("node:").trim_start_matches('@');
        name.replace('-', "_").replace('/', ".")
    }

    fn script_import(&mut self, statement: Node<'t>) {
        let mut module = None;
        walk(statement, |node| {
            module = module.or(field(node, &["source"]));
            true
        });
        let Some(module) = module.map(|module| self.module_name(module)) else { return };
        walk(statement, |node| match (node.kind(), field(node, &["name"])) {
            ("import_specifier", Some(name)) => {
                let member = text(name, self.source);
                let full =
                    if member == "default" { module.clone() } else { format!("{module}.{member}") };
                self.alias(field(node, &["alias"]).or(Some(name)), full);
                false
            }
            ("identifier", _) => {
                self.alias(Some(node), module.clone());
                false
            }
            _ => true,
        });
    }

    fn script_require(&mut self, call: Node<'t>) {
        let arguments =
            Access::of(call, self.source).and_then(|call| call.arguments).unwrap_or_default();
        let Some(module) = arguments.first().filter(|module| module.kind() == "string") else {
            return;
        };
        let (module, mut members) = (self.module_name(*module), String::new());
        for outer in ancestors(call) {
            match (outer.kind(), field(outer, &["property", "name"])) {
                ("await_expression" | "parenthesized_expression", _) => {}
                ("member_expression", Some(member)) => {
                    members.extend([".", text(member, self.source)])
                }
                ("variable_declarator", Some(pattern)) => {
                    return self.destructure(pattern, &format!("{module}{members}"));
                }
                _ => break,
            }
        }
        if !module.starts_with('.')
            && module.chars().all(|c| c.is_alphanumeric() || "._".contains(c))
        {
            self.inline.push((call.byte_range(), module));
        }
    }

    /// `const run = promisify(exec)` makes `run` another name of `exec`.
    fn script_promisify(&mut self, word: Node<'t>) {
        let Some(declarator) =
            ancestors(word).take(3).find(|outer| outer.kind() == "variable_declarator")
        else {
            return;
        };
        let call = field(declarator, &["value"]).and_then(|call| Access::of(call, self.source));
        let Some(wrapped) = call.and_then(|call| call.arguments?.first().copied()) else { return };
        if let Some(full) = self.full_name(text(wrapped, self.source)) {
            self.alias(field(declarator, &["name"]), full);
        }
    }

    fn destructure(&mut self, pattern: Node<'t>, full: &str) {
        if pattern.kind() == "identifier" {
            return self.alias(Some(pattern), full.to_owned());
        }
        for part in parts(pattern) {
            let member = text(field(part, &["key"]).unwrap_or(part), self.source);
            self.alias(field(part, &["value"]).or(Some(part)), format!("{full}.{member}"));
        }
    }
}
