//! The tests start a debug binary twice for each sandboxed command. At a fixed address it has no
//! 400,000 pointers to relocate each time. What users install stays position-independent.

fn main() {
    let is = |name: &str, value: &str| std::env::var(name).is_ok_and(|own| own == value);
    if is("PROFILE", "debug") && is("CARGO_CFG_TARGET_OS", "linux") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
