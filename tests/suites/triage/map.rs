//! The repository map, and web findings tied to their handlers.

use nightmend_testkit::World;
use nightmend_testkit::model::Provider;
use serde_json::json;

use super::samples::{nuclei, sarif};
use super::{import, listed, only, parts};
use crate::agent::{attach, call, edit, read, submit, tests, write};
use crate::expect::{each, gate, id, verdict_is};

fn handlers(world: &World, url: &str) -> String {
    let routes =
        world.nightmend(&format!("map . --url {url} --format json")).expect(0).json()["routes"]
            .take();
    let places = routes.as_array().unwrap().iter().map(|route| {
        format!("{}:{}", route["handler"]["path"].as_str().unwrap(), route["handler"]["line"])
    });
    places.collect::<Vec<_>>().join(" ")
}

#[test]
fn a_url_leads_to_its_handler_in_each_framework() {
    let world = World::new();
    for (path, source) in [
        ("api/__init__.py", ""),
        (
            "api/main.py",
            "from fastapi import FastAPI\nfrom . import users\napp = FastAPI()\napp.include_router(users.router, prefix='/v1')\n",
        ),
        (
            "api/users.py",
            "from fastapi import APIRouter\nrouter = APIRouter(prefix='/users')\n@router.get('/{id}')\ndef show(id): ...\n@router.get('/me')\ndef me(): ...\n",
        ),
        (
            "site/__init__.py",
            "from flask import Flask\ndef create():\n    app = Flask(__name__)\n    from site.auth import bp as auth\n    app.register_blueprint(auth, url_prefix='/auth')\n",
        ),
        (
            "site/auth/__init__.py",
            "from flask import Blueprint\nbp = Blueprint('auth', __name__, url_prefix='/unused')\n",
        ),
        (
            "site/auth/views.py",
            "from site.auth import bp\n\n@bp.route('/reset/<token>', methods=['POST'])\ndef reset(token): ...\n",
        ),
        (
            "web/app.js",
            "const express = require('express');\nconst app = express();\napp.use('/shop', require('./routes'));\napp.get('/', (q, r) => r.end());\naxios.get('/elsewhere', options);\n",
        ),
        (
            "web/routes/index.ts",
            "import { Router } from 'express';\nimport * as cart from '../cart.js';\nconst r = Router();\nr.route('/cart/:id').get(auth, cart.show);\nexport default r;\n",
        ),
        ("web/cart.ts", "\nexport function show(q, r) {\n  r.end();\n}\n"),
        ("tests/test_api.py", "import api.main\nimport requests\n"),
    ] {
        world.write(path, source);
    }
    for (url, expected) in [
        ("https://a.example/v1/users/7?x=1", "api/users.py:3"),
        ("/v1/users/me/", "api/users.py:5"),
        ("/auth/reset/abc", "site/auth/views.py:3"),
        ("/shop/cart/3", "web/cart.ts:2"),
        ("https://a.example", "web/app.js:4"),
        ("/users/7", ""),
        ("/elsewhere", ""),
    ] {
        assert_eq!(handlers(&world, url), expected, "{url}");
    }
    let map = world.nightmend("map . --format json").expect(0).json();
    assert_eq!(
        (&map["entry_points"], &map["tests"]),
        (&json!(["api/main.py", "site/__init__.py", "web/app.js"]), &json!(["tests/test_api.py"]))
    );
    says!(
        map["modules"],
        r#"{"path":"tests/test_api.py","imports":["api/main.py"],"packages":["requests"]}"#
    );
}

#[test]
fn a_web_finding_joins_the_flaw_in_its_handler() {
    let world = World::new();
    world.write("app.py", "import os\nfrom flask import Flask, request\napp = Flask(__name__)\n\n@app.route('/ping')\ndef ping():\n    os.system('ping ' + request.args['host'])\n");
    import(&world, "nuclei.jsonl", nuclei("https://shop.example/ping", "cwe-78", 1), "--repo .");
    let remediation = only(&world.report("scan .", 0)["remediations"]);
    says!(parts(&remediation), "dast_confirmed 150", "injectable_param 100");
    assert_eq!(
        (
            &remediation["category"],
            &remediation["start"][0]["name"],
            &remediation["affected_assets"][1]["url"]
        ),
        (&json!("rce"), &json!("ping"), &json!("https://shop.example/ping"))
    );
}

#[test]
fn the_agent_starts_at_the_handler_and_gets_nothing_that_it_cannot_fix() {
    let mut world = World::new();
    let source = "class App:\n    def get(self, path):\n        return lambda handler: handler\n\n\napp = App()\n\n\n@app.get('/hello')\ndef hello(host):\n    return host\n";
    world.write("app.py", source);
    world.write(".github/workflows/ci.yml", "on: push\n");
    world.write("tests/test_app.py", tests(&[("plain", "app.hello('a'), 'a'")]));
    let reports = format!(
        "{}\n{}",
        nuclei("https://shop.example/hello", "cwe-79", 1),
        nuclei("https://shop.example/unknown", "cwe-79", 1)
    );
    import(&world, "nuclei.jsonl", reports, "--repo .");
    import(
        &world,
        "lint.sarif",
        sarif(&[
            ("a", "In CI", ".github/workflows/ci.yml", 1),
            ("b", "Elsewhere", "/opt/gone.py", 1),
        ]),
        "--repo .",
    );
    let turns = vec![
        read("app.py"),
        edit("app.py", "return host", "return host.replace('<', '&lt;')"),
        write("tests/test_markup.py", &tests(&[("markup", "app.hello('<'), '&lt;'")])),
        call("run_gates", json!({"tests": ["test_markup"]})),
        submit(&["app.py", "tests/test_markup.py"]),
    ];
    let model = attach(&mut world, Provider::OpenAi, turns);
    let report = world.report("run .", 0);
    let mut fixers = each(&report["remediations"], "/fixer");
    fixers.sort();
    assert_eq!(fixers, ["agent", "person", "person", "person"]);
    says!(
        model.requests()[0],
        "The evidence leads to app.py:9 (hello)",
        "parameter host",
        "Only a test"
    );
    let candidate = only(&report["candidates"]);
    verdict_is(&candidate, "verified");
    says!(gate(&candidate, "resolved"), "skipped");

    // The report is older than the fix, so it calls for no second one.
    world.nightmend(&format!("approve {}", id(&candidate))).expect(0);
    world.report("run .", 0);
    assert_eq!(
        (model.requests().len(), each(&listed(&world, ""), "/fixer").join(" ")),
        (5, "person person person".to_owned())
    );
}
