// Which part of a dispatch's work a workgroup takes.
//
// Switches:
//   DEALT  Neighbouring parts go to workgroups that are far apart. Lavapipe gives each core one long run of workgroups,
//          and a dispatch's first parts are often its heaviest.

#arg groups: u32
#arg deal: u32  // shares no factor with `groups`

fn group_index(group: vec3u) -> u32 {
    let index = group.x + group.z * GROUPS_PER_ROW;
    #if DEALT
        return select(index, index * args.deal % args.groups, index < args.groups);
    #else
        return index;
    #end
}
