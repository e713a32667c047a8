// A batch's samples: each is a training pair with a negative item.

struct Sample {
    user: u32,      // these three are rows of a table of nodes
    item: u32,
    negative: u32,
    index: u32,     // the sample's own place in the batch
}

var<storage, read> samples: array<vec4u>;  // [B]

// A sample is stored as four words, so that it loads at once and can be an entry of a list in segments.wgsl.
fn as_sample(words: vec4u) -> Sample {
    return Sample(words.x, words.y, words.z, words.w);
}

fn sample_at(index: u32) -> Sample {
    return as_sample(samples[index]);
}
