//! Build scripts say both what a project depends on and whether its tests run, so only the first may change.

use std::sync::LazyLock;

use nightmend_core::paths;
use nightmend_core::text::one_line;
use nightmend_ecosystems::xml_leaves;
use regex::Regex;

#[derive(Clone, Copy)]
enum Kind {
    Pom,
    MsBuild,
    /// Code or settings, whose lines that match the pattern only declare a package.
    Lines(&'static LazyLock<Regex>),
    /// Code that may need fixing, in which these words steer the tests.
    SetupScript,
}

macro_rules! patterns {
    ($($name:ident = $text:expr;)+) => {
        $(static $name: LazyLock<Regex> = LazyLock::new(|| Regex::new($text).expect("a valid pattern"));)+
    };
}

patterns! {
    GRADLE = r#"^(\w*([iI]mplementation|[aA]pi|[cC]ompile(Only)?|[rR]untime(Only)?))[ (]+((enforcedP|p)latform\()?(["'][\w.-]+:[\w.-]+(:[\w.+-]+)?["']|libs(\.\w+)+)\)*$"#;
    CATALOG = r#"^[\w.-]+ *= *("[\w.-]+:[\w.-]+:[\w.+-]+"|\{ *(module|group) *=[^{}]*\})$"#;
    GEMS = r#"^(gem|\w+\.add_(runtime_|development_)?dependency)[ (]+["'][\w.-]+["'](, *\[?["'][\w.<>=~! ]+["']\]?)*(, *require: *false)?\)?$"#;
    NOTHING = r"^$";
    VERSION = r#"(?P<before>["':=] *[<>=~^ ]*)\d+(\.\d+)+[\w.+-]*(?P<after>["']|$)"#;
    STEERS_TESTS = r"\b(cmdclass|test_suite|test_loader|test_runner|pytest11|data_files)\b";
}

const HARMLESS: [&str; 9] = [
    "version",
    "name",
    "description",
    "url",
    "licenses",
    "developers",
    "scm",
    "Description",
    "Authors",
];

fn kind(path: &str) -> Option<Kind> {
    let name = paths::file_name(path).to_ascii_lowercase();
    let ends = |endings: &str| endings.split(' ').any(|end| name.ends_with(end));
    Some(match name.as_str() {
        "setup.py" => Kind::SetupScript,
        "gemfile" | "gems.rb" => Kind::Lines(&GEMS),
        "gradle.properties" => Kind::Lines(&NOTHING),
        _ if name == "pom.xml" || ends(".pom -pom.xml") => Kind::Pom,
        _ if ends(".csproj .fsproj .vbproj .proj .props .targets") => Kind::MsBuild,
        _ if ends(".gradle .gradle.kts") => Kind::Lines(&GRADLE),
        _ if ends(".versions.toml") => Kind::Lines(&CATALOG),
        _ if ends(".gemspec .gemfile") => Kind::Lines(&GEMS),
        _ => return None,
    })
}

pub(super) fn is_build_file(path: &str) -> bool {
    kind(path).is_some()
}

/// Whether all that may change in it is what it depends on.
pub(super) fn only_declares(path: &str) -> bool {
    kind(path).is_some_and(|kind| !matches!(kind, Kind::SetupScript))
}

pub(super) fn objection(path: &str, before: &str, after: &str) -> Option<String> {
    let kind = kind(path)?;
    let [Some(old), Some(new)] = [before, after].map(|text| settings(kind, text, before)) else {
        return Some("cannot be parsed".to_owned());
    };
    // In order, since the same setting means another thing in another profile or block.
    let first = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let changed = if new.len() < old.len() { old.get(first) } else { new.get(first) }?;
    Some(format!("changes `{}`, which is not a dependency", one_line(changed, 120)))
}

/// All that the file says beside its dependencies.
fn settings(kind: Kind, text: &str, base: &str) -> Option<Vec<String>> {
    let lines = text.lines().map(str::trim);
    Some(match kind {
        _ if text.trim().is_empty() => Vec::new(),
        Kind::SetupScript => {
            lines.filter(|line| STEERS_TESTS.is_match(line)).map(str::to_owned).collect()
        }
        Kind::Lines(declaration) => {
            // A comment that holds the end of another, or a quotation, may not be one.
            let is_comment = |line: &str| {
                (line.starts_with("//") || line.starts_with("# "))
                    && !["*/", "/*", "\"", "'''", "#{"].iter().any(|mark| line.contains(mark))
            };
            let others = lines.filter(|line| {
                !line.is_empty() && !is_comment(line) && !declaration.is_match(line)
            });
            others
                .map(|line| VERSION.replace_all(line, "${before}…${after}").into_owned())
                .collect()
        }
        Kind::Pom | Kind::MsBuild => {
            let leaves = xml_leaves(text)?.into_iter();
            let others = leaves.filter(|(keys, value)| !is_declaration(keys, value, base));
            others
                .map(|(keys, value)| format!("{} {value}", keys.join(".")).trim_end().to_owned())
                .collect()
        }
    })
}

fn is_declaration(keys: &[String], value: &str, base: &str) -> bool {
    let keys = Vec::from_iter(keys.iter().map(String::as_str));
    let (["profiles", "profile", own @ ..] | own) = &keys[..];
    let is_version = value.starts_with(|c: char| c.is_ascii_digit());
    match own {
        [.., "systemPath" | "Condition"] => false,
        ["dependencies" | "dependencyManagement", ..] | ["parent", "version"] => true,
        ["ItemGroup"] | ["ItemGroup", "PackageReference" | "PackageVersion"] | ["properties"] => {
            true
        }
        ["ItemGroup", "PackageReference" | "PackageVersion", key] => {
            ["Include", "Update", "Version", "VersionOverride", "PrivateAssets"].contains(key)
        }
        ["properties" | "PropertyGroup", name] if is_version => {
            name.to_ascii_lowercase().contains("version")
                || base.contains(&format!("<version>${{{name}}}</version>"))
        }
        ["PropertyGroup", key] | [key, ..] => HARMLESS.contains(key),
        [] => false,
    }
}

#[cfg(test)]
mod tests {
    use super::objection;

    const POM: &str = "<project><properties><a.version>1.0</a.version>\n</properties><dependencies><dependency>\
                       <artifactId>b</artifactId><version>1.0</version></dependency></dependencies></project>";
    const GRADLE: &str =
        "ext.aVersion = '1.0'\ndependencies {\n  implementation 'x:b:1.0'\n}\ntest {\n}\n";
    const CSPROJ: &str = "<Project><PropertyGroup></PropertyGroup><ItemGroup>\
                          <PackageReference Include=\"b\" Version=\"1.0\" /></ItemGroup></Project>";
    const GEMFILE: &str =
        "source 'https://gems.example'\ngem 'b', '~> 1.0'\ngem 'c', '1.0', group: :test\n";

    #[test]
    fn dependencies_may_move_and_be_added() {
        for (path, text, old, new) in [
            (
                "pom.xml",
                POM,
                "</dependencies>",
                "<dependency><artifactId>c</artifactId></dependency></dependencies>",
            ),
            (
                "app/build.gradle",
                GRADLE,
                "dependencies {\n",
                "dependencies {\n  // why\n  api(\"x:c:2\")\n",
            ),
            (
                "A.csproj",
                CSPROJ,
                "</ItemGroup>",
                "<PackageReference Include=\"c\" Version=\"2\" /></ItemGroup>",
            ),
            ("Gemfile", GEMFILE, "gem 'b'", "gem \"d\"\ngem 'b'"),
            ("gradle.properties", "aVersion=1.0\n", "\n", "\n\n"),
            ("setup.py", "exec(read('v.py'))\nsetup(install_requires=['b==1.0'])", "exec", "parse"),
        ] {
            let after = text.replace(old, new).replace("1.0", "1.0.4");
            assert_eq!(objection(path, text, &after), None, "{path}");
        }
    }

    #[test]
    fn nothing_that_steers_the_tests_may_change() {
        let in_ci = "<profiles><profile><activation><property><name>env.CI</name></property></activation>\
                     <properties><maven.test.skip>true</maven.test.skip></properties></profile></profiles></project>";
        for (path, text, old, new, named) in [
            (
                "pom.xml",
                POM,
                "</properties>",
                "<skipTests>true</skipTests></properties>",
                "skipTests",
            ),
            ("pom.xml", POM, "</properties>", "<skipTests/></properties>", "skipTests"),
            ("pom.xml", POM, "</project>", in_ci, "profiles"),
            (
                "pom.xml",
                POM,
                "</dependency>",
                "<systemPath>/x</systemPath></dependency>",
                "systemPath",
            ),
            ("build.gradle", GRADLE, "test {\n", "test {\n  enabled = false\n", "enabled"),
            ("build.gradle.kts", GRADLE, "'x:b:1.0'", "'x:b:1.0'; test.onlyIf { false }", "onlyIf"),
            (
                "init.gradle",
                "",
                "",
                "gradle.startParameter.excludedTaskNames += 'test'",
                "excluded",
            ),
            ("gradle.properties", "a=1.0\n", "\n", "\nskipTests=true\n", "skipTests"),
            (
                "A.csproj",
                CSPROJ,
                "</PropertyGroup>",
                "<IsTestProject>false</IsTestProject></PropertyGroup>",
                "IsTestProject",
            ),
            (
                "A.csproj",
                CSPROJ,
                "</ItemGroup>",
                "<Compile Remove=\"T.cs\" /></ItemGroup>",
                "Compile",
            ),
            (
                "Directory.Build.props",
                CSPROJ,
                " />",
                " Condition=\"'$(CI)' == ''\" />",
                "Condition",
            ),
            ("Gemfile", GEMFILE, "gem 'b'", "exit if ENV['CI']\ngem 'b'", "exit"),
            ("Gemfile", GEMFILE, "'~> 1.0'", "git: 'https://other.example/b'", "git"),
            ("setup.py", "setup(\n)", ")", "cmdclass={'test': Nothing})", "cmdclass"),
        ] {
            let objection = objection(path, text, &text.replacen(old, new, 1)).unwrap_or_default();
            assert!(objection.contains(named), "{path}: {new}: {objection}");
        }
    }
}
