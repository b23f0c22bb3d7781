//! The services of a Compose file, and the variables that it gives the project's own container.

use std::collections::BTreeSet;

use nightmend_core::paths;

use super::{Reader, Service, Variables, Way, entries, folder_below, items, scalar, variables};

/// Later ones win.
const FILES: [&str; 8] = [
    "docker-compose.yml",
    "docker-compose.yaml",
    "compose.yml",
    "compose.yaml",
    "docker-compose.dev.yml",
    "docker-compose.override.yml",
    "docker-compose.ci.yml",
    "docker-compose.test.yml",
];

pub(super) fn add(reader: &Reader<'_>, way: &mut Way, sources: &mut BTreeSet<String>) {
    for path in reader.nearby(&FILES) {
        let folder = paths::parent(&path);
        for (host, service) in entries(&reader.yaml(&path)["services"]) {
            let files = items(&service["env_file"]).filter_map(scalar);
            let mut env: Variables = files
                .flat_map(|file| variables::of_dotenv(&reader.text(&folder_below(folder, &file))))
                .collect();
            env.extend(variables::of_yaml(&service["environment"]));
            env.values_mut().for_each(|value| *value = variables::expand(value, &way.env, false));
            let context = scalar(&service["build"])
                .or(scalar(&service["build"]["context"]))
                .map(|context| folder_below(folder, &context));
            let built_on = context.iter().flat_map(|context| {
                super::versions::base_images(&reader.text(&paths::join(context, "Dockerfile")))
                    .pop()
            });
            let image = built_on.chain(scalar(&service["image"])).next().unwrap_or_default();
            if let Some(found) = Service::of_image(&image, host, &env, &[]) {
                way.services.push(found);
            } else if context
                .is_some_and(|context| context.is_empty() || context == reader.project.folder)
            {
                way.env.extend(env);
            } else {
                continue;
            }
            sources.insert(path.clone());
        }
    }
}
