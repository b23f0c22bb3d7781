//! Choosing among the operator's versions of a runtime.

use std::path::PathBuf;
use std::sync::Arc;

use nightmend_config::Settings;
use nightmend_core::text::first_few;
use nightmend_core::{Ecosystem, wildcard};
use nightmend_packages::Version;

use crate::error::{EnvError, Result};
use crate::plan::{Conventions, Plan};
use crate::toolbox::Toolbox;
use crate::toolchain::Toolchain;

impl Toolbox {
    pub(crate) async fn others(
        &self,
        ecosystem: Ecosystem,
        usual: &Toolchain,
    ) -> Result<Vec<Arc<Toolchain>>> {
        let Settings { toolchains, docker, .. } = &self.settings;
        let Some(patterns) = toolchains.more_programs(ecosystem) else { return Ok(Vec::new()) };
        let places: Vec<(String, Option<&str>)> = if usual.place.image().is_some() {
            let program = toolchains.program(ecosystem);
            docker
                .more_images
                .iter()
                .map(|image| (program.to_owned(), Some(image.as_str())))
                .collect()
        } else {
            let files = patterns.into_iter().flat_map(files_like);
            files.map(|file| (file.display().to_string(), None)).collect()
        };
        let mut others: Vec<Arc<Toolchain>> = Vec::new();
        for (program, image) in places {
            let found = match self.look_up(ecosystem, &program, image).await {
                Err(EnvError::Blocked(_)) => continue,
                outcome => outcome?,
            };
            let is_same = |one: &Toolchain| one.versions() == found.versions();
            if !is_same(usual) && !others.iter().any(|one| is_same(one)) {
                others.push(found);
            }
        }
        Ok(others)
    }

    /// Those worth trying for a project, the best first and one of each line.
    pub async fn choices(&self, ecosystem: Ecosystem, plan: &Plan) -> Result<Vec<Arc<Toolchain>>> {
        let usual = self.toolchain(ecosystem).await?;
        if let Some(image) =
            plan.additions.image.as_deref().filter(|_| usual.place.image().is_some())
        {
            return Ok(vec![
                self.look_up(ecosystem, self.settings.toolchains.program(ecosystem), Some(image))
                    .await?,
            ]);
        }
        let own = self.tooling(ecosystem);
        let (all, asked) = (self.toolchains(ecosystem).await?, &plan.versions);
        let versioned = all.iter().filter_map(|one| Some((one, one.version(own)?)));
        let (mut fitting, others): (Vec<_>, Vec<_>) =
            versioned.partition(|(_, version)| asked.allows(own, version));
        let mut wanted = asked.named.first().cloned().unwrap_or_default();
        // A range is often only advice, or names one exact release.
        if fitting.is_empty() && !asked.is_fixed {
            (fitting, wanted) = (others, asked.lines(own));
        }
        let line = |version: &Version| version.numbers()[own.runtime_names().parts_of_line - 1];
        let named = wanted.iter().filter_map(|text| text.rsplit('.').next()?.parse().ok()).max();
        let anchor = named.or(usual.version(own).as_ref().map(line)).unwrap_or(0);
        fitting.sort_by_key(|(one, version)| {
            let place = asked.place_of(own, version);
            let is_wrong_way =
                line(version) != anchor && (line(version) > anchor) == own.prefers_older_runtime();
            let is_usual = Arc::ptr_eq(one, usual) && (place.is_some() || named.is_none());
            (
                place.unwrap_or(usize::MAX),
                !is_usual,
                is_wrong_way,
                line(version).abs_diff(anchor),
                line(version),
            )
        });
        fitting.dedup_by_key(|(_, version)| line(version));
        match fitting.is_empty() {
            false => Ok(fitting.into_iter().map(|(one, _)| Arc::clone(one)).collect()),
            true if asked.is_fixed => Err(EnvError::Blocked(
                self.lacks_version(ecosystem, plan).await?.unwrap_or_default(),
            )),
            true => Ok(vec![Arc::clone(usual)]),
        }
    }

    /// Which version the project needs, if the operator has none that it asks for.
    pub async fn lacks_version(&self, ecosystem: Ecosystem, plan: &Plan) -> Result<Option<String>> {
        let own = self.tooling(ecosystem);
        let (all, asked) = (self.toolchains(ecosystem).await?, &plan.versions);
        let fits = |version: Version| {
            asked.allows(own, &version)
                && (asked.named.is_empty() || asked.place_of(own, &version).is_some())
        };
        let has_own_image = plan.additions.image.is_some() && all[0].place.image().is_some();
        let is_met = has_own_image || all.iter().filter_map(|one| one.version(own)).any(fits);
        let Some(wanted) = asked.describe().filter(|_| !is_met) else { return Ok(None) };
        let setting = match &ecosystem.names().toolchain {
            Some(names) if all[0].place.image().is_none() => format!("toolchains.{}s", names.key),
            _ => "docker.more_images".to_owned(),
        };
        let runtime = all[0].description.split(' ').next().unwrap_or_default();
        let have = first_few(all.iter().filter_map(|one| Some(one.version(own)?.to_string())), 4);
        Ok(Some(format!(
            "the project asks for {runtime} {wanted}, and `{setting}` has only {have}"
        )))
    }
}

impl Toolchain {
    /// Says so if it is none of the versions that the project names.
    pub fn departure_from(&self, own: &dyn Conventions, plan: &Plan) -> Option<String> {
        let (version, named) = (self.version(own)?, plan.versions.named.first()?);
        plan.versions.place_of(own, &version).is_none().then(|| {
            format!("on {}, where the project names {}", self.versions(), named.join(" or "))
        })
    }
}

/// `~`, `*` and `?` as in a shell.
fn files_like(pattern: &str) -> Vec<PathBuf> {
    let (top, rest) = match pattern.strip_prefix("~/") {
        Some(rest) => (std::env::home_dir().unwrap_or_default(), rest),
        None if pattern.contains('/') => (PathBuf::from("/"), pattern),
        None => return vec![pattern.into()],
    };
    let mut found = vec![top];
    for part in rest.split('/').filter(|part| !part.is_empty()) {
        let names = |folder: &PathBuf| match part.contains(['*', '?']) {
            false => vec![folder.join(part)],
            true => {
                let entries = folder.read_dir().into_iter().flatten().flatten();
                entries
                    .filter(|entry| wildcard::matches(part, &entry.file_name().to_string_lossy()))
                    .map(|entry| entry.path())
                    .collect()
            }
        };
        found = found.iter().flat_map(names).collect();
    }
    found.retain(|file| file.is_file());
    found.sort_by(|one, other| other.cmp(one));
    found
}
