//! One requirement, such as `name[extra]>=1,<2 ; marker`, with the place of each part.

use std::ops::Range;

use super::normalise;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Requirement {
    /// Normalised.
    pub name: String,
    /// With its brackets, or empty.
    pub extras: String,
    pub specifier: String,
    pub specifier_span: Range<usize>,
    pub marker: String,
    pub url: Option<String>,
}

impl Requirement {
    pub fn parse(text: &str) -> Option<Self> {
        let rest = text.trim_start();
        let end = rest
            .find(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c))
            .unwrap_or(rest.len());
        let (name, rest) = (&rest[..end], rest[end..].trim_start());
        if !name.starts_with(|c: char| c.is_ascii_alphanumeric()) {
            return None;
        }
        let (extras, rest) =
            if rest.starts_with('[') { rest.split_at(rest.find(']')? + 1) } else { ("", rest) };
        let start = text.len() - rest.len();
        let (body, marker) = rest.split_once(';').unwrap_or((rest, ""));
        let mut requirement = Self {
            name: normalise(name),
            extras: extras.split_whitespace().collect(),
            marker: marker.split_whitespace().collect::<Vec<_>>().join(" "),
            ..Self::default()
        };
        if let Some(url) = body.trim().strip_prefix('@') {
            requirement.url = Some(url.trim().to_owned());
            return Some(requirement);
        }
        let padding = |c: char| c.is_whitespace() || c == '(' || c == ')';
        let start = start + body.len() - body.trim_start_matches(padding).len();
        requirement.specifier = body.trim_matches(padding).to_owned();
        requirement.specifier_span = start..start + requirement.specifier.len();
        let well_formed = requirement.specifier.split(',').map(str::trim).all(|clause| {
            let version = clause.trim_start_matches(['<', '>', '=', '!', '~']);
            let operator = &clause[..clause.len() - version.len()];
            clause.is_empty()
                || ["==", "===", ">=", "<=", "<", ">", "!=", "~="].contains(&operator)
                    && version.split_whitespace().count() == 1
        });
        well_formed.then_some(requirement)
    }

    /// The one version that it allows, and where that stands in the parsed text.
    pub fn pin(&self) -> Option<(&str, Range<usize>)> {
        let mut offset = self.specifier_span.start;
        for clause in self.specifier.split(',') {
            let version = clause
                .trim_start()
                .strip_prefix("==")
                .map(|rest| rest.trim_start_matches('=').trim());
            if let Some(version) = version.filter(|version| !version.contains(['*', '$'])) {
                let end = offset + clause.trim_end().len();
                return Some((version, end - version.len()..end));
            }
            offset += clause.len() + 1;
        }
        None
    }

    /// The same requirement under another specifier.
    pub fn with(&self, specifier: &str) -> String {
        let marker =
            if self.marker.is_empty() { String::new() } else { format!(" ; {}", self.marker) };
        format!("{}{}{specifier}{marker}", self.name, self.extras)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pins_are_found_in_every_spelling() {
        for text in
            ["A_b==1.2", " a.b [x, y] == 1.2 ; os_name=='nt'", "a-b (==1.2)", "A-B>=1,===1.2"]
        {
            let requirement = Requirement::parse(text).expect(text);
            let (version, span) = requirement.pin().expect(text);
            assert_eq!((requirement.name.as_str(), version, &text[span]), ("a-b", "1.2", "1.2"));
        }
    }

    #[test]
    fn ranges_and_urls_pin_nothing() {
        for text in ["a", "a>=1", "a==1.*", "a==${V}", "a~=1.2", "a @ https://files.example/a.zip"]
        {
            assert_eq!(Requirement::parse(text).expect(text).pin(), None);
        }
    }

    #[test]
    fn prose_and_slips_are_refused() {
        for text in ["the system shall", "a=1.2", "a==", "a 1.2", "a[x", "==1"] {
            assert_eq!(Requirement::parse(text), None, "{text}");
        }
    }
}
