//! The package references of .NET's project files.

use nightmend_core::{Ecosystem, paths};
use nightmend_packages::{
    Dependency, Lines, Manifest, ManifestFormat, ends_with, is_at_least, is_named,
    is_plain_version, xml,
};

pub(super) const PROJECT: ManifestFormat = ManifestFormat {
    folder: paths::parent,
    recognises: |path| [".csproj", ".fsproj", ".vbproj"].iter().any(|end| ends_with(path, end)),
    read,
    admits: |range, version| is_at_least(super::version, range, version),
    is_catalog: false,
    command: "dotnet restore --use-lock-file",
};

pub(super) const CENTRAL_VERSIONS: ManifestFormat = ManifestFormat {
    recognises: |path| {
        is_named(path, "Directory.Packages.props") || is_named(path, "Directory.Build.props")
    },
    is_catalog: true,
    ..PROJECT
};

fn read(text: &str) -> Option<Manifest> {
    let text = xml::tidy(text);
    let (document, lines) = (xml::parse(&text).ok()?, Lines::of(&text));
    let references = document.descendants().filter_map(|node| {
        let is = |kind: &str| node.tag_name().name().eq_ignore_ascii_case(kind);
        let name =
            node.attribute("Include").filter(|_| is("PackageReference") || is("PackageVersion"))?;
        let stated =
            ["Version", "version", "VersionOverride"].iter().find_map(|key| node.attribute(*key));
        let stated = stated.map_or_else(|| xml::field(node, "Version"), str::to_owned);
        // NuGet takes the least version that will do, which is the stated one.
        let version =
            stated.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(&stated);
        Some(Dependency {
            name: Ecosystem::NuGet.normalise(name),
            range: version.to_owned(),
            pin: is_plain_version(version).then(|| version.to_owned()),
            line: lines.at(node.range().start),
            is_conditional: is("PackageVersion")
                || name.contains('$')
                || node.ancestors().any(|outer| outer.has_attribute("Condition")),
            ..Dependency::default()
        })
    });
    Some(Manifest { dependencies: references.collect(), ..Manifest::default() })
}
