// loss = mean softplus(margin): how BPR's and TransE's forward kernels end. Their `products` sum to each sample's
// margin, in the first component. Adds to the loss.

#import common
#import dots

// The exponent beyond which the slope is 0 to within f32, and exp would soon overflow.
const STEEPEST = 80.0;

var<storage, read_write> slopes: array<f32>;  // [B] ∂loss / ∂margin
var<storage, read_write> loss: array<f32>;    // [B]

fn wanted(index: u32) -> bool {
    return index < step.pairs;
}

fn conclude(index: u32, sums: vec4f) {
    if wanted(index) {
        let margin = sums.x;
        slopes[index] = step.share / (1.0 + exp(min(-margin, STEEPEST)));
        loss[index] += step.share * (max(margin, 0.0) + log(1.0 + exp(-abs(margin))));
    }
}
