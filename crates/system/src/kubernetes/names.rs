//! The API server's rules for names, keys and values, so that a mistake shows before any request.
//!
//! Each check returns the rule that was broken.

const LONGEST_WORD: usize = 63;
const LONGEST_SUBDOMAIN: usize = 253;

pub type Validity = Result<(), &'static str>;

/// The key of a label, an annotation or a taint: `[prefix/]name`.
pub fn key(text: &str) -> Validity {
    let name = match text.split_once('/') {
        Some((prefix, name)) => {
            subdomain(prefix)
                .map_err(|_| "the part before `/` must be a DNS name in lower case")?;
            name
        }
        None => text,
    };
    if is_word(name) {
        Ok(())
    } else {
        Err(
            "a key is an optional DNS name and `/`, then 1 to 63 letters, digits, `-`, `_` or `.` that start and \
             end with a letter or digit",
        )
    }
}

/// The value of a label or a taint.
pub fn value(text: &str) -> Validity {
    if text.is_empty() || is_word(text) {
        Ok(())
    } else {
        Err(
            "a value has at most 63 letters, digits, `-`, `_` or `.`, and starts and ends with a letter or digit",
        )
    }
}

/// The value of an annotation.
pub fn annotation(text: &str) -> Validity {
    if text.len() < 256 * 1024 {
        Ok(())
    } else {
        Err("the annotations of an object may have 256 KiB in all")
    }
}

/// The name of a node, and of most other objects.
pub fn subdomain(text: &str) -> Validity {
    if text.len() <= LONGEST_SUBDOMAIN && text.split('.').all(is_dns_label) {
        Ok(())
    } else {
        Err(
            "a name has at most 253 lower-case letters, digits, `-` or `.`, with a letter or digit at each end and \
             on both sides of a dot",
        )
    }
}

pub fn namespace(text: &str) -> Validity {
    if text.len() <= LONGEST_WORD && is_dns_label(text) {
        Ok(())
    } else {
        Err(
            "a namespace has 1 to 63 lower-case letters, digits or `-`, and starts and ends with a letter or digit",
        )
    }
}

/// What holds for the name of every kind of object, however lax the kind.
pub fn object(text: &str) -> Validity {
    if matches!(text, "" | "." | "..") || text.contains(['/', '%']) {
        Err("a name cannot be empty, `.` or `..`, or contain `/` or `%`")
    } else {
        Ok(())
    }
}

/// The name of a Helm release.
pub fn release(text: &str) -> Validity {
    if text.len() <= 53 && subdomain(text).is_ok() {
        Ok(())
    } else {
        Err(
            "a release's name has at most 53 lower-case letters, digits, `-` or `.`, with a letter or digit at each end",
        )
    }
}

/// The signer of a certificate request.
pub fn signer(text: &str) -> Validity {
    match text.split_once('/') {
        Some((domain, path))
            if domain.contains('.') && subdomain(domain).and(subdomain(path)).is_ok() =>
        {
            Ok(())
        }
        _ => Err("a signer is a domain and a name, such as `kubernetes.io/kube-apiserver-client`"),
    }
}

/// `v1` or `apps/v1`.
pub fn api_version(text: &str) -> Validity {
    let (group, version) = text
        .rsplit_once('/')
        .map_or((None, text), |(group, version)| (Some(group), version));
    if is_dns_label(version) && group.is_none_or(|group| subdomain(group).is_ok()) {
        Ok(())
    } else {
        Err("an API version looks like `v1` or `apps/v1`")
    }
}

/// A label selector as kubectl takes it.
pub fn selector(text: &str) -> Validity {
    if text.trim().is_empty() {
        return Ok(());
    }
    let mut in_set = false;
    let mut requirements = text.split(|c| {
        in_set = (in_set || c == '(') && c != ')';
        c == ',' && !in_set
    });
    requirements.try_for_each(|text| requirement(text.trim()))
}

fn requirement(text: &str) -> Validity {
    const FORMS: &str = "a selector is a list of `key=value`, `key!=value`, `key in (a, b)`, `key notin (a, b)`, \
                         `key` or `!key`, with commas between them";
    if let Some(absent) = text.strip_prefix('!') {
        return key(absent.trim());
    }
    let (name, test) = text.split_at(
        text.find(|c: char| c.is_whitespace() || "=!<>(".contains(c))
            .unwrap_or(text.len()),
    );
    if name.is_empty() {
        return Err(FORMS);
    }
    key(name)?;
    let test = test.trim();
    let after = |operators: &[&str]| {
        operators
            .iter()
            .find_map(|operator| test.strip_prefix(operator))
            .map(str::trim)
    };
    if test.is_empty() {
        Ok(())
    } else if let Some(operand) = after(&["==", "!=", "=", "<", ">"]) {
        value(operand)
    } else {
        let set = after(&["in", "notin"])
            .and_then(|set| set.strip_prefix('(')?.strip_suffix(')'))
            .ok_or(FORMS)?;
        set.split(',').try_for_each(|member| value(member.trim()))
    }
}

fn is_word(text: &str) -> bool {
    text.len() <= LONGEST_WORD && is_made_of(text, |c| c.is_ascii_alphanumeric(), "-_.")
}

fn is_dns_label(text: &str) -> bool {
    is_made_of(text, |c| c.is_ascii_lowercase() || c.is_ascii_digit(), "-")
}

fn is_made_of(text: &str, anywhere: fn(char) -> bool, inside: &str) -> bool {
    text.starts_with(anywhere)
        && text.ends_with(anywhere)
        && text.chars().all(|c| anywhere(c) || inside.contains(c))
}
