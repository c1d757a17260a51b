//! Fields that a newer release has added to a stored record.

use std::sync::Arc;

/// The fields of a stored record that this release does not know. They travel with the record and its clones, so that
/// writing it back during a deploy strips nothing. Usually there are none, which costs no allocation.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct UnknownFields(Option<Arc<str>>);
