//! The fields of an entry that its client sets, and which role may set which.

use super::{Code, Json, Motion, MotionPatch, Refusal};
use serde::{Deserialize, Deserializer, Serialize};
use std::sync::Arc;
use utoipa::ToSchema;

/// Each role has the rights of the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Watcher,
    Viewer,
    Editor,
    Presenter,
}

/// From best to worst. Only the server sets `reconnecting`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Active,
    Idle,
    Away,
    Reconnecting,
}

impl Status {
    pub fn settable(self) -> Result<Self, &'static str> {
        if self == Self::Reconnecting { Err("only the server sets `reconnecting`") } else { Ok(self) }
    }
}

/// A string of up to 256 bytes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String")]
#[schema(value_type = String, max_length = 256)]
pub struct Text(Arc<str>);

impl Text {
    const TOO_LONG: &str = "longer than 256 bytes";

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Reads the string in `field` of a message.
    pub(super) fn checked(field: &'static str, text: String) -> Result<Self, Refusal> {
        Self::try_from(text).map_err(|fault| Refusal::field(Code::TooLarge, field, fault))
    }
}

impl TryFrom<String> for Text {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.len() > 256 { Err(Self::TOO_LONG) } else { Ok(Self(text.into())) }
    }
}

/// The fields that change rarely, and are stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub viewing: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activity: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub following: Option<Text>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub spotlight: bool,
}

/// Tells `null` from an absent field, which serde does not do by itself.
pub fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// New values for some of a client's fields. `Some(None)` clears one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Patch {
    pub motion: MotionPatch,
    pub status: Option<Status>,
    pub viewing: Option<Option<Text>>,
    pub activity: Option<Option<Text>>,
    pub following: Option<Option<Text>>,
    pub spotlight: Option<bool>,
}

impl Patch {
    /// Clears every field that `role` may not set.
    pub fn clearing_beyond(role: Role) -> Self {
        let mut patch = Self { spotlight: (role < Role::Presenter).then_some(false), ..Self::default() };
        if role < Role::Editor {
            patch.motion = MotionPatch { cursor: Some(None), selection: Some(None), data: Some(None), viewport: None };
            patch.activity = Some(None);
        }
        patch
    }

    /// Makes the patch replace every field, by clearing those that it leaves out.
    pub fn whole(self) -> Self {
        let MotionPatch { cursor, viewport, selection, data } = self.motion;
        Self {
            motion: MotionPatch {
                cursor: Some(cursor.flatten()),
                viewport: Some(viewport.flatten()),
                selection: Some(selection.flatten()),
                data: Some(data.flatten()),
            },
            status: Some(self.status.unwrap_or_default()),
            viewing: Some(self.viewing.flatten()),
            activity: Some(self.activity.flatten()),
            following: Some(self.following.flatten()),
            spotlight: Some(self.spotlight.unwrap_or_default()),
        }
    }

    /// The state that results from applying this to `old`, if the patch concerns state at all.
    pub fn state_after(&self, old: &State) -> Option<State> {
        let Self { motion: _, status, viewing, activity, following, spotlight } = self;
        let any_text = [viewing, activity, following].iter().any(|text| text.is_some());
        (status.is_some() || spotlight.is_some() || any_text).then(|| State {
            status: status.unwrap_or(old.status),
            viewing: viewing.as_ref().unwrap_or(&old.viewing).clone(),
            activity: activity.as_ref().unwrap_or(&old.activity).clone(),
            following: following.as_ref().unwrap_or(&old.following).clone(),
            spotlight: spotlight.unwrap_or(old.spotlight),
        })
    }

    /// Drops the fields that `role` may not set, or that would take the entry past `max_bytes`, and says why.
    /// Clearing a field is always allowed.
    pub fn drop_refused(&mut self, role: Role, state: &State, motion: &Motion, max_bytes: usize) -> Vec<Refusal> {
        // Every field is named, so that a new one cannot go unchecked.
        let Self { motion: new_motion, status: _, viewing, activity, following, spotlight } = self;
        let mut check = FieldCheck { role, max_bytes, bytes: 0, refusals: Vec::new() };
        let text = |text: &Text| text.as_str().len();
        check.count_kept(viewing, &state.viewing, text);
        check.count_kept(activity, &state.activity, text);
        check.count_kept(following, &state.following, text);
        check.count_kept(&new_motion.selection, &motion.selection, Json::bytes);
        check.count_kept(&new_motion.data, &motion.data, Json::bytes);

        check.allow("cursor", Role::Editor, &mut new_motion.cursor, |_| 0);
        check.allow("viewing", Role::Viewer, viewing, text);
        check.allow("activity", Role::Editor, activity, text);
        check.allow("following", Role::Viewer, following, text);
        check.allow("selection", Role::Editor, &mut new_motion.selection, Json::bytes);
        check.allow("data", Role::Editor, &mut new_motion.data, Json::bytes);
        if spotlight.take_if(|on| *on && role < Role::Presenter).is_some() {
            check.refusals.push(Refusal::needs_role("spotlight", Role::Presenter));
        }
        check.refusals
    }
}

/// Checks the fields of one patch against a role and a size.
struct FieldCheck {
    role: Role,
    max_bytes: usize,
    bytes: usize,
    refusals: Vec<Refusal>,
}

impl FieldCheck {
    /// Counts a value that the patch leaves in place.
    fn count_kept<T>(&mut self, new: &Option<Option<T>>, old: &Option<T>, size: impl Fn(&T) -> usize) {
        if let (None, Some(old)) = (new, old) {
            self.bytes += size(old);
        }
    }

    /// Counts a new value, or drops it from the patch.
    fn allow<T>(&mut self, name: &'static str, needs: Role, new: &mut Option<Option<T>>, size: impl Fn(&T) -> usize) {
        let Some(Some(value)) = new else { return };
        let refusal = if self.role < needs {
            Refusal::needs_role(name, needs)
        } else if self.bytes + size(value) > self.max_bytes {
            Refusal::field(Code::TooLarge, name, format_args!("would take the entry past {} bytes", self.max_bytes))
        } else {
            self.bytes += size(value);
            return;
        };
        self.refusals.push(refusal);
        *new = None;
    }
}
