//! The OpenAPI schema of client messages, put together from each message's own.

use super::{
    auth::AuthMessage, event::EventMessage, join::JoinMessage, patch::PatchMessage, roster::RosterMessage,
    watch::WatchMessage,
};
use utoipa::{
    PartialSchema, ToSchema,
    openapi::{Object, ObjectBuilder, OneOfBuilder, RefOr, Schema, Type},
};

/// Stands for any client message in the OpenAPI document.
pub struct ClientMessage;

impl ToSchema for ClientMessage {}

impl PartialSchema for ClientMessage {
    fn schema() -> RefOr<Schema> {
        let mut join = object::<JoinMessage>();
        join.properties.extend(object::<PatchMessage>().properties);
        let messages = OneOfBuilder::new()
            .description(Some("A message from a client. A watch socket takes only `watch`, `auth` and `pong`."))
            .item(tagged("join", join))
            .item(tagged("p", object::<PatchMessage>()))
            .item(tagged("event", object::<EventMessage>()))
            .item(tagged("roster", object::<RosterMessage>()))
            .item(tagged("watch", object::<WatchMessage>()))
            .item(tagged("auth", object::<AuthMessage>()))
            .item(tagged("pong", Object::new()));
        Schema::from(messages).into()
    }
}

fn object<T: PartialSchema>() -> Object {
    match T::schema() {
        RefOr::T(Schema::Object(object)) => object,
        _ => Object::new(),
    }
}

fn tagged(kind: &str, message: Object) -> ObjectBuilder {
    let tag = ObjectBuilder::new().schema_type(Type::String).enum_values(Some([kind]));
    ObjectBuilder::from(message).title(Some(format!("{kind} message"))).property("t", tag).required("t")
}
