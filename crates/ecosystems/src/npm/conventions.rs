//! How Node projects say what their tests need.

use nightmend_packages::{Project, pattern};
use nightmend_testenv::plan::runners::{call, first_file};
use nightmend_testenv::plan::{Conventions, Repo, RuntimeNames, TestCommand};
use serde_json::Value;

use super::{Npm, entry, manifests};

/// Node's long-term lines, from 4 on in steps of two.
const CODE_NAMES: &str =
    "argon boron carbon dubnium erbium fermium gallium hydrogen iron jod krypton";

impl Conventions for Npm {
    fn test_command(&self, repo: &Repo<'_>, command: &str) -> Option<TestCommand> {
        let runner = pattern!(
            r"^(?:yarn (?:run )?|pnpm (?:exec )?)?((?:jest|vitest|mocha|ava|jasmine)(?: .*|$))"
        );
        if let Some(found) = runner.captures(command) {
            return Some(TestCommand::Own(found[1].to_owned()));
        }
        let script =
            pattern!(r"^(npm|yarn|pnpm) (?:run(?:-script)? )?((?:ci:)?(?:test|cover)[\w:-]*)");
        let (_, [program, name]) = script.captures(command)?.extract();
        let scripts = &manifests::of_repo(repo)["scripts"];
        let is_aside =
            pattern!("e2e|browser|lint|type|coveralls|upload|watch|format").is_match(name);
        let is_usual = scripts["test"].is_string() && (name == "test" || name.contains("cov"));
        let own = || TestCommand::Own(format!("{program} run {name}"));
        (scripts[name].is_string() && !is_aside)
            .then(|| if is_usual { TestCommand::Usual } else { own() })
    }

    fn prepares(&self, command: &str) -> bool {
        let prepares = pattern!(
            r"^((npm|yarn|pnpm( -r)?) (run )?(--if-present )?((build|compile)(:[\w:-]+)?( --if-present)?$|(db:|migrat|prisma)\S*)|tsc\b|(prisma|knex|sequelize(-cli)?|typeorm) )"
        );
        prepares.is_match(command)
            && !pattern!(r":\S*(doc|image|storybook|watch)|--watch").is_match(command)
    }

    fn wrapper(&self, line: &str) -> Option<usize> {
        line.starts_with("npx ").then_some("npx ".len())
    }

    /// Only a script that calls others, such as `lint && test`.
    fn expand(&self, repo: &Repo<'_>, folder: &str, line: &str) -> Option<(String, String)> {
        let (_, mut words) =
            call(line).filter(|(program, _)| ["npm", "yarn", "pnpm"].contains(program))?;
        let name = words.find(|word| !word.starts_with("run"))?;
        let (text, path) = first_file(repo, folder, &["package.json"])?;
        let script =
            serde_json::from_str::<Value>(&text).ok()?["scripts"][name].as_str()?.to_owned();
        let calls_tests = pattern!(r"\b(npm|yarn|pnpm) (run )?test").is_match(&script);
        (calls_tests && !name.contains("test") && !name.contains("cov")).then_some((path, script))
    }

    fn reserves(&self, variable: &str) -> bool {
        variable.starts_with("NPM_") || variable.starts_with("YARN_")
    }

    fn entry_point(&self, repo: &Repo<'_>) -> Option<String> {
        entry::find(repo)
    }

    fn driver_files(&self, project: &Project) -> Vec<String> {
        vec![project.path("package.json")]
    }

    fn runtime_names(&self) -> &'static RuntimeNames {
        &RuntimeNames {
            files: &[".nvmrc", ".node-version", ".tool-versions", "Dockerfile"],
            action_input: "node-version",
            travis_language: "node_js",
            travis_script: "npm test",
            image: "node",
            image_variable: "NODE_VERSION",
            parts_of_line: 1,
        }
    }

    fn runtime_in(&self, text: &str) -> Option<String> {
        Some(pattern!(r"(?m)(?:\Av?|^node(?:js)? )(\d+|lts/\w+)").captures(text)?[1].to_owned())
    }

    fn runtime_range(&self, repo: &Repo<'_>) -> Option<String> {
        manifests::of_repo(repo)["engines"]["node"].as_str().map(str::to_owned)
    }

    fn line_of(&self, text: &str) -> Option<String> {
        if let Some(name) = text.trim().strip_prefix("lts/") {
            let place = CODE_NAMES.split(' ').position(|known| known.eq_ignore_ascii_case(name))?;
            return Some((4 + 2 * place).to_string());
        }
        Some(pattern!(r"^v?(\d{1,3})\b").captures(text.trim())?[1].to_owned())
    }
}
