//! The services that tests need, with the ports, users and databases that they expect.

use std::collections::{BTreeMap, BTreeSet};

use nightmend_packages::pattern;
use serde::Serialize;
use url::Url;

use super::repo::Repo;
use super::values::Variables;
use crate::built_in::BUILT_IN;

const MAX_NAMES: usize = 12;

/// A name from the operator's catalogue. An image that a repository names only says which.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Service {
    pub name: String,
    /// With none, its usual one.
    pub port: Option<u16>,
    pub hosts: BTreeSet<String>,
    pub databases: BTreeSet<String>,
    /// Passwords by user. Redis's user is empty.
    #[serde(skip)]
    pub logins: BTreeMap<String, String>,
}

impl Service {
    /// The one that an image, an action, a URL's scheme or a command is about.
    pub(super) fn named_in(text: &str) -> Option<Self> {
        if pattern!("(?i)express|commander|insight|admin|exporter|backup|postgrest").is_match(text)
        {
            return None;
        }
        let names =
            pattern!(r"(?i)(postg|pgvector|timescale)|(mysql|maria)|(redis|valkey)|(mongo)");
        Self::of_group(names.captures(text)?)
    }

    /// The built-in one whose group has matched.
    fn of_group(found: regex::Captures<'_>) -> Option<Self> {
        let group = found.iter().skip(1).position(|group| group.is_some())?;
        Some(Self { name: BUILT_IN.get(group)?.name.to_owned(), ..Self::default() })
    }

    /// `ports` are mappings such as `5433:5432`.
    pub(super) fn of_image(
        image: &str,
        host: &str,
        env: &Variables,
        ports: &[String],
    ) -> Option<Self> {
        let mut service = Self::named_in(image)?;
        service.port = ports.first().and_then(|mapping| mapping.rsplit(':').nth(1)?.parse().ok());
        service.hosts.insert(host.to_owned());
        service.heed(env);
        Some(service)
    }

    pub(super) fn is_sql(&self) -> bool {
        matches!(self.name.as_str(), "postgres" | "mysql")
    }

    /// Tests often take the name of the developer's database, and add `_test`.
    pub(super) fn add_test_databases(&mut self) {
        let names = self
            .databases
            .iter()
            .chain(self.logins.keys())
            .filter(|name| !name.is_empty() && !name.contains("test"));
        let added = Vec::from_iter(names.map(|name| format!("{name}_test")));
        self.databases.extend(added);
        self.keep_plain();
    }

    fn heed(&mut self, env: &Variables) {
        let is_about = match self.name.as_str() {
            "postgres" => pattern!(r"^PG|POSTGRES|(^|_)(DB|DATABASE|SQL)_"),
            "mysql" => pattern!(r"MYSQL|MARIADB|(^|_)(DB|DATABASE|SQL)_"),
            "redis" => pattern!("REDIS"),
            "mongodb" => pattern!("MONGO"),
            _ => return,
        };
        // What is said of the tests has the last word.
        let mut all = Vec::from_iter(env);
        all.sort_by_key(|(name, _)| name.contains("TEST"));
        let (mut user, mut password) = (None, None);
        for (name, value) in all {
            if let Some((_, url)) = address(value).filter(|(service, _)| service.name == self.name) {
                self.heed_url(&url);
            } else if let Some(found) = pattern!(r"(ROOT_PASSWORD|PASS(?:WORD)?|USER(?:NAME)?|HOST(?:NAME)?|SERVER|PORT|NAME|DB|DATABASE)(?:_TEST)?$").captures(name).filter(|_| is_about.is_match(name)) {
                match &found[1] {
                    "ROOT_PASSWORD" => _ = self.logins.insert("root".to_owned(), value.clone()),
                    "PASS" | "PASSWORD" => password = Some(value.clone()),
                    "USER" | "USERNAME" => {
                        self.logins.entry(value.clone()).or_default();
                        user = Some(value.clone());
                    }
                    "HOST" | "HOSTNAME" | "SERVER" => _ = self.hosts.insert(value.clone()),
                    "PORT" => self.port = value.parse().ok().or(self.port),
                    _ => _ = self.databases.insert(value.clone()),
                }
            }
        }
        let usual = if self.name == "mysql" { "root" } else { "" };
        self.logins.extend(password.map(|password| (user.unwrap_or(usual.to_owned()), password)));
    }

    fn heed_url(&mut self, url: &Url) {
        self.port = url.port();
        self.hosts.extend(url.host_str().map(str::to_owned));
        self.databases.insert(url.path().trim_matches('/').to_owned());
        if !url.username().is_empty() || url.password().is_some() {
            let user = if self.name == "redis" { "" } else { url.username() };
            self.logins.insert(user.to_owned(), url.password().unwrap_or_default().to_owned());
        }
    }

    /// These go into shell words and SQL, so only plain ones stay.
    fn keep_plain(&mut self) {
        let is_plain =
            |name: &String| pattern!(r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,62}$").is_match(name);
        let is_password =
            |text: &String| pattern!(r"^[A-Za-z0-9_.!@#%^&*+=/,:?-]{0,100}$").is_match(text);
        let is_alias = |name: &&String| {
            is_plain(name) && *name != "localhost" && name.parse::<std::net::IpAddr>().is_err()
        };
        self.port = self.port.filter(|port| *port >= 1_024);
        self.hosts = self.hosts.iter().filter(is_alias).take(MAX_NAMES).cloned().collect();
        self.databases = self
            .databases
            .iter()
            .filter(|name| self.is_sql() && is_plain(name))
            .take(MAX_NAMES)
            .cloned()
            .collect();
        let logins = std::mem::take(&mut self.logins).into_iter();
        self.logins = logins
            .filter(|(user, password)| (user.is_empty() || is_plain(user)) && is_password(password))
            .take(MAX_NAMES)
            .collect();
    }
}

fn address(value: &str) -> Option<(Service, Url)> {
    let url = Url::parse(value).ok().filter(Url::has_host)?;
    Some((Service::named_in(&url.scheme().replace("psql", "postgres"))?, url))
}

/// One of each, as the variables expect it. `only` names them outright.
pub(super) fn settle(
    mentioned: &[Service],
    env: &Variables,
    only: Option<&[String]>,
) -> Vec<Service> {
    let named = only.into_iter().flatten().map(|name| {
        Service::named_in(name)
            .filter(|_| name.chars().all(char::is_alphabetic))
            .unwrap_or(Service { name: name.clone(), ..Service::default() })
    });
    let named = Vec::from_iter(named.take(MAX_NAMES));
    let by_url = env.values().filter_map(|value| Some(address(value)?.0));
    let mut all = BTreeMap::<String, Service>::new();
    for one in mentioned.iter().cloned().chain(by_url).chain(named.clone()) {
        let known = all.entry(one.name.clone()).or_insert_with(|| one.clone());
        known.port = known.port.or(one.port);
        known.hosts.extend(one.hosts);
        known.databases.extend(one.databases);
        known.logins = one.logins.into_iter().chain(known.logins.clone()).collect();
    }
    all.retain(|name, _| only.is_none() || named.iter().any(|one| one.name == *name));
    let mut ports = BTreeSet::new();
    for service in all.values_mut() {
        service.heed(env);
        service.keep_plain();
        // `DB_PORT` may have been meant for another.
        service.port =
            service.port.filter(|port| ports.insert(*port) && !is_anothers(&service.name, *port));
    }
    all.into_values().collect()
}

fn is_anothers(name: &str, port: u16) -> bool {
    BUILT_IN.iter().any(|other| other.port == port && other.name != name)
}

/// Those whose client library the project asks for.
pub(super) fn by_drivers(repo: &Repo<'_>) -> Vec<Service> {
    let manifests = repo.own().driver_files(repo.project);
    let driver = pattern!(
        r#"(?im)^\s*"?(?:(psycopg2?(?:-binary)?|asyncpg|pg|pg-promise)|(mysqlclient|pymysql|aiomysql|mysql2?)|((?:io|aio|django-)?redis)|(mongoose|mongodb|pymongo|motor|mongoengine))(?:\[|"\s*:|\s*[=<>~]|"?,?$)"#
    );
    let mut services = Vec::new();
    for text in manifests.iter().map(|path| repo.text(path)) {
        services.extend(driver.captures_iter(&text).filter_map(Service::of_group));
    }
    services
}
