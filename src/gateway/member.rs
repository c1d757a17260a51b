//! A socket that joins a room.

use super::{
    admission::{Credentials, Denial, secret},
    session::{Session, Step},
    socket::End,
};
use crate::{
    hub::Membership,
    protocol::{Close, Code, Filter, Join, Limit, Message, Rank, Reason, Refusal, Role, RoomId, ServerEvent},
    room::{Arrival, Query},
};
use std::{convert::Infallible, future::poll_fn, mem::take};

pub async fn serve(session: &mut Session, room: Result<RoomId, String>) -> End {
    // Boxed, so that what joining needs is not carried for the socket's whole life.
    let (seat, mut pass) = match Box::pin(join(session, room)).await {
        Ok(joined) => joined,
        Err(end) => return end,
    };
    let Err(end) = converse(session, &seat, &mut pass).await;
    seat.leave(match &end {
        End::ByClient(None | Some(1000 | 1001)) => Some(Reason::Closed),
        End::ByServer(code, _) => code.reason(),
        End::ByClient(_) | End::Lost => None,
    });
    end
}

async fn join(session: &mut Session, room: Result<RoomId, String>) -> Result<(Membership, Credentials), End> {
    let room = room.map_err(|fault| End::server(Close::BadRequest, fault))?;
    let Message::Join(join) = session.first_message().await? else {
        return Err(End::server(Close::BadRequest, "the first message must be `join`"));
    };
    let Join { token, guest, resume, patch, mut refusals } = *join;
    let nameless = token.is_none() && guest.is_none();
    let pass = session.gateway.identify(session.visitor, token.as_deref(), guest, session.now);
    let mut pass = pass.map_err(|denial| denial.record(None, Some(&room)))?;
    let role = role(session, &pass, &room)?;

    let door = session.gateway.hub.enter(&room, resume.is_some()).await;
    // A guest who sends no key would be somebody new, so `resume` alone says who they were.
    if let Some(guest) =
        resume.as_ref().and_then(|resume| door.resumable(resume)).filter(|user| nameless && user.is_guest())
    {
        pass.identity.user = guest;
    }
    session.admit(&pass, Some(&room))?;
    let (user, profile) = (pass.identity.user.clone(), take(&mut pass.identity.profile));
    let outlet = session.socket.clone();
    let (seat, refused) = door.join(Arrival { user, profile, role, resume, secret: secret().into(), patch, outlet });

    // The snapshot comes first.
    poll_fn(|cx| session.socket.poll_greeted(cx)).await;
    refusals.extend(refused);
    refusals.iter().for_each(|refusal| refuse(session, &pass, &room, refusal));
    Ok((seat, pass))
}

fn role(session: &Session, Credentials { identity, .. }: &Credentials, room: &RoomId) -> Result<Role, End> {
    let denial = match session.gateway.role(identity, room) {
        Some(Role::Watcher) => Denial::forbidden("forbidden", "a watcher may not join"),
        Some(role) => return Ok(role),
        None if identity.user.is_guest() => Denial::no_token(),
        None => Denial::forbidden("forbidden", "the token does not cover this room"),
    };
    Err(denial.record(Some(&identity.user), Some(room)))
}

async fn converse(session: &mut Session, seat: &Membership, pass: &mut Credentials) -> Result<Infallible, End> {
    loop {
        let step = session.next(pass, Some(seat.room())).await?;
        let (now, mut result) = (session.now, Ok(()));
        match step {
            Step::Message(Message::Patch(patch)) => result = seat.update(patch, now),
            Step::Message(Message::Event(event)) => result = seat.relay(event, now),
            Step::Message(Message::Pong) => seat.pong(now),
            Step::Message(Message::Roster { after, limit }) => send_roster(session, seat, after.as_ref(), limit),
            Step::Message(_) => {
                result = Err(Refusal::field(Code::Invalid, "t", "has no place in a room that is joined"))
            }
            Step::Reauthorized => {
                let role = role(session, pass, seat.room())?;
                seat.reauthorize(take(&mut pass.identity.profile), role, now);
            }
            Step::Unblocked => seat.unblocked(now),
            Step::Banned => {}
        }
        if let Err(refusal) = result {
            refuse(session, pass, seat.room(), &refusal);
        }
    }
}

fn send_roster(session: &Session, seat: &Membership, after: Option<&Rank>, limit: Limit) {
    let list = seat.census().list(&Filter::default());
    let page = Query { exclude: [None; 2], after, limit }.page(seat.room(), &list);
    session.socket.say(&ServerEvent::Roster { viewers: page.viewers, next: page.next }, session.now);
}

fn refuse(session: &mut Session, pass: &Credentials, room: &RoomId, refusal: &Refusal) {
    if refusal.code == Code::Forbidden {
        let (room, user) = (room.as_str(), pass.identity.user.as_str());
        tracing::info!(target: "audit", room, user, reason = "role", field = refusal.field, "refusal");
    }
    session.refuse(refusal);
}
