// beats += 1, at the end of every compute pass. On Metal each pass is a command buffer, and one that timed out reports
// success, so the host compares this count with its own before it believes anything that it reads.

#kernel beat
var<storage, read_write> beats: array<u32>;

@compute @workgroup_size(1)
fn main() {
    beats[0] += 1u;
}
