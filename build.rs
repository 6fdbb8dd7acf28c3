fn main() {
    // Embedding macros notice edited files but not added ones.
    println!("cargo::rerun-if-changed=migrations");
    println!("cargo::rerun-if-changed=static");
}
