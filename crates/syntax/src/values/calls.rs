//! What a call or a member makes of the values that go into it, going by its name.

use tree_sitter::Node;

use super::{OWN, Values, by_name};
use crate::flow::Value;
use crate::shapes::{Access, ancestors, is_among, is_variable, text};
use crate::{Language, requests};

/// Their results are numbers, or otherwise safe to splice.
const HARMLESS: &str = "int float bool len length size count range enumerate round parseint parselong parsefloat \
    number integer intval floatval toi tof atoi itoa toint32 toint64 uuid uuid4 guid basename base getbasename getfilename \
    securefilename safejoin hexdigest isoformat strftime now getenv getenvironmentvariable gettext identifier \
    urlencode encodeuricomponent urlfor reverse \
    md5 sha1 repeat fill arrayfill ncopies";
/// These find a record by their arguments, which are no part of it.
const LOOKUPS: &str = "find findone findall findbyid findbypk findby findorfail findunique findfirst findmany where \
    filter filterby exclude getor404 getobjector404 getorcreate";
/// So are those of functions with these in their names.
const CLEANING: &str = "escape quote placeholder escsql escurl slugify";
/// Unless its name says what for, such a function is taken to clean markup and nothing else.
const SANITISERS: &str = "sanitiz sanitis";
const PURPOSES: &str = "sql shell command file path url identifier";
/// These make a page, or a part of one. They leave in what a shell or a database would act on.
const FOR_PAGES: &str = "htmlspecialchars htmlentities htmlencode htmlescape escapehtml eschtml escattr tojson jsonencode \
    stringify jsonify jsonresponse rendertemplate render rendertostring sendfile sendfromdirectory";
const FOR_PAGES_IN_FULL: [&str; 3] = ["html.escape", "markupsafe.escape", "json.dumps"];
/// These splice their arguments into text.
const FORMATTERS: &str =
    "format formatmap formatted sprintf sprint concat replace substitute append join implode";
/// These hand their arguments on, in another form.
const CARRIERS: &str = "str string valueof text dedent strip trim decode b64decode base64decode decode64 urldecode \
    unquote decodeuricomponent frombase64string from loads parse path file paths get of combine resolve normalize \
    normpath abspath realpath clean url uri stringbuilder list tuple sorted bytes bytesio stringio stringreader \
    memorystream bytearrayinputstream newreader strreplace pregreplace substr stripslashes strtolower ltrim rtrim \
    rawurldecode jsondecode explode";
const INPUTS: &str = "input rawinput gets fgets readline prompt";
const INPUT_OBJECTS: [&str; 5] = ["sys.argv", "sys.stdin", "process.argv", "os.Args", "flag."];

impl<'t> Values<'t> {
    pub(super) fn access(&mut self, access: &Access<'t, 't>) -> Value {
        let object = access.receiver.map_or("", |receiver| text(receiver, self.source));
        let is_body = |argument: &Node| {
            text(*argument, self.source).trim_matches(['"', '\'']) == "php://input"
        };
        if requests::is_source(self.language, object, Some(access.name))
            || access.arguments.iter().flatten().any(is_body)
        {
            return Value::request();
        }
        let is_call = access.arguments.is_some();
        let is_in_full = |name: &&str| name.split_once('.') == Some((object, access.name));
        let is_sanitiser = access.name_contains(SANITISERS);
        let is_for_pages = access.is_named(FOR_PAGES)
            || FOR_PAGES_IN_FULL.iter().any(is_in_full)
            || (is_sanitiser && !access.name_contains(PURPOSES));
        if is_call && is_for_pages {
            let given = self.any_of(access.arguments.iter().flatten().copied());
            return Value { only_safe_for_pages: given.when_run().from_request, ..Value::own() };
        }
        let cleans = is_call
            && (is_sanitiser || access.name_contains(CLEANING))
            && !access.name_contains("unescape unquote");
        let harmless = if is_call { HARMLESS } else { "length size count pk dbtable tablename" };
        let prepares = is_call && access.receiver.is_some() && access.is_named("prepare");
        if cleans || prepares || access.is_named(harmless) {
            return Value::own();
        }
        let Some(arguments) = access.arguments.clone() else {
            if access.is_named("config settings") && !self.any_of(access.receiver).from_request {
                return Value::own();
            }
            return match by_name(access.name).varies {
                true => Value {
                    built: false,
                    unknown: true,
                    text: String::new(),
                    ..self.any_of(access.receiver)
                },
                false => Value::own(),
            };
        };
        // As a template's tag, it binds the values as parameters.
        if access.name_contains("sql")
            && arguments.iter().any(|one| {
                one.kind() == "template_string"
                    && one.parent().is_some_and(|call| call.kind() == "call_expression")
            })
        {
            return Value::own();
        }
        let hands_on = access.is_named(FORMATTERS) || access.is_named(CARRIERS);
        let receiver = match access.receiver {
            Some(receiver)
                if self.is_library(receiver)
                    && (hands_on
                        || !INPUT_OBJECTS.iter().any(|input| object.starts_with(input))) =>
            {
                None
            }
            receiver => receiver.map(|receiver| self.judge(receiver)),
        };
        match receiver {
            _ if access.is_named(FORMATTERS) => {
                let mut whole = self.spliced(receiver.unwrap_or_default(), arguments);
                whole.built &= whole.has_string;
                Value { unknown: true, ..whole }
            }
            None if hands_on => {
                Value { unknown: true, ..self.spliced(Value::default(), arguments) }
            }
            None if access.is_named(INPUTS) => Value::outside(),
            // Whoever names a file has a say in what it holds.
            None if access.is_named("open fileinputstream") => {
                Value { from_outside: self.any_of(arguments).from_outside, ..Value::varying() }
            }
            // Rails makes the address of a route, which begins with the application's own.
            None if self.language == Language::Ruby
                && ["_path", "_url"].iter().any(|end| access.name.ends_with(end)) =>
            {
                Value { begins_with_request: false, ..Value::varying().or(self.any_of(arguments)) }
            }
            None if access.is_named(LOOKUPS) => Value::varying(),
            None => Value::varying().or(self.any_of(arguments)),
            // `", ".join(items.map(() => "?"))`
            Some(_)
                if access.is_named("map select")
                    && arguments.len() == 1
                    && !self.judge(arguments[0]).varies =>
            {
                Value::own()
            }
            Some(receiver)
                if !receiver.varies
                    && access.is_named("get fetch getordefault getvalueordefault") =>
            {
                Value::own()
            }
            // A call that is not known may well hand on what it is given.
            Some(receiver) => {
                let given = self.any_of(arguments);
                let is_key = access.is_named(LOOKUPS) || access.is_named("get fetch getordefault");
                match given.varies || given.only_safe_for_pages {
                    true if is_key => Value { varies: true, unknown: true, ..receiver },
                    true => Value { unknown: true, ..receiver.or(given) },
                    false if access.is_named("encode getbytes tobytes") => receiver,
                    false => Value { unknown: true, ..receiver },
                }
            }
        }
    }

    /// Whether it is a name such as `os.path` or `String`, which nothing in the file binds.
    fn is_library(&mut self, mut node: Node<'t>) -> bool {
        while let Some(Access { receiver: Some(owner), name, arguments: None }) =
            Access::of(node, self.source)
        {
            if requests::is_source(self.language, text(owner, self.source), Some(name)) {
                return false;
            }
            node = owner;
        }
        let name = text(node, self.source);
        let is_name = is_variable(node) || matches!(node.kind(), "predefined_type" | "name");
        is_name
            && (by_name(name).varies || name == "JSON")
            && !is_among(name, OWN)
            && !requests::is_source(self.language, name, None)
            && !self.is_local(node)
            && !ancestors(node).last().is_some_and(|file| self.binds(file, node))
    }
}
