//! The services of a Compose file, and the variables that it and the Dockerfile give the project's own container.

use std::collections::BTreeSet;

use nightmend_core::paths;

use super::model::Way;
use super::needs::Service;
use super::repo::Repo;
use super::values::{Variables, entries, folder_below, items, scalar};
use super::{script, variables, versions};

const MAX_SERVICES: usize = 100;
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

/// One of Compose's services, as all the files together have it.
#[derive(Default)]
struct Container {
    env: Variables,
    context: Option<String>,
    image: Option<String>,
    sources: Vec<String>,
}

pub(super) fn add(repo: &Repo<'_>, way: &mut Way, sources: &mut BTreeSet<String>) {
    for (host, container) in containers(repo, &way.env) {
        let built_on = container.context.iter().flat_map(|context| {
            versions::base_images(&repo.text(&paths::join(context, "Dockerfile"))).pop()
        });
        let image = built_on.chain(container.image).next().unwrap_or_default();
        if let Some(found) = Service::of_image(&image, &host, &container.env, &[]) {
            way.services.push(found);
        } else if container
            .context
            .is_some_and(|context| context.is_empty() || context == repo.project.folder)
        {
            way.env.extend(container.env);
        } else {
            continue;
        }
        sources.extend(container.sources);
    }
}

fn containers(repo: &Repo<'_>, samples: &Variables) -> Vec<(String, Container)> {
    let mut all = Vec::<(String, Container)>::new();
    for path in repo.nearby(&FILES) {
        let folder = paths::parent(&path);
        let mut known = variables::of_dotenv(&repo.text(&paths::join(folder, ".env")));
        known.extend(samples.clone());
        for (host, service) in entries(&repo.yaml(&path)["services"]).take(MAX_SERVICES) {
            let place = all.iter().position(|(name, _)| name == host).unwrap_or_else(|| {
                all.push((host.clone(), Container::default()));
                all.len() - 1
            });
            let container = &mut all[place].1;
            let files = items(&service["env_file"]).filter_map(scalar);
            let in_files = files
                .flat_map(|file| variables::of_dotenv(&repo.text(&folder_below(folder, &file))));
            let env = in_files.chain(variables::of_yaml(&service["environment"]));
            container
                .env
                .extend(env.map(|(name, value)| (name, variables::expand(&value, &known, false))));
            let context = scalar(&service["build"]).or(scalar(&service["build"]["context"]));
            container.context =
                context.map(|context| folder_below(folder, &context)).or(container.context.take());
            container.image = scalar(&service["image"]).or(container.image.take());
            container.sources.push(path.clone());
        }
    }
    all
}

/// What its Dockerfile sets, and the version that the runtime's own images announce.
pub(super) fn image_variables(repo: &Repo<'_>) -> Variables {
    let mut all = Variables::new();
    for text in repo.nearby(&["Dockerfile"]).iter().map(|path| repo.text(path)) {
        let name = repo.own().runtime_names().image_variable;
        all.extend(
            versions::base_images(&text)
                .iter()
                .filter_map(|image| Some((name.to_owned(), versions::of_image(repo, image)?))),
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
