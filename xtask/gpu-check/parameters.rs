//! Checks that the kernels of `parameters.cu` receive the arguments that Rust passes.

use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaSlice};

use crate::support::{CheckResult, ONE_THREAD, check_equal};

/// Launches every kernel of `$build`. This is a macro because each build has its own Rust types.
macro_rules! check_build {
    ($build:ident, $context:expr) => {{
        use crate::builds::$build::{parameters::*, typed};

        let module = load($context)?;
        let stream = $context.default_stream();
        let input = stream.clone_htod(&[1.5_f32, 2.5])?;
        let mut output = stream.alloc_zeros::<f64>(16)?;
        let check_output = |label: &str, output: &CudaSlice<f64>, expected: &[f64]| {
            let values = stream.clone_dtoh(output)?;
            let label = format!("{} {label}", stringify!($build));
            check_equal(&label, &values[..expected.len()], expected)
        };
        stream.memcpy_htod(&[0.0, 6.5], &mut module.table(&stream)?.view_mut())?;

        // SAFETY: Each launch has one thread, which writes at most 9 elements of `output` and reads
        // at most 2 elements of `input` or `items`.
        unsafe {
            module.echo_scalars(
                &stream,
                ONE_THREAD,
                &mut output,
                true,
                -2,
                65535,
                -4,
                -5 << 40,
                0.5,
                1e100,
                8,
                Mode::On,
            )?;
            let expected =
                [1.0, -2.0, 65535.0, -4.0, -5.0 * 2.0_f64.powi(40), 0.5, 1e100, 8.0, 200.0];
            check_output("scalars", &output, &expected)?;

            let one = Half { bits: 0x3C00 };
            let two = BFloat16 { bits: 0x4000 };
            let three = Fp8E4M3 { bits: 0x44 };
            let vector = float4 { x: 4.0, y: 0.0, z: 0.0, w: 5.0 };
            module.echo_small_types(&stream, ONE_THREAD, &mut output, one, two, three, vector)?;
            check_output("small types", &output, &[1.0, 2.0, 3.0, 4.0, 5.0])?;

            let empty = Empty::default();
            let packed = Packed { c: 1, i: 77 };
            let (address, _input_guard) = typed::acquire_pointer(&stream, &input)?;
            let outer =
                Outer { flag: true, inner: Inner { c: 1, grid: [0.0, 0.25] }, address, last: -9 };
            let number = Number { bytes: 3_i32.to_le_bytes() };
            module.echo_structs(&stream, ONE_THREAD, &mut output, empty, packed, outer, number)?;
            check_output("structs", &output, &[77.0, 1.0, 0.25, 2.5, -9.0, 3.0])?;

            let view = input.slice(1..);
            module.echo_pointers(&stream, ONE_THREAD, &mut output, &view, &input, typed::Null)?;
            check_output("pointers", &output, &[2.5, 1.5, 1.0])?;

            let function = module.function::<(*mut f64, i32)>("ns_double_value_int")?;
            function.launch(&stream, ONE_THREAD, (&mut output, 21))?;
            check_output("template by name", &output, &[42.0])?;

            let params = Params { activation: empty, transpose: true, alpha: 0.5, limb: 3 << 64 };
            let items = stream.clone_htod(&[7, 8].map(|key| Item { key, activation: empty }))?;
            module.echo_empty_members(&stream, ONE_THREAD, &mut output, params, &items)?;
            check_output("empty members", &output, &[1.0, 0.5, 3.0, 8.0])?;

            module.echo_globals(&stream, ONE_THREAD, &mut output)?;
            check_output("globals", &output, &[6.5, 41.0])?;
        }
        let counter = stream.clone_dtoh(&module.counter(&stream)?.view())?;
        check_equal("reading a global", &counter, &[41])?;
    }};
}

pub fn check_all_builds(context: &Arc<CudaContext>) -> CheckResult {
    check_build!(machine_code, context);
    check_build!(ptx, context);
    check_build!(shared_front_end, context);
    check_build!(clang, context);
    Ok(())
}
