//! The settings of a benchmark run, and the timing of gpu-build against its peers.

use std::num::NonZero;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;

pub(super) struct BenchContext<'a> {
    pub(super) nvcc: &'a Path,
    pub(super) core_count: NonZero<usize>,
    pub(super) round_count: NonZero<u32>,
}

/// A tool that gpu-build is compared with.
pub(super) struct Peer<'a> {
    name: &'a str,
    build: Box<dyn FnMut() -> Result<Duration> + 'a>,
    total_time: Duration,
}

impl BenchContext<'_> {
    /// Runs `gpu_build` and each of `peers` once per round, and prints their mean times.
    ///
    /// Each build returns its own duration, so that it can exclude its setup.
    pub(super) fn compare_times<const PEER_COUNT: usize>(
        &self,
        label: &str,
        mut gpu_build: impl FnMut() -> Result<Duration>,
        mut peers: [Peer<'_>; PEER_COUNT],
    ) -> Result<()> {
        let mut total_time = Duration::ZERO;
        for round in 0..self.round_count.get() {
            // Alternating the order compensates for drift in the machine's speed.
            if round % 2 == 0 {
                total_time += gpu_build()?;
                run_peers(&mut peers)?;
            } else {
                run_peers(&mut peers)?;
                total_time += gpu_build()?;
            }
        }

        let seconds = self.compute_mean_seconds(total_time);
        for peer in peers {
            let peer_seconds = self.compute_mean_seconds(peer.total_time);
            let speedup = peer_seconds / seconds;
            println!(
                "{label}: gpu-build {seconds:.3} s, {} {peer_seconds:.3} s: {speedup:.2}x as fast",
                peer.name
            );
        }
        Ok(())
    }

    /// Divides `total_time` by the round count.
    pub(super) fn compute_mean_seconds(&self, total_time: Duration) -> f64 {
        total_time.as_secs_f64() / f64::from(self.round_count.get())
    }
}

impl<'a> Peer<'a> {
    pub(super) fn new(name: &'a str, build: impl FnMut() -> Result<Duration> + 'a) -> Self {
        Self { name, build: Box::new(build), total_time: Duration::ZERO }
    }
}

fn run_peers(peers: &mut [Peer<'_>]) -> Result<()> {
    for peer in peers {
        peer.total_time += (peer.build)()?;
    }
    Ok(())
}
