//! Typed launches through cudarc and HIP, on mock drivers.

mod arguments;
mod hip;
mod launch_forms;
mod launch_time;
mod pointer_fields;
mod rejected_arguments;
