//! Finding how much of a batch can land.

/// Of `count` entries stacked in order, how many from the first pass together. The next one, if there is
/// any, has been seen to fail on top of exactly those.
///
/// The whole stack is tried first, so a good batch costs one call of `passes`.
pub fn longest_passing<E>(
    count: usize,
    mut passes: impl FnMut(usize) -> Result<bool, E>,
) -> Result<usize, E> {
    if count == 0 || passes(count)? {
        return Ok(count);
    }
    let (mut good, mut bad) = (0, count);
    while bad - good > 1 {
        let middle = good.midpoint(bad);
        if passes(middle)? { good = middle } else { bad = middle }
    }
    Ok(good)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded(256))]
        #[test]
        fn what_lands_was_seen_to_pass_and_the_next_to_fail(verdicts in prop::collection::vec(any::<bool>(), 1..40)) {
            let mut tried = Vec::new();
            let passes = |length: usize| {
                tried.push(length);
                Ok::<_, ()>(verdicts[length - 1])
            };
            let good = longest_passing(verdicts.len(), passes).unwrap();
            prop_assert!(good == 0 || (tried.contains(&good) && verdicts[good - 1]));
            prop_assert!(good == verdicts.len() || (tried.contains(&(good + 1)) && !verdicts[good]));
            prop_assert!(tried.len() as u32 <= 1 + verdicts.len().next_power_of_two().ilog2());
        }
    }
}
