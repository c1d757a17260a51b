//! What the fuzz targets share. `docs/failures.md` says how to run them.

/// A strict client can parse it, and it lacks the separator of messages in Redis.
pub fn is_readable(json: &str) {
    assert!(!json.contains('\x1e'));
    if let Err(error) = serde_json::from_str::<serde_json::Value>(json) {
        // Numbers are passed on to the last digit, however large. A browser reads such a one as Infinity.
        assert!(error.to_string().starts_with("number out of range"), "{error}: {json}");
    }
}
