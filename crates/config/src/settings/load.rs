//! Settings come from one TOML file, then `NIGHTMEND_<SECTION>_<KEY>` variables.

use serde_json::{Map, Value};

use super::Settings;

const PREFIX: &str = "NIGHTMEND_";
/// How many typing slips away a name may be and still count as meant for a setting.
const NEAR: usize = 3;

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
pub enum SettingsError {
    #[error("the settings file is not valid: {0}")]
    File(String),
    #[error("`{name}` is not a setting; did you mean `{nearest}`?")]
    Unknown { name: String, nearest: String },
    #[error("`{name}` has a bad value: {cause}")]
    Value { name: String, cause: String },
}

/// A TOML error on one line, with its line number.
pub fn toml_error(error: &toml::de::Error, text: &str) -> String {
    let start = error.span().map_or(0, |span| span.start.min(text.len()));
    let line = text.as_bytes()[..start].iter().filter(|byte| **byte == b'\n').count() + 1;
    format!("line {line}: {}", nightmend_core::text::one_line(error.message(), 200))
}

impl Settings {
    pub fn load(
        file: &str,
        variables: impl IntoIterator<Item = (String, String)>,
    ) -> Result<Self, SettingsError> {
        let mut draft = Self::default();
        let sections: Map<String, Value> =
            toml::from_str(file).map_err(|error| SettingsError::File(toml_error(&error, file)))?;
        for (section, body) in sections {
            let Value::Object(body) = body else { return Err(unknown(&section, Self::keys())) };
            for (key, value) in body {
                let key = format!("{section}.{key}");
                draft.set(&key, &key, [value])?;
            }
        }
        let keys = Self::keys();
        let names: Vec<String> = keys.iter().map(|key| variable_name(key)).collect();
        for (name, text) in variables.into_iter().filter(|(name, _)| name.starts_with(PREFIX)) {
            match names.iter().position(|known| *known == name) {
                Some(index) => draft.set(&name, &keys[index], readings(&text))?,
                // Other programs set variables with this prefix too (Kubernetes does, for each
                // service), so only a near miss is an error.
                None if name.ends_with("_PORT") => {}
                None if names.iter().any(|known| {
                    known.len().abs_diff(name.len()) <= NEAR
                        && strsim::levenshtein(known, &name) <= NEAR
                }) =>
                {
                    return Err(unknown(&name, names));
                }
                None => {}
            }
        }
        Ok(draft)
    }

    /// Every `section.key`.
    fn keys() -> Vec<String> {
        Self::describe().into_iter().map(|key| key.name).collect()
    }

    /// Takes the first of `values` that has the key's type.
    fn set(
        &mut self,
        name: &str,
        key: &str,
        values: impl IntoIterator<Item = Value>,
    ) -> Result<(), SettingsError> {
        let mut cause = String::new();
        for value in values {
            let mut all = serde_json::to_value(&*self).unwrap_or_default();
            match all.pointer_mut(&format!("/{}", key.replacen('.', "/", 1))) {
                Some(slot) => *slot = value,
                None => return Err(unknown(name, Self::keys())),
            }
            match serde_json::from_value(all) {
                Ok(settings) => {
                    *self = settings;
                    return Ok(());
                }
                Err(error) if cause.is_empty() => cause = error.to_string(),
                Err(_) => {}
            }
        }
        // serde quotes the value, which by a slip may be the secret itself.
        if key == "git.credentials" {
            cause =
                "each host takes a table of token_file, token_variable, username, ssh_key_file, forge (github or gitea), api_url, app_id or app_key_file"
                    .to_owned();
        } else if key == "git.named" {
            cause = "each name takes a table of `host`, `projects`, and a `credential` as in `git.credentials`".to_owned();
        } else if key == "registries.private" {
            cause = "each URL takes a table of token_file or token_variable, username and names"
                .to_owned();
        } else if key == "slack.projects" {
            cause = "it takes a table of projects' ids, each with a URL".to_owned();
        } else if key.ends_with("secret") || key.ends_with("password") {
            cause = "it must be a string".to_owned();
        }
        Err(SettingsError::Value { name: name.to_owned(), cause })
    }
}

/// What a variable's text could mean: nothing, text, a number or flag, or a list with commas.
fn readings(text: &str) -> Vec<Value> {
    let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
    let unset = text.is_empty().then_some(Value::Null);
    let json = serde_json::from_str(text).unwrap_or_else(|_| text.into());
    unset.into_iter().chain([text.into(), json, items.collect()]).collect()
}

fn variable_name(key: &str) -> String {
    format!("{PREFIX}{}", key.replace('.', "_").to_uppercase())
}

fn unknown(name: &str, known: Vec<String>) -> SettingsError {
    let nearest = known.into_iter().min_by_key(|known| {
        let bare = known.split_once('.').map_or(known.as_str(), |(_, key)| key);
        strsim::levenshtein(known, name).min(strsim::levenshtein(bare, name))
    });
    SettingsError::Unknown { name: name.to_owned(), nearest: nearest.unwrap_or_default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(file: &str, variables: &[(&str, &str)]) -> Result<Settings, String> {
        let variables = variables.iter().map(|(k, v)| (k.to_string(), v.to_string()));
        Settings::load(file, variables).map_err(|error| error.to_string())
    }

    #[test]
    fn variables_override_the_file() {
        let settings = load(
            "git.credentials.h.forge = 'GitHub'\n[sandbox]\nmemory_mb = 100\ncpus = 1\nkind = 'Docker'",
            &[
                ("NIGHTMEND_SANDBOX_MEMORY_MB", "200"),
                ("NIGHTMEND_SANDBOX_ALLOW_HOSTS", "a.example, b.example:8443"),
                ("NIGHTMEND_FEEDS_FOLDER", "2024"),
                ("NIGHTMEND_SERVICE_PORT_HTTP", "80"),
                ("NIGHTMEND_REDIS_PORT", "tcp://redis:6379"),
                ("NIGHTMEND_WEBHOOK_SECRET", ""),
            ],
        )
        .unwrap();
        assert_eq!((settings.sandbox.memory_mb, settings.sandbox.cpus), (200, 1));
        assert_eq!(settings.sandbox.allow_hosts, ["a.example", "b.example:8443"]);
        assert_eq!(settings.webhook.secret, None);
        assert_eq!(settings.feeds.folder, Some("2024".into()));
    }

    #[test]
    fn a_slip_names_the_right_key() {
        let suggests = |file, variables, key: &str| {
            let error = load(file, variables).unwrap_err();
            assert!(error.contains(&format!("did you mean `{key}`")), "{error}");
        };
        suggests("[sandbox]\nmemroy_mb = 1", &[], "sandbox.memory_mb");
        suggests("cpus = 1", &[], "sandbox.cpus");
        suggests("", &[("NIGHTMEND_SANDBOX_CPU", "1")], "NIGHTMEND_SANDBOX_CPUS");
    }

    #[test]
    fn a_bad_value_names_its_key() {
        let error = load("", &[("NIGHTMEND_SANDBOX_CPUS", "two")]).unwrap_err();
        assert!(error.starts_with("`NIGHTMEND_SANDBOX_CPUS` has a bad value"), "{error}");
        let error = load("git.credentials.host = 'hush'", &[]).unwrap_err();
        assert!(error.contains("token_file") && !error.contains("hush"), "{error}");
    }
}
