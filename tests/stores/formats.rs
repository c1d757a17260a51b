//! What lies in Redis. Two releases share it during a deploy, so the literals here must always parse: add to them,
//! and never change them.

use presenced::protocol::{MotionPatch, Number, Profile, Relayed, Role, State, Status};

use super::rig::*;

const ROOM_KEY: &str = "test:{0}:room:doc";
const ROSTER: &str = "test:{0}:0:roster:doc";
const MOTION: &str = "test:{0}:0:motion:doc";
const REVOCATIONS: &str = "test:{0}:0:bans:all";

const PUT: &str = concat!(
    "+\tc000001\t1800000000000000\t3\tg000000000001\tasha\t",
    r#"{"id":"c000001","user":"asha","lease":"g000000000001","turn":1800000000000000,"revision":3,"#,
    r#""since":1800000000000,"changed_at":1800000000500,"role":"presenter","#,
    r##""profile":{"name":"Asha","avatar":"/a.png","color":"#7c3aed","info":{"team":1}},"##,
    r#""state":{"status":"idle","viewing":"p1","activity":"typing","following":"c000002","spotlight":true},"#,
    r#""reconnecting":true,"secret":"s"}"#,
);
const GONE: &str = "-\tc000002\t1800000000000000\ttimeout";
const BATCH: &str = concat!(
    r#"{"from":["g00000000000f",7],"motion":[["c000001",{"c":[1.5,2],"viewport":null,"selection":[1],"data":[1]}]],"#,
    r#""events":[{"by":"c000001","userId":"asha","name":"wave","data":[1]}]}"#,
);
const REVOCATION: &str = r#"{"user":"asha","rooms":"doc:*","at":1,"until":9000000000000}"#;
const GATEWAY: &str =
    r#"{"id":"g00000000000f","version":"0.1.0","connections":1,"rooms":2,"watchers":3,"draining":true}"#;

/// What the literals mean.
struct Meaning {
    entry: Entry,
    tombstone: Tombstone,
    batch: Batch,
    revocation: Revocation,
    info: GatewayInfo,
}

fn meaning() -> Meaning {
    let text = |text: &str| Some(text.to_owned().try_into().unwrap());
    let json = |text| Some(serde_json::from_str(text).unwrap());
    let [name, avatar, color] = ["Asha", "/a.png", "#7c3aed"].map(|text| Some(text.into()));
    let [viewing, activity, following] = ["p1", "typing", "c000002"].map(text);
    let entry = Entry {
        revision: 3,
        changed_at: 1_800_000_000_500,
        role: Role::Presenter,
        profile: Profile { name, avatar, color, info: json(r#"{"team":1}"#) },
        state: State { status: Status::Idle, viewing, activity, following, spotlight: true },
        reconnecting: true,
        secret: Some("s".into()),
        // The first release stores no stamp, so it is read as the time of the last change.
        activity_version: Some(1_800_000_000_500_000),
        ..entry(1, "asha", &"g000000000001".into())
    };
    let (cursor, one) = (Some(Some([Number(1.5), Number(2.0)])), Some(json("[1]")));
    let batch = Batch {
        from: Some(("g00000000000f".into(), 7)),
        motion: vec![(entry.id, MotionPatch { cursor, viewport: Some(None), selection: one.clone(), data: one })],
        events: vec![Relayed {
            by: Some(entry.id),
            user_id: Some(user("asha")),
            name: text("wave").unwrap(),
            data: json("[1]"),
        }],
    };
    let (id, version) = ("g00000000000f".into(), "0.1.0".into());
    Meaning {
        tombstone: Tombstone { id: "c000002".parse().unwrap(), ..entry.tombstone(Reason::Timeout) },
        entry,
        batch,
        revocation: Revocation::new(user("asha"), "doc:*".to_owned().try_into().ok(), 1, 9_000_000_000_000),
        info: GatewayInfo { id, version, connections: 1, rooms: 2, watchers: 3, draining: true },
    }
}

async fn start() -> (Rig, RoomId, Gateway) {
    let (rig, room) = (Rig::start(Kind::Redis).await, room("doc"));
    let a = rig.gateway_in(&room).await;
    a.subscribe(&room, Channel::Motion).await.unwrap();
    (rig, room, a)
}

async fn run(rig: &Rig, commands: &[&[&str]]) {
    for command in commands {
        rig.redis().call::<()>(command).await;
    }
}

/// Plants the literals, with `tail` after each line of tabs and `field` in each object that is not a user's own.
async fn literals_are_understood(tail: &str, field: &str) {
    let ((rig, room, a), Meaning { entry, tombstone, batch, revocation, info }) = (start().await, meaning());
    let extend = |json: &str| {
        let starts = ["id", "name", "status", "from", "c", "by", "user"].map(|first| format!("\"{first}\":"));
        starts.iter().fold(json.to_owned(), |json, it| json.replace(&format!("{{{it}"), &format!("{{{field}{it}")))
    };
    let (put_line, gone_line, revocation_line) = (extend(PUT), format!("{GONE}{tail}"), extend(REVOCATION));
    let commands: [&[&str]; _] = [
        &["HSET", ROOM_KEY, "v", "6", "c000001", &put_line],
        &["HSET", "test:{0}:gone:doc", "c000002", &gone_line],
        &["ZADD", "test:{0}:rooms", "0", "doc"],
        &["ZADD", "test:{0}:users", "0", "asha\tdoc\tc000001"],
        &["ZADD", "test:{0}:leases", "0", "g000000000001\tdoc\tc000001\tasha"],
        &["ZADD", "test:{0}:bans", "9000000000000", &revocation_line],
        &["SET", "test:{0}:bans-version", "9"],
        &["ZADD", "test:{0}:deadlines", "9000000000000", "g00000000000f"],
        &["HSET", "test:{0}:gateways", "g00000000000f", &extend(GATEWAY)],
        &["SPUBLISH", ROSTER, &format!("5\t6\tg00000000000f{tail}\x1e{gone_line}\x1e{put_line}")],
        &["SPUBLISH", MOTION, &extend(BATCH)],
        &["SPUBLISH", REVOCATIONS, &format!("8\t9\x1e{revocation_line}")],
    ];
    run(&rig, &commands).await;

    // Unknown fields are opaque, so they are taken from what was read. Other tests check what they hold.
    let entry = Entry { unknown: a.roster(&room).await.entries[0].unknown.clone(), ..entry };
    let revocation = Revocation { unknown: a.all_revocations().await.unwrap().1.remove(0).unknown, ..revocation };
    assert_eq!([&entry.unknown, &revocation.unknown].map(|it| *it == Default::default()), [field.is_empty(); 2]);

    let ops = vec![RosterOp::Remove(tombstone), put(&entry)];
    let change = Change { before: 5, after: 6, request_motion: Some("g00000000000f".into()), ops: ops.clone() };
    let revocations = StoreEvent::Revocations { before: 8, after: 9, revocations: vec![revocation.clone()] };
    assert_eq!(
        a.events().await,
        [StoreEvent::Change(room.clone(), change.into()), StoreEvent::Batch(room.clone(), batch), revocations]
    );
    assert_eq!((a.roster(&room).await.version, a.stored(&room).await), (6, by_id(ops)));
    assert_eq!(a.all_revocations().await, Ok((9, vec![revocation])));
    assert!(a.gateways().await.unwrap().contains(&info));
    for scope in [Scope::Prefix("d"), Scope::User(&entry.user), Scope::Lease(&entry.lease)] {
        assert_eq!(a.list(scope).await, std::slice::from_ref(&room));
    }

    // The scripts read them too.
    assert_eq!(a.put(&room, &entry).await + a.put(&room, &a.entry(2, "ben")).await, 0);
    assert_eq!(a.kick(&room, &entry.user).await.unwrap(), 1);
    assert_eq!(a.list(Scope::Lease(&entry.lease)).await, []);
}

#[tokio::test]
async fn what_the_first_release_stores_and_publishes_is_understood() {
    literals_are_understood("", "").await;
}

#[tokio::test]
async fn fields_from_a_newer_release_are_understood_too() {
    literals_are_understood("\tnew", r#""new":{"x":[null]},"#).await;
}

#[tokio::test]
async fn what_is_stored_starts_as_the_first_release_expects() {
    let ((rig, room, a), Meaning { entry, tombstone, .. }) = (start().await, meaning());
    a.write(&room, &RosterWrite { removals: vec![tombstone], ..puts([&entry]) }).await.unwrap();
    let put_line: String = rig.redis().call(&["HGET", ROOM_KEY, "c000001"]).await;
    let gone_line: String = rig.redis().call(&["HGET", "test:{0}:gone:doc", "c000002"]).await;
    assert!(put_line.starts_with(PUT.trim_end_matches('}')), "{put_line}");
    assert!(gone_line.starts_with(GONE), "{gone_line}");
}

#[tokio::test]
async fn unknown_fields_of_an_entry_are_written_back_unchanged() {
    let (rig, room, a) = start().await;
    let added = [r#""a":1.10"#, r#""b":{"z":1, "y":12345678901234567890123}"#, r#""unknown":"\u001e""#];
    let newer = PUT
        .replace(r#""name""#, &format!(r#"{},"name""#, added[0]))
        .replace(r#""status""#, &format!(r#"{},"status""#, added[1]))
        .replace(r#""secret":"s""#, &format!(r#""secret":"s",{},"activity_version":4"#, added[2]));
    run(&rig, &[&["HSET", ROOM_KEY, "v", "6", "c000001", &newer]]).await;

    let changed = Entry { revision: 4, ..doing(&a.roster(&room).await.entries[0], Some("drawing")) };
    assert_eq!(a.put(&room, &changed).await, 1);
    assert_eq!(a.ops().await, [put(&changed)]);
    let line: String = rig.redis().call(&["HGET", ROOM_KEY, "c000001"]).await;
    assert!(added.iter().all(|field| line.contains(field)) && line.ends_with(r#","activity_version":4}"#), "{line}");
    let json: serde_json::Value = serde_json::from_str(line.rsplit('\t').next().unwrap()).unwrap();
    assert!(json["profile"]["a"].is_number() && json["state"]["b"].is_object() && json["unknown"].is_string());
}

#[tokio::test]
async fn unknown_fields_of_a_revocation_are_written_back() {
    let (rig, _, a) = start().await;
    run(&rig, &[&["ZADD", "test:{0}:bans", "9000000000000", &REVOCATION.replace('}', r#","why":[1]}"#)]]).await;
    let (_, revocations) = a.all_revocations().await.unwrap();
    rig.empty().await;
    a.revoke(&revocations).await.unwrap();
    let stored: Vec<String> = rig.redis().call(&["ZRANGE", "test:{0}:bans", "0", "-1"]).await;
    assert!(stored[0].contains(r#""why":[1]"#), "{stored:?}");
    assert_eq!(a.all_revocations().await.unwrap().1, revocations);
}

#[tokio::test]
async fn an_unknown_status_is_read_as_idle_and_an_unknown_role_as_viewer() {
    let (rig, room, a) = start().await;
    for (status, role, expected) in [
        ("busy", "editor", (Status::Idle, Role::Editor)),
        ("away", "owner", (Status::Away, Role::Viewer)),
        ("busy", "owner", (Status::Idle, Role::Viewer)),
    ] {
        run(&rig, &[&["HSET", ROOM_KEY, "c000001", &PUT.replace("idle", status).replace("presenter", role)]]).await;
        let entry = a.roster(&room).await.entries.remove(0);
        assert_eq!((entry.state.status, entry.role), expected);
    }
}

/// Releases that disagreed would look for a room in different partitions, and give a viewer two entries.
#[test]
fn rooms_and_viewers_leases_hash_as_in_the_first_release() {
    assert_eq!(room("ticket:42").stable_hash(), 595_425_750);
    assert_eq!(Lease::of_viewer(&room("ticket:42"), &user("asha")).as_str(), "v7pUOTDoYrfAdNAOdsPGS");
}

const NONSENSE: [&str; 7] = ["", "\t", "nonsense", "{}", "+\tc000001", "-\tc000001\tx\tclosed", "+\tc1\t1\t1\tg\tu\t{"];

#[tokio::test]
async fn malformed_messages_spoil_no_others() {
    let ((rig, room, a), Meaning { tombstone, revocation, .. }) = (start().await, meaning());
    for channel in [ROSTER, MOTION, REVOCATIONS, "test:{0}:0:echo:g000000000001"] {
        for message in NONSENSE.into_iter().filter(|message| *message != "{}") {
            run(&rig, &[&["SPUBLISH", channel, message]]).await;
        }
        run(&rig, &[&["EVAL", r"redis.call('SPUBLISH', ARGV[1], '\255\254')", "0", channel]]).await;
    }
    let nonsense = NONSENSE.join("\x1e");
    let change = format!("1\t2\t\x1e{nonsense}\x1e{}", GONE.replace("timeout", "newreason"));
    run(
        &rig,
        &[&["SPUBLISH", ROSTER, &change], &["SPUBLISH", REVOCATIONS, &format!("1\t2\x1e{nonsense}\x1e{REVOCATION}")]],
    )
    .await;

    let ops = vec![RosterOp::Remove(Tombstone { reason: Reason::Closed, ..tombstone })];
    let change = StoreEvent::Change(room, Change { before: 1, after: 2, request_motion: None, ops }.into());
    assert_eq!(
        a.events().await,
        [change, StoreEvent::Revocations { before: 1, after: 2, revocations: vec![revocation] }]
    );
}

#[tokio::test]
async fn a_malformed_entry_spoils_no_others_and_is_mended_or_swept() {
    let (rig, room, a) = start().await;
    let (dead, sound, mended) = (rig.gateway().await, a.entry(100, "asha"), a.entry(101, "ben"));
    let spoilt: Vec<_> = (0..NONSENSE.len()).map(|id| dead.entry(id, "chen")).collect();
    dead.write(&room, &puts(&spoilt)).await.unwrap();
    a.write(&room, &puts([&sound, &mended])).await.unwrap();
    for (entry, nonsense) in spoilt.iter().chain([&mended]).zip(NONSENSE.iter().cycle()) {
        let id = entry.id.as_str();
        run(&rig, &[&["HSET", ROOM_KEY, id, nonsense], &["HSET", "test:{0}:gone:doc", id, nonsense]]).await;
    }
    run(&rig, &[&["HSET", ROOM_KEY, "v", "nonsense"]]).await;
    assert_eq!(a.roster(&room).await.entries, [sound.clone().into()]);

    assert_eq!(by_id(a.repair(&room, &puts([&sound, &mended])).await.unwrap().ops), [put(&sound), put(&mended)]);
    rig.run_out(&dead).await;
    a.expire(&room, &dead.lease).await.unwrap();
    assert_eq!(a.expired(HOME, 10).await.unwrap(), []);
    assert_eq!(a.list(Scope::User(&user("chen"))).await, []);
    for entry in [sound, mended] {
        assert_eq!(a.remove(&room, entry.tombstone(Reason::Closed)).await, 1);
    }
    assert_eq!(a.list(Scope::Prefix("")).await, []);
}

#[tokio::test]
async fn a_key_of_another_type_spoils_only_its_own_room() {
    let (rig, doc, a) = start().await;
    let (other, entry) = (room("other"), a.entry(1, "asha"));
    run(&rig, &[&["SET", ROOM_KEY, "nonsense"]]).await;
    assert!(matches!(a.write(&doc, &puts([&entry])).await, Err(Error::Damaged(_))));
    assert_eq!(a.put(&other, &entry).await, 1);
    let rosters = a.read(HOME, &[(doc, None), (other, None)]).await.unwrap().into_complete().unwrap();
    assert_eq!(rosters[1].as_ref().unwrap().entries, [entry.into()]);
}

#[tokio::test]
async fn every_key_has_the_prefix_and_an_expiry_after_every_call() {
    let (rig, room, a) = start().await;
    let (entry, bot) = (a.entry(1, "asha"), viewer(2, "bot", &room));
    let check = async |call| {
        for key in rig.redis().call::<Vec<String>>(&["KEYS", "*"]).await {
            let left: i64 = rig.redis().call(&["PTTL", &key]).await;
            assert!(key.starts_with("test:{0}:") && left != -1, "{key} after {call}");
        }
    };
    rig.empty().await;
    a.put_viewer(&room, &bot, LONG).await.unwrap().unwrap();
    check("a viewer put into an empty store").await;
    a.remove_viewer(&room, &bot.lease).await.unwrap();
    check("a viewer's removal").await;
    a.renew_lease().await;
    check("a late renewal").await;
    a.put(&room, &entry).await;
    check("a put").await;
    run(&rig, &[&["DEL", "test:{0}:users", "test:{0}:leases"]]).await;
    a.repair(&room, &puts([&entry])).await.unwrap();
    check("a repair of the indexes").await;
    assert_eq!(a.kick(&room, &entry.user).await.unwrap(), 1);
    a.revoke(&[meaning().revocation]).await.unwrap();
    check("a kick").await;
}

#[tokio::test]
async fn asking_for_versions_keeps_an_occupied_room_from_expiring() {
    let (rig, room, a) = start().await;
    a.put(&room, &a.entry(1, "asha")).await;
    run(&rig, &[&["EXPIRE", ROOM_KEY, "100"]]).await;
    for keep in [false, true] {
        if keep {
            a.versions(HOME, std::slice::from_ref(&room)).await.unwrap();
        } else {
            a.roster(&room).await;
        }
        assert_eq!(rig.redis().call::<i64>(&["TTL", ROOM_KEY]).await > 3600, keep);
    }
}
