//! Sets the planned versions in the lockfile, and lets npm fill in what they need.

use nightmend_core::Edits;
use nightmend_packages::{CutOff, Upgrade, Version};
use nightmend_testenv::upgrade::graph::Node;
use nightmend_testenv::{EnvError, Result, TestEnv};
use serde_json::{Map, Value};

use super::lock::Tree;
use super::merge::{merge, remove_field, render};
use super::npm;
use super::ranges::Edited;

/// npm may place further vulnerable copies as it fills in, which another round then moves.
const MAX_ROUNDS: usize = 8;
const COPIED_FIELDS: [&str; 11] = [
    "dependencies",
    "optionalDependencies",
    "peerDependencies",
    "peerDependenciesMeta",
    "bundleDependencies",
    "bin",
    "engines",
    "os",
    "cpu",
    "funding",
    "deprecated",
];

pub(super) async fn upgrade(
    env: &TestEnv<'_>,
    upgrades: &[Upgrade],
    cut_off: &CutOff,
) -> Result<Edits> {
    let path = env.project.name();
    let original = env.original(path)?;
    let own = parse(&original.unix())?;
    let root_manifest = env.project.path("package.json");
    let mut edited = Edited::default();
    edited.write(env)?;
    let untouched = env.untouched.get_or_init(|| untouched(env, &own)).await.clone()?;
    let (flags, before) = untouched.split_once('\n').unwrap_or_default();
    let before = parse(before)?;
    let flags = &cut_off.before.map_or(flags.to_owned(), |moment| {
        format!("{flags} --before={}", nightmend_core::time::iso(moment))
    });
    let (mut lock, mut settled) = (before.clone(), None);
    for _ in 0..MAX_ROUNDS {
        let manifest = env.read(&root_manifest)?;
        let placed =
            Tree::parse(&lock.to_string(), &manifest).map_err(EnvError::Blocked)?.graph(&manifest);
        let settled = settled.get_or_insert_with(|| placed.graph.nodes.clone());
        let plan = placed.graph.next_moves(env, upgrades, cut_off, settled).await?;
        if plan.moves.is_empty() {
            break;
        }
        for edge in &plan.widened {
            let declaration = &placed.declarations[edge];
            let to = &plan.moves[&placed.graph.edges[*edge].to];
            edited.redeclare(env, declaration, &declaration.widened(to))?;
        }
        for (parent, child, to) in placed.graph.overrides(&plan) {
            edited.set(env, &["overrides", parent], child, &format!("^{to}"))?;
        }
        edited.write(env)?;
        for (node, to) in &plan.moves {
            let Node { name, version: from } = &placed.graph.nodes[*node];
            let releases = env.catalogue.releases(name).await?;
            let release = releases.iter().find(|release| release.version == *to);
            let record = release.map_or(&Value::Null, |release| &release.record);
            set_version(&mut lock, &placed.folders[*node], from, to, record);
        }
        lock = parse(&fill_in(env, &lock, flags).await?)?;
    }
    let mut merged = merge(&own, &before, &lock);
    for field in ["resolved", "license"] {
        if original.content.matches(&format!("\"{field}\":")).count()
            <= usize::from(field == "license")
        {
            let root = merged.pointer("/packages/").cloned();
            remove_field(&mut merged, field);
            root.into_iter().for_each(|root| merged["packages"][""] = root);
        }
    }
    let mut edits = edited.into_edits();
    edits.insert(path.to_owned(), original.encode_unix(&render(&merged, &original.unix())));
    Ok(edits)
}

fn parse(lock: &str) -> Result<Value> {
    let lock: Option<Value> = serde_json::from_str(lock).ok();
    lock.filter(Value::is_object)
        .ok_or_else(|| EnvError::Blocked("the lockfile is not a JSON object".to_owned()))
}

/// A line of the flags under which npm accepts the project, then the lockfile as npm rewrites it.
async fn untouched(env: &TestEnv<'_>, own: &Value) -> Result<String> {
    let format = own["lockfileVersion"].as_u64().unwrap_or(1);
    let strict = format!("--lockfile-version={format}");
    // Version 1 was written before npm installed peers.
    if format > 1 {
        match fill_in(env, own, &strict).await {
            Err(EnvError::Blocked(_)) => {}
            other => return other.map(|lock| format!("{strict}\n{lock}")),
        }
    }
    let loose = format!("{strict} --legacy-peer-deps");
    Ok(format!("{loose}\n{}", fill_in(env, own, &loose).await?))
}

async fn fill_in(env: &TestEnv<'_>, lock: &Value, flags: &str) -> Result<String> {
    env.write(env.project.name(), lock.to_string())?;
    let arguments = format!(
        "install --package-lock-only --package-lock --ignore-scripts --engine-strict=false --prefer-offline {flags}"
    );
    env.fetch(npm(env, &arguments).await?).await?;
    env.read(env.project.name())
}

fn set_version(lock: &mut Value, folder: &str, from: &Version, to: &Version, record: &Value) {
    let modern = lock.get("packages").is_some();
    let entry = if modern {
        lock["packages"].get_mut(folder)
    } else {
        let mut keys = folder.split("node_modules/").skip(1).map(|key| key.trim_end_matches('/'));
        keys.try_fold(lock, |parent, key| parent.get_mut("dependencies")?.get_mut(key))
    };
    let Some(Value::Object(entry)) = entry else { return };
    let renumber = |field: &str, suffix: &str| {
        let (head, tail) = entry.get(field)?.as_str()?.rsplit_once(&format!("{from}{suffix}"))?;
        Some(Value::from(format!("{head}{to}{suffix}{tail}")))
    };
    // The file's own host is kept: it may be the public registry where ours is a mirror.
    let mut fields = vec![
        ("version", renumber("version", "")),
        (
            "resolved",
            renumber("resolved", ".tgz").or_else(|| record["dist"].get("tarball").cloned()),
        ),
        ("integrity", record["dist"].get("integrity").cloned()),
    ];
    if modern {
        fields.extend(COPIED_FIELDS.map(|field| (field, record.get(field).cloned())));
        let scripted = record["hasInstallScript"] == true
            || ["preinstall", "install", "postinstall"]
                .iter()
                .any(|s| record["scripts"][s].is_string());
        fields.push(("hasInstallScript", scripted.then_some(true.into())));
    } else {
        let ranges = ["dependencies", "optionalDependencies"]
            .iter()
            .filter_map(|field| record[field].as_object());
        let requires: Map<String, Value> =
            ranges.flatten().map(|(name, range)| (name.clone(), range.clone())).collect();
        fields.push(("requires", (!requires.is_empty()).then_some(requires.into())));
    }
    for (field, value) in fields {
        match value {
            Some(value) => entry.insert(field.to_owned(), value),
            None => entry.shift_remove(field),
        };
    }
}
