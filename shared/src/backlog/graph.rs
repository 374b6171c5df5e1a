//! What waits for what.

use crate::format::backlog::Task;

/// For each task, the length of the longest chain that starts with it. If there is a cycle, gives its tasks, each
/// followed by one that it waits for.
pub fn heights(tasks: &[Task]) -> Result<Vec<usize>, Vec<usize>> {
    let (mut heights, mut dependents) = (vec![1; tasks.len()], vec![0_usize; tasks.len()]);
    for parent in tasks.iter().flat_map(|task| &task.after) {
        dependents[*parent] += 1;
    }
    let mut settled: Vec<usize> = (0..tasks.len()).filter(|at| dependents[*at] == 0).collect();
    while let Some(at) = settled.pop() {
        for &parent in &tasks[at].after {
            heights[parent] = heights[parent].max(heights[at] + 1);
            dependents[parent] -= 1;
            if dependents[parent] == 0 {
                settled.push(parent);
            }
        }
    }
    let unsettled = || (0..tasks.len()).filter(|at| dependents[*at] > 0);
    let Some(mut at) = unsettled().next() else { return Ok(heights) };
    // Each that is left has a dependent that is left too, so following those must come round.
    let mut path = Vec::new();
    while !path.contains(&at) {
        path.push(at);
        at = unsettled().find(|other| tasks[*other].after.contains(&at)).unwrap_or(at);
    }
    Err(path.into_iter().skip_while(|earlier| *earlier != at).collect::<Vec<_>>().into_iter().rev().collect())
}
