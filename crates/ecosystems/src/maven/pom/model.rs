//! One `pom.xml` as it is written, before anything is inherited or expanded.

use std::collections::HashMap;

use nightmend_packages::Lines;
use nightmend_packages::xml::{self, child, content, field, under};
use roxmltree::Node;

pub(super) struct Pom {
    pub group: String,
    pub artifact: String,
    pub version: String,
    pub parent: Option<Dependency>,
    /// From this file's folder to the parent's file or folder.
    pub parent_path: String,
    pub main: Section,
    pub profiles: Vec<Section>,
}

/// The project itself, or one of its profiles.
pub(super) struct Section {
    pub by_default: bool,
    pub properties: HashMap<String, String>,
    pub dependencies: Vec<Dependency>,
    pub managed: Vec<Dependency>,
}

/// What is not given is empty.
pub(super) struct Dependency {
    pub name: String,
    /// Type and classifier, which with the name tell managed dependencies apart.
    pub variant: String,
    pub version: String,
    pub scope: String,
    pub line: u32,
}

impl Pom {
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = xml::tidy(text);
        let (document, lines) = (xml::parse(&text)?, Lines::of(&text));
        let project = document.root_element();
        if project.tag_name().name() != "project" {
            return Err("has no `project` element at its top".to_owned());
        }
        let parent = child(project, "parent");
        let inherited = |name| {
            child(project, name).or_else(|| child(parent?, name)).map(content).unwrap_or_default()
        };
        Ok(Self {
            group: inherited("groupId"),
            artifact: field(project, "artifactId"),
            version: inherited("version"),
            parent: parent.map(|parent| Dependency::of(parent, &lines)),
            parent_path: parent
                .and_then(|p| child(p, "relativePath"))
                .map_or("..".to_owned(), content),
            main: Section::of(project, &lines),
            profiles: under(project, &["profiles"]).map(|p| Section::of(p, &lines)).collect(),
        })
    }

    pub fn name(&self) -> String {
        format!("{}:{}", self.group, self.artifact)
    }

    /// What a plain build uses, strongest first.
    pub fn active(&self) -> impl Iterator<Item = &Section> {
        self.profiles.iter().rev().filter(|profile| profile.by_default).chain([&self.main])
    }
}

impl Section {
    fn of(node: Node<'_, '_>, lines: &Lines) -> Self {
        let list = |names| under(node, names).map(|item| Dependency::of(item, lines)).collect();
        Self {
            by_default: child(node, "activation")
                .is_some_and(|a| field(a, "activeByDefault") == "true"),
            properties: under(node, &["properties"])
                .map(|p| (p.tag_name().name().to_owned(), content(p)))
                .collect(),
            dependencies: list(&["dependencies"]),
            managed: list(&["dependencyManagement", "dependencies"]),
        }
    }
}

impl Dependency {
    fn of(node: Node<'_, '_>, lines: &Lines) -> Self {
        let kind = child(node, "type").map_or("jar".to_owned(), content);
        Self {
            name: format!("{}:{}", field(node, "groupId"), field(node, "artifactId")),
            variant: format!("{kind}:{}", field(node, "classifier")),
            version: field(node, "version"),
            scope: field(node, "scope"),
            line: lines.at(child(node, "artifactId").unwrap_or(node).range().start),
        }
    }
}
