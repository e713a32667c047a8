// XSimGCL's noise, x + ε · sign(x) ⊙ n/‖n‖ with n uniform, fused into propagate.wgsl. It has no gradient of its own.
// Each thread redraws its whole row's n to find the length, which is cheaper than a pass to store it.

#import common

#arg noise: f32       // ε
#arg noise_salt: u32

fn noise_oct(row: u32, oct: u32) -> Oct {
    return draw_oct(salted(step.seed, args.noise_salt), row, oct) + Oct(vec4f(0.5), vec4f(0.5));
}

fn perturb(x: Oct, row: u32, oct: u32) -> Oct {
    var squared = 0.0;
    for (var other = 0u; other < args.row_octs; other++) {
        let n = noise_oct(row, other);
        squared += inner(n, n);
    }
    let signs = Oct(sign(x[0]), sign(x[1]));
    return x + args.noise * inverseSqrt(squared) * times(signs, noise_oct(row, args.first_oct + oct));
}
