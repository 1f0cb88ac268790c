//! A user's password, its lock, the account's expiry and its comment.

use kst_core::AbsPath;
use kst_core::value::Value;
use kst_resource::{Attributes, Change, Decision, Invalid};
use kst_system::accounts::{AccountChange, SetPassword};
use kst_world::{Halt, View};
use time::format_description::well_known::Iso8601;
use time::{Date, OffsetDateTime};

const NEVER: &str = "never";
/// What a new user gets.
const NO_PASSWORD: &str = "*";

pub struct Login {
    password: Option<String>,
    is_locked: Option<bool>,
    /// As `/etc/shadow` has it: in days since 1970, or empty.
    expiry: Option<String>,
    comment: Option<String>,
}

fn epoch() -> i32 {
    OffsetDateTime::UNIX_EPOCH.to_julian_day()
}

fn as_date(days: &str) -> Value {
    let date = || {
        Date::from_julian_day(
            days.parse::<i32>()
                .ok()
                .filter(|days| *days >= 0)?
                .checked_add(epoch())?,
        )
        .ok()
    };
    date().map_or(NEVER.into(), |date| date.to_string().into())
}

impl Login {
    pub fn read(attributes: &Attributes) -> Result<Self, Invalid> {
        let is_unfit =
            |text: &String| text.contains(|letter: char| letter == ':' || letter.is_control());
        let (password, comment) = (
            attributes.get::<String>("password")?,
            attributes.get("comment")?,
        );
        if password
            .as_ref()
            .is_some_and(|hash| is_unfit(hash) || !hash.starts_with('$') && hash != NO_PASSWORD)
        {
            let error =
                attributes.invalid("password", "`password` must be a hash, or \"*\" for none");
            return Err(error.help("write `password_hash(PASSWORD, SALT)`").into());
        }
        if comment.as_ref().is_some_and(is_unfit) {
            let error = attributes.invalid(
                "comment",
                "`comment` has a colon or a line break, which /etc/passwd cannot hold",
            );
            return Err(error.help("leave it out").into());
        }
        let days = |text: String| match Date::parse(&text, &Iso8601::DATE)
            .map(|date| date.to_julian_day() - epoch())
        {
            Ok(days @ 1..) => Ok(days.to_string()),
            _ if text == NEVER => Ok(String::new()),
            _ => Err(attributes
                .invalid("expires", "`expires` is not a date")
                .help("write it as \"2030-12-31\", or \"never\"")),
        };
        Ok(Self {
            password,
            is_locked: attributes.get("locked")?,
            expiry: attributes.get("expires")?.map(days).transpose()?,
            comment,
        })
    }

    /// The files that have what is declared. The others are empty.
    pub fn files(&self, view: &View) -> Result<[String; 2], Halt> {
        let text = |path, is_needed: bool| -> Result<String, Halt> {
            let bytes = if is_needed {
                view.read(&AbsPath::fixed(path))?
            } else {
                None
            };
            Ok(String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned())
        };
        let needs_shadow =
            self.password.is_some() || self.is_locked.is_some() || self.expiry.is_some();
        let (passwd, shadow) = (
            text("/etc/passwd", self.comment.is_some()),
            text("/etc/shadow", needs_shadow),
        );
        Ok([passwd?, shadow?])
    }

    /// Comes after the user's creation.
    pub fn update(&self, user: &str, [passwd, shadow]: &[String; 2], decision: &mut Decision) {
        let field = |file: &str, place: usize| {
            let entry = file
                .lines()
                .find(|line| line.split(':').next() == Some(user))?;
            entry.split(':').nth(place).map(String::from)
        };
        let (earlier_changes, mut task) =
            (decision.changes.len(), AccountChange::new("usermod", user));
        let comment = field(passwd, 4).unwrap_or_default();
        if let Some(wanted) = self.comment.as_ref().filter(|wanted| **wanted != comment) {
            decision.change(Change::new("comment", comment, wanted.as_str()));
            task = task.option("--comment", Some(wanted));
        }
        let expiry = as_date(&field(shadow, 7).unwrap_or_default());
        if let Some(wanted) = self
            .expiry
            .as_ref()
            .filter(|wanted| as_date(wanted) != expiry)
        {
            decision.change(Change::new("expires", expiry, as_date(wanted)));
            task = task.option("--expiredate", Some(wanted));
        }

        let stored = field(shadow, 1).unwrap_or(NO_PASSWORD.into());
        let (hash, was_locked) = (stored.trim_start_matches('!'), stored.starts_with('!'));
        // A lock without a password is only what `useradd` leaves, and must not lock a new one.
        let is_locked = self
            .is_locked
            .unwrap_or(was_locked && hash.starts_with('$'));
        let new_hash = self.password.as_deref().filter(|wanted| *wanted != hash);
        let turns = self.is_locked.is_some_and(|wanted| wanted != was_locked);
        // Setting the field anew would restart the password's age. But unlocking must never leave it empty.
        let sets_field = new_hash.is_some()
            || turns && !is_locked && stored.strip_prefix('!') != Some(hash)
            || turns && hash.is_empty();
        if turns && !sets_field {
            task = task.flag(if is_locked { "--lock" } else { "--unlock" });
        }
        if decision.changes.len() > earlier_changes || turns && !sets_field {
            decision.task(task);
        }
        if turns {
            decision.change(Change::new("locked", was_locked, is_locked));
        }
        if let Some(new) = new_hash {
            let secret = |hash: &str| Value::from(hash).into_secret();
            decision.change(Change::new("password", secret(hash), secret(new)));
        }
        if sets_field {
            let hash = new_hash
                .or(Some(hash))
                .filter(|hash| !hash.is_empty())
                .unwrap_or(NO_PASSWORD);
            let field = format!("{}{hash}", if is_locked { "!" } else { "" });
            decision.task(SetPassword {
                user: user.into(),
                field,
            });
        }
    }
}
