//! Any text is a message or a refusal, and what is passed on can be read by other gateways and by clients.
#![no_main]

use presenced::protocol::{Message, MotionPatch, Patch, Refusal};

libfuzzer_sys::fuzz_target!(|text: &str| match Message::parse(text) {
    Ok(Message::Patch(patch)) => crosses_gateways(&patch),
    Ok(Message::Join(join)) => {
        crosses_gateways(&join.patch);
        join.refusals.iter().for_each(is_clear);
    }
    Ok(Message::Event(event)) => presenced_fuzz::is_readable(&serde_json::to_string(&event.data).unwrap()),
    Ok(Message::Watch(list)) => list.rooms.iter().filter_map(|room| room.as_ref().err()).for_each(is_clear),
    Ok(_) => {}
    Err(refusal) => is_clear(&refusal),
});

fn crosses_gateways(patch: &Patch) {
    let sent = serde_json::to_string(&patch.motion).unwrap();
    assert_eq!(serde_json::from_str::<MotionPatch>(&sent).unwrap(), patch.motion);
    presenced_fuzz::is_readable(&sent);
}

fn is_clear(refusal: &Refusal) {
    assert!(!refusal.message.is_empty());
}
