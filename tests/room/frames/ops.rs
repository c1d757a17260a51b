//! What can happen to a room. `who` counts around those to whom it can happen, so any list of these makes sense.

use fastrand::Rng;
use presenced::protocol::Role;
use proptest::prelude::{Strategy, any, prop};
use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub enum Op {
    Join {
        gateway: usize,
        user: usize,
        role: Role,
        fields: Value,
    },
    /// With the `resume` of anybody who ever had one, as the same user or as another.
    Resume {
        who: usize,
        gateway: usize,
        same_user: bool,
        fields: Value,
    },
    /// A number in `following` stands for somebody's id.
    Patch(usize, Value),
    Auth(usize, Role),
    Event(usize),
    Drop(usize),
    Leave(usize),
    Kick(usize),
    /// The store wrongly expires an entry. If it has a client, that answers the ping.
    Expire(usize),
    Block(usize),
    Unblock(usize),
    /// So many editors join at once, or so many clients leave.
    Rush(usize),
    Exodus(usize),
    Link(Link),
    /// Milliseconds pass, and timers fire on time.
    Wait(u64),
    /// Milliseconds pass, and timers fire late.
    Stall(u64),
}

/// Between the gateways and the store.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Link {
    Up,
    /// Writes get through, and what is published waits.
    Lagging,
    Down,
}

/// A failing list shrinks by losing operations.
pub fn ops(choose: fn(&mut Rng) -> Op) -> impl Strategy<Value = Vec<Op>> {
    prop::collection::vec(any::<u64>().no_shrink().prop_map(move |seed| choose(&mut Rng::with_seed(seed))), 0..160)
}

impl Op {
    pub fn any(rng: &mut Rng) -> Self {
        let (who, gateway) = (rng.usize(..60), rng.usize(..2));
        let role = pick(rng, [Role::Viewer, Role::Editor, Role::Editor, Role::Editor, Role::Presenter]);
        match rng.u8(..100) {
            0..10 => Self::Join { gateway, user: rng.usize(..6), role, fields: fields(rng) },
            10..16 => Self::Resume { who, gateway, same_user: rng.u8(..5) > 0, fields: fields(rng) },
            16..40 => Self::Patch(who, fields(rng)),
            40..43 => Self::Auth(who, role),
            43..50 => Self::Event(who),
            50..54 => Self::Drop(who),
            54..57 => Self::Leave(who),
            57 => Self::Kick(who),
            58..60 => Self::Expire(who),
            60..63 => Self::Block(who),
            63..68 => Self::Unblock(who),
            68..73 => Self::Link(pick(rng, [Link::Up, Link::Up, Link::Up, Link::Lagging, Link::Down])),
            73..76 => Self::Stall(rng.u64(..20)),
            _ => Self::wait(rng),
        }
    }

    /// The room fills and empties.
    pub fn tidal(rng: &mut Rng) -> Self {
        match rng.u8(..20) {
            0 | 1 => Self::Rush(rng.usize(1..6)),
            2..5 => Self::Exodus(rng.usize(1..7)),
            5 | 6 => Self::wait(rng),
            _ => Self::any(rng),
        }
    }

    /// Mostly people move about, and the store is prompt.
    pub fn milling(rng: &mut Rng) -> Self {
        let who = rng.usize(..60);
        match rng.u8(..20) {
            0..6 => Self::Patch(who, json!({"cursor": point(rng)})),
            6 => Self::Patch(who, json!({"following": rng.bool().then(|| rng.usize(..60))})),
            7..10 => Self::wait(rng),
            _ => Some(Self::any(rng)).filter(|op| !matches!(op, Self::Link(_))).unwrap_or(Self::Wait(1)),
        }
    }

    fn wait(rng: &mut Rng) -> Self {
        let longest = pick(rng, [10, 60, 60, 250, 250, 600, 2500]);
        Self::Wait(rng.u64(..=longest))
    }
}

fn pick<T, const N: usize>(rng: &mut Rng, choices: [T; N]) -> T {
    rng.choice(choices).unwrap()
}

/// Few, so that cursors often lie right on a viewport's edge.
fn number(rng: &mut Rng) -> Value {
    pick(rng, [json!(-1e308), json!(-100), json!(-0.1), json!(0), json!(0), json!(100), json!(100), json!(1e308)])
}

fn point(rng: &mut Rng) -> Value {
    json!([number(rng), number(rng)])
}

/// Some fields of a `p`, whether or not the sender may set them.
fn fields(rng: &mut Rng) -> Value {
    let mut fields = json!({});
    for _ in 0..pick(rng, [0, 1, 1, 1, 2, 4]) {
        let (name, value) = match rng.u8(..14) {
            0..4 => ("cursor", point(rng)),
            4 => ("viewport", json!([number(rng), number(rng), number(rng), number(rng)])),
            5 => ("viewport", json!([-100, 100, 200, -200])),
            6 => ("selection", json!([rng.u8(..3)])),
            7 => ("data", json!({"n": rng.u8(..3)})),
            8 | 9 => ("status", json!(pick(rng, ["active", "active", "idle", "away"]))),
            10 => ("viewing", json!(pick(rng, ["a", "b"]))),
            11 => ("activity", json!(pick(rng, ["typing", "replying"]))),
            12 => ("following", json!(rng.usize(..60))),
            _ => ("spotlight", json!(true)),
        };
        fields[name] = if rng.u8(..4) == 0 { Value::Null } else { value };
    }
    fields
}
