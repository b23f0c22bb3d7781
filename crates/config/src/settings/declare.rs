//! Declaring the settings. Each key's comment is its entry in the manual.

use serde_json::Value;

use super::{Settings, Weights};

pub(super) trait Section {
    fn help(key: &str) -> String;
}

impl Section for Weights {
    fn help(_: &str) -> String {
        "The most points that this [signal](triage.md#the-score) gives.".to_owned()
    }
}

/// Declares a section, with each key's default beside it.
/// One with keys `per_ecosystem` gives its own attribute, since `deny_unknown_fields` would refuse
/// those keys too. They refuse unknown ones themselves.
macro_rules! section {
    ($name:ident $keys:tt) => {
        section!(#[serde(default, deny_unknown_fields)] $name $keys);
    };
    (#[$attribute:meta] $name:ident {
        $($(#[doc = $help:literal])* $(#[serde $serde:tt])? $key:ident: $kind:ty = $default:expr),+ $(,)?
        $(; per_ecosystem: $keys:ty)?
    }) => {
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        #[$attribute]
        pub struct $name {
            $($(#[doc = $help])* $(#[serde $serde])? pub $key: $kind,)+
            $(#[serde(flatten)] pub per_ecosystem: PerEcosystem<$keys>,)?
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($key: $default,)+ $(per_ecosystem: PerEcosystem::<$keys>::default(),)? }
            }
        }

        impl declare::Section for $name {
            fn help(key: &str) -> String {
                match key {
                    $(stringify!($key) => concat!($($help),*).to_owned(),)+
                    _ => String::new() $(+ &PerEcosystem::<$keys>::help(key))?,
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
            fn help(section: &str, key: &str) -> String {
                match section {
                    $(stringify!($section) => <$kind as declare::Section>::help(key).trim().to_owned(),)+
                    _ => String::new(),
                }
            }
        }
    };
}

pub struct Key {
    /// `section.key`
    pub name: String,
    pub default: Value,
    pub help: String,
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
