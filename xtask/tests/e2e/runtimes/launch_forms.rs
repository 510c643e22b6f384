//! The driver calls for launch attributes, shared memory, occupancy queries and graph capture.

use xtask::tools;

use crate::launches::write_launch_main;
use crate::mock_driver::build_with_mock_driver;
use crate::support::*;

const SOURCE: &str = r#"
extern "C" __global__ void first() {}
extern "C" __global__ void fill(float* out) {}"#;

const BODY: &str = r#"
    use cudarc::driver::sys::{CUclusterSchedulingPolicy, CUlaunchAttributeID};
    use typed::LaunchOptions;
    let stream = context.new_stream()?;
    let kernel = module.get_kernel(kernels::k::KernelId::fill)?;
    let with_shared_bytes = |shared_mem_bytes| LaunchConfig { shared_mem_bytes, ..config };
    unsafe {
        match &*std::env::var("CASE")? {
            "attributes" => {
                let options = LaunchOptions::new(LaunchConfig { grid_dim: (16, 6, 2), block_dim: (3, 4, 5), ..config });
                module.fill(&stream, &options, &mut y)?;
                module.fill(&stream, options.clone().with_cooperative_launch(), &mut y)?;
                module.fill(&stream, options.clone().with_cluster_dim((16, 1, 1)), &mut y)?;
                let options = options
                    .with_priority(5)
                    .with_cluster_dim((1, 3, 2))
                    .with_programmatic_dependent_launch()
                    .with_priority(-1)
                    .with_raw_attribute(CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE, |value| {
                        value.clusterSchedulingPolicyPreference = CUclusterSchedulingPolicy::CU_CLUSTER_SCHEDULING_POLICY_SPREAD;
                    });
                module.function::<(*mut f32,)>("fill")?.launch(&stream, &options, (&mut y,))?;
            }
            "shared-memory" => {
                for bytes in [48_128, 48_129, 65_536, 50_000, 65_536, 100_352] {
                    module.fill(&stream, with_shared_bytes(bytes), &mut y)?;
                }
                println!("{}", module.fill(&stream, with_shared_bytes(100_353), &mut y).unwrap_err());
            }
            "launch-bounds" => {
                for block_dim in [(32, 2, 2), (43, 3, 1), (65_536, 65_536, 1)] {
                    println!("{:?}", module.fill(&stream, LaunchConfig { block_dim, ..config }, &mut y));
                }
            }
            "occupancy" => {
                println!("{}", kernel.get_max_block_size());
                println!("{}", kernel.compute_max_active_blocks(128, 60_000)?);
                println!("{}", kernel.compute_max_cooperative_blocks(64, 0)?);
                println!("{:?}", kernel.suggest_block_size(70_000)?);
                println!("{}", kernel.compute_max_active_clusters(&stream, LaunchOptions::new(config).with_cluster_dim((2, 1, 1)))?);
            }
            _ => {
                let graph = typed::capture_graph(&stream, || {
                    module.first(&stream, config)?;
                    module.fill(&stream, config, &mut y)
                })?;
                graph.launch()?;
                let result = typed::capture_graph(&stream, || module.fill(&stream, with_shared_bytes(1 << 20), &mut y));
                println!("{}", matches!(result, Err(typed::Error::SharedMemoryTooLarge { .. })));
                let enqueue = || typed::capture_graph(&stream, || panic!("expected panic")).map(drop);
                println!("{}", std::panic::catch_unwind(enqueue).is_err());
                println!("{}", context.is_event_tracking());
            }
        }
    }"#;

#[test]
fn each_launch_form_reaches_driver() -> Result<()> {
    let package = create_embed_package("launch-forms", SOURCE, r#".arch("sm_90")"#)?;
    package.add_cudarc()?;
    write_launch_main(&package, "", BODY)?;
    let mut command = build_with_mock_driver(&package)?.command;
    command.env("COMPUTE_CAPABILITY", "90").env("SIZES_fill", "2");
    command.env("MAX_BLOCK_SIZE", "128").env("STATIC_SHARED_BYTES", "1024");
    let mut run_case = |case: &str| tools::capture_stdout(command.env("CASE", case));

    // The numbers in brackets are the `CUlaunchAttributeID` and the value. The function attribute 14
    // allows clusters of more than 8 blocks.
    assert_eq!(
        run_case("attributes")?,
        "resolve fill\n\
         launch fill <<<192, 60, 8>>> 0020\n\
         launch fill <<<192, 60, 8>>> (16,6,2) (3,4,5) on 1 [2: 1] 0020\n\
         set attribute 14 of fill to 1\n\
         launch fill <<<192, 60, 8>>> (16,6,2) (3,4,5) on 1 [4: 16 1 1] 0020\n\
         launch fill <<<192, 60, 8>>> (16,6,2) (3,4,5) on 1 [4: 1 3 2] [6: 1] [8: -1] [5: 1] 0020\n"
    );
    // The function attribute 8 is the limit for dynamic shared memory.
    assert_eq!(
        run_case("shared-memory")?,
        "resolve fill\n\
         launch fill <<<2, 32, 48128>>> 0020\n\
         set attribute 8 of fill to 48129\n\
         launch fill <<<2, 32, 48129>>> 0020\n\
         set attribute 8 of fill to 65536\n\
         launch fill <<<2, 32, 65536>>> 0020\n\
         launch fill <<<2, 32, 50000>>> 0020\n\
         launch fill <<<2, 32, 65536>>> 0020\n\
         set attribute 8 of fill to 100352\n\
         launch fill <<<2, 32, 100352>>> 0020\n\
         `shared_mem_bytes` is 100353, but kernel `fill` can use at most 100352 bytes of dynamic \
         shared memory on this GPU\n"
    );
    let bound = "exceeds the launch bound of kernel `fill`: its `__launch_bounds__` and register \
                 usage allow at most 128 threads per block";
    assert_eq!(
        run_case("launch-bounds")?,
        format!(
            "resolve fill\n\
             launch fill <<<2, 128, 8>>> 0020\n\
             Ok(())\n\
             Err(`block_dim` (43, 3, 1) {bound})\n\
             Err(`block_dim` (65536, 65536, 1) {bound})\n"
        )
    );
    assert_eq!(
        run_case("occupancy")?,
        "resolve fill\n\
         128\n\
         set attribute 8 of fill to 60000\n\
         occupancy of fill for 128 threads, 60000 bytes\n\
         16\n\
         occupancy of fill for 64 threads, 0 bytes\n\
         320\n\
         set attribute 8 of fill to 70000\n\
         block size of fill for 70000 bytes, at most 128\n\
         BlockSizeSuggestion { block_size: 64, min_grid_size: 30 }\n\
         clusters of fill <<<2, 32, 8>>> (2,1,1) (32,1,1) on 1 [4: 2 1 1]\n\
         7\n"
    );
    // The mock, like the driver, rejects the waits of cudarc's event tracking during a capture.
    assert_eq!(
        run_case("graph")?,
        "resolve fill\n\
         begin capture on 1 in mode 1\n\
         resolve first\n\
         capture first <<<2, 32, 8>>>\n\
         capture fill <<<2, 32, 8>>> 0020\n\
         end capture on 1\n\
         launch graph 1 on 1\n\
         begin capture on 1 in mode 1\nend capture on 1\ntrue\n\
         begin capture on 1 in mode 1\nend capture on 1\ntrue\n\
         true\n"
    );
    Ok(())
}
