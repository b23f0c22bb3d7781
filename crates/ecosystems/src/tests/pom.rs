//! Maven's inheritance, and its limits.

use super::{read, samples};

#[test]
fn versions_come_from_parents_imports_and_profiles() {
    let expected = [
        "g:managed 1.5 :4 direct dev",
        "g:imported 3 :5 direct ships",
        "g:profiled 4 :9 direct ships",
        "g:inherited 6 :2 direct ships",
        "g:range?",
    ];
    assert_eq!(read(samples::MAVEN), expected);
}

#[test]
fn cycles_leave_a_version_unchecked() {
    let pom = "<project><parent><groupId>g</groupId><artifactId>p</artifactId></parent>\
        <artifactId>p</artifactId><properties><a>${b}${b}</a><b>${a}1</b></properties>\
        <dependencies><dependency><groupId>g</groupId><artifactId>a</artifactId>\
        <version>1${a}</version></dependency></dependencies></project>";
    assert_eq!(read(&[("pom.xml", pom)]), ["g:a?"]);
}

#[test]
fn deep_nesting_and_entities_are_refused() {
    for level in ["<a>", "<a b='/>'>", "<a><!-- </a> -->"] {
        assert!(read(&[("pom.xml", &level.repeat(50_000))])[0].starts_with("nests elements"));
    }
    let entity = "<!DOCTYPE project [<!ENTITY a 'b'>]><project/>";
    assert!(read(&[("pom.xml", entity)])[0].starts_with("declares XML entities"));
}
