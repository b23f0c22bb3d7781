//! The settings that each ecosystem's `names.rs` adds to the `toolchains` and `docker` sections.

use std::marker::PhantomData;

use nightmend_core::{Ecosystem, ToolchainNames};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, json};

/// One ecosystem's keys in a section: each one's name, default and entry in the manual.
pub trait Keys {
    fn of(names: &ToolchainNames) -> Vec<(String, Value, String)>;

    fn all() -> impl Iterator<Item = (String, Value, String)> {
        Ecosystem::ALL.iter().filter_map(|one| one.names().toolchain.as_ref()).flat_map(Self::of)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Programs;

impl Keys for Programs {
    fn of(names: &ToolchainNames) -> Vec<(String, Value, String)> {
        let ToolchainNames { key, language, program, more_programs, note } = names;
        let help = format!("The program whose {language} sandboxes use. {note}");
        let more = (!more_programs.is_empty()).then(|| {
            let help = format!(
                "More versions of {language} for projects to [choose from](testing.md#toolchains). A path may have `~` and `*`."
            );
            (format!("{key}s"), json!(more_programs), help)
        });
        [(key.to_string(), json!(program), help)].into_iter().chain(more).collect()
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Images;

impl Keys for Images {
    fn of(ToolchainNames { key, language, .. }: &ToolchainNames) -> Vec<(String, Value, String)> {
        vec![(format!("{key}_image"), Value::Null, format!("Another image for {language}."))]
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(transparent, bound = "")]
pub struct PerEcosystem<K>(Map<String, Value>, PhantomData<K>);

impl<K: Keys> PerEcosystem<K> {
    pub fn get(&self, ecosystem: Ecosystem, ending: &str) -> &Value {
        let names = ecosystem.names().toolchain.as_ref();
        names
            .and_then(|names| self.0.get(&format!("{}{ending}", names.key)))
            .unwrap_or(&Value::Null)
    }

    pub fn help(key: &str) -> String {
        K::all().find(|(name, ..)| name == key).map(|(.., help)| help).unwrap_or_default()
    }
}

impl<K: Keys> Default for PerEcosystem<K> {
    fn default() -> Self {
        Self(K::all().map(|(key, default, _)| (key, default)).collect(), PhantomData)
    }
}

/// Each value must have the type of its default.
impl<'de, K: Keys> Deserialize<'de> for PerEcosystem<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut all = Self::default();
        for (key, value) in Map::deserialize(deserializer)? {
            let slot = all.0.get_mut(&key).ok_or_else(|| D::Error::unknown_field(&key, &[]))?;
            let typed = match slot {
                Value::String(_) => String::deserialize(&value).map(drop),
                Value::Array(_) => Vec::<String>::deserialize(&value).map(drop),
                _ => Option::<String>::deserialize(&value).map(drop),
            };
            typed.map_err(D::Error::custom)?;
            *slot = value;
        }
        Ok(all)
    }
}
