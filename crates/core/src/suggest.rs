//! Finding the name that was probably meant.

/// The candidate closest to `wrong`, if it is close enough to be a slip.
pub fn nearest<'a>(wrong: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Edit distance is quadratic, and nobody mistypes a name this long.
    if wrong.len() > 256 {
        return None;
    }
    let wrong = wrong.to_lowercase();
    let allowed = wrong.chars().count().div_ceil(3).min(6);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(wrong.len()) <= allowed)
        .map(|candidate| {
            (
                strsim::osa_distance(&wrong, &candidate.to_lowercase()),
                candidate,
            )
        })
        .filter(|(distance, _)| *distance <= allowed && *distance < wrong.len())
        .min()
        .map(|(_, candidate)| candidate)
}
