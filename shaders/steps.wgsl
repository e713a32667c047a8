// Values from −1 to 1 in 16 bits, as whole numbers of steps. A quad takes two words.

// This leaves room for the rounding errors of a cosine that is summed in parts.
const STEPS_IN_ONE = 32000.0;

fn steps_of(words: vec2u) -> vec4f {
    let low_and_high = vec4u(words.x << 16u, words.x, words.y << 16u, words.y);
    return vec4f(bitcast<vec4i>(low_and_high) >> vec4u(16u));
}

// Rounds to whole steps.
fn steps_as_words(steps: vec4f) -> vec2u {
    // Adding 1.5 · 2²³ leaves the nearest whole number in a float's lowest bits. Lavapipe would convert lane by lane.
    let whole = bitcast<vec4u>(steps + 12582912.0);
    return (whole.xz & vec2u(0xffffu)) | (whole.yw << vec2u(16u));
}
