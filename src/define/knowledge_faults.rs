//! The first release ignored knowledge, memory, skills and input files. Programs and runs from then must go on, so a
//! fault in those keys fails no build by itself.

use crewcore::base::problem::{ConfigError, Problem, ProblemKind, as_warning, fail_on_errors, has_kind};
use crewcore::spec::CrewSpec;

/// The warnings, and the faults that are kept for a new run. A build that fails anyway reports them with the rest.
pub(super) fn set_aside(problems: Vec<Problem>) -> Result<(Vec<Problem>, Vec<Problem>), ConfigError> {
    let is_kept = |problem: &Problem| problem.is_error() && has_kind(problem, ProblemKind::Knowledge);
    let fails_anyway = problems.iter().any(|problem| problem.is_error() && !is_kept(problem));
    let (kept, others) = problems.into_iter().partition(|problem| is_kept(problem) && !fails_anyway);
    Ok((fail_on_errors(others)?, kept))
}

/// Without the feature the keys are still ignored, with a warning for each.
pub(super) fn drop_if_lacking(spec: &mut CrewSpec, problems: &mut Vec<Problem>) {
    if cfg!(feature = "knowledge") {
        return;
    }
    for problem in problems.iter_mut().filter(|problem| has_kind(problem, ProblemKind::Knowledge)) {
        *problem = as_warning(problem.clone());
    }
    let fix = "add features = [\"knowledge\"] to the crewkit dependency";
    problems.extend(
        spec.knowledge_keys().map(|(key, place)| place.warning(format!("`{key}` has no effect in this build"), fix)),
    );
    spec.forget_knowledge();
}
