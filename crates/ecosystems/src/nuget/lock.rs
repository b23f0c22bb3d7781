//! .NET: `packages.lock.json`, which has one list of packages for each target, and the older
//! `packages.config`.

use nightmend_core::Ecosystem;
use nightmend_packages::{
    Entry, Input, Lockfile, Notation, Outline, ReadOnly, is_named, is_variant, xml,
};

pub(crate) const NUGET: ReadOnly = ReadOnly {
    recognises: |path| is_variant(path, "packages.", ".lock.json"),
    read: |input| read(input).map_err(|cause| format!("{cause}; {REMEDY}")),
    by_hand: "use `dotnet add package`",
};

pub(crate) const PACKAGES_CONFIG: ReadOnly = ReadOnly {
    recognises: |path| is_named(path, "packages.config"),
    read: |input| xml::listed(input, "packages", "package", configured),
    by_hand: "use `nuget update`",
};

const REMEDY: &str = "restore it, or run `dotnet restore --force-evaluate`";

fn read(input: &Input<'_>) -> Result<Lockfile, String> {
    let outline = Outline::parse(input.text, Notation::Json)?;
    let targets = outline.root().get("dependencies").ok_or("has no `dependencies`")?;
    let (mut lockfile, mut bad) = (Lockfile::default(), Vec::new());
    for package in targets.children().flat_map(|target| target.children()) {
        let kind = package.text("type").map(str::to_ascii_lowercase);
        if kind.as_deref() == Some("project") {
            continue;
        }
        let Some(version) = package.text("resolved") else {
            bad.push(package.line());
            continue;
        };
        let name = Ecosystem::NuGet.normalise(package.key());
        for needed in package.under("dependencies") {
            lockfile.add_edge(&name, &Ecosystem::NuGet.normalise(needed.key()));
        }
        lockfile.entries.push(Entry {
            name,
            version: version.to_owned(),
            line: package.line(),
            direct: kind.map(|kind| kind == "direct"),
            checksums: package.text("contentHash").map(str::to_owned).into_iter().collect(),
            ..Entry::default()
        });
    }
    lockfile.problems.extend(input.bad_lines(&bad, REMEDY));
    Ok(lockfile)
}

fn configured(package: roxmltree::Node) -> Option<Entry> {
    Some(Entry {
        name: Ecosystem::NuGet.normalise(package.attribute("id")?),
        version: package.attribute("version")?.to_owned(),
        dev: Some(package.attribute("developmentDependency") == Some("true")),
        ..Entry::default()
    })
}
