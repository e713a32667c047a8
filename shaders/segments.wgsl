// The frame of every sum over a row's entries: sum[row] = Σ term(entry). It takes the place of scattered float
// atomics, and adds in a fixed order.
//
// A team of LANES threads owns a task, an oct each; the grid's y walks along wider rows. Heavy tasks get a whole
// workgroup. A hub is cut into chunks, whose sums a second dispatch (MERGE) adds up. The kernel defines:
//
//   wanted(row) -> bool
//   term(entry, row, oct) -> Oct
//   finish(task, oct, sum)           called once for each wanted row and oct; task.x is the row

// [0]: counts of heavy tasks, all tasks, merges and chunks. Then the tasks (row, first, end, payload), chunks first and
// other heavy ones next; then the merges, whose ranges are of chunks; then the entries.
var<storage, read> list: array<vec4u>;
var<storage, read_write> chunk_sums: array<Oct>;  // [chunks, OCTS]

const TEAMS = THREADS / LANES;

#if TEAMWORK
var<workgroup> team_sums: array<Oct, THREADS>;
#end

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let counts = list[0];
    let team = thread / LANES;
    let oct = group.y * LANES + thread % LANES;
    let tasks = select(counts.y, counts.z, MERGE);
    let heavies = select(0u, select(counts.x, counts.z, MERGE), TEAMWORK);
    let heavy = group_index(group) < heavies;
    let slot = select(heavies + (group_index(group) - heavies) * TEAMS + team, group_index(group), heavy);

    var task = vec4u();
    var working = slot < tasks && oct < OCTS;
    if working {
        task = list[1u + select(0u, counts.y, MERGE) + slot];
        working = wanted(task.x);
    }
    var sum = Oct();
    if working {
        for (var at = task.y + select(0u, team, heavy); at < task.z; at += select(1u, TEAMS, heavy)) {
            #if MERGE
            sum += chunk_sums[at * OCTS + oct];
            #else
            sum += term(list[at], task.x, oct);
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
        if !MERGE && slot < counts.w {
            chunk_sums[slot * OCTS + oct] = sum;
        } else {
            finish(task, oct, sum);
        }
    }
}
