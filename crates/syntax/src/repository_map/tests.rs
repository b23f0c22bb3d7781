use super::*;
use crate::{Grammar, outline};

/// `hub` is used by three files and uses `wanted`; `lone` is used by none and uses `also`.
const FILES: [(&str, &str); 9] = [
    ("also.py", "class Also: ..."),
    ("wanted.py", "class Wanted: ..."),
    ("hub.py", "class Hub(Wanted): ..."),
    ("side/lone.py", "class Lone(Also): ..."),
    ("a.py", "class Aaa(Hub): ..."),
    ("b.py", "class Bbb(Hub): ..."),
    ("c.py", "class Ccc(Hub): ..."),
    ("tests/base.py", "class Case: ..."),
    ("tests/one.py", "class One(Case): ..."),
];

fn map(files: &[(&str, &str)], focus: &[String], max_tokens: usize) -> String {
    let outlines: Vec<_> = files.iter().map(|it| outline(Grammar::Python, it.1)).collect();
    let files: Vec<_> = files.iter().map(|it| it.0).zip(&outlines).collect();
    repository_map(&files, focus, max_tokens)
}

fn assert_order(map: &str, paths: &[&str]) {
    assert!(paths.iter().map(|path| map.find(path).unwrap()).is_sorted(), "{map}");
}

#[test]
fn a_reference_from_an_important_file_counts_for_more() {
    assert_order(&map(&FILES, &[], 500), &["wanted.py", "also.py", "lone.py", "tests/base.py"]);
}

#[test]
fn focus_lifts_a_folder_and_what_it_uses() {
    assert_order(&map(&FILES, &["./side/".into()], 500), &["lone.py", "also.py", "wanted.py"]);
}

#[test]
fn the_budget_holds_and_the_order_given_does_not_matter() {
    let reversed: Vec<_> = FILES.into_iter().rev().collect();
    for budget in 0..90 {
        let map_of = |files| map(files, &[], budget);
        assert!(map_of(&FILES).len() <= budget * 4);
        assert_eq!(map_of(&FILES), map_of(&reversed));
    }
    assert_eq!(map(&[], &[], usize::MAX), "");
}
