//! What some Jinja uses, as far as its text shows.

use crate::filters::filter_names;
use crate::header::Settings;
use crate::lookups::lookup_names;
use crate::lower::Lowered;
use crate::tests::test_names;

pub struct Survey {
    /// The variables that it may read. `vars` stands for any.
    pub names: Vec<String>,
    /// The first thing in it that kst cannot evaluate.
    pub problem: Option<String>,
}

pub fn survey(text: &str) -> Survey {
    let mut settings = Settings::default();
    let lowered = settings.read_header(text).and_then(|start| {
        let lowered = Lowered::new(&text[start..], &settings, false);
        lowered.map_err(|error| {
            error
                .detail()
                .map_or(error.kind().to_string(), str::to_owned)
        })
    });
    let Lowered {
        names,
        filters,
        tests,
        lookups,
        ..
    } = match lowered {
        Ok(lowered) => lowered,
        Err(why) => {
            return Survey {
                names: Vec::new(),
                problem: Some(format!("invalid Jinja: {why}")),
            };
        }
    };
    let lacking = |sort: &str, used: Vec<String>, known: Vec<&str>| {
        used.into_iter()
            .find(|it| !known.contains(&it.as_str()))
            .map(|name| format!("kst has no {sort} `{name}`"))
    };
    let problem = lacking("filter", filters, filter_names().collect())
        .or_else(|| lacking("test", tests, test_names().collect()))
        .or_else(|| lacking("lookup", lookups, lookup_names().collect()));
    Survey { names, problem }
}
