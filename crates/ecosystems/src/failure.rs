//! Why a package manager's command failed, and whether to try again.

use nightmend_core::stage::Fault;
use nightmend_core::text::{first_few, one_line};
use nightmend_sandbox::Output;

use crate::{EnvError, pattern};

/// Tells a registry's outage, which is retried, from the repository's own failure.
pub(crate) fn require_success(output: Output) -> Result<Output, EnvError> {
    if output.succeeded() {
        return Ok(output);
    }
    let outage = pattern!(
        r"(?i)status server error|request failed after \d+ retries|npm (error|ERR!) code (E5\d\d|E429|ECONNRESET|ETIMEDOUT)|got (5\d\d|429)\b|too many (5\d\d error|requests)|\b5\d\d server error|spurious network error|ERR_PNPM_FETCH_(5\d\d|429)|response code:? (5\d\d|429)\b|request failed \W*(5\d\d|429)\b|registry returned a (5\d\d|429)|reading http\S+ (5\d\d|429)\b"
    );
    if !output.unreachable.is_empty() {
        let hosts = first_few(&output.unreachable, 3);
        return Err(Fault::new(format!(
            "the registry at {hosts} does not answer; check your network"
        ))
        .into());
    }
    if output.refused.is_empty() && outage.is_match(&output.text) {
        return Err(Fault::new(format!("the registry is failing: {}", complaint(&output))).into());
    }
    Err(EnvError::Blocked(complaint(&output)))
}

/// Why a command failed, on one line.
pub(crate) fn complaint(output: &Output) -> String {
    if output.exit.breached().is_some() {
        return output.exit.to_string();
    }
    let noise = pattern!(
        r"(?i)^(npm (warn|notice)|warning|hint:|help:|at |info |go: downloading |Progress: )|YN00(00|02|13|60|86)|complete log|_logs/|^npm (error|ERR!)$"
    );
    let lines: Vec<&str> = output
        .text
        .lines()
        .map(str::trim)
        .filter(|l| !l.is_empty() && !noise.is_match(l))
        .collect();
    let start = pattern!(
        r"^(×|error[:\[ ]|ERROR:|\W*ERR_PNPM|➤ YN|go: |npm (error|ERR!)|\[ERROR\]|\* What went wrong|Because |The current project)"
    );
    let first = lines.iter().position(|line| start.is_match(line));
    // A traceback ends with its cause.
    let raised = || {
        lines.iter().rposition(|line| {
            pattern!(r"^(E +)?[\w.]*(Error|Exception)( \[\w+\])?: ").is_match(line)
        })
    };
    let first = first.or_else(raised).unwrap_or(lines.len().saturating_sub(2));
    let decoration = pattern!(
        r"npm (error|ERR!) ?|^error: (No solution found when resolving dependencies( cause:)? )?|[×│├╰─▶]+ ?"
    );
    let mut said = one_line(&decoration.replace_all(&lines[first..].join(" "), ""), 400);
    if said.is_empty() {
        said = output.exit.to_string();
    }
    match first_few(&output.refused, 3).as_str() {
        "" => said,
        hosts => format!("the proxy refused {hosts} (see `sandbox.allow_hosts`): {said}"),
    }
}

#[cfg(test)]
mod tests {
    use nightmend_sandbox::Exit;

    use super::*;

    #[test]
    fn an_outage_is_a_fault_and_a_conflict_is_the_projects_own() {
        let is_fault = |text: &str| {
            let (refused, unreachable) = Default::default();
            let output = Output {
                exit: Exit::Code(1),
                text: text.into(),
                seconds: 0.0,
                refused,
                unreachable,
            };
            matches!(require_success(output), Err(EnvError::Fault(_)))
        };
        assert!(is_fault(
            "error: Request failed after 3 retries in 43.9s\n  cause: Failed to fetch"
        ));
        assert!(is_fault("npm error code E503"));
        assert!(!is_fault("error: No solution found when resolving dependencies"));
    }
}
