//! Each ecosystem's order of versions.

use nightmend_core::Ecosystem;

fn ascending(ecosystem: Ecosystem, texts: &str) {
    let versions: Vec<_> =
        texts.split(' ').map(|t| crate::of(ecosystem).version(t).expect(t)).collect();
    assert!(versions.windows(2).all(|pair| pair[0] < pair[1]), "{texts}");
}

#[test]
fn each_ecosystem_has_its_own_order() {
    ascending(Ecosystem::PyPi, "1.0.dev1 1.0a1 1.0rc1 1.0 1.0.post1 1.2 1.10 1!0.1");
    ascending(Ecosystem::Npm, "0.0.0-0 1.0.0-alpha.2 1.0.0-alpha.10 1.0.0beta 1.0 v1.0.1 1.10.0+b");
    ascending(Ecosystem::Maven, "1-a1 1.0-M2 1.0-rc1 1-SNAPSHOT 1.Final 1-sp1 1-jre 1-1 1.0.1");
    ascending(Ecosystem::NuGet, "1.0-2 1.0-10 1.0-a 1.0-B 1.0-b.1 1.0 1.0.0.1 1.0.1");
    ascending(Ecosystem::Packagist, "1.0-dev 1.0a1 v1.0-beta2 1.0RC1 1.0 1.0.1 1.0-p1 1.1");
    ascending(Ecosystem::RubyGems, "1.0.a9 1.a10 1.0.0-1 1.0.rc1 1 1.0.0.1 1.10");
}

#[test]
fn what_is_not_a_version_is_refused() {
    for text in ["", "latest", "file:../x", "1.2.3.4", "git+https://x"] {
        assert!(crate::of(Ecosystem::Npm).version(text).is_none(), "{text}");
    }
}
