//! Matrix products and vector kernels for tagmill.
