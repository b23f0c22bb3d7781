//! How the common web frameworks hand a request's data to their handlers.

use tree_sitter::Node;

use crate::Language;
use crate::shapes::{ancestors, is_among, is_function, text};

/// Objects, and the members of them that the sender of a request controls. No members means all.
fn sources(language: Language) -> &'static [(&'static str, &'static str)] {
    match language {
        Language::Python => &[
            (
                "request req flask.request self.request",
                "args form values json get_json data get_data files cookies headers GET POST FILES COOKIES body \
                 query_params path_params query match_info",
            ),
            ("self", "get_argument get_query_argument get_body_argument"),
        ],
        Language::JavaScript | Language::TypeScript | Language::Tsx => &[
            (
                "req request ctx ctx.request c.req",
                "query params param body headers header cookies payload originalUrl",
            ),
            ("req", "url path"),
            ("location window.location document.location", "hash search"),
            ("event", "queryStringParameters pathParameters"),
        ],
        Language::Go => &[
            ("r req request c.Request", "URL Form PostForm FormValue PostFormValue Body PathValue"),
            ("c ctx", "Query DefaultQuery QueryParam Param Params PostForm FormValue"),
            ("mux", "Vars"),
            ("chi", "URLParam"),
        ],
        Language::Java => &[(
            "request req httpRequest servletRequest",
            "getParameter getParameterValues getParameterMap getHeader getQueryString getCookies getInputStream \
             getReader getPathInfo",
        )],
        Language::Ruby => {
            &[("params cookies", ""), ("request", "params body raw_post query_string headers")]
        }
        Language::Php => &[
            ("$_GET $_POST $_REQUEST $_COOKIE", ""),
            (
                "$request $req $this->request",
                "input get query post all request getParam getQueryParams getParsedBody",
            ),
        ],
        Language::CSharp => &[(
            "Request request req HttpContext.Request context.Request",
            "Query QueryString Form Params Headers Cookies Body InputStream",
        )],
    }
}

/// Whether `object`, or this member of it, is a request's data.
pub(crate) fn is_source(language: Language, object: &str, member: Option<&str>) -> bool {
    sources(language).iter().any(|(objects, members)| {
        is_among(object, objects)
            && member.map_or(members.is_empty(), |member| is_among(member, members))
    })
}

/// Whether a framework fills this parameter from the request.
pub(crate) fn fills(parameter: Node, source: &str) -> bool {
    const MARKS: [&str; 12] = [
        "@RequestParam",
        "@PathVariable",
        "@RequestHeader",
        "@RequestBody",
        "@QueryParam",
        "@PathParam",
        "@FormParam",
        "[From",
        "@Query(",
        "@Param(",
        "@Body(",
        "@CookieValue",
    ];
    const ROUTES: [&str; 6] = [".route(", ".get(", ".post(", ".put(", ".patch(", ".delete("];
    let declaration = text(parameter, source);
    if MARKS.iter().any(|mark| declaration.contains(mark)) {
        return true;
    }
    let Some(function) = ancestors(parameter).find(|node| is_function(*node)) else { return false };
    let decorated = function.parent().filter(|parent| parent.kind() == "decorated_definition");
    let heading = &source[decorated.unwrap_or(function).start_byte()..parameter.start_byte()];
    let is_route = decorated.is_some()
        && ROUTES.iter().any(|route| {
            ["\"/", "'/"].iter().any(|path| heading.contains(&format!("{route}{path}")))
        });
    let is_given = ["Depends", "request", "self", "[FromServices"]
        .iter()
        .any(|given| declaration.contains(given));
    (is_route || heading.contains("[Http")) && !is_given
}
