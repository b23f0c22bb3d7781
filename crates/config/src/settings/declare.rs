//! Declaring the settings. Each key's comment is its entry in the manual.

use serde_json::Value;

use super::{Settings, Weights};

pub(super) trait Section {
    fn help(key: &str) -> &'static str;
}

impl Section for Weights {
    fn help(_: &str) -> &'static str {
        "The most points that this [signal](triage.md#the-score) gives."
    }
}

/// Declares a section, with each key's default beside it.
macro_rules! section {
    ($name:ident {
        $($(#[doc = $help:literal])* $(#[serde $serde:tt])? $key:ident: $kind:ty = $default:expr),+ $(,)?
    }) => {
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name { $($(#[doc = $help])* $(#[serde $serde])? pub $key: $kind),+ }

        impl Default for $name {
            fn default() -> Self {
                Self { $($key: $default),+ }
            }
        }

        impl declare::Section for $name {
            fn help(key: &str) -> &'static str {
                match key {
                    $(stringify!($key) => concat!($($help),*),)+
                    _ => "",
                }
            }
        }
    };
}

macro_rules! settings {
    ($($section:ident: $kind:ty,)+) => {
        #[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct Settings { $(pub $section: $kind),+ }

        impl Settings {
            fn help(section: &str, key: &str) -> &'static str {
                match section {
                    $(stringify!($section) => <$kind as declare::Section>::help(key).trim(),)+
                    _ => "",
                }
            }
        }
    };
}

pub struct Key {
    /// `section.key`
    pub name: String,
    pub default: Value,
    pub help: &'static str,
}

impl Settings {
    pub fn describe() -> Vec<Key> {
        let (defaults, mut keys) = (serde_json::json!(Self::default()), Vec::new());
        for (section, body) in defaults.as_object().into_iter().flatten() {
            for (key, default) in body.as_object().into_iter().flatten() {
                let (name, help) = (format!("{section}.{key}"), Self::help(section, key));
                keys.push(Key { name, default: default.clone(), help });
            }
        }
        keys
    }
}
