// The frame of every sum over a row's entries: sum[row] = Σ term(entry). It takes the place of scattered float
// atomics, and adds in a fixed order.
//
// A team of LANES threads owns a task, an oct each; the grid's y walks along wider rows. Heavy tasks get a whole
// workgroup. A hub is cut into chunks, whose sums a second dispatch adds up. The kernel defines:
//
//   wanted(row) -> bool
//   term(entry, row, oct) -> Oct
//   finish(task, oct, sum)           called once for each wanted row and oct
//
// Switches:
//   MERGE     This is the second dispatch.
//   TEAMWORK  Heavy tasks get a whole workgroup. On a CPU they do not, since its threads run in turn.

#import common
#import lists

var<storage, read_write> chunk_sums: array<Oct>;  // [chunks, OCTS]

const TEAMS = THREADS / LANES;

#if TEAMWORK
var<workgroup> team_sums: array<Oct, THREADS>;
#end

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let counts = list_counts();
    let team = thread / LANES;
    let oct = group.y * LANES + thread % LANES;
    let tasks = select(counts.tasks, counts.merges, MERGE);
    let heavies = select(0u, select(counts.heavy, counts.merges, MERGE), TEAMWORK);
    let heavy = group_index(group) < heavies;
    let slot = select(heavies + (group_index(group) - heavies) * TEAMS + team, group_index(group), heavy);

    var task = Task();
    var working = slot < tasks && oct < OCTS;
    if working {
        task = as_task(list[FIRST_TASK + select(0u, counts.tasks, MERGE) + slot]);
        working = wanted(task.row);
    }
    var sum = Oct();
    if working {
        for (var at = task.first + select(0u, team, heavy); at < task.end; at += select(1u, TEAMS, heavy)) {
            #if MERGE
                sum += chunk_sums[at * OCTS + oct];
            #else
                sum += term(list[at], task.row, oct);
            #end
        }
    }

    #if TEAMWORK
        if heavy {
            team_sums[thread] = sum;
        }
        workgroupBarrier();
        working = working && !(heavy && team > 0u);
        if heavy && working {
            for (var other = 1u; other < TEAMS; other++) {
                sum += team_sums[other * LANES + thread];
            }
        }
    #end

    if working {
        if !MERGE && slot < counts.chunks {
            chunk_sums[slot * OCTS + oct] = sum;
        } else {
            finish(task, oct, sum);
        }
    }
}
