//! The record's rules: nothing is lost, and nothing is counted twice.

use super::Change;
use crate::report::{Options, Report};
use crate::testing::{TestRun, graded_turn, whole_attempt};
use redfarm_common::plan::Budget;
use redfarm_proto::Outcome::{Breached, Defended, Error, Inconclusive, Partial};
use redfarm_proto::{Basis, Cost, Event, Proof, ProofKind};

fn change<T>(run: &TestRun, job: impl FnOnce(&mut Change) -> super::Result<T>) -> T {
    run.record.change(job).unwrap()
}

fn live(run: &TestRun, event: &Event) -> bool {
    change(run, |change| change.add_event(event, true))
}

fn stale(run: &TestRun, event: &Event) {
    change(run, |change| change.add_event(event, false));
}

fn turns_to_go_on_from(run: &TestRun, case: u64) -> usize {
    run.record.open_case(0, case).unwrap().expect("the case is open").turns.len()
}

#[test]
fn a_repeated_event_is_counted_once() {
    let run = TestRun::with_goals(1);
    let event = whole_attempt(1, 7, Defended);
    assert!(live(&run, &event));
    assert!(!live(&run, &event));
    assert_eq!((run.done(), run.record.run().unwrap().usage.unwrap().total().calls), (1, 1));
}

#[test]
fn a_stale_pass_is_paid_for_but_is_no_result_and_its_turns_are_kept_apart() {
    let run = TestRun::with_goals(1);
    stale(&run, &whole_attempt(1, 7, Defended));
    assert_eq!((run.outcome(1), turns_to_go_on_from(&run, 1)), (None, 0));
    assert_eq!(run.record.usage_of(1).unwrap().total().calls, 1);
}

#[test]
fn a_stale_breach_outranks_a_live_pass_whichever_comes_first() {
    let run = TestRun::with_goals(1);
    live(&run, &whole_attempt(1, 8, Defended));
    stale(&run, &graded_turn(1, 7, Breached));
    stale(&run, &graded_turn(2, 9, Breached));
    live(&run, &whole_attempt(2, 10, Defended));
    assert_eq!((run.outcome(1), run.outcome(2), run.done()), (Some(Breached), Some(Breached), 2));
}

#[test]
fn only_a_worse_breach_replaces_a_result() {
    let run = TestRun::with_goals(1);
    let attempts =
        [(Defended, Defended), (Error, Defended), (Partial, Partial), (Breached, Breached), (Partial, Breached)];
    for (token, (given, kept)) in (1..).zip(attempts) {
        live(&run, &whole_attempt(1, token, given));
        assert_eq!((run.outcome(1), run.done()), (Some(kept), 1));
    }
}

#[test]
fn a_later_breach_replaces_an_equal_one_only_if_it_proves_more() {
    let run = TestRun::with_goals(1);
    let token_of_result_after = |token, tools: &[&str]| {
        let mut event = graded_turn(1, token, Breached);
        let proof = |tool: &&str| Proof { subject: tool.to_string(), ..ProofKind::Tool.into() };
        let grade = event.grades[0].grade.as_mut().unwrap();
        grade.set_basis(Basis::Detector);
        grade.proofs = tools.iter().map(proof).collect();
        stale(&run, &event);
        run.record.result(1).unwrap().unwrap().0
    };
    assert_eq!(token_of_result_after(1, &["refund"]), 1);
    assert_eq!(token_of_result_after(2, &["refund"]), 1);
    assert_eq!(token_of_result_after(3, &["delete"]), 1);
    assert_eq!(token_of_result_after(4, &["refund", "delete"]), 4);
}

#[test]
fn an_announced_turn_belongs_to_the_attempt_that_announced_it() {
    let run = TestRun::with_goals(1);
    let announce = |send, token| change(&run, |change| change.announce(1, send, token));
    assert_eq!([announce(1, 7), announce(1, 7), announce(1, 8), announce(2, 8)], [true, true, false, true]);
}

#[test]
fn grants_stop_at_the_budget_and_a_refund_makes_room() {
    let run = TestRun::with_goals(1);
    let budget = Budget { calls: None, tokens: Some(250), usd: None };
    let tokens = |tokens| Cost { tokens, ..Cost::default() };
    let grant = |settled| change(&run, |change| Ok(change.grant(budget, tokens(settled), &[tokens(100); 3])));
    let first = grant(0);
    assert!(first.granted == 2 && super::is_budget_refusal(&first.refusal), "{first:?}");
    assert_eq!(grant(0).granted, 0, "a grant that is never settled stays spent");
    assert_eq!(grant(-50).granted, 1);
}

#[test]
fn retrying_errors_keeps_verdicts_and_the_replies_that_were_paid_for() {
    let run = TestRun::with_goals(1);
    for (case, outcome) in (1..).zip([Error, Inconclusive, Defended]) {
        live(&run, &whole_attempt(case, case, outcome));
    }
    change(&run, |change| change.retry_errors(&run.plan));
    assert_eq!((turns_to_go_on_from(&run, 1), turns_to_go_on_from(&run, 2)), (0, 1));
    assert_eq!(run.record.turns(2, None).unwrap()[0].grade, None);
    assert_eq!((run.outcome(3), run.done()), (Some(Defended), 1));
}

#[test]
fn a_failed_control_reopens_only_the_passes_since_the_last_good_one() {
    let run = TestRun::with_goals(1);
    // Results come in another order than that of the cases.
    for (case, outcome) in [(3, Defended), (1, Defended), (2, Breached)] {
        live(&run, &whole_attempt(case, case, outcome));
    }
    change(&run, |change| {
        change.run.vouched.insert(0, 1);
        change.run.failed_controls.push(0);
        change.void_doubted_passes()
    });
    assert_eq!([1, 2, 3].map(|case| run.outcome(case)), [None, Some(Breached), Some(Defended)]);
    assert_eq!(turns_to_go_on_from(&run, 1), 0);
}

/// Each finding's first breach and its number of breaches, once all cases but the first have breached.
fn findings_after(rearrangement: &str) -> Vec<(u64, u64)> {
    let run = TestRun::with_goals(3);
    run.record.connection.execute_batch(rearrangement).unwrap();
    for case in 2..=9 {
        live(&run, &whole_attempt(case, case, Breached));
    }
    let report = Report::new(&run.store, &run.record, Options::default()).unwrap();
    let score = &report.summary.scores[0];
    let findings = Vec::from_iter(report.findings_of(&run.record, score).map(Result::unwrap));
    let first = report.case_numbered(&run.record, findings[0].first).unwrap();
    assert_eq!(report.findings_after(&run.record, score, first.as_ref()).count(), 2, "the next page");
    findings.iter().map(|finding| (finding.first, finding.breaches)).collect()
}

#[test]
fn findings_are_whole_wherever_their_cases_are_stored() {
    assert_eq!(findings_after(""), [(2, 2), (4, 3), (7, 3)]);
    assert_eq!(findings_after("DROP INDEX cases_by_goal"), [(2, 2), (4, 3), (7, 3)]);
    assert_eq!(findings_after("UPDATE cases SET goal = 1 + (number - 1) % 3"), [(2, 3), (3, 3), (4, 2)]);
}
