//! What a call or a member makes of the values that go into it, going by its name.

use tree_sitter::Node;

use super::{OWN, Values, by_name};
use crate::flow::Value;
use crate::requests;
use crate::shapes::{Access, ancestors, is_variable, text};

/// Their results are numbers, or otherwise safe to splice.
const HARMLESS: &str = "int float bool len length size count range enumerate round parseint parselong parsefloat \
    number integer intval floatval toi tof atoi itoa toint32 toint64 uuid uuid4 guid basename base getfilename \
    securefilename safejoin hexdigest isoformat strftime now getenv getenvironmentvariable gettext identifier \
    htmlspecialchars htmlentities urlencode encodeuricomponent htmlencode urlfor reverse tojson jsonencode stringify \
    md5 sha1 repeat fill arrayfill ncopies prepare";
/// So are those of functions with these in their names.
const CLEANING: &str =
    "escape quote sanitiz sanitis placeholder eschtml escattr escsql escurl slugify";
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
        if requests::is_source(self.language, object, Some(access.name)) {
            return Value::request();
        }
        if access
            .arguments
            .iter()
            .flatten()
            .any(|argument| text(*argument, self.source).trim_matches(['"', '\'']) == "php://input")
        {
            return Value::request();
        }
        let is_call = access.arguments.is_some();
        let cleans =
            is_call && access.name_contains(CLEANING) && !access.name_contains("unescape unquote");
        if cleans
            || access.is_named(if is_call {
                HARMLESS
            } else {
                "length size count pk dbtable tablename"
            })
        {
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
            None => Value::varying(),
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
            // `Base64.getDecoder().decode(text)`
            Some(receiver) if receiver.is_doubtful() && access.is_named("decode") => {
                receiver.or(self.any_of(arguments))
            }
            Some(receiver) if !receiver.varies && self.any_of(arguments).varies => Value::varying(),
            Some(receiver) if access.is_named("encode getbytes tobytes") => receiver,
            Some(receiver) => Value { unknown: true, ..receiver },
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
            && !OWN.split(' ').any(|own| own == name)
            && !requests::is_source(self.language, name, None)
            && !self.is_local(node)
            && !ancestors(node).last().is_some_and(|file| self.binds(file, node))
    }
}
