//! Reads how much memory is available on Linux, including the limits of a container.

use std::fs;
use std::path::Path;

/// The files of the memory controller in one version of cgroups.
struct CgroupLayout {
    mount_point: &'static str,
    limit_file: &'static str,
    usage_file: &'static str,
    /// The line of `memory.stat` with the page cache that the kernel can reclaim.
    reclaimable_prefix: &'static str,
}

const CGROUP_V1: CgroupLayout = CgroupLayout {
    mount_point: "sys/fs/cgroup/memory",
    limit_file: "memory.limit_in_bytes",
    usage_file: "memory.usage_in_bytes",
    reclaimable_prefix: "total_inactive_file ",
};

const CGROUP_V2: CgroupLayout = CgroupLayout {
    mount_point: "sys/fs/cgroup",
    limit_file: "memory.max",
    usage_file: "memory.current",
    reclaimable_prefix: "inactive_file ",
};

/// Returns `u64::MAX` on other systems, where only the jobserver limits the build.
pub(super) fn read_available_bytes() -> u64 {
    read_available_bytes_under(Path::new("/")).unwrap_or(u64::MAX)
}

/// Returns the minimum over the system and every cgroup that contains this process.
fn read_available_bytes_under(root: &Path) -> Option<u64> {
    let mut available_bytes = read_number(&root.join("proc/meminfo"), "MemAvailable:")? * 1024;
    for line in fs::read_to_string(root.join("proc/self/cgroup")).unwrap_or_default().lines() {
        let fields: Vec<_> = line.splitn(3, ':').collect();
        let (layout, cgroup) = match fields[..] {
            [_, "memory", cgroup] => (&CGROUP_V1, cgroup),
            [_, "", cgroup] => (&CGROUP_V2, cgroup),
            _ => continue,
        };
        for ancestor in Path::new(cgroup.trim_start_matches('/')).ancestors() {
            let directory = root.join(layout.mount_point).join(ancestor);
            if let Some(headroom) = layout.read_headroom(&directory) {
                available_bytes = available_bytes.min(headroom);
            }
        }
    }
    Some(available_bytes)
}

impl CgroupLayout {
    /// Returns the bytes that the cgroup in `directory` can still allocate, if it has a limit.
    fn read_headroom(&self, directory: &Path) -> Option<u64> {
        let limit = read_number(&directory.join(self.limit_file), "")?;
        let usage = read_number(&directory.join(self.usage_file), "").unwrap_or(0);
        let reclaimable =
            read_number(&directory.join("memory.stat"), self.reclaimable_prefix).unwrap_or(0);
        Some(limit.saturating_sub(usage.saturating_sub(reclaimable)))
    }
}

/// Returns the first number that follows `prefix` at the start of a line.
fn read_number(path: &Path, prefix: &str) -> Option<u64> {
    let text = fs::read_to_string(path).ok()?;
    text.lines().find_map(|line| line.strip_prefix(prefix)?.split_whitespace().next()?.parse().ok())
}

#[cfg(test)]
mod tests {
    use std::{env, process};

    use super::*;
    use crate::util::files;

    #[test]
    fn cgroup_limit_applies_at_any_level() {
        let root = env::temp_dir().join(format!("gpu-build-memory-{}", process::id()));
        let write_file =
            |path: &str, text: &str| files::write_file(&root.join(path), text).unwrap();
        write_file("proc/meminfo", "MemTotal: 99 kB\nMemAvailable:   50 kB\n");
        assert_eq!(read_available_bytes_under(&root), Some(50 * 1024));

        write_file("proc/self/cgroup", "0::/pod/job\n");
        write_file("sys/fs/cgroup/pod/job/memory.max", "max\n");
        write_file("sys/fs/cgroup/pod/memory.max", "9000\n");
        write_file("sys/fs/cgroup/pod/memory.current", "5000\n");
        write_file("sys/fs/cgroup/pod/memory.stat", "anon 3000\ninactive_file 2000\n");
        assert_eq!(read_available_bytes_under(&root), Some(6000));

        write_file("proc/self/cgroup", "4:memory:/not/mounted\n");
        write_file("sys/fs/cgroup/memory/memory.limit_in_bytes", "700\n");
        assert_eq!(read_available_bytes_under(&root), Some(700));
        files::remove_directory(&root).unwrap();
    }
}
