//! What is known of a value, and what a rule can ask of one.

use serde::Deserialize;

const MAX_TEXT_LEN: usize = 600;
/// Marks, in a value's text, where something from outside is spliced in.
const SPLICE: char = '\u{1}';

/// What a rule can ask of a metavariable.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Flow {
    /// Not a constant, a setting, a number or the result of escaping.
    Varying,
    /// Text with something varying spliced in.
    Built,
    /// The same, and its constant parts read as SQL.
    Sql,
    /// Comes from a web request.
    Request,
    /// The same, with no constant text before it.
    RequestFirst,
    /// Text with a request's data spliced in.
    BuiltFromRequest,
    /// The same, and its constant parts have a tag.
    Markup,
    /// Text that is written in the source.
    Literal,
    True,
    False,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Value {
    pub varies: bool,
    /// It was followed to a request, a parameter or the program's input.
    pub from_outside: bool,
    pub from_request: bool,
    /// It has a request's data that was made safe for a page, and for nothing else.
    pub only_safe_for_pages: bool,
    pub built: bool,
    /// Some part of it is not written in the source.
    pub unknown: bool,
    pub has_string: bool,
    pub begins_with_request: bool,
    /// Its constant parts.
    pub text: String,
}

impl Value {
    pub fn own() -> Self {
        Self { unknown: true, ..Self::default() }
    }

    pub fn varying() -> Self {
        Self { varies: true, ..Self::own() }
    }

    pub fn outside() -> Self {
        Self { from_outside: true, ..Self::varying() }
    }

    pub fn request() -> Self {
        Self { from_request: true, begins_with_request: true, ..Self::outside() }
    }

    pub fn constant(text: &str, has_string: bool) -> Self {
        let text = text[..text.floor_char_boundary(MAX_TEXT_LEN)].to_owned();
        Self { text, has_string, ..Self::default() }
    }

    /// One or the other.
    pub fn or(mut self, other: Self) -> Self {
        self.varies |= other.varies;
        self.from_request |= other.from_request;
        self.from_outside |= other.from_outside;
        self.only_safe_for_pages |= other.only_safe_for_pages;
        self.built |= other.built;
        self.unknown |= other.unknown;
        self.has_string |= other.has_string;
        self.begins_with_request |= other.begins_with_request;
        if self.text.len() < MAX_TEXT_LEN {
            self.text.push_str(&other.text);
        }
        self
    }

    /// One spliced after the other.
    pub fn then(mut self, other: Self) -> Self {
        // A bare scheme still leaves the host to what follows.
        let is_blank = !self.unknown && (self.text.is_empty() || self.text.ends_with("//"));
        let begins_with_request =
            self.begins_with_request || (is_blank && other.begins_with_request);
        if other.from_outside && !other.built {
            self.text.push(SPLICE);
        }
        let mut both = Self { begins_with_request, ..self.or(other) };
        both.built |= both.varies && both.has_string;
        both
    }

    /// What it is to a shell, a database or an interpreter.
    pub fn when_run(self) -> Self {
        match self.only_safe_for_pages {
            true => Self { built: self.has_string, ..self.or(Self::request()) },
            false => self,
        }
    }

    /// Whether it may well be the program's own, for all that it varies.
    pub fn is_doubtful(&self) -> bool {
        self.varies && !self.from_outside
    }

    /// Whether, as SQL, it takes only the names of tables and columns from its caller. No parameter can stand for those.
    pub fn splices_only_names(&self) -> bool {
        const BEFORE_A_VALUE: [&str; 13] = [
            "=", "<", ">", "'", "%", " like", " limit", " offset", " in", " values", " and",
            " between", "order by",
        ];
        let text = self.text.to_ascii_lowercase().replace("%s", "{").replace("%v", "{");
        let mut before =
            text.split([SPLICE, '{']).map(|part| part.trim_end_matches([' ', '(', '"', '\\']));
        before.next_back();
        let (splices, is_whole) = (before.clone().count(), self.text.len() < MAX_TEXT_LEN);
        !self.from_request
            && is_whole
            && splices > 0
            && !before.any(|part| BEFORE_A_VALUE.iter().any(|mark| part.ends_with(mark)))
    }

    pub fn is(&self, flow: Flow) -> bool {
        let says = |word: &str| !self.unknown && self.text.eq_ignore_ascii_case(word);
        match flow {
            Flow::Varying => self.varies,
            Flow::Built => self.built || self.from_request,
            Flow::Sql => {
                (self.built && reads_as_sql(&self.text))
                    || (self.begins_with_request && !self.built)
            }
            Flow::Request => self.from_request,
            Flow::RequestFirst => self.begins_with_request,
            Flow::BuiltFromRequest => self.built && self.from_request,
            Flow::Markup => self.built && self.from_request && self.text.contains('<'),
            Flow::Literal => !self.unknown && self.has_string && !self.text.is_empty(),
            Flow::True => says("true"),
            Flow::False => says("false"),
        }
    }
}

fn reads_as_sql(text: &str) -> bool {
    const OPENINGS: [&str; 9] = [
        "select ",
        "insert into",
        "update ",
        "delete from",
        "drop ",
        "alter ",
        "create ",
        " where ",
        "order by",
    ];
    let spaced =
        format!("{} ", text.replace("\\n", " ").split_whitespace().collect::<Vec<_>>().join(" "));
    let lower = spaced.to_ascii_lowercase();
    OPENINGS.iter().any(|opening| lower.contains(opening))
}
