//! What a patch may do to its files.

use nightmend_packages::judge::{BuildScript, Cheat, Guarded, other_elements};
use nightmend_packages::pattern;

use super::NuGet;
use crate::support::Support;

impl Support for NuGet {
    fn guarded(&self) -> &'static Guarded {
        &GUARDED
    }
}

const GUARDED: Guarded = Guarded {
    build_scripts: &[BuildScript {
        endings: &[".csproj", ".fsproj", ".vbproj", ".proj", ".props", ".targets"],
        settings: |text, _| other_elements(text, is_declaration),
        only_declares: true,
    }],
    configuration: "nuget.config *.runsettings *.sln *.slnx *.rsp global.json xunit.runner.json",
    // Tests are kept in a project named after the one that they test.
    is_test: |path| pattern!(r"Tests?\.cs$|\.(Tests?|UnitTests|IntegrationTests)/").is_match(path),
    closed_to_models: &[".csproj", ".props"],
    cheats: &[(Cheat::SuppressionAttribute, r"\#pragma\s+warning\s+disable | \[SuppressMessage")],
    ..Guarded::NONE
};

fn is_declaration(keys: &[&str], value: &str) -> bool {
    match keys {
        ["ItemGroup"] | ["ItemGroup", "PackageReference" | "PackageVersion"] => true,
        ["ItemGroup", "PackageReference" | "PackageVersion", key] => {
            ["Include", "Update", "Version", "VersionOverride", "PrivateAssets"].contains(key)
        }
        ["PropertyGroup", name] if value.starts_with(|c: char| c.is_ascii_digit()) => {
            name.to_ascii_lowercase().contains("version")
        }
        ["PropertyGroup", key] => ["Description", "Authors"].contains(key),
        _ => false,
    }
}
