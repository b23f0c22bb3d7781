//! Tests that need what the repository's CI, Compose file or version files give them.

use nightmend_testkit::{World, required};
use serde_json::json;

use crate::expect::{each, gate, verdict_is};

/// A test that passes if a shell command does.
pub fn needing(script: &str) -> World {
    let world = World::python("plain==1.0.0\n");
    world.write("tests/needs.sh", script);
    world.write("tests/test_needs.py", "import subprocess\n\n\ndef test_needs():\n    subprocess.run(['sh', '-ex', 'tests/needs.sh'], check=True)\n");
    world
}

const WORKFLOW: &str = r#"
on: push
jobs:
  lint:
    steps: [{run: ruff check}]
  test:
    strategy: {matrix: {database: [shop, other]}}
    services:
      db:
        image: registry.example/postgres:11
        env: {POSTGRES_USER: shop, POSTGRES_PASSWORD: "${{ secrets.DATABASE }}"}
        ports: ["5433:5432"]
      cache: {image: redis}
    env:
      DATABASE_URL: postgres://shop:x@db:5433/${{ matrix.database }}
      REDIS_URL: redis://:word@localhost/0
    steps:
      - run: |
          pip install -r requirements.txt bystander
          psql $DATABASE_URL -c 'create table orders (id int primary key)'
      - run: make check
"#;

#[test]
fn a_workflows_services_variables_and_steps_are_repeated_afresh_for_each_run() {
    // A second run against the same database would break the primary key.
    let mut world = needing(
        "psql $DATABASE_URL -c 'insert into orders values (1)'; python -c 'import bystander'\n\
         test \"$(redis-cli -a word incr runs) $MODE\" = '1 ci'",
    );
    world.write(".github/workflows/ci.yml", WORKFLOW.replace('\n', "\r\n"));
    world.write("Makefile", "check:\n\tMODE=ci coverage run --branch -m pytest tests\n");
    let plan = world.nightmend("doctor .").expect(0).stdout;
    says!(
        plan,
        "ci.yml, Makefile",
        "MODE=ci python -m pytest tests",
        "postgres, redis",
        "DATABASE_URL"
    );
    let candidate = world.candidate();
    verdict_is(&candidate, "verified");
    says!(gate(&candidate, "regression"), "2 tests passed", "with postgres, redis");

    world.set("NIGHTMEND_SERVICES_ALLOW", "redis");
    says!(world.nightmend("doctor .").expect(1).stdout, "missing", "the service postgres");
    let candidate = world.candidate();
    verdict_is(&candidate, "unverifiable");
    says!(candidate["reason"], "without postgres");
}

#[test]
fn a_compose_file_and_a_sample_of_variables_stand_in_for_ci() {
    let mut world = needing(
        "mariadb --no-defaults -h database -u app -p$DB_PASSWORD shop -e 'create table orders (id int)'\n\
         test $MONGO_URL = mongodb://documents/shop; curl -sf --noproxy '*' documents:27017 | grep -q MongoDB",
    );
    world.set("NIGHTMEND_SERVICES_FOLDERS", required("NIGHTMEND_TEST_PREFIX"));
    world.write(".env.example", "\u{FEFF}DB_PASSWORD='sample' # change it\nexport MONGO_URL=mongodb://a:b@${HOST:-documents}/shop\n");
    world.write(
        "docker-compose.yml",
        "services:\n  database:\n    image: mysql:8\n    environment: [MYSQL_USER=app, 'MYSQL_PASSWORD=${DB_PASSWORD}', MYSQL_DATABASE=shop]\n",
    );
    let candidate = world.candidate();
    verdict_is(&candidate, "verified");
    says!(gate(&candidate, "regression"), "with mongodb, mysql");
}

#[test]
fn the_policy_overrides_the_repository_and_the_operator_adds_services_and_packages() {
    let mut world = needing("test \"$(cat /tmp/queue) $(tool) $A $B\" = 'up added central own'");
    world.write("nightmend.toml", "[test]\nservices = ['redis']\nenv = { A = 'own', B = 'own' }\n");
    world.write("../added/bin/tool", "#!/bin/sh\necho added\n");
    world.shell("chmod +x ../added/bin/tool");
    world.set(
        "NIGHTMEND_TOOLCHAINS_REPOSITORIES",
        json!({"*/project": {"folders": [world.path("added")]}}),
    );
    world.set("NIGHTMEND_SERVICES_SCRIPTS", json!({"queue": "echo up >/tmp/queue"}));
    world
        .nightmend(r#"policy set tests.*/project={"services":["queue"],"env":{"A":"central"}}"#)
        .expect(0);
    let candidate = world.candidate();
    verdict_is(&candidate, "verified");
    says!(gate(&candidate, "regression"), "with queue");
}

#[test]
fn a_project_gets_the_python_that_it_names_or_is_told_that_there_is_none() {
    let mut world = needing("python -V | grep -F ' 3.12.'");
    world.write(".python-version", "3.12.9\n");
    world.set(
        "NIGHTMEND_TOOLCHAINS_PYTHONS",
        format!("{}/bin/python3.1?", required("NIGHTMEND_TEST_PREFIX")),
    );
    let candidate = world.candidate();
    verdict_is(&candidate, "verified");
    says!(candidate["toolchain"], "Python 3.12.");

    world.write("nightmend.toml", "[test]\nversion = '3.99'\n");
    let plan = world.nightmend("doctor . --format json").expect(1).json();
    says!(each(&plan["projects"][0]["missing"], ""), "asks for Python 3.99", "toolchains.pythons");
    says!(world.candidate()["reason"], "asks for Python 3.99");
}

#[test]
fn an_undeclared_pkg_resources_is_there_and_does_not_warn() {
    let mut world = needing("python -W error -c 'import pkg_resources'");
    world.set(
        "NIGHTMEND_TOOLCHAINS_PYTHONS",
        format!("{}/bin/python3.1?", required("NIGHTMEND_TEST_PREFIX")),
    );
    verdict_is(&world.candidate(), "verified");
}

#[test]
fn poetry_installs_for_a_python_that_is_older_than_its_own() {
    let mut world = World::new();
    world.write(
        "pyproject.toml",
        "[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\npython = '~3.7'\nplain = '^1'\n",
    );
    world.write(
        "tests/test_old.py",
        "import sys\nimport unittest\n\nimport plain\n\n\nclass Old(unittest.TestCase):\n    \
         def test_old(self):\n        self.assertEqual((plain.answer(), sys.version_info[1]), (1, 7))\n",
    );
    world.write("tests/__init__.py", "");
    let python = format!("{}/bin/python3.7", required("NIGHTMEND_TEST_OLD_PYTHON"));
    world.set("NIGHTMEND_TOOLCHAINS_PYTHONS", &python);
    let poetry = super::upgrades::poetry_command(&world, "poetry<2");
    world.shell(&format!(
        "uv venv -q --python {python} ../old; VIRTUAL_ENV=$PWD/../old {poetry} lock"
    ));
    world.publish_fixes();
    let candidate = world.candidate();
    verdict_is(&candidate, "verified");
    says!(candidate["toolchain"], "Python 3.7.");
}

#[test]
fn tests_that_an_upgrade_makes_hang_are_stopped_well_before_the_cap() {
    let mut world = World::python("left==1.0.0\n");
    world.write(
        "tests/test_answers.py",
        "import time\n\nimport left\n\n\ndef test_waits():\n    while left.answer() != 1:\n        time.sleep(1)\n",
    );
    world.set("NIGHTMEND_SANDBOX_COMMAND_SECONDS", 100);
    let candidate = world.candidate();
    verdict_is(&candidate, "failed");
    says!(gate(&candidate, "regression"), "for tests that were far quicker on the base");
}

#[test]
fn a_range_that_no_toolchain_meets_gets_the_nearest() {
    let mut world = needing("python -V | grep -F ' 3.12.'");
    world.write("setup.cfg", "[options]\npython_requires = ==3.12.99\n");
    world.set(
        "NIGHTMEND_TOOLCHAINS_PYTHONS",
        format!("{}/bin/python3.1?", required("NIGHTMEND_TEST_PREFIX")),
    );
    says!(world.candidate()["toolchain"], "Python 3.12.");
}

#[test]
fn a_set_up_scripts_only_extra_is_installed() {
    let world = needing("python -c 'import bystander'");
    world.write("setup.py", "from setuptools import setup\n\nsetup(name='app', py_modules=[], extras_require={'dev': ['bystander']})\n");
    verdict_is(&world.report("run .", 3)["candidates"][0], "verified");
}
