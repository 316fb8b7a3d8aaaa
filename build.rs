//! Tells the dynamic loader where to find a prebuilt `libduckdb.so`.

use std::env;

fn main() {
    println!("cargo::rerun-if-env-changed=DUCKDB_LIB_DIR");
    if env::var_os("CARGO_FEATURE_BUNDLED").is_some() {
        return;
    }
    // An installed binary has the library beside it.
    println!("cargo::rustc-link-arg=-Wl,-rpath,$ORIGIN");

    // Development binaries and tests run from any directory, with an empty environment. A release binary is
    // distributed, so it must not search a directory of the build machine.
    let is_release = env::var("PROFILE").is_ok_and(|profile| profile == "release");
    if !is_release && let Ok(library_directory) = env::var("DUCKDB_LIB_DIR") {
        println!("cargo::rustc-link-arg=-Wl,-rpath,{library_directory}");
    }
}
