//! A copy of nightmend with its own loader and libraries, so that it starts in any image.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// Where containers see the copy.
pub(super) const PLACE: &str = "/run/helper";

pub(super) struct PortableHelper {
    pub folder: PathBuf,
    pub invocation: Vec<String>,
}

impl PortableHelper {
    pub async fn copy(helper: &Path, parent: &Path) -> io::Result<Self> {
        let folder = parent.join("helper");
        std::fs::create_dir(&folder)?;
        let open_to_all =
            |path: &Path| std::fs::set_permissions(path, PermissionsExt::from_mode(0o755));
        open_to_all(&folder)?;
        let copy = |source: &Path, name: &str| {
            std::fs::copy(source, folder.join(name)).and_then(|_| open_to_all(&folder.join(name)))
        };
        copy(helper, "nightmend")?;
        let mut invocation = vec![format!("{PLACE}/nightmend")];
        // A static binary lists nothing, and needs nothing.
        let listing = tokio::process::Command::new("ldd")
            .arg(helper)
            .output()
            .await
            .map(|output| output.stdout);
        for line in String::from_utf8_lossy(&listing.unwrap_or_default()).lines() {
            let entry = line.rsplit_once(" (").map_or("", |(entry, _)| entry.trim());
            let (name, path) = entry.split_once(" => ").unwrap_or((entry, entry));
            if name.starts_with('/') {
                copy(path.as_ref(), "loader")?;
                invocation.splice(
                    ..0,
                    [format!("{PLACE}/loader"), "--library-path".to_owned(), PLACE.to_owned()],
                );
            } else if path.starts_with('/') {
                copy(path.as_ref(), name)?;
            }
        }
        Ok(Self { folder, invocation })
    }
}
