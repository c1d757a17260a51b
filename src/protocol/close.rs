//! The codes with which the server closes a socket.

/// Why the server ends a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u16)]
pub enum Close {
    BrokenFrame = 1002,
    NotUtf8 = 1007,
    TooLarge = 1009,
    Restarting = 1012,
    Overloaded = 1013,
    BadRequest = 4400,
    Unauthorized = 4401,
    Forbidden = 4403,
    TimedOut = 4408,
    ResumedElsewhere = 4409,
    Flooding = 4429,
}

impl Close {
    pub const ALL: [Self; 11] = [
        Self::BrokenFrame,
        Self::NotUtf8,
        Self::TooLarge,
        Self::Restarting,
        Self::Overloaded,
        Self::BadRequest,
        Self::Unauthorized,
        Self::Forbidden,
        Self::TimedOut,
        Self::ResumedElsewhere,
        Self::Flooding,
    ];
}
