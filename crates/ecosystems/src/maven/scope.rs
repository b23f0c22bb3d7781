//! What a patch may do to its files.

use nightmend_packages::judge::{BuildScript, Cheat, Guarded, other_elements, other_lines};
use nightmend_packages::pattern;

use super::Maven;
use crate::support::Support;

impl Support for Maven {
    fn guarded(&self) -> &'static Guarded {
        &GUARDED
    }
}

const GUARDED: Guarded = Guarded {
    build_scripts: &[
        BuildScript {
            endings: &["/pom.xml", ".pom", "-pom.xml"],
            settings: of_pom,
            only_declares: true,
        },
        BuildScript {
            endings: &[".gradle", ".gradle.kts"],
            settings: of_script,
            only_declares: true,
        },
        BuildScript { endings: &[".versions.toml"], settings: of_catalog, only_declares: true },
        BuildScript {
            endings: &["/gradle.properties"],
            settings: |text, _| other_lines(text, pattern!("^$")),
            only_declares: true,
        },
    ],
    configuration: ".mvn/ mvnw gradlew gradle-wrapper.* junit-platform.properties testng.xml build.xml buildSrc/ build-logic/ org.junit.*",
    is_test: |path| path.ends_with("Test.java"),
    closed_to_models: &["pom.xml", ".gradle", ".gradle.kts"],
    cheats: &[(Cheat::SuppressionAttribute, "@SuppressWarnings")],
    ..Guarded::NONE
};

fn of_pom(text: &str, base: &str) -> Option<Vec<String>> {
    other_elements(text, |keys, value| {
        let (["profiles", "profile", own @ ..] | own) = keys;
        match own {
            [.., "systemPath"] => false,
            ["dependencies" | "dependencyManagement", ..]
            | ["parent", "version"]
            | ["properties"] => true,
            ["properties", name] if value.starts_with(|c: char| c.is_ascii_digit()) => {
                name.to_ascii_lowercase().contains("version")
                    || base.contains(&format!("<version>${{{name}}}</version>"))
            }
            [key, ..] => ["version", "name", "description", "url", "licenses", "developers", "scm"]
                .contains(key),
            [] => false,
        }
    })
}

fn of_script(text: &str, _: &str) -> Option<Vec<String>> {
    let declaration = pattern!(
        r#"^(\w*([iI]mplementation|[aA]pi|[cC]ompile(Only)?|[rR]untime(Only)?))[ (]+((enforcedP|p)latform\()?(["'][\w.-]+:[\w.-]+(:[\w.+-]+)?["']|libs(\.\w+)+)\)*$"#
    );
    other_lines(text, declaration)
}

fn of_catalog(text: &str, _: &str) -> Option<Vec<String>> {
    other_lines(
        text,
        pattern!(r#"^[\w.-]+ *= *("[\w.-]+:[\w.-]+:[\w.+-]+"|\{ *(module|group) *=[^{}]*\})$"#),
    )
}
