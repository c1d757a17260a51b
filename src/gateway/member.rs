//! A socket that joins a room. Its task only reads: the room writes frames to the socket itself.

use super::{
    Gateway, Origin,
    admission::{Admission, random_secret},
    denial::{Denial, log_refusal},
    session::{PendingSession, Session, SessionEvent},
    transport::{End, Socket},
};
use crate::{
    auth::Identity,
    hub::Membership,
    protocol::{Close, Code, Filter, Join, Message, Reason, Refusal, Role, RoomId, RosterRequest, ServerEvent},
    room::{Arrival, Query},
};
use std::time::Duration;

/// Browsers close with 1001 when a page is about to go, but also when it stays: Firefox does so to start a download.
const GOING_AWAY_GRACE: Duration = Duration::from_secs(3);

pub async fn serve(gateway: &Gateway, socket: &mut Socket, origin: Origin, room: Result<RoomId, String>) -> End {
    // Boxed, so that what joining needs is not carried for the socket's whole life.
    let mut member = match Box::pin(Member::join(gateway, socket, origin, room)).await {
        Ok(member) => member,
        Err(end) => return end,
    };
    let end = loop {
        if let Err(end) = member.session.next().await.and_then(|event| member.handle(&gateway.admission, event)) {
            break end;
        }
    };
    leave(member.membership, &end);
    end
}

fn leave(membership: Membership, end: &End) {
    match end {
        End::ByClient(None | Some(1000)) => membership.leave(Reason::Closed),
        End::ByClient(Some(1001)) => membership.leave_after(GOING_AWAY_GRACE, Reason::Closed),
        End::Kicked => membership.leave(Reason::Kicked),
        End::ByServer(Close::Forbidden | Close::TooLarge | Close::Flooding, _) => membership.leave(Reason::Closed),
        End::ByServer(Close::TimedOut, _) => membership.leave(Reason::Timeout),
        // The entry keeps its place for the whole grace.
        End::ByClient(_) | End::ByServer(..) | End::Evicted | End::Lost => drop(membership),
    }
}

struct Member<'a> {
    session: Session<'a>,
    membership: Membership,
}

impl<'a> Member<'a> {
    async fn join(
        gateway: &'a Gateway,
        socket: &'a mut Socket,
        origin: Origin,
        room: Result<RoomId, String>,
    ) -> Result<Self, End> {
        let room = room.map_err(|fault| End::server(Close::BadRequest, fault))?;
        let (pending, Message::Join(join)) = PendingSession::open(&gateway.registry, socket).await? else {
            return Err(End::server(Close::BadRequest, "the first message must be `join`"));
        };
        let Join { token, guest, resume, patch, refusals: malformed } = *join;
        let is_keyless_guest = token.is_none() && guest.is_none();
        let credentials = gateway.admission.identify(origin, token.as_deref(), guest);
        let credentials = credentials.map_err(|denial| denial.record(None, Some(&room)))?;
        let role = member_role(&gateway.admission, credentials.identity(), &room)?;
        let mut session = pending.admit(&gateway.admission, credentials, Some(room.clone()))?;

        let pending_join = gateway.hub.rooms().prepare_join(&room, session.user(), resume.as_deref()).await;
        // A guest who sends no key would be somebody new, so `resume` alone says who they were.
        if is_keyless_guest
            && let Some(earlier) = resume.as_ref().and_then(|resume| pending_join.resumable(resume))
            && earlier.is_guest()
        {
            session.resume_guest(earlier)?;
        }
        // A revocation may have arrived while the room was loading.
        session.check_not_revoked()?;
        let arrival = Arrival {
            user: session.user().clone(),
            profile: session.take_profile(),
            role,
            resume,
            secret: random_secret().into(),
            patch,
        };
        let (membership, not_allowed) = pending_join.join(arrival, session.socket().writer().clone());

        // Nothing may be sent ahead of the snapshot, which the room writes.
        session.socket().first_frame_sent().await;
        let mut member = Self { session, membership };
        malformed.iter().chain(&not_allowed).for_each(|refusal| member.refuse(refusal));
        Ok(member)
    }

    fn handle(&mut self, admission: &Admission, event: SessionEvent) -> Result<(), End> {
        let now = self.session.socket().now();
        match event {
            SessionEvent::Message(message) => {
                if let Err(refusal) = self.handle_message(message) {
                    self.refuse(&refusal);
                }
            }
            SessionEvent::Reauthorized => {
                let role = member_role(admission, self.session.identity(), self.membership.room())?;
                self.membership.reauthorize(self.session.take_profile(), role, now);
            }
            SessionEvent::Unblocked => self.membership.unblocked(now),
            SessionEvent::Recheck => {}
        }
        Ok(())
    }

    fn handle_message(&mut self, message: Message) -> Result<(), Refusal> {
        let now = self.session.socket().now();
        match message {
            Message::Patch(patch) => self.membership.update(patch, now)?,
            Message::Event(event) => self.membership.send_event(event, now)?,
            Message::Pong => self.membership.pong(now),
            Message::Roster(request) => self.send_roster(&request),
            _ => return Err(Refusal::field(Code::Invalid, "t", "has no place in a room that is joined")),
        }
        Ok(())
    }

    fn send_roster(&mut self, request: &RosterRequest) {
        let list = self.membership.roster().list(&Filter::default());
        let query = Query { exclude: [None; 2], after: request.after.as_ref(), limit: request.limit };
        let page = list.page(self.membership.room(), query);
        self.session.socket().send(&ServerEvent::Roster { viewers: page.viewers, next: page.next });
    }

    fn refuse(&mut self, refusal: &Refusal) {
        if refusal.code == Code::Forbidden {
            log_refusal(Some(self.session.user()), Some(self.membership.room()), "role", None, refusal.field);
        }
        self.session.socket().refuse(refusal);
    }
}

/// The user's role, if it lets them be in the room.
fn member_role(admission: &Admission, identity: &Identity, room: &RoomId) -> Result<Role, End> {
    let denial = match admission.role(identity, room) {
        Some(Role::Watcher) => Denial::forbidden("forbidden", "a watcher may not join"),
        Some(role) => return Ok(role),
        None if identity.user.is_guest() => Denial::no_token(),
        None => Denial::forbidden("forbidden", "the token does not cover this room"),
    };
    Err(denial.record(Some(&identity.user), Some(room)))
}
