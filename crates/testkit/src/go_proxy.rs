//! The same tiny libraries as Go modules, served as a module proxy would.

use serde_json::json;

use crate::Server;
use crate::packages::{Package, zip};

/// The first part of every module's path.
pub const HOST: &str = "go.example";

impl Package {
    pub(crate) fn publish_module(&self, server: &Server) {
        let Self { name, answer, .. } = self;
        let module = format!("{HOST}/{name}");
        let needs =
            self.needs.iter().map(|(name, low, _)| format!("require {HOST}/{name} v{low}\n"));
        let imports = self.needs.iter().map(|(name, ..)| format!("import _ \"{HOST}/{name}\"\n"));
        let source = format!(
            "package {name}\n\n{}\nfunc Answer() int {{ return {answer} }}\n",
            imports.collect::<String>()
        );
        let mut files = vec![(format!("{name}.go"), source)];
        let folder = format!("/go/{module}/@v");
        // Each release repeats the retractions so far, since only the latest one's count.
        let mut retractions = server.text(&format!("{folder}/retractions"));
        if self.yanked {
            retractions += &format!("retract v{}\n", self.version);
        }
        let (mut version, mut manifest) =
            (format!("v{}", self.version), format!("module {module}\n"));
        if self.version.starts_with("1.") {
            let go = self.runtime.unwrap_or("1.17");
            manifest += &format!("go {go}\n{}{retractions}", needs.collect::<String>());
            files.push(("go.mod".to_owned(), manifest.clone()));
        } else {
            // Only so can a second major version keep the module's path.
            version += "+incompatible";
        }
        let files = files
            .into_iter()
            .map(|(path, content)| (format!("{module}@{version}/{path}"), content));
        let archive = zip(&files.collect::<Vec<_>>());
        for spelling in [version.clone(), version.replace('+', "%2B")] {
            server.put(&format!("{folder}/{spelling}.zip"), archive.clone());
            server.put(&format!("{folder}/{spelling}.mod"), manifest.clone());
            server.put(
                &format!("{folder}/{spelling}.info"),
                json!({"Version": version, "Time": self.date()}).to_string(),
            );
        }
        server.put(
            &format!("{folder}/list"),
            format!("{}{version}\n", server.text(&format!("{folder}/list"))),
        );
        server.put(&format!("{folder}/retractions"), retractions);
    }
}
