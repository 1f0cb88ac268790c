//! Moments as certificates hold them: whole seconds, in UTC.

use std::fmt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use time::OffsetDateTime;

/// The years 0 to 9999, which is what a certificate can say.
const RANGE: (i64, i64) = (-62_167_219_200, 253_402_300_799);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(i64);

impl Timestamp {
    pub fn from_unix(seconds: i64) -> Self {
        Self(seconds.clamp(RANGE.0, RANGE.1))
    }

    pub fn unix(self) -> i64 {
        self.0
    }

    pub fn plus(self, duration: Duration) -> Self {
        Self::from_unix(self.0.saturating_add_unsigned(duration.as_secs()))
    }

    pub fn minus(self, duration: Duration) -> Self {
        Self::from_unix(self.0.saturating_sub_unsigned(duration.as_secs()))
    }

    /// Zero if `later` is not later.
    pub fn until(self, later: Self) -> Duration {
        Duration::from_secs(u64::try_from(later.0 - self.0).unwrap_or(0))
    }

    pub(super) fn date_time(self) -> OffsetDateTime {
        OffsetDateTime::from_unix_timestamp(self.0).unwrap_or(OffsetDateTime::UNIX_EPOCH)
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Self(0).plus(time.duration_since(UNIX_EPOCH).unwrap_or_default())
    }
}

impl From<OffsetDateTime> for Timestamp {
    fn from(time: OffsetDateTime) -> Self {
        Self::from_unix(time.unix_timestamp())
    }
}

/// RFC 3339, such as `2031-05-01T12:00:00Z`.
impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let moment = self.date_time();
        let (hour, minute, second) = moment.to_hms();
        write!(f, "{}T{hour:02}:{minute:02}:{second:02}Z", moment.date())
    }
}
