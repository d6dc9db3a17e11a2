//! The scalar loops of `kernels.toy` in safe Rust. `scalar_loops` builds this file for the host's
//! processor, which Cargo does not, and loads it.

include!("scalar_sizes.rs");

#[unsafe(no_mangle)]
pub extern "C" fn fibonacci(n: i32) -> i32 {
    if n < 2 { n } else { fibonacci(n - 1) + fibonacci(n - 2) }
}

#[unsafe(no_mangle)]
pub extern "C" fn count_primes() -> i32 {
    let mut composite = vec![false; LIMIT];
    let mut count = 0;
    for n in 2..LIMIT {
        if !composite[n] {
            count += 1;
            let mut multiple = n * n;
            while multiple < LIMIT {
                composite[multiple] = true;
                multiple += n;
            }
        }
    }
    count
}

#[unsafe(no_mangle)]
pub extern "C" fn solve_lower(l: &[[f64; UNKNOWNS]; UNKNOWNS], b: &[f64; UNKNOWNS], x: &mut [f64; UNKNOWNS]) {
    for i in 0..UNKNOWNS {
        let mut rest = b[i];
        for j in 0..i {
            rest -= l[i][j] * x[j];
        }
        x[i] = rest / l[i][i];
    }
}
