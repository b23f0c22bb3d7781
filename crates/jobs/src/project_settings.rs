//! What a project's policy chooses among the operator's models and credentials.

use std::sync::{Arc, PoisonError};

use nightmend_config::{Policy, Settings};
use nightmend_core::{ProjectId, Stop};
use nightmend_queue::JobContext;

use crate::Engine;

const MAX_VARIANTS: usize = 256;

impl Engine {
    /// The engine that a job's project is to have.
    pub(crate) async fn for_project(
        self: &Arc<Self>,
        context: &JobContext,
    ) -> Result<Arc<Self>, Stop> {
        let project = &context.job.project;
        let policy =
            context.store.policy(project).await.map_err(|error| Stop::Retry(error.to_string()))?;
        let choices = [&policy.model, &policy.credential, &policy.default_branch];
        // Whoever runs a command on this machine has its credentials anyway.
        let is_withheld = self.fleet.is_some() && !self.settings.git.is_for(project);
        if !is_withheld && choices.iter().all(|choice| choice.is_empty()) {
            return Ok(Arc::clone(self));
        }
        let key = format!("{project} {choices:?} {}", policy.default_repository);
        let mut variants = self.variants.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = variants.get(&key) {
            return Ok(Arc::clone(known));
        }
        let mut settings = self.settings.clone();
        if is_withheld {
            settings.git.credentials.clear();
            settings.git.is_withheld = true;
        }
        let settings = chosen(settings, project, &policy).map_err(Stop::Fail)?;
        let variant = Arc::new(self.with_settings(settings));
        if variants.len() >= MAX_VARIANTS {
            variants.clear();
        }
        variants.insert(key, Arc::clone(&variant));
        Ok(variant)
    }
}

fn chosen(
    mut settings: Settings,
    project: &ProjectId,
    policy: &Policy,
) -> Result<Settings, String> {
    let Settings { model, git, .. } = &mut settings;
    if !policy.model.is_empty() && !model.is_asked_for && model.name.as_ref() != Some(&policy.model)
    {
        // The project may have chosen it to keep its code from the others, so none stands in.
        model.name = Some(policy.model.clone()).filter(|name| model.choices.contains(name));
        model.fallback = None;
        model.options.clear();
    }
    if !policy.credential.is_empty() {
        let named = git
            .named
            .get(&policy.credential)
            .filter(|named| named.projects.iter().any(|id| id == project.as_str()));
        let named = named.ok_or_else(|| {
            format!("this worker's `git.named` has no credential `{}` for the project; add it, or change the policy", policy.credential)
        })?;
        let beneath = format!("{}/", named.host.trim_end_matches('/'));
        git.credentials.retain(|entry, _| !entry.starts_with(&beneath));
        git.credentials.insert(named.host.clone(), named.credential.clone());
    }
    if !policy.default_branch.is_empty() && !policy.default_repository.is_empty() {
        git.branch = Some((policy.default_repository.clone(), policy.default_branch.clone()));
    }
    Ok(settings)
}
