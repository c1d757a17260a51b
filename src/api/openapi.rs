//! What the OpenAPI document says beyond its handlers: keys, the errors that calls share, and the socket messages.

use super::{
    guard::may_be_empty,
    problem::{MEDIA_TYPE, Problem},
};
use crate::protocol::{ClientMessage, ServerEvent};
use utoipa::{
    OpenApi,
    openapi::{
        self, Content, Ref, RefOr, Required, ResponseBuilder,
        path::{Operation, Parameter, ParameterIn},
        security::{HttpAuthScheme, HttpBuilder, SecurityRequirement, SecurityScheme},
    },
};

#[derive(OpenApi)]
#[openapi(
    servers((url = ".", description = "Wherever this document is served, path prefix included")),
    components(schemas(Problem, ClientMessage, ServerEvent)),
    tags(
        (name = "viewers", description = "Who is viewing. A viewer is a person, however many tabs they have."),
        (name = "events", description = "Messages from a backend to a room."),
        (name = "admin", description = "Needs the admin key."),
        (name = "sockets", description = "For browsers, which prove who they are in their first message."),
        (name = "health", description = "For load balancers and orchestrators."),
    )
)]
struct Outline;

pub fn document(handlers: openapi::OpenApi) -> String {
    let mut document = Outline::openapi().merge_from(handlers);
    document.info.contact = None;
    for (name, description) in [("apiKey", "`PRESENCE_API_KEY`"), ("adminKey", "`PRESENCE_ADMIN_KEY`")] {
        let bearer = HttpBuilder::new().scheme(HttpAuthScheme::Bearer).description(Some(description)).build();
        document.components.get_or_insert_default().add_security_scheme(name, SecurityScheme::Http(bearer));
    }
    for (path, item) in &mut document.paths.paths {
        for operation in [&mut item.get, &mut item.put, &mut item.post, &mut item.delete].into_iter().flatten() {
            complete(path, operation);
        }
    }
    document.to_pretty_json().unwrap_or_default() + "\n"
}

fn complete(path: &str, operation: &mut Operation) {
    let tagged = |tag: &str| operation.tags.iter().flatten().any(|other| other == tag);
    let admin = tagged("admin");
    let keyed = !tagged("sockets") && !tagged("health");
    let body = operation.request_body.is_some();
    let errors = [
        (
            !tagged("health"),
            "400",
            "The request is malformed, or has an unknown parameter or field. `detail` names it.",
        ),
        (keyed, "401", "The key is missing or wrong."),
        (admin, "403", "The key is not the admin key, or none is set."),
        (path.contains('{'), "404", "There is no such viewer, or an id in the path is empty."),
        (body, "408", "The body did not arrive in time."),
        (body, "413", "The body, or the event in it, is too large."),
        (keyed && (body || admin), "429", "The call is over a limit. Try again shortly."),
        (!tagged("sockets"), "503", "The gateway cannot give a right answer now. Try again shortly."),
    ];
    for (_, status, description) in errors.into_iter().filter(|(applies, ..)| *applies) {
        let problem = Content::new(Some(Ref::from_schema_name("Problem")));
        let response = ResponseBuilder::new().description(description).content(MEDIA_TYPE, problem).build();
        operation.responses.responses.insert(status.into(), response.into());
    }
    // utoipa has no field for `allowEmptyValue`, but writes out extensions under any name.
    for parameter in operation.parameters.iter_mut().flatten() {
        if let RefOr::T(Parameter { parameter_in: ParameterIn::Query, name, extensions, .. }) = parameter
            && may_be_empty(name)
        {
            extensions.get_or_insert_default().insert("allowEmptyValue".into(), true.into());
        }
    }
    // A viewer's fields are all optional, and so is the body that holds them.
    if let Some(RefOr::T(body)) = operation.request_body.as_mut().filter(|_| path.ends_with("{user}")) {
        body.required = Some(Required::False);
    }
    let keys = [(keyed && !admin, "apiKey"), (keyed, "adminKey")].into_iter().filter(|(opens, _)| *opens);
    operation.security = Some(keys.map(|(_, key)| SecurityRequirement::new(key, Vec::<String>::new())).collect());
}
