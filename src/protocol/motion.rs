//! Motion: the fields of an entry that change many times a second, and are relayed but never stored.

use super::{Fields, Json, present};
use serde::{Deserialize, Serialize, Serializer};
use utoipa::ToSchema;

/// A finite coordinate.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, ToSchema)]
pub struct Number(pub f64);

impl Serialize for Number {
    /// Whole numbers go out as they usually come in, without a `.0`.
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let whole = self.0 as i32;
        if f64::from(whole) == self.0 { serializer.serialize_i32(whole) } else { serializer.serialize_f64(self.0) }
    }
}

pub type Point = [Number; 2];
pub type Rect = [Number; 4];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Motion {
    pub cursor: Option<Point>,
    pub viewport: Option<Rect>,
    pub selection: Option<Json>,
    pub data: Option<Json>,
}

impl Motion {
    pub const NONE: &Self = &Self { cursor: None, viewport: None, selection: None, data: None };

    /// Applies `patch`, and returns the fields that it changed.
    pub fn apply(&mut self, patch: MotionPatch) -> Fields {
        Fields::CURSOR.when(replace(&mut self.cursor, patch.cursor))
            | Fields::VIEWPORT.when(replace(&mut self.viewport, patch.viewport))
            | Fields::SELECTION.when(replace(&mut self.selection, patch.selection))
            | Fields::DATA.when(replace(&mut self.data, patch.data))
    }

    /// The patch that gives `fields` the values that they have here.
    pub fn patch(&self, fields: Fields) -> MotionPatch {
        MotionPatch {
            cursor: fields.contains(Fields::CURSOR).then_some(self.cursor),
            viewport: fields.contains(Fields::VIEWPORT).then_some(self.viewport),
            selection: fields.contains(Fields::SELECTION).then(|| self.selection.clone()),
            data: fields.contains(Fields::DATA).then(|| self.data.clone()),
        }
    }

    /// A copy in which `fields` are empty.
    pub fn without(&self, fields: Fields) -> Self {
        let mut motion = self.clone();
        motion.apply(Self::NONE.patch(fields));
        motion
    }

    /// The fields that have a value.
    pub fn fields(&self) -> Fields {
        Fields::CURSOR.when(self.cursor.is_some())
            | Fields::VIEWPORT.when(self.viewport.is_some())
            | Fields::SELECTION.when(self.selection.is_some())
            | Fields::DATA.when(self.data.is_some())
    }
}

/// Returns whether the value changed.
fn replace<T: PartialEq>(value: &mut T, new: Option<T>) -> bool {
    let Some(new) = new.filter(|new| new != value) else { return false };
    *value = new;
    true
}

/// New values for some motion fields. `Some(None)` clears one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct MotionPatch {
    #[serde(rename = "c", deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub cursor: Option<Option<Point>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub viewport: Option<Option<Rect>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub selection: Option<Option<Json>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub data: Option<Option<Json>>,
}

impl MotionPatch {
    /// The fields that it sets or clears.
    pub fn fields(&self) -> Fields {
        Fields::CURSOR.when(self.cursor.is_some())
            | Fields::VIEWPORT.when(self.viewport.is_some())
            | Fields::SELECTION.when(self.selection.is_some())
            | Fields::DATA.when(self.data.is_some())
    }
}
