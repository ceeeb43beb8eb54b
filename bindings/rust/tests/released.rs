//! The programs that were written against earlier releases. They lie outside the package, which leaves this out.
#[rustfmt::skip]
#[allow(clippy::all)]
#[path = "../../../tests/released/0.2/program.rs"]
mod release_0_2;
