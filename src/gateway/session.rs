//! A socket with credentials. What members and watchers have in common is here: being admitted, taking a new token,
//! and ending when the token runs out or the user is kicked.

use super::{
    admission::Admission,
    credentials::Credentials,
    denial::Denial,
    registry::{Registry, SocketPermit},
    transport::{End, Socket, SocketEvent},
};
use crate::{
    auth::{Identity, TokenError},
    protocol::{Message, Profile, Role, RoomId, ServerEvent, UserId},
};
use std::{
    future::poll_fn,
    task::{Context, Poll, ready},
};

/// A socket that is registered, but has not been admitted.
pub struct PendingSession<'a> {
    socket: &'a mut Socket,
    permit: SocketPermit<'a>,
}

pub struct Session<'a> {
    admission: &'a Admission,
    socket: &'a mut Socket,
    permit: SocketPermit<'a>,
    credentials: Credentials,
    /// `None` on a watch socket.
    room: Option<RoomId>,
}

/// What a member or a watcher must attend to.
pub enum SessionEvent {
    Message(Message),
    /// A new token has replaced the credentials.
    Reauthorized,
    /// The socket stays open, but a new revocation may cover some rooms that it watches.
    Recheck,
    /// The client had fallen behind, and takes frames again.
    Unblocked,
}

impl<'a> PendingSession<'a> {
    /// Waits for the first message, which says who the client is and what it wants.
    pub async fn open(registry: &'a Registry, socket: &'a mut Socket) -> Result<(Self, Message), End> {
        let permit = registry.register(socket.writer().clone())?;
        let message = socket.first_message().await?;
        Ok((Self { socket, permit }, message))
    }

    pub fn admit(
        self,
        admission: &'a Admission,
        credentials: Credentials,
        room: Option<RoomId>,
    ) -> Result<Session<'a>, End> {
        let Self { socket, mut permit } = self;
        // The socket is made findable by its user before revocations are checked, so that none can slip between.
        permit.assign(credentials.user())?;
        let session = Session { admission, socket, permit, credentials, room };
        session.check_not_revoked()?;
        session.socket.mark_admitted();
        session.socket.set_deadline(session.credentials.next_deadline());
        Ok(session)
    }
}

impl Session<'_> {
    pub fn socket(&mut self) -> &mut Socket {
        self.socket
    }

    pub fn user(&self) -> &UserId {
        self.credentials.user()
    }

    pub fn identity(&self) -> &Identity {
        self.credentials.identity()
    }

    pub fn take_profile(&mut self) -> Profile {
        self.credentials.take_profile()
    }

    /// The user's role in `room`, unless their token has been revoked there.
    pub fn role_in(&self, room: &RoomId) -> Option<Role> {
        let role = self.admission.role(self.identity(), room)?;
        (!self.admission.is_revoked(self.identity(), Some(room))).then_some(role)
    }

    pub fn check_not_revoked(&self) -> Result<(), End> {
        if self.admission.is_revoked(self.identity(), self.room.as_ref()) {
            return Err(self.deny(Denial::unauthorized("revoked", "the token has been revoked")));
        }
        Ok(())
    }

    /// Makes a guest who sent no key the guest that they were before.
    pub fn resume_guest(&mut self, guest: UserId) -> Result<(), End> {
        self.permit.assign(&guest)?;
        self.credentials = Credentials::of_guest(guest);
        Ok(())
    }

    /// Replaces the credentials with those of a fresh token for the same user.
    pub fn reauthorize(&mut self, token: &str) -> Result<(), End> {
        let fresh = self.admission.verify(token).map_err(|denial| self.deny(denial))?;
        if fresh.user() != self.user() {
            return Err(self.deny(Denial::unauthorized("invalid", "the token is another user's")));
        }
        self.credentials.replace(fresh);
        self.socket.set_deadline(self.credentials.next_deadline());
        self.check_not_revoked()
    }

    /// Safe to cancel.
    pub fn next(&mut self) -> impl Future<Output = Result<SessionEvent, End>> {
        poll_fn(|cx| self.poll_next(cx))
    }

    fn poll_next(&mut self, cx: &mut Context) -> Poll<Result<SessionEvent, End>> {
        loop {
            return Poll::Ready(match ready!(self.socket.poll_event(cx))? {
                SocketEvent::Message(Message::Auth(token)) => {
                    self.reauthorize(&token).map(|()| SessionEvent::Reauthorized)
                }
                SocketEvent::Message(message) => Ok(SessionEvent::Message(message)),
                SocketEvent::Recheck if self.is_kicked() => Err(End::Kicked),
                SocketEvent::Recheck => {
                    self.admission.reschedule(&mut self.credentials);
                    self.check_expiry().map(|()| SessionEvent::Recheck)
                }
                SocketEvent::Unblocked => Ok(SessionEvent::Unblocked),
                SocketEvent::Deadline => {
                    self.check_expiry()?;
                    continue;
                }
            });
        }
    }

    fn is_kicked(&self) -> bool {
        let room = self.room.as_ref();
        self.admission.is_kicked_since(self.socket.opened_at(), self.user(), room)
            || self.admission.is_revoked(self.identity(), room)
    }

    fn check_expiry(&mut self) -> Result<(), End> {
        let now = self.socket.now();
        if self.credentials.has_expired(now) {
            return Err(self.deny(TokenError::Expired.into()));
        }
        if self.credentials.take_warning(now) {
            self.socket.send(&ServerEvent::Expiring);
        }
        self.socket.set_deadline(self.credentials.next_deadline());
        Ok(())
    }

    fn deny(&self, denial: Denial) -> End {
        denial.record(Some(self.user()), self.room.as_ref())
    }
}
