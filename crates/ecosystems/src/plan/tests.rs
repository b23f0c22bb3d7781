use nightmend_core::files::MemoryFiles;
use proptest::prelude::*;

use super::*;

fn plan(lockfile: &str, files: &[(&str, &str)]) -> Plan {
    let files = MemoryFiles::new(files.iter().copied().chain([(lockfile, "")]));
    Plan::read(
        &files,
        &Project::of_lockfile(&files, lockfile),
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

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

    #[test]
    fn any_text_leaves_the_plain_way(text in "(jobs:|test:|script: |pytest|cd |A=|\\$\\{|\\}|\\[testenv\\]|commands =|[ \t\n\"'é&;|#\\\\/]){0,40}") {
        let names = ["Makefile", "tox.ini", "noxfile.py", ".travis.yml", ".gitlab-ci.yml", ".env.example", "compose.yaml", "Dockerfile"];
        let ways = plan("requirements.txt", &names.map(|name| (name, text.as_str()))).ways;
        prop_assert!(ways.contains(&Way::default()));
    }
}
