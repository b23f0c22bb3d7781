use nightmend_config::{Central, RepoConfig};
use nightmend_core::MemoryFiles;
use nightmend_testenv::plan::{PLACEHOLDER, Plan, Service, Way};
use proptest::prelude::*;

use crate::READERS;

fn plan(lockfile: &str, files: &[(&str, &str)]) -> Plan {
    let files = MemoryFiles::new(files.iter().copied().chain([(lockfile, "")]));
    crate::plan(
        &files,
        &READERS.project_of(&files, lockfile),
        RepoConfig::default(),
        &Central::default(),
    )
}

/// "command | steps | variables | services"
fn outline(way: &Way) -> String {
    let command = way
        .command
        .clone()
        .unwrap_or_default()
        .replace(" --continue-on-collection-errors --maxfail=0", "");
    let env = Vec::from_iter(way.env.iter().map(|(name, value)| format!("{name}={value}")));
    let service = |one: &Service| format!("{}:{}{:?}", one.name, one.port.unwrap_or(0), one.hosts);
    [
        command,
        way.prepare.join("; "),
        env.join(" "),
        Vec::from_iter(way.services.iter().map(service)).join(" "),
    ]
    .join(" | ")
}

#[test]
fn each_kind_of_file_gives_its_command() {
    let tox = "[tox]\nenvlist = py{38,310}\n[testenv]\nsetenv =\n  A = 1\n  py38: B = 2\ndeps = freezegun\ncommands = pytest {posargs:unit}\n";
    let nox = "@nox.session\ndef tests(session):\n    session.run(\n        \"pytest\", '-m', \"not slow\", *session.posargs)\n";
    let circle = "jobs:\n  build:\n    docker: [{image: 'cimg/python:3.8'}, {image: 'cimg/redis:6'}]\n    steps: [checkout, {run: {command: cd src && ./manage.py test | tee log}}]\n";
    let travis = "services: [mysql]\nenv: [A=1 B='x y', A=2]\nbefore_script: mysql -e 'create database t;'\nscript: python -m unittest\n";
    for (file, text, expected) in [
        ("tox.ini", tox, "python -m pytest unit |  | A=1 | "),
        ("noxfile.py", nox, "python -m pytest -m 'not slow' |  |  | "),
        (
            "Makefile",
            "RUN := poetry run\ntest: db\n\t@$(RUN) pytest\ndb:\n\talembic upgrade head\n",
            "python -m pytest | alembic upgrade head |  | ",
        ),
        (".circleci/config.yml", circle, "(cd src && python ./manage.py test) |  |  | redis:0{}"),
        (
            ".travis.yml",
            travis,
            "python -m unittest | mysql -e 'create database t;' | A=1 B=x y | mysql:0{}",
        ),
    ] {
        assert_eq!(outline(&plan("requirements.txt", &[(file, text)]).ways[0]), expected, "{file}");
    }
    let plan = plan("requirements.txt", &[("tox.ini", tox)]);
    assert_eq!(
        (plan.packages.concat(), plan.versions.describe()),
        ("freezegun".to_owned(), Some("3.8 or 3.10".to_owned()))
    );
}

#[test]
fn a_job_counts_for_the_folder_that_it_works_in() {
    let job = |folder: &str| {
        format!(
            "  {folder}:\n    defaults: {{run: {{working-directory: {folder}}}}}\n    env: {{SIDE: {folder}, PATH: /x}}\n    steps: [{{run: npm run validate}}]\n"
        )
    };
    let (workflow, manifest) = (
        format!("jobs:\n{}{}", job("web"), job("api")),
        r#"{"scripts": {"validate": "xo && npm test", "test": "ava"}}"#,
    );
    let files = [
        (".github/workflows/ci.yml", &*workflow),
        ("web/package.json", manifest),
        ("api/package.json", manifest),
    ];
    assert_eq!(outline(&plan("api/package-lock.json", &files).ways[0]), " |  | SIDE=api | ");
}

#[test]
fn samples_come_after_what_ci_states_and_before_nothing() {
    let files = [
        (".env.test", "A=test"),
        (
            ".env.example",
            "A=sample\nNODE_ENV=production\nSECRET_KEY=\nDB_HOST=db\nDB_PORT=6000\nTEST_DB_PORT=7000",
        ),
        ("package.json", "{\"dependencies\": {\n  \"pg\": \"8\"\n}}"),
    ];
    let ways = Vec::from_iter(plan("package-lock.json", &files).ways.iter().map(outline));
    let suggested = format!(
        " |  | A=test DB_HOST=db DB_PORT=6000 SECRET_KEY={PLACEHOLDER} TEST_DB_PORT=7000 | postgres:7000{{\"db\"}}"
    );
    assert_eq!(ways, [" |  | A=test | ", &suggested, " |  |  | "]);
}

#[test]
fn a_dockerfile_gives_its_plain_variables_and_a_database_gets_a_twin_for_tests() {
    let files = [
        ("Dockerfile", "FROM python:3.10.4-slim\nENV SHOP=open HOME=/app WHO=$USER\n"),
        (".env.example", "DATABASE_URL=postgres://u@db/shop"),
    ];
    let way = plan("requirements.txt", &files).ways.remove(1);
    let names = Vec::from_iter(way.env.keys().map(String::as_str));
    assert_eq!(names, ["DATABASE_URL", "PYTHON_VERSION", "SHOP"]);
    assert!(way.services[0].databases.contains("shop_test"), "{:?}", way.services[0].databases);
}

#[test]
fn only_plain_names_reach_a_services_script() {
    let env = "DATABASE_URL=postgres://u@h:80/a\"b\nDB_NAME=$(reboot)\nDB_USER=x y\nDB_HOST=a b";
    let service = plan("requirements.txt", &[(".env.test", env)]).ways.remove(0).services.remove(0);
    assert_eq!((service.port, service.databases.len()), (None, 0));
    assert_eq!(
        (
            Vec::from_iter(service.logins.into_keys()).concat(),
            Vec::from_iter(service.hosts).concat()
        ),
        ("u".into(), "h".into())
    );
}

#[test]
fn the_usual_script_is_kept_beside_another_and_a_variable_stays_a_name() {
    let travis = "env: PASSWORD=real\nscript: [mysql -p$PASSWORD, npm test, npm run test:slow]\n";
    let files = [
        (".travis.yml", travis),
        ("package.json", r#"{"scripts": {"test": "a", "test:slow": "b"}}"#),
    ];
    assert_eq!(
        outline(&plan("package-lock.json", &files).ways[0]),
        "npm test\nnpm run test:slow | mysql -p$PASSWORD | PASSWORD=real | "
    );
}

#[test]
fn a_variable_cannot_multiply_a_script() {
    let makefile =
        format!("A = {}\ntest:\n\tpytest {}\n", "a".repeat(100_000), "$(A)".repeat(3_000));
    assert_eq!(plan("requirements.txt", &[("Makefile", &makefile)]).ways, [Way::default()]);
}

#[test]
fn a_workflow_that_is_not_yaml_is_named() {
    let path = ".github/workflows/ci.yml";
    assert_eq!(
        Vec::from_iter(plan("requirements.txt", &[(path, "jobs:\n\ttest: [")]).unread),
        [path]
    );
}

#[test]
fn a_target_that_calls_itself_ends() {
    let plan = plan(
        "requirements.txt",
        &[("Makefile", &format!("test: {}\n\tpytest\n", "test ".repeat(500)))],
    );
    assert!(plan.ways.last().is_some_and(|way| *way == Way::default()));
}

/// The first way, of a workflow whose jobs each have these steps.
fn first_way(lockfile: &str, jobs: &[&str], more: &[(&str, &str)]) -> String {
    let jobs = jobs
        .iter()
        .enumerate()
        .map(|(number, steps)| format!("  j{number}:\n    steps: [{steps}]\n"));
    let workflow = format!("jobs:\n{}", jobs.collect::<String>());
    outline(&plan(lockfile, &[more, &[(".github/workflows/ci.yml", &workflow)]].concat()).ways[0])
}

#[test]
fn a_node_jobs_builds_and_bare_runners_are_taken() {
    let manifest = [("package.json", r#"{"scripts": {"test": "a"}}"#)];
    let steps = "{run: npm run build --if-present}, {run: npx tsc}, {run: 'npm run build:docs'}, {run: npx vitest run, env: {A: 1}}";
    assert_eq!(
        first_way("package-lock.json", &[steps], &manifest),
        "vitest run | npm run build --if-present; tsc | A=1 | "
    );
}

#[test]
fn a_later_test_step_brings_its_variables_and_its_set_up() {
    let steps = "{run: uv run --extra test --frozen pytest unit, env: {A: 1}}, {run: alembic upgrade head}, \
                 {run: uv run -m pytest slow, env: {A: 2, B: 3}}, {run: mkdir reports, env: {C: 4}}";
    assert_eq!(
        first_way("uv.lock", &[steps], &[]),
        "python -m pytest unit\npython -m pytest slow | alembic upgrade head | A=1 B=3 | "
    );
}

#[test]
fn a_job_that_only_lints_is_passed_over() {
    let jobs = ["{run: cargo fmt --all -- --check}", "{run: cargo +stable test, env: {A: 1}}"];
    assert_eq!(first_way("Cargo.lock", &jobs, &[]), " |  | A=1 | ");
    let (jobs, tox) = (
        ["{run: tox -e lint}", "{run: tox -e py, env: {A: 1}}"],
        [("tox.ini", "[testenv]\ncommands = pytest")],
    );
    assert_eq!(first_way("requirements.txt", &jobs, &tox), "python -m pytest |  | A=1 | ");
}

#[test]
fn a_nested_projects_job_is_not_taken_for_one_that_has_its_own_tests() {
    let jobs = ["{run: pytest, working-directory: worker}", "{run: pytest own}"];
    let files = [("worker/requirements.txt", ""), ("own/test_a.py", "")];
    assert_eq!(first_way("requirements.txt", &jobs, &files), "python -m pytest own |  |  | ");
}

#[test]
fn tests_run_at_the_top_if_the_job_installs_from_there() {
    let steps = "{run: pip install -r src/requirements.txt}, {run: pytest tests}";
    assert_eq!(
        first_way("src/requirements.txt", &[steps], &[]),
        "(cd ../ && python -m pytest tests) |  |  | "
    );
}

#[test]
fn variables_are_read_however_a_job_sets_them() {
    let steps = r#"{run: 'echo "A=x y" >> $GITHUB_ENV'}, {run: export B=$(pwd)/src}, {run: make test, env: {D: $GITHUB_WORKSPACE}}"#;
    let makefile = [("Makefile", "export C := 3\ntest:\n\tpytest\n")];
    assert_eq!(
        first_way("requirements.txt", &[steps], &makefile),
        "python -m pytest |  | A=x y B=/sandbox/repo/src C=3 D=/sandbox/repo | "
    );
}

#[test]
fn a_script_is_followed_through_the_workspaces_variable() {
    let steps = "{run: $GITHUB_WORKSPACE/ci/test.sh}";
    assert_eq!(
        first_way("requirements.txt", &[steps], &[("ci/test.sh", "pytest own")]),
        "python -m pytest own |  |  | "
    );
}

#[test]
fn extras_and_other_requirements_files_are_taken_from_an_install() {
    let travis = "install: [pip install -r requirements.txt -r ci.txt, 'pip install -e \".[dev, all]\"']\nscript: pytest\n";
    let files = [(".travis.yml", travis), ("ci.txt", "freezegun >= 1  # clocks\n-e .\nflake8\n")];
    let plan = plan("requirements.txt", &files);
    assert_eq!(
        (plan.packages.join(" "), Vec::from_iter(plan.extras).join(" ")),
        ("freezegun>=1".into(), "all dev".into())
    );
}

#[test]
fn a_version_is_pretended_only_to_the_backend_that_the_repository_uses() {
    let variables = |setup| plan("requirements.txt", &[("setup.py", setup)]).version_variables;
    assert_eq!(variables("setup(use_scm_version=True)"), ["SETUPTOOLS_SCM_PRETEND_VERSION"]);
    assert_eq!(variables("setup()"), [""; 0]);
}

#[test]
fn a_runtime_is_named_by_its_code_name_an_argument_or_a_container() {
    let workflow = "jobs:\n  test:\n    container: python:3.8\n    steps: [{run: pytest}]\n";
    for (lockfile, file, text, expected) in [
        ("package-lock.json", ".nvmrc", "lts/Gallium\n", "16"),
        ("requirements.txt", "Dockerfile", "ARG V=3.9\nFROM python:${V}-slim\n", "3.9"),
        ("requirements.txt", ".github/workflows/ci.yml", workflow, "3.8"),
    ] {
        assert_eq!(plan(lockfile, &[(file, text)]).versions.describe().as_deref(), Some(expected));
    }
}

#[test]
fn an_entry_point_needs_no_extension_and_no_server() {
    let start = |script: &str| format!(r#"{{"scripts": {{"start": "{script}"}}}}"#);
    for (lockfile, file, text, own, expected) in [
        (
            "package-lock.json",
            "package.json",
            &*start("node ./bin/www"),
            "bin/www",
            "node ./bin/www",
        ),
        (
            "package-lock.json",
            "package.json",
            &start("nodemon server"),
            "server.js",
            "node server.js",
        ),
        (
            "requirements.txt",
            "Dockerfile",
            "CMD [\"python\", \"main.py\"]",
            "main.py",
            "python -c 'import main'",
        ),
    ] {
        assert_eq!(plan(lockfile, &[(file, text), (own, "")]).entry, Some(expected.to_owned()));
    }
}

#[test]
fn compose_files_are_merged_and_filled_in_from_the_file_beside_them() {
    let files = [
        (".env", "NAME=shop"),
        (
            "docker-compose.yml",
            "services:\n  web: {build: ., environment: {A: 1}}\n  db: {image: postgres, environment: ['POSTGRES_DB=${NAME?unset}']}\n",
        ),
        ("docker-compose.test.yml", "services:\n  web: {environment: {A: 2}}\n"),
    ];
    let way = plan("requirements.txt", &files).ways.remove(1);
    assert_eq!((way.env["A"].as_str(), way.services[0].databases.contains("shop")), ("2", true));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

    #[test]
    fn any_text_leaves_the_plain_way(text in "(jobs:|test:|script: |pytest|cd |A=|\\$\\{|\\}|\\[testenv\\]|commands =|[ \t\n\"'é&;|#\\\\/]){0,40}") {
        let names = ["Makefile", "tox.ini", "noxfile.py", ".travis.yml", ".gitlab-ci.yml", ".env.example", "compose.yaml", "Dockerfile"];
        let ways = plan("requirements.txt", &names.map(|name| (name, text.as_str()))).ways;
        prop_assert!(ways.contains(&Way::default()));
    }
}
