//! Collecting the answers to several questions.

use kst_world::{Failure, Fetched, Halt};

/// Every answer, or every failure.
pub fn all_or_failures<T>(fetched: Fetched<T>) -> Result<Vec<T>, Vec<Failure>> {
    let (mut answers, mut failures) = (Vec::new(), Vec::new());
    for answer in fetched.map_err(|lost| vec![lost])? {
        match answer {
            Ok(answer) => answers.push(answer),
            Err(failure) => failures.push(failure),
        }
    }
    if failures.is_empty() {
        Ok(answers)
    } else {
        Err(failures)
    }
}

/// Like `collect`, but goes on after a halt, so that all items state their needs in one round trip.
pub fn together<T>(results: impl IntoIterator<Item = Result<T, Halt>>) -> Result<Vec<T>, Halt> {
    Vec::from_iter(results).into_iter().collect()
}
