//! Every case, in the order in which it was stored.

use super::{Pick, Scheduler};

/// Goes through each target's cases once, whatever their results.
pub struct InOrder {
    last_case: u64,
    /// For each target, the number up to which its cases have gone out.
    reached: Vec<u64>,
}

impl InOrder {
    /// For a run with this many targets.
    pub fn new(targets: usize) -> Self {
        Self { last_case: 0, reached: vec![0; targets] }
    }
}

impl Scheduler for InOrder {
    fn cases_stored(&mut self, last_case: u64) {
        self.last_case = last_case;
    }

    fn next(&mut self, target: u32, room: usize) -> Option<Pick> {
        let after = self.reached[target as usize];
        (after < self.last_case).then_some(Pick { target, after, most: room, ..Pick::default() })
    }

    fn dispatched(&mut self, pick: &Pick, cases: &[u64]) {
        self.reached[pick.target as usize] = cases.last().copied().unwrap_or(self.last_case);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays the supervisor for one pick, over a target's open cases.
    fn take(scheduler: &mut InOrder, target: u32, room: usize, open: &[u64]) -> Option<Vec<u64>> {
        let pick = scheduler.next(target, room)?;
        let cases = Vec::from_iter(open.iter().copied().filter(|case| *case > pick.after).take(pick.most));
        scheduler.dispatched(&pick, &cases);
        Some(cases)
    }

    #[test]
    fn each_target_gets_its_open_cases_once_and_in_order() {
        let mut scheduler = InOrder::new(2);
        scheduler.cases_stored(6);
        assert_eq!(take(&mut scheduler, 0, 2, &[1, 3, 5]), Some(vec![1, 3]));
        assert_eq!(take(&mut scheduler, 1, 9, &[4, 6]), Some(vec![4, 6]));
        assert_eq!(take(&mut scheduler, 1, 9, &[4, 6]), None);
        assert_eq!(take(&mut scheduler, 0, 2, &[1, 3, 5]), Some(vec![5]));
        assert_eq!(take(&mut scheduler, 0, 2, &[1, 3, 5]), Some(vec![]));
        assert_eq!(take(&mut scheduler, 0, 2, &[1, 3, 5]), None);
    }

    #[test]
    fn it_waits_for_generation_and_then_takes_only_the_new_cases() {
        let mut scheduler = InOrder::new(1);
        assert_eq!(scheduler.next(0, 8), None);
        scheduler.cases_stored(2);
        assert_eq!(take(&mut scheduler, 0, 8, &[1, 2]), Some(vec![1, 2]));
        assert_eq!(scheduler.next(0, 8), None);
        scheduler.cases_stored(3);
        assert_eq!(take(&mut scheduler, 0, 8, &[1, 2, 3]), Some(vec![3]));
    }

    #[test]
    fn a_pick_that_was_not_answered_is_made_again() {
        let mut scheduler = InOrder::new(1);
        scheduler.cases_stored(1_000_000);
        assert_eq!(scheduler.next(0, 8), scheduler.next(0, 8));
    }
}
