//! What scanners should find, built at test time so that this project's own files are clean.

/// Breaks `python-command-injection` on line 5.
pub const SHELL_FLAW: &str = "import os\n\n\ndef ping(host):\n    os.system('ping ' + host)\n";

/// In the form of a GitLab token, and different for each seed.
pub fn token(seed: &str) -> String {
    let hash = nightmend_core::digest::sha256(seed);
    let mixed = hash
        .chars()
        .take(20)
        .enumerate()
        .map(|(at, c)| if at % 2 == 0 { c.to_ascii_uppercase() } else { c });
    format!("{}-{}", "glpat", mixed.collect::<String>())
}

/// What the malware rules know as `php-web-shell`. No test runs PHP.
pub fn web_shell() -> String {
    format!("<?php {}($_POST['x']);\n", "eval")
}
