//! Which project a file belongs to.

use nightmend_core::Ecosystem::{self, *};
use nightmend_core::MemoryFiles;

use crate::READERS;

fn chosen(changed: &[&str]) -> Vec<(Ecosystem, String)> {
    let empty = "package.json tool.py Gemfile Gemfile.lock lib/a.rb web/composer.json web/a.php \
                     web/vendor/x/y/composer.json jvm/core/pom.xml jvm/core/A.java \
                     app/settings.gradle app/ui/build.gradle app/ui/A.kt src/A/A.csproj src/A/A.cs";
    let empty = empty.split_whitespace().map(|path| (path, ""));
    let files = MemoryFiles::new(empty.chain([("jvm/pom.xml", "<module>core</module>")]));
    let projects = READERS.projects_for_paths(&files, changed);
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
    for format in only_read.iter().flat_map(|one| READERS.of(*one).known_files().lockfiles) {
        assert!(format.by_hand().is_some() && !format.can_install());
    }
}

#[test]
fn committed_copies_are_known_by_name_and_version() {
    for (ecosystem, name, path) in [
        (Ecosystem::Npm, "@s/a", "node_modules/@s/a/package.json"),
        (Ecosystem::Npm, "@s/a", ".yarn/cache/@s-a-npm-1.2.3-0a1b-2c3d.zip"),
        (Ecosystem::Npm, "a", "offline/a-1.2.3.tgz"),
        (Ecosystem::PyPi, "a-b", "wheels/A_b-1.2.3-py3-none-any.whl"),
        (Ecosystem::PyPi, "a-b", "lib/a_b-1.2.3.dist-info/METADATA"),
        (Ecosystem::Cargo, "a", "registry/a-1.2.3.crate"),
    ] {
        let files = MemoryFiles::new([(path, r#"{"version": "1.2.3"}"#)]);
        assert!(crate::of(ecosystem).is_copy(&files, path, name, "1.2.3"), "{path}");
        assert!(!crate::of(ecosystem).is_copy(&files, path, name, "1.2"), "{path}");
        assert!(!crate::of(ecosystem).is_copy(&files, path, "b", "1.2.3"), "{path}");
    }
}

#[test]
fn a_stray_script_does_not_speak_for_another_languages_files() {
    let files = MemoryFiles::new(["Gemfile", "tools/a.php", "tools/a.cs"].map(|path| (path, "")));
    assert_eq!(READERS.projects_for_paths(&files, &["config/app.yml"])[0].ecosystem(), RubyGems);
}
