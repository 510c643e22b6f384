//! HIP with current compilers and ROCm layouts.

mod archs;
mod compilers;
mod layouts;
