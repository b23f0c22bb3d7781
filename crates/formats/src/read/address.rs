//! Where a web finding is, without what was sent there.

use super::Record;
use super::values::filled;

impl Record {
    /// From a URL or a bare "host:port". Credentials, the fragment and every value are dropped.
    pub(super) fn at_address(self, address: &str) -> Self {
        let address = address.trim();
        let is_scheme = |word: &str| word.chars().all(|c| c.is_ascii_alphanumeric());
        let schemed = address.split_once("://").filter(|(scheme, _)| is_scheme(scheme));
        let (scheme, rest) = schemed.unwrap_or(("", address));
        let (authority, rest) = split_authority(rest);
        let (host, port) = split_port(authority);
        if host.is_empty() {
            return self;
        }
        let (scheme, host) = (scheme.to_ascii_lowercase(), host.to_lowercase());
        let port: Option<u16> = port.parse().ok();
        let mut url = if scheme.is_empty() { host.clone() } else { format!("{scheme}://{host}") };
        url.extend(port.map(|port| format!(":{port}")));
        url.push_str(&without_values(rest));
        let usual = match scheme.as_str() {
            "http" | "ws" => Some(80),
            "https" | "wss" => Some(443),
            _ => None,
        };
        let host = filled(host.trim_matches(['[', ']']));
        Self { url: Some(url), host, port: port.or(usual).or(self.port), ..self }
    }
}

/// The host with its port, and all that follows.
fn split_authority(address: &str) -> (&str, &str) {
    let split = |text| str::split_at(text, str::find(text, ['/', '?', '#']).unwrap_or(text.len()));
    let (authority, rest) = split(address);
    let authority = authority.rsplit('@').next().unwrap_or_default();
    // What is no port is the start of a password with an unescaped slash.
    let port = split_port(authority).1;
    match rest.split_once('@') {
        Some((_, after)) if !port.is_empty() && port.parse::<u16>().is_err() => split(after),
        _ => (authority, rest),
    }
}

fn split_port(authority: &str) -> (&str, &str) {
    let is_host = |host: &str| !host.contains(':') || host.ends_with(']');
    authority.rsplit_once(':').filter(|(host, _)| is_host(host)).unwrap_or((authority, ""))
}

fn without_values(rest: &str) -> String {
    let rest = rest.split('#').next().unwrap_or_default();
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
    // Java puts the id of a login after a semicolon.
    let steps: Vec<_> = path.split('/').filter_map(|step| step.split(';').next()).collect();
    let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
    // Padded base64 only looks like a name.
    let named =
        pairs.filter(|(name, value)| name.len() < 16 || !value.trim_matches('=').is_empty());
    let names: Vec<_> = named.map(|(name, _)| format!("{name}=")).collect();
    let mark = if names.is_empty() { "" } else { "?" };
    format!("{}{mark}{}", steps.join("/"), names.join("&"))
}
