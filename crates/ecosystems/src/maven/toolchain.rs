//! The operator's JDK, with the Maven and Gradle on their path.

use std::path::{Path, PathBuf};

use nightmend_sandbox::{Command, Mount};
use nightmend_testenv::{Place, Result, Toolchain, unrecognised};

/// Not the rest of Maven's `conf`, where `settings.xml` may hold passwords.
const BUILD_TOOL_PARTS: [&str; 5] = ["bin", "boot", "lib", "bin/m2.conf", "conf/logging"];

pub(super) async fn find(program: &str, place: Place) -> Result<Toolchain> {
    // Alone first, so that an error names it. It describes itself only on standard error.
    place.ask(Command::default().args([program, "-version"]), "java").await?;
    let ask = Command::default().shell(r#""$0" -XshowSettings:properties -version 2>&1"#);
    let answer = place.ask(ask.args([program]), "java").await?;
    let property = |name: &str| {
        answer.lines().find_map(|line| line.trim().strip_prefix(name)?.strip_prefix(" = "))
    };
    let (version, home) = property("java.version")
        .zip(property("java.home"))
        .ok_or_else(|| unrecognised(program, "Java", "java"))?;
    // Java 8 names the runtime inside its JDK.
    let home = Path::new(home.trim_end_matches("/jre"));
    let mut toolchain =
        Toolchain::at(format!("Java {version}"), place, home, home.join("bin/java"))?;
    if toolchain.place.image().is_none() {
        toolchain.mounts.extend(linked_settings(home).into_iter().map(Mount::in_place));
    }
    for name in ["mvn", "gradle"] {
        let Some(real) = toolchain.companion(name) else { continue };
        let Some(root) = real.ancestors().nth(2) else { continue };
        // Anything else is a version manager's stand-in, which works only in its owner's home.
        if real.ends_with(format!("bin/{name}")) {
            BUILD_TOOL_PARTS.iter().try_for_each(|part| toolchain.show(&root.join(part)))?;
            toolchain.path.push(root.join("bin").display().to_string());
        }
    }
    Ok(toolchain)
}

pub(super) fn home(toolchain: &Toolchain) -> String {
    toolchain.program.ancestors().nth(2).unwrap_or(&toolchain.program).display().to_string()
}

/// A distribution's JDK links to its settings in `/etc`, and does not start without them.
fn linked_settings(home: &Path) -> Vec<PathBuf> {
    let (mut pending, mut found) =
        (["conf", "lib", "jre"].map(|part| home.join(part)).to_vec(), vec![]);
    while let Some(path) = pending.pop() {
        match path.read_link() {
            Ok(target) => found.push(target),
            Err(_) => {
                pending.extend(path.read_dir().into_iter().flatten().flatten().map(|e| e.path()))
            }
        }
    }
    found.retain(|target| {
        let text = target.to_string_lossy();
        text.starts_with("/etc/java") && !text.contains("password") && target.exists()
    });
    found.sort();
    found.dedup();
    found
}
