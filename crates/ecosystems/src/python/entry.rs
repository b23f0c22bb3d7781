//! The project's entry point, which its tests may never load.

use nightmend_packages::pattern;
use nightmend_testenv::plan::Repo;

pub(super) fn find(repo: &Repo<'_>) -> Option<String> {
    let has = |path: &str| repo.files.has(&repo.project.path(path));
    let is_own = |module: &String| {
        let path = module.replace('.', "/");
        module != "manage"
            && ["", "src/"].iter().any(|top| {
                has(&format!("{top}{path}.py")) || has(&format!("{top}{path}/__init__.py"))
            })
    };
    let servers =
        repo.nearby(&["Procfile", "Dockerfile", "docker-compose.yml", "compose.yaml"]).into_iter();
    let served = pattern!(
        r#"(?:(?:[gu]v?n?icorn|hypercorn|daphne|waitress-serve)\b.*?[\s"']([A-Za-z_][\w.]*):[A-Za-z_]|FLASK_APP[= ]"?([A-Za-z_]\w*)|(?m:^(?:CMD|ENTRYPOINT|web:|worker:)).*?\bpython3?["', ]+(?:-u["', ]+)?(?:\./)?([A-Za-z_]\w*)\.py)"#
    );
    let scripts =
        pattern!(r#"(?m)^\[(?:project|tool\.poetry)\.scripts\]\s*\n\S+ *= *["']([\w.]+):"#);
    let mut modules = Vec::new();
    for (path, form) in
        servers.map(|path| (path, served)).chain([(repo.project.path("pyproject.toml"), scripts)])
    {
        modules.extend(
            form.captures_iter(&repo.text(&path)).map(|found| found.extract::<1>().1[0].to_owned()),
        );
    }
    let import = modules
        .into_iter()
        .chain(["wsgi", "asgi"].map(str::to_owned))
        .find(is_own)
        .map(|module| format!("python -c 'import {module}'"));
    let is_django = repo.text(&repo.project.path("manage.py")).contains("django");
    let checks = Vec::from_iter(
        is_django.then(|| "python manage.py check".to_owned()).into_iter().chain(import),
    );
    Some(checks.join(" && "))
}
