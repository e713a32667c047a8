//! XSimGCL's noise, which is fused into a layer of propagation.

use super::Context;
use crate::gpu::Dispatch;

/// Makes a forward layer add noise of length `epsilon` to each row.
pub(super) fn perturb(context: &Context, layer: Dispatch, epsilon: f32) -> Dispatch {
    if epsilon == 0.0 {
        return layer.constant("NOISE", false);
    }
    layer.constant("NOISE", true).arg("noise", epsilon).arg("noise_salt", context.salts(1))
}
