//! The services of a Compose file, and the variables that it and the Dockerfile give the project's own container.

use std::collections::BTreeSet;

use nightmend_core::package::Ecosystem;
use nightmend_core::paths;

use super::{
    Reader, Service, Variables, Way, entries, folder_below, items, scalar, script, variables,
    versions,
};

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
                versions::base_images(&reader.text(&paths::join(context, "Dockerfile"))).pop()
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

/// What its Dockerfile sets, and the version that the runtime's own images announce.
pub(super) fn image_variables(reader: &Reader<'_>) -> Variables {
    let mut all = Variables::new();
    for text in reader.nearby(&["Dockerfile"]).iter().map(|path| reader.text(path)) {
        let name = if reader.is(Ecosystem::Npm) { "NODE_VERSION" } else { "PYTHON_VERSION" };
        all.extend(
            versions::base_images(&text)
                .iter()
                .filter_map(|image| Some((name.to_owned(), versions::of_image(reader, image)?))),
        );
        all.extend(
            script::lines(&text)
                .iter()
                .filter_map(|line| line.strip_prefix("ENV "))
                .flat_map(variables::assignments),
        );
    }
    // These name places in the image, which a sandbox lacks.
    all.retain(|_, value| !value.starts_with('/') && !value.contains('$'));
    all
}
