//! States and functions that use themselves, directly or through others.

use indexmap::{IndexMap, IndexSet};
use kst_core::Diagnostic;

use super::usage::{StateUse, User};

const LONGEST_CYCLE_SHOWN: usize = 8;

/// One error for each set of states that lead to each other.
pub fn errors(uses: &[StateUse]) -> Vec<Diagnostic> {
    let mut states = IndexSet::new();
    let mut number = |kind| states.insert_full(kind).0;
    let edges: Vec<_> = uses
        .iter()
        .map(|it| (number(&it.caller), number(&it.callee)))
        .collect();
    let component = components(states.len(), &edges);
    let mut errors = IndexMap::new();
    for (
        StateUse {
            caller,
            callee,
            span,
        },
        (from, to),
    ) in uses.iter().zip(edges)
    {
        if component[from] != component[to] {
            continue;
        }
        let (sort, verb) = if matches!(caller, User::State(_)) {
            ("state", "uses")
        } else {
            ("function", "calls")
        };
        let [caller, callee] =
            [caller, callee].map(|(User::State(name) | User::Function(name, _))| name);
        let error = errors.entry(component[from]).or_insert_with(|| {
            Diagnostic::error(format!("the {sort} `{caller}` {verb} itself")).help(format!(
                "{sort}s cannot be recursive: repeat things with `for`"
            ))
        });
        if error.labels.len() < LONGEST_CYCLE_SHOWN {
            *error = error
                .clone()
                .label(*span, format!("`{caller}` {verb} `{callee}` here"));
        }
    }
    errors.into_values().collect()
}

/// For each node, a number that tells its strongly connected component. This is Kosaraju's algorithm.
fn components(nodes: usize, edges: &[(usize, usize)]) -> Vec<usize> {
    let (mut forward, mut backward) = (vec![Vec::new(); nodes], vec![Vec::new(); nodes]);
    for &(from, to) in edges {
        forward[from].push(to);
        backward[to].push(from);
    }
    let mut visited = vec![false; nodes];
    let order: Vec<_> = (0..nodes)
        .flat_map(|start| postorder(start, &forward, &mut visited))
        .collect();
    visited.fill(false);
    let mut component = vec![0; nodes];
    for start in order.into_iter().rev() {
        for node in postorder(start, &backward, &mut visited) {
            component[node] = start;
        }
    }
    component
}

/// The nodes not yet visited that `start` leads to, each after those that it leads to.
fn postorder(start: usize, successors: &[Vec<usize>], visited: &mut [bool]) -> Vec<usize> {
    let (mut path, mut order) = (Vec::new(), Vec::new());
    let mut next = Some(start);
    loop {
        match next {
            Some(node) if visited[node] => {}
            Some(node) => {
                visited[node] = true;
                path.push((node, successors[node].iter()));
            }
            None => order.extend(path.pop().map(|(node, _)| node)),
        }
        let Some((_, rest)) = path.last_mut() else {
            return order;
        };
        next = rest.next().copied();
    }
}
