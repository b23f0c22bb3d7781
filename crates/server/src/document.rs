//! What the OpenAPI document says of every route alike.

use utoipa::openapi::path::{Operation, ParameterBuilder, ParameterIn};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, Info, OpenApi, Ref, Required, ResponseBuilder};
use utoipa::{PartialSchema, ToSchema};

use crate::ErrorBody;

pub(crate) const SCHEME: &str = "token";

pub(crate) fn complete(document: &mut OpenApi) {
    document.info = Info::new("nightmend", env!("CARGO_PKG_VERSION"));
    document.info.description =
        Some("Each operation's `security` names the least role that may call it.".to_owned());
    let components = document.components.get_or_insert_default();
    components.add_security_scheme(SCHEME, SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    components.schemas.insert(ErrorBody::name().into(), ErrorBody::schema());
    let error = Content::new(Some(Ref::from_schema_name(ErrorBody::name())));
    let refusal = ResponseBuilder::new()
        .description("Why the request was not carried out")
        .content("application/json", error)
        .build();
    for (path, item) in &mut document.paths.paths {
        for operation in
            [&mut item.get, &mut item.put, &mut item.post, &mut item.patch, &mut item.delete]
                .into_iter()
                .flatten()
        {
            operation.tags = None;
            operation.responses.responses.insert("default".to_owned(), refusal.clone().into());
            add_path_parameters(path, operation);
        }
    }
}

fn add_path_parameters(path: &str, operation: &mut Operation) {
    for name in path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}')) {
        let parameter = ParameterBuilder::new()
            .name(name)
            .parameter_in(ParameterIn::Path)
            .required(Required::True);
        operation
            .parameters
            .get_or_insert_default()
            .push(parameter.schema(Some(String::schema())).build().into());
    }
}
