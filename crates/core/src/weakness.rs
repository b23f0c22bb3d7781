//! CWEs.

/// Scanners name the same weakness differently.
const ALIKE: [&[&str]; 6] = [
    &["CWE-78", "CWE-77", "CWE-94", "CWE-95"],
    &["CWE-502", "CWE-20"],
    &["CWE-327", "CWE-328", "CWE-916"],
    &["CWE-798", "CWE-259", "CWE-321"],
    &["CWE-489", "CWE-94", "CWE-215"],
    &["CWE-79", "CWE-80", "CWE-116"],
];

/// The weakness itself, and then the others that stand for it.
pub fn alike(cwe: &str) -> impl Iterator<Item = &str> {
    let others = ALIKE
        .iter()
        .filter(move |group| group.contains(&cwe))
        .flat_map(|group| group.iter().copied());
    std::iter::once(cwe).chain(others)
}
