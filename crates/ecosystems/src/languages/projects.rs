//! Which folders are projects of these languages.

use std::collections::BTreeSet;

use nightmend_core::files::Files;
use nightmend_core::paths;

use super::{DOTNET, JAVA, PHP, RUBY, Testable};
use crate::project::own_paths;
use crate::{MANAGERS, Manager, Project};

pub(crate) fn projects(files: &dyn Files) -> Vec<Project> {
    let is_vendored = |path: &str| path.split('/').any(|part| part == "vendor");
    let own: Vec<&str> =
        own_paths(files).map(String::as_str).filter(|path| !is_vendored(path)).collect();
    [&JAVA, &RUBY, &PHP, &DOTNET]
        .into_iter()
        .flat_map(|one| projects_of(one, files, &own))
        .collect()
}

fn projects_of(testable: &'static Testable, files: &dyn Files, own: &[&str]) -> Vec<Project> {
    let language = testable.0;
    let marks = || own.iter().copied().filter(|path| language.marks_project(path));
    let gathering: BTreeSet<&str> =
        marks().filter(|path| language.gathers_modules(files, path)).map(paths::parent).collect();
    let mut folders: BTreeSet<&str> = marks()
        .map(paths::parent)
        .filter(|folder| !above(folder).any(|outer| gathering.contains(outer)))
        .collect();
    // Sources with no manifest above them can still be tested, from the top.
    let is_stray_source = |path: &&str| {
        path.rsplit_once('.').map(|(_, end)| end) == language.facts().extensions.first().copied()
            && !above(path).any(|folder| folders.contains(folder))
    };
    if own.iter().any(is_stray_source) {
        folders.insert("");
    }
    let readers = || MANAGERS.iter().filter(|reader| reader.ecosystem() == testable.ecosystem());
    let lockfiles: Vec<(&str, Option<&str>)> = own
        .iter()
        .filter(|path| readers().any(|reader| reader.recognises(path)))
        .map(|path| (*path, above(path).find(|folder| folders.contains(folder))))
        .collect();
    let project = |folder: &&str| {
        let held = lockfiles.iter().filter(|(_, holder)| *holder == Some(folder));
        Project {
            manager: testable,
            folder: (*folder).to_owned(),
            lockfiles: held.map(|(path, _)| (*path).to_owned()).collect(),
        }
    };
    folders.iter().map(project).collect()
}

/// The folders that hold a path, nearest first.
fn above(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| (!path.is_empty()).then(|| paths::parent(path)))
        .skip(1)
}

#[cfg(test)]
mod tests {
    use nightmend_core::files::MemoryFiles;
    use nightmend_core::package::Ecosystem::{self, *};

    use crate::projects_for_paths;

    fn chosen(changed: &[&str]) -> Vec<(Ecosystem, String)> {
        let empty = "package.json tool.py Gemfile Gemfile.lock lib/a.rb web/composer.json web/a.php \
                     web/vendor/x/y/composer.json jvm/core/pom.xml jvm/core/A.java \
                     app/settings.gradle app/ui/build.gradle app/ui/A.kt src/A/A.csproj src/A/A.cs";
        let empty = empty.split_whitespace().map(|path| (path, ""));
        let files = MemoryFiles::new(empty.chain([("jvm/pom.xml", "<module>core</module>")]));
        let projects = projects_for_paths(&files, changed);
        projects.into_iter().map(|project| (project.ecosystem(), project.folder)).collect()
    }

    #[test]
    fn a_change_goes_to_the_project_of_its_own_language() {
        for (changed, ecosystem, folder) in [
            (&["lib/a.rb"][..], RubyGems, ""),
            (&["Gemfile.lock", "lib/a.rb"], RubyGems, ""),
            (&["tool.py"], PyPi, ""),
            (&["README.md"], Npm, ""),
            (&["web/a.php", "web/vendor/x/y/b.php"], Packagist, "web"),
            (&["jvm/core/A.java", "jvm/core/pom.xml"], Maven, "jvm"),
            (&["app/ui/A.kt"], Maven, "app"),
            (&["src/A/A.cs"], NuGet, ""),
        ] {
            assert_eq!(chosen(changed), [(ecosystem, folder.to_owned())], "{changed:?}");
        }
    }

    #[test]
    fn no_upgrade_is_offered() {
        let only_read = [Maven, NuGet, Packagist, RubyGems];
        let mut installing = crate::MANAGERS.iter().filter(|manager| manager.can_install());
        assert!(!installing.any(|manager| only_read.contains(&manager.ecosystem())));
    }
}
